"""Moves a conversation to another key when its own is rate limited.

The CLI keeps to one key through its retries. So the turn is stopped, the key is changed, and the
model is asked to go on. It has every tool result so far, and no reason to repeat a call.
"""

from __future__ import annotations

from typing import Any

import anyio

from .._base.errors import RateLimitError, invalid
from .._base.models import Received
from .._options.credentials import CredentialPool
from .._options.options import Options
from .._protocol.controls import UseApiKey
from .._protocol.feature import Feature, Host, Proceed, TurnView
from .._protocol.reports import Report, SubagentStarted
from .._types import messages as m
from .._types.result import ResultMessage

_GO_ON = (
    "A rate limit cut off your last request; nobody asked you to stop. Go on with the task from "
    "where it stands, and do not repeat a tool call that already has its result."
)


class CredentialsFeature(Feature):
    option = "credentials"

    def __init__(self, pool: CredentialPool) -> None:
        self._pool = pool
        self._key = pool._soonest()
        self._applied: str | None = None
        """The key that the running CLI was last told to use."""
        self._calls: set[str] = set()
        self._subagents: set[str] = set()
        """With `_calls`, the work that stopping the turn would cut short."""
        self._moves = 0
        """Changes of key since the model last answered."""
        self._moving = False
        """Whether the turn has been stopped for a change of key."""

    async def open(self, host: Host, options: Options) -> Options:
        self._host = host
        return host.backend.with_api_key(options, self._key)

    async def around_turn(self, turn: TurnView, proceed: Proceed[ResultMessage]) -> ResultMessage:
        self._moves, spent = 0, 0.0
        if turn.blocks and not await self._take_key(turn):
            raise RateLimitError(
                f"Every key is resting, for {self._wait():.0f} s at the least. "
                "Try again later, or give the CredentialPool more keys or a longer max_wait.",
                status=429,
            )
        while True:
            self._moving = False
            result = await proceed()
            spent = result.cost_usd = result.cost_usd + spent
            if self._moving and result.success:  # The CLI's own retry got there first.
                turn.error = None
            if not isinstance(turn.error, RateLimitError):
                return result
            if not self._moving:  # The CLI gave up by itself, and has told of no delay.
                self._pool._retire(self._key, None)
            if not self._may_move() or not await self._take_key(turn):
                return result
            self._moves += 1
            turn.error = None
            turn.continue_with(_GO_ON)

    def observe(self, report: Report, turn: TurnView | None) -> None:
        match report:
            case m.APIRetryMessage(error_status=429):
                self._on_rate_limit(report.retry_delay_ms / 1000)
            case m.AssistantMessage(error=None):
                self._moves = 0
                self._calls.update(call.id for call in report.tool_uses)
            case m.AssistantMessage():  # An API may quote the key that it refuses.
                self._redact(report)
            case m.UserMessage():
                self._calls -= {result.tool_use_id for result in report.tool_results}
            case SubagentStarted():
                self._subagents.add(report.task_id)
            case m.TaskNotificationMessage():
                self._subagents.discard(report.task_id)
            case ResultMessage():
                self._calls.clear()
                if report.is_error:
                    self._redact(report)

    def _on_rate_limit(self, delay: float) -> None:
        if self._moving:
            return
        self._pool._retire(self._key, delay)
        # A stop would cut work short, or drop steering. The CLI's own retries do less harm.
        if self._calls or self._subagents or not self._host.can_halt:
            return
        if self._may_move() and self._pool._soonest(self._key) != self._key:
            self._moving = True
            self._host.halt(RateLimitError("Every key is rate limited. Try later.", status=429))

    def _may_move(self) -> bool:
        """Each key gets a try. After that the CLI's own retries decide, so the turn ends."""
        return self._moves < len(self._pool) and self._wait() <= self._pool._max_wait

    def _wait(self) -> float:
        return self._pool._wait_for(self._pool._soonest())

    async def _take_key(self, turn: TurnView) -> bool:
        """Change to the key that is ready first, and wait for it. False if that is too long."""
        key = self._pool._soonest(self._key)
        if (wait := self._pool._wait_for(key)) > self._pool._max_wait:
            return False
        if wait:
            with turn.until_stopped():
                await anyio.sleep(wait)
        if key != self._applied and not turn.stopping:
            await self._use(key)
            self._key = self._applied = key
        return True

    async def _use(self, key: str) -> None:
        host, control = self._host, UseApiKey(key)
        if control.capability in host.capabilities and host.options.provider is None:
            # Also for the key that it was launched with, which the user's settings would override.
            await host.control(control)
        elif key != self._key:
            if host.session_id is not None and not host.options.persist_session:
                raise invalid("credentials", "this CLI needs persist_session to change its key")
            await host.restart(host.backend.with_api_key(host.options, key))

    def _redact(self, value: Any) -> Any:
        """Return a value with no key in it. Messages and dicts are changed in place."""
        if type(value) is str:
            return self._pool._redact(value)
        if isinstance(value, list):
            return [self._redact(item) for item in value]
        if isinstance(value, dict):
            value.update({name: self._redact(item) for name, item in value.items()})
        elif isinstance(value, Received):
            self._redact([vars(value), value.model_extra])
        return value
