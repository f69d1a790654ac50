"""Moves a conversation to another key when its own is rate limited, revoked or out of credit.

The CLI keeps to one key through its retries. So the turn is stopped, the key is changed, and the
model is asked to go on. It has every tool result so far, and no reason to repeat a call.
"""

from __future__ import annotations

import anyio

from .._base.errors import APIError, RateLimitError, invalid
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
        self._moves = 0
        if turn.blocks and not await self._take_key(turn):
            resting = RateLimitError(
                f"Every key is resting, for {self._wait():.0f} s at the least. "
                "Try again later, or give the CredentialPool more keys or a longer max_wait.",
                status=429,
            )
            resting.retry_after = self._wait()
            raise resting
        earlier = ResultMessage()
        while True:
            self._moving = False
            result = await proceed()
            result._follow_on_from(earlier)
            if self._moving and result.success:  # The CLI's own retry got there first.
                turn.error = None
            if not await self._move_on(turn):
                return result
            self._moves += 1
            earlier, turn.error = result, None
            turn.continue_with(_GO_ON)

    async def _move_on(self, turn: TurnView) -> bool:
        """If the turn has failed because of its key, take another. Return whether it has one."""
        if not isinstance(turn.error, APIError):
            return False
        if turn.error.kind in ("authentication", "billing"):
            # Waiting would not mend this key, so it does not rest. It is tried last from now on.
            self._pool._demote(self._key)
            other = self._pool._soonest()
            untried = self._moves + 1 < len(self._pool)
            return untried and other != self._key and await self._take_key(turn, other)
        if turn.error.kind != "rate_limit":
            return False
        if not self._moving:  # The CLI gave up by itself, and has told of no delay.
            self._pool._retire(self._key, None)
        return self._may_move() and await self._take_key(turn)

    def observe(self, report: Report, turn: TurnView | None) -> None:
        match report:
            case m.APIRetryMessage(error_status=429):
                self._on_rate_limit(report.retry_delay_ms / 1000)
            case m.AssistantMessage(error=None):
                self._moves = 0
                self._calls.update(call.id for call in report.tool_uses)
            case m.UserMessage():
                self._calls -= {result.tool_use_id for result in report.tool_results}
            case SubagentStarted():
                self._subagents.add(report.task_id)
            case m.TaskNotificationMessage():
                self._subagents.discard(report.task_id)
            case ResultMessage():
                self._calls.clear()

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

    async def _take_key(self, turn: TurnView, key: str | None = None) -> bool:
        """Change to the key that is ready first, and wait for it. False if that is too long."""
        key = key or self._pool._soonest(self._key)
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
