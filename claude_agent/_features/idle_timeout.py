"""Stops a turn that has gone silent, as when the model's stream stalls.

Silence is no fault while something else is at work: a tool, a callback, a person behind a callback,
a compaction, or a task in the background that the turn is waiting for. The clock starts again
when the last of those ends, and with everything that the CLI says for the turn.
"""

from __future__ import annotations

import anyio

from .._base.errors import TimeoutError
from .._options.options import Options
from .._protocol.feature import Feature, Host, Proceed, TurnView
from .._protocol.reports import Report, Started, Streaming
from .._protocol.requests import Answer, Request, ToolCheck
from .._types import messages as m
from .._types.result import ResultMessage


class IdleTimeoutFeature(Feature):
    option = "idle_timeout"

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._turn: TurnView | None = None
        self._deadline = 0.0
        self._callbacks = 0
        """How many requests of the CLI are being answered."""
        self._let_through: set[str | None] = set()
        self._is_holding = False
        """Whether a call is held. It gets no result, and nor may the calls that come after it."""
        self._is_compacting = False
        self._has_result = False
        """Whether the model has finished, so that the turn can only be waiting for its tasks."""

    async def open(self, host: Host, options: Options) -> Options:
        self._host = host
        return options

    async def around_turn(self, turn: TurnView, proceed: Proceed[ResultMessage]) -> ResultMessage:
        self._turn, self._is_compacting = turn, False
        self._has_result = not turn.blocks and turn.result is not None
        self._restart_clock()
        watching = anyio.CancelScope()
        self._host.spawn(lambda: self._watch(watching))
        try:
            return await proceed()
        finally:
            watching.cancel()

    async def around_callback(
        self, request: Request, turn: TurnView | None, proceed: Proceed[Answer]
    ) -> Answer:
        self._callbacks += 1
        try:
            answer = await proceed()
            if isinstance(request, ToolCheck):
                if getattr(answer, "permission_decision", None) == "defer":
                    self._is_holding = True
                else:
                    self._let_through.add(request.call.id)
            return answer
        finally:
            self._callbacks -= 1
            self._restart_clock()

    def observe(self, report: Report, turn: TurnView | None) -> None:
        is_speech = isinstance(report, m.Message | Streaming | Started)
        # Until the CLI takes a prompt up, it may be busy with a turn of its own.
        if not is_speech or (turn is not self._turn and self._host.can_halt):
            return
        self._restart_clock()
        match report:
            case m.APIRetryMessage():
                self._deadline += report.retry_delay_ms / 1000
            case m.StatusMessage(status="compacting" | None):
                self._is_compacting = report.status is not None
            case ResultMessage():
                self._has_result, self._is_holding, self._let_through = True, False, set()
            case m.SystemMessage() if report._opens_turn:
                self._has_result = False
            case Started():
                self._has_result = False

    @property
    def _is_tool_running(self) -> bool:
        calls = self._host.work.open_calls
        return bool(calls & self._let_through if self._is_holding else calls)

    def _restart_clock(self) -> None:
        self._deadline = anyio.current_time() + self._seconds

    async def _watch(self, watching: anyio.CancelScope) -> None:
        with watching:
            while anyio.current_time() < self._deadline:
                await anyio.sleep_until(self._deadline)
                is_at_work = self._callbacks or self._is_tool_running
                if is_at_work or self._is_compacting or self._has_result:
                    self._restart_clock()
            silent = f"The turn was silent for {self._seconds:g} s, and was stopped."
            self._host.halt(TimeoutError(f"{silent} Try again, or raise Options.idle_timeout."))
