"""Runs a session's turns one at a time.

A CLI merges the prompts that wait for it into one. So the queue is kept here, and the CLI is sent
a prompt only when the last turn has ended.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

import anyio

from .._base.calls import closing_iterator
from .._base.errors import AbortError, APIError
from .._base.json import JsonObject
from .._base.log import log
from .._options.options import Options
from .._protocol.controls import StopTask
from .._protocol.feature import Feature, Proceed
from .._types.result import ResultMessage, TerminationReason, interrupted
from .connection import Connection
from .exchange import Awaits, Exchange, Phase, UnstoppableError
from .messages import Router
from .owners import Owners
from .turn import TurnState

_COMMAND_END_LIMIT = 1.0


class TurnQueue:
    """With `single`, there is one turn, and the session ends with it."""

    def __init__(
        self,
        options: Options,
        features: Sequence[Feature],
        connection: Callable[[], Connection],
        end_session: Callable[[Exception], None],
        *,
        single: bool,
    ) -> None:
        self.router = Router(options.max_backlog_size)
        self.session_id: str | None = None
        self.exchange: Exchange | None = None
        self._options = options
        self._features = features
        self._connection = connection
        self._end_session = end_session
        self._single = single
        self.owners = Owners()
        self._stopped_tasks: set[str] = set()
        self._turns: deque[TurnState] = deque()
        """The turns that have not finished, oldest first."""
        self.last_started: TurnState | None = None
        """The turn that was last taken from the queue. It may have finished."""
        self._changed = anyio.Event()
        self._failure: Exception | None = None
        self.before_exchange: list[Callable[[], None]] | None = None
        """Deliveries that wait for a turn that begins at launch to have its exchange, or `None`."""

    @property
    def oldest_unfinished(self) -> TurnState | None:
        """The turn that is running, or is next to run."""
        return self._turns[0] if self._turns else None

    # For handles.

    def submit(self, turn: TurnState) -> None:
        if turn.begins_at_launch:
            self.before_exchange = []
        turn.events.limit = self._options.max_backlog_size
        self.router.add(turn.messages)
        self._turns.append(turn)
        self._changed.set()

    def steer(self, turn: TurnState, blocks: list[JsonObject]) -> None:
        exchange = self.exchange if turn is self.last_started else None
        answered = exchange.phase is Phase.ENDED if exchange else turn.result is not None
        if turn.stopping or turn.finished or answered:
            raise AbortError("The turn has ended, so it cannot be steered. Send a new prompt.")
        if exchange and exchange.listening:
            exchange.steer(blocks)
        else:
            turn.steers.append(blocks)
        turn.narrator.steered(blocks)

    def stop(self, turn: TurnState, *, interrupt: bool = True) -> None:
        if turn.finished:
            return
        turn.stop()
        if turn is not self.last_started:  # It is still queued, so the CLI has never heard of it.
            self._deliver_result(turn, interrupted(self.session_id))
            self._finish(turn, None)
        elif self.exchange is not None:
            self.exchange.halt(interrupt=interrupt)
            self._stop_commands(turn)

    def _stop_commands(self, turn: TurnState) -> None:
        """A background command outlives an interrupt, and would wake the model when it ended."""
        for task in self.owners.background_of(turn):
            is_due = not task.is_subagent and task.id not in self._stopped_tasks
            if is_due and self._connection().can(control := StopTask(task.id)):
                self._stopped_tasks.add(task.id)
                self._connection().notify(control)

    async def _await_end_of_commands(self, turn: TurnState) -> None:
        """The result of an interrupt can overtake the end of the commands that were stopped too."""
        with anyio.move_on_after(_COMMAND_END_LIMIT):
            while self._failure is None and any(
                task.id in self._stopped_tasks for task in self.owners.background_of(turn)
            ):
                self._changed = anyio.Event()
                await self._changed.wait()

    # For the owner task.

    async def run(self) -> None:
        """Run each turn, until the session fails or its single turn has ended."""
        while self._failure is None:
            if (turn := self.oldest_unfinished) is None:
                self._changed = anyio.Event()
                await self._changed.wait()
                continue
            self.last_started = turn
            # A task of its own is the only way to run it in its sender's context variables.
            async with anyio.create_task_group() as tasks:
                turn.variables.copy().run(tasks.start_soon, self._run_turn, turn)
            if self._single:
                return

    def note_end_of_process(self) -> None:
        """The tasks in the background are about to end with the process. Their turns say so."""
        for task in self.owners.forget_background():
            note = f"The background task {task.description!r} had not finished, and was stopped."
            log.warning("%s", note)
            if task.turn is not None:
                task.turn.stopped_tasks.append(note)

    def fail(self, error: Exception) -> None:
        """Fail all that is unanswered. A result that has already come is still delivered."""
        self._failure = self._failure or error
        for turn in list(self._turns):
            turn.stop()
            if turn is not self.last_started:
                self._finish(turn, error)
        if self.exchange is not None:
            self.exchange.fail(error)
        self._changed.set()

    def abandon(self, error: Exception) -> None:
        """`fail`, for when `run` has been cancelled and so cannot finish the running turn."""
        self.fail(error)
        for turn in list(self._turns):
            self._finish(turn, self._failure)

    async def _run_turn(self, turn: TurnState) -> None:
        proceed: Proceed[ResultMessage] = partial(self._send_prompt, turn)
        for feature in reversed(self._features):
            proceed = partial(feature.around_turn, turn, proceed)
        try:
            if turn.series is None:
                self._deliver_result(turn, await proceed())
            else:
                await self._run_series(turn, proceed)
        except Exception as error:
            turn.error = error
        self._finish(turn, turn.error)

    async def _run_series(self, turn: TurnState, proceed: Proceed[ResultMessage]) -> None:
        assert turn.series is not None
        try:
            async with closing_iterator(turn.series) as prompts:
                while turn.error is None and not turn.stopping:
                    with turn.until_stopped():
                        turn.next_in_series(await anext(prompts))
                    self._deliver_result(turn, await proceed())
        except StopAsyncIteration:
            if turn.result is None:
                raise AbortError("The iterable of prompts ended without giving one.") from None
            # A command that one prompt starts may be meant for the next, so none was waited for.
            turn.end_series()
            has_commands = self._awaits(turn).commands and self.owners.background_of(turn)
            if has_commands and turn.result.success:
                await self._wait_after_series(turn, turn.result, proceed)

    async def _wait_after_series(
        self, turn: TurnState, last: ResultMessage, proceed: Proceed[ResultMessage]
    ) -> None:
        result = await proceed()
        if result.uuid != last.uuid or result.cost_usd or not result.success:
            self._deliver_result(turn, result)
        else:  # The model has said no more, so the result that was delivered stands.
            self.note_end_of_process()
            last.errors, turn.stopped_tasks = [*last.errors, *turn.stopped_tasks], []

    async def _send_prompt(self, turn: TurnState) -> ResultMessage:
        """The innermost `proceed`: one exchange with the CLI."""
        if self._failure is not None:
            raise self._failure
        if turn.stopping:
            return interrupted(self.session_id)
        exchange = self.exchange = Exchange(
            turn, self._connection(), self.router, self.owners, self._awaits(turn)
        )
        early, self.before_exchange = self.before_exchange or [], None
        for deliver in early:
            deliver()
        try:
            result = await exchange.complete(self._options.turn_timeout)
        except UnstoppableError as unstoppable:
            self._end_session(unstoppable.reason)
            raise turn.error or unstoppable.reason from None

        if exchange.halted:
            await self._await_end_of_commands(turn)
        result = result or interrupted(self.session_id)
        if result._api_failed:
            turn.error = turn.error or result._error()
        elif isinstance(turn.error, APIError):
            # We interrupted retries that could not succeed. The cause is the API's failure.
            result._blame_api(turn.error)
        if isinstance(turn.error, APIError) and turn.error.kind in ("rate_limit", "overloaded"):
            turn.error.retry_after = exchange.retry_delay
        return result

    def _is_last_prompt(self, turn: TurnState) -> bool:
        """Whether the session, and with it all work in the background, ends after this prompt."""
        return self._single and (turn.series is None or not turn.blocks)

    def _awaits(self, turn: TurnState) -> Awaits:
        waits = self._options.wait_for_background_agents
        if waits is None:
            waits = self._single
        commands = waits and self._is_last_prompt(turn) and self._connection().can_await_commands
        return Awaits(subagents=waits, commands=commands)

    def _deliver_result(self, turn: TurnState, result: ResultMessage) -> None:
        if self.exchange is not None and self.exchange.turn is turn:
            # Not before now: a feature may halt an exchange only to go on with another.
            self.exchange.end_detached_processes()
        if result.termination_reason is TerminationReason.INTERRUPTED:
            # As by a timeout or a callback. A task may also have begun since `stop` was called.
            self._stop_commands(turn)
            if self.exchange is not None and self.exchange.turn is turn:
                self.exchange.stop_spared_subagents()
        elif self._is_last_prompt(turn):
            self.note_end_of_process()
        # Where `errors` would be taken for the cause of a failure, the log has to do.
        has_failed = result.termination_reason in (
            TerminationReason.ERROR,
            TerminationReason.BLOCKED,
        )
        if turn.stopped_tasks and not has_failed:
            result.errors, turn.stopped_tasks = [*result.errors, *turn.stopped_tasks], []
        while turn.wakes:
            result._add_spending(turn.wakes.pop())
        turn.set_result(result)
        size = self.exchange.result_size if self.exchange and turn is self.last_started else 0
        self.router.deliver(turn.messages, result, size)

    def _finish(self, turn: TurnState, error: Exception | None) -> None:
        if self.exchange is not None and self.exchange.turn is turn:
            self.exchange = None
        if turn in self._turns:
            self._turns.remove(turn)
        turn.finish(error)

    # For what the CLI says.

    def is_halted(self, turn: TurnState | None) -> bool:
        """Whether the CLI has been told to stop this turn's work, and may not have heard yet.

        Work that belongs to no turn is stopped along with any.
        """
        exchange = self.exchange
        if exchange is None:  # Only a turn that begins at launch can be at work without one.
            return turn is not None and turn.begins_at_launch and turn.stopping
        return exchange.halted and turn in (exchange.turn, None)

    def note_end_of_task(self) -> None:
        self._changed.set()
