"""`Client`: a conversation with one CLI process."""

from __future__ import annotations

import weakref
from collections.abc import AsyncIterator
from types import TracebackType
from typing import TYPE_CHECKING, Any, Generic, Self, overload

from .._base.errors import AbortError, CLIConnectionError, SessionNotFoundError, invalid
from .._base.exports import public
from .._options.options import Options
from .._process.transport import Transport
from .._session.changes import Changes
from .._session.messages import Entry
from .._session.session import Session, not_connected
from .._session.turn import TurnState
from .._types.capabilities import Capabilities
from .._types.messages import Message
from .._types.prompts import Content, Prompt
from .._types.result import OutputT
from .assemble import Plan
from .controls import Controls
from .lifetime import KeepAlive, wait_limit
from .turn import Turn

if TYPE_CHECKING:
    from typing_extensions import TypeForm


@public
class Client(Controls, Generic[OutputT]):
    """A conversation. Any number of tasks may use it; their prompts are answered in order."""

    @overload
    def __init__(
        self,
        options: Options | None = None,
        *,
        output_type: TypeForm[OutputT],
        transport: Transport | None = None,
    ) -> None: ...
    @overload
    def __init__(
        self: Client[Any],
        options: Options | None = None,
        *,
        output_type: None = None,
        transport: Transport | None = None,
    ) -> None: ...
    def __init__(
        self,
        options: Options | None = None,
        *,
        output_type: Any = None,
        transport: Transport | None = None,
    ) -> None:
        self._plan = Plan(options, output_type, transport)
        self._options = self._plan.options
        self._changes = Changes()
        self._keep_alive: KeepAlive | None = None
        self._newest: TurnState | None = None
        self._resumable: str | None = None
        """The conversation that a failure has cut off, for the next `connect` to go on with."""
        self._connecting = 0
        """How many callers are waiting in `connect`."""

    @property
    def options(self) -> Options:
        return self._options

    @property
    def capabilities(self) -> Capabilities:
        """What the connected CLI can do, as in `"interrupt" in client.capabilities`."""
        return self._session.capabilities

    @property
    def session_id(self) -> str | None:
        """The id to resume this conversation by. It is known once a turn has begun."""
        return (self._keep_alive and self._keep_alive.session.session_id) or self._resumable

    async def connect(self) -> None:
        """Start the CLI, unless it is running. After a fatal error, resume the conversation."""
        try:
            await self._connect()
        except SessionNotFoundError:
            if self._resumable is None:
                raise
            self._resumable = None  # The CLI died before it had written anything.
            await self._connect()

    async def disconnect(self) -> None:
        """Stop any unfinished turn, and end the CLI. A later `connect` begins afresh."""
        await self._disconnect(None)

    async def __aenter__(self) -> Self:
        await self.connect()
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        await self._disconnect(error)

    async def query(self, prompt: Prompt, *, context: Any = None) -> Turn[OutputT]:
        """Queue a prompt. Its turn runs once the earlier ones have ended, whether read or not.

        `context` reaches the tools, hooks and `can_use_tool` calls that this prompt causes.
        """
        return await self._submit(TurnState(prompt, context=context))

    async def command(self, command: str) -> Turn[Any]:
        """Run one of the CLI's commands, such as `/compact`."""
        if not isinstance(command, str) or not command.startswith("/"):
            raise invalid("command", "expected text that starts with /, such as '/compact'")
        return await self._submit(TurnState(command, "command"))

    async def steer(self, prompt: Content) -> None:
        """Add to the prompt that is being answered. Raises `AbortError` if there is none."""
        self._session.check_open()
        if (state := self._session.turns.oldest_unfinished) is None:
            raise AbortError("No turn is running, so none can be steered. Use query().")
        await Turn(state, self._keep_alive).steer(prompt)

    def receive_response(self) -> Turn[OutputT]:
        """The unread messages of the newest turn."""
        if self._newest is None or not self._newest.messages.entries:
            self._session.check_open()
        if self._newest is None:
            raise CLIConnectionError("There is no turn to receive. Call query() first.")
        return Turn(self._newest, self._keep_alive)

    def receive_messages(self) -> AsyncIterator[Message]:
        """Every message until the client closes, beginning with those that nobody has read.

        That includes turns that the CLI begins by itself. It takes nothing from a `Turn`.
        """
        self._session.check_open()
        assert self._keep_alive is not None
        return _Feed(self._keep_alive)

    @property
    def _session(self) -> Session:
        if self._keep_alive is None:
            raise not_connected()
        return self._keep_alive.session

    async def _submit(self, state: TurnState) -> Turn[Any]:
        await self._session.ready()
        self._session.submit(state)
        self._newest = state
        return Turn(state, self._keep_alive)

    async def _connect(self) -> None:
        while (old := self._keep_alive) and not old.session.is_usable:
            await old.session.aclose(wait_limit(None))
            if self._keep_alive is old:  # Otherwise another caller got here first.
                kept = self._options.persist_session or self._options.session_store is not None
                if old.session.failure and kept:
                    self._resumable = self.session_id
                else:
                    self._resumable, self._changes = None, Changes()
                self._keep_alive = self._newest = None
        if self._keep_alive is None:
            plan = self._plan.resuming(self._resumable) if self._resumable else self._plan
            self._keep_alive = KeepAlive(plan.start(single=False, changes=self._changes))
        session = self._keep_alive.session
        self._connecting += 1
        try:
            await session.ready()
        except BaseException as error:
            if self._connecting == 1:  # No other caller is waiting for it.
                await session.aclose(wait_limit(error))
            raise
        finally:
            self._connecting -= 1

    async def _disconnect(self, error: BaseException | None) -> None:
        if self._keep_alive is not None:
            await self._keep_alive.session.aclose(wait_limit(error))


class _Feed:
    def __init__(self, keep_alive: KeepAlive) -> None:
        self._keep_alive = keep_alive
        self._router = keep_alive.session.turns.router
        self._feed = self._router.open_feed()
        weakref.finalize(self, self._router.close_feed, self._feed)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Message:
        if entry := self._feed.pop_without_waiting() or await self._next_entry():
            return self._router.note_fed(entry)
        raise StopAsyncIteration

    async def _next_with_owner(self) -> tuple[Message, bool] | None:
        """The next message, and whether it belongs to a caller's turn."""
        if entry := self._feed.pop_without_waiting() or await self._next_entry():
            return self._router.note_fed(entry), self._router.has_turn(entry)
        return None

    async def _next_entry(self) -> Entry | None:
        self._keep_alive.session.check_loop()
        if await self._feed.wait():
            return self._feed.pop()
        if self._feed.error is not None:
            raise self._feed.error
        return None
