"""Finds the turn that a report or a request belongs to, and gives each turn its own reports."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from .._protocol import reports
from .._protocol.feature import Feature
from .._protocol.requests import ModelCheck, Request, StopCheck
from .._protocol.verdicts import Cause
from .._types.messages import Message, StreamEvent, TaskNotificationMessage
from .._types.result import ResultMessage
from .owners import CONVERSATION
from .queue import TurnQueue
from .turn import TurnState


class Dispatcher:
    """With `single`, the session has just one turn."""

    def __init__(self, turns: TurnQueue, features: Sequence[Feature], *, single: bool) -> None:
        self._turns = turns
        self._owners = turns.owners
        self._router = turns.router
        self._features = features
        self._single = single

    @property
    def _answering(self) -> TurnState | None:
        """The turn whose prompt the CLI is answering now."""
        if self._turns.exchange is not None and self._turns.exchange.listening:
            return self._turns.exchange.turn
        return self._turns.oldest_unfinished if self._turns.before_exchange is not None else None

    def owner_of(self, request: Request) -> TurnState | None:
        answering = self._answering
        if answering is not None:
            return self._owners.of_request(request, answering, None)
        # Some CLIs ask about a prompt before they show that they have taken it up.
        waiting = self._turns.exchange.turn if self._turns.exchange else None
        if waiting is not None and _is_about_prompt_of(waiting, request):
            return self._owners.of_request(request, waiting, None)
        # Work that nobody is known to have caused must not run as the last user. But a notice,
        # such as that the model was changed, may as well have that user's context.
        is_work = request.call is not None or isinstance(request, ModelCheck | StopCheck)
        last = self._turns.last_started or self._turns.oldest_unfinished
        otherwise = waiting or (None if is_work and not self._single else last)
        return self._owners.of_request(request, None, otherwise)

    def on_delta(self, delta: StreamEvent, size: int) -> None:
        exchange = self._turns.exchange
        if exchange is not None and exchange.takes_deltas and delta.parent_tool_use_id is None:
            # Nearly every frame comes this way. Each extra call slows streaming by 2%.
            turn = exchange.turn
            self._router.deliver(
                turn.messages, delta, size, turn.narrator.on_delta(delta.event, None)
            )
        else:
            self._deliver(delta, size, self._owners.of_message(delta, self._answering))

    def on_report(self, report: reports.Report, size: int) -> None:
        """Find the report's turn, show both to the features, and then act on it."""
        turn = self._answering
        if isinstance(report, reports.Unasked):
            turn = self._owners.of_message(report.message, None)
            self._observe(report.message, turn)
            _bill_wake(report.message, turn)
            self._router.deliver(None, report.message, size)
        elif isinstance(report, Message):
            self._turns.session_id = report.session_id or self._turns.session_id
            turn = self._owners.of_message(report, turn)
            if type(report) is TaskNotificationMessage:
                self._turns.note_end_of_task()
            self._observe(report, turn)
            self._deliver(report, size, turn)
        else:
            self._observe(report, turn)
            self._tell_exchange(report)

    def _observe(self, report: reports.Report, turn: TurnState | None) -> None:
        for feature in self._features:
            feature.observe(report, turn)

    def _deliver(self, message: Message, size: int, turn: TurnState | None) -> None:
        exchange = self._turns.exchange
        if self._turns.before_exchange is not None:
            self._turns.before_exchange.append(partial(self._deliver, message, size, turn))
        elif exchange is None or not exchange.listening or exchange.turn is not turn:
            _bill_wake(message, turn)
            # A single turn also gets the notices from before its prompt: nobody else could.
            is_notice = self._single and not isinstance(message, CONVERSATION)
            reader = self._turns.oldest_unfinished if is_notice else None
            self._router.deliver(reader.messages if reader else None, message, size)
        elif isinstance(message, ResultMessage):
            exchange.on_result(message, size)
        else:
            exchange.on_message(message, size)

    def _tell_exchange(self, report: reports.Report) -> None:
        if self._turns.before_exchange is not None:
            self._turns.before_exchange.append(partial(self._tell_exchange, report))
            return
        if isinstance(report, reports.Idle):
            self._owners.on_idle()
        elif isinstance(report, reports.SubagentStarted):
            self._owners.on_subagent_started(report.task_id)
        if (exchange := self._turns.exchange) is None:
            return
        match report:
            case reports.Started():
                self._owners.on_prompt_started()
                exchange.on_started(report.prompt_id)
            case reports.Dropped():
                exchange.on_dropped(report.prompt_id)
            case reports.SubagentStarted():
                exchange.on_task_started(is_subagent=True)
            case reports.CommandStarted():
                exchange.on_task_started(is_subagent=False)
            case reports.Continuing() if exchange.listening:
                exchange.turn.final_text.on_cut()
            case reports.Idle():
                exchange.on_idle()
            case reports.MustStop() if exchange.listening:
                exchange.halt(report.error)


def _bill_wake(message: Message, turn: TurnState | None) -> None:
    """A turn's own task can wake the model between two of its exchanges, as while it is checked."""
    if isinstance(message, ResultMessage) and turn is not None and not turn.finished:
        turn.wakes.append(message)


def _is_about_prompt_of(turn: TurnState, request: Request) -> bool:
    if not isinstance(request, ModelCheck) or request.cause is not Cause.PROMPT:
        return False
    return bool(getattr(request.input, "prompt", "").startswith(turn.text))
