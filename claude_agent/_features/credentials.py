"""Moves a conversation to another key when its own is rate limited.

The CLI keeps to one key through its retries. So the turn is stopped, the key is changed, and the
model is asked to go on. It has every tool result so far, and no reason to repeat a call.
"""

from __future__ import annotations

import uuid
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

import anyio

from .._backends.claude.launch import RIVALS
from .._base.errors import RateLimitError, invalid
from .._base.models import Received
from .._options.credentials import CredentialPool
from .._options.options import RESUMING, Options
from .._protocol.reports import Event
from .._session.layer import Layer
from .._session.run import Run
from .._session.session import Session
from .._types import messages as m
from .._types.result import ResultMessage

_GO_ON = (
    "A rate limit cut off your last request; nobody asked you to stop. Go on with the task from "
    "where it stands, and do not repeat a tool call that already has its result."
)


class CredentialsLayer(Layer):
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

    async def open(self, session: Session, options: Options) -> Options:
        if options.provider is None and options.backend != "claude":
            raise invalid("credentials", f"needs provider on {options.backend}, to say whose keys")
        self._session = session
        return options._with(**_using(self._key, options))

    async def around_turn(
        self, run: Run, proceed: Callable[[], Awaitable[ResultMessage]]
    ) -> ResultMessage:
        prompt_id = run.prompt_id
        try:
            return await self._on_any_key(run, proceed)
        finally:
            run.prompt_id = prompt_id  # To the caller it is all one prompt.

    def observe(self, event: Event) -> None:
        match event:
            case m.APIRetryMessage(error_status=429):
                self._on_rate_limit(event.retry_delay_ms / 1000)
            case m.AssistantMessage(error=None):
                self._moves = 0
                self._calls.update(call.id for call in event.tool_uses)
            case m.AssistantMessage():  # An API may quote the key that it refuses.
                self._redact(event)
            case m.UserMessage():
                self._calls -= {result.tool_use_id for result in event.tool_results}
            case m.TaskStartedMessage() if event.task_type != "local_bash":
                self._subagents.add(event.task_id)
            case m.TaskNotificationMessage():
                self._subagents.discard(event.task_id)
            case ResultMessage():
                self._calls.clear()
                if event.is_error:
                    self._redact(event)

    async def _on_any_key(
        self, run: Run, proceed: Callable[[], Awaitable[ResultMessage]]
    ) -> ResultMessage:
        self._moves, spent = 0, 0.0
        if run.blocks and not await self._take_key(run):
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
                run.error = None
            if not isinstance(run.error, RateLimitError):
                return result
            if not self._moving:
                self._pool._retire(self._key, None)
            if not self._may_move() or not await self._take_key(run):
                return result
            self._moves += 1
            run.error = None
            run.follow_with(_GO_ON)
            run.prompt_id = str(uuid.uuid4())  # The CLI passes over an id that it has seen.

    def _on_rate_limit(self, delay: float) -> None:
        if self._moving:
            return
        self._pool._retire(self._key, delay)
        exchange = self._session.turns.exchange
        if exchange is None or not exchange.listening or exchange.halted:
            return
        # A stop would also drop steering that waits. The CLI's own retries are the lesser harm.
        if self._calls or self._subagents or exchange.waiting:
            return
        if self._may_move() and self._pool._soonest(self._key) != self._key:
            self._moving = True
            exchange.halt(RateLimitError("Every key is rate limited. Try later.", status=429))

    def _may_move(self) -> bool:
        """Each key gets a try. After that the CLI's own retries decide, so the turn ends."""
        return self._moves < len(self._pool) and self._wait() <= self._pool._max_wait

    def _wait(self) -> float:
        return self._pool._wait_for(self._pool._soonest())

    async def _take_key(self, run: Run) -> bool:
        """Change to the key that is ready first, and wait for it. False if that is too long."""
        key = self._pool._soonest(self._key)
        if (wait := self._pool._wait_for(key)) > self._pool._max_wait:
            return False
        if wait:
            with run.until_stopped():
                await anyio.sleep(wait)
        if key != self._applied and not run.stopping:
            await self._use(key)
            self._key = self._applied = key
        return True

    async def _use(self, key: str) -> None:
        session, options = self._session, self._session.options
        can = session.turns.connection.dialect.capabilities
        if "apply_flag_settings" in can and options.provider is None:
            # Also for the key that it was launched with, which the user's settings would outrank.
            settings = options.settings if isinstance(options.settings, Mapping) else {}
            env = {**settings.get("env", {}), **_variables(key)}
            await session.control("apply_flag_settings", {"settings": {"env": env}})
        elif key != self._key:
            await self._relaunch(key)

    async def _relaunch(self, key: str) -> None:
        session, options = self._session, self._session.options
        changes = _using(key, options)
        if (session_id := session.turns.session_id) is not None:
            if not options.persist_session:
                raise invalid("credentials", "this CLI needs persist_session to change its key")
            resume: str | Path = session_id
            # Claude Code writes beside a transcript that it resumes, but not one that it forks.
            beside = options.backend == "claude" and not options.fork_session
            if beside and isinstance(options.resume, Path):
                resume = options.resume.with_name(f"{session_id}.jsonl")
            changes |= RESUMING | {"resume": resume}
        await session.restart(**changes)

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


def _using(key: str, options: Options) -> dict[str, Any]:
    """The changes that launch a CLI with this key, and no other."""
    if options.provider is not None:
        return {"provider": options.provider.model_copy(update={"api_key": key})}
    return {"env": {**options.env, **_variables(key)}}


def _variables(key: str) -> dict[str, str]:
    return dict.fromkeys(RIVALS, "") | {"ANTHROPIC_API_KEY": key}
