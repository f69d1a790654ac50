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
from .._session.run import Run
from .._session.session import Lease, Session, patience_for
from .._types.capabilities import Capabilities
from .._types.messages import Message
from .._types.prompts import Content, Prompt
from .._types.result import OutputT
from .assemble import layers_for
from .controls import Controls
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
        self._options = Options() if options is None else options
        layers_for(self._options, output_type)  # A bad type or schema is reported now.
        self._output_type = output_type
        self._transport = transport
        self._changes = {}
        self._lease: Lease | None = None
        self._newest: Run | None = None
        self._resumable: str | None = None
        self._connecting = 0

    @property
    def options(self) -> Options:
        return self._options

    @property
    def capabilities(self) -> Capabilities:
        """What the connected CLI can do, as in `"interrupt" in client.capabilities`."""
        if not hasattr(turns := self._session.turns, "connection"):
            raise _not_connected()
        return turns.connection.dialect.capabilities

    @property
    def session_id(self) -> str | None:
        """The id to resume this conversation by. It is known once a turn has begun."""
        return (self._lease and self._lease.session.turns.session_id) or self._resumable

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

    async def query(self, prompt: Prompt) -> Turn[OutputT]:
        """Queue a prompt. Its turn runs once the earlier ones have ended, whether read or not."""
        return await self._submit(Run(prompt))

    async def command(self, command: str) -> Turn[Any]:
        """Run one of the CLI's commands, such as `/compact`."""
        if not isinstance(command, str) or not command.startswith("/"):
            raise invalid("command", "expected text that starts with /, such as '/compact'")
        return await self._submit(Run(command, "command"))

    async def steer(self, prompt: Content) -> None:
        """Add to the prompt that is being answered. Raises `AbortError` if there is none."""
        self._session.check_open()
        if (run := self._session.turns.current) is None:
            raise AbortError("No turn is running, so none can be steered. Use query().")
        await Turn(run, self._lease).steer(prompt)

    def receive_response(self) -> Turn[OutputT]:
        """The unread messages of the newest turn."""
        if self._newest is None or not self._newest.box.letters:
            self._session.check_open()
        if self._newest is None:
            raise CLIConnectionError("There is no turn to receive. Call query() first.")
        return Turn(self._newest, self._lease)

    def receive_messages(self) -> AsyncIterator[Message]:
        """Every message until the client closes, beginning with those that nobody has read.

        That includes turns that the CLI begins by itself. It takes nothing from a `Turn`.
        """
        self._session.check_open()
        assert self._lease is not None
        return _Feed(self._lease)

    @property
    def _session(self) -> Session:
        if self._lease is None:
            raise _not_connected()
        return self._lease.session

    async def _submit(self, run: Run) -> Turn[Any]:
        await self._session.ready()
        self._session.submit(run)
        self._newest = run
        return Turn(run, self._lease)

    async def _connect(self) -> None:
        while (old := self._lease) and (old.session.ending or old.session.failure):
            await old.session.aclose()
            if self._lease is old:
                if old.session.failure and self._options.persist_session:
                    self._resumable = self.session_id
                else:
                    self._resumable, self._changes = None, {}
                self._lease = self._newest = None
        if self._lease is None:
            options = self._next_options()
            layers = layers_for(options, self._output_type)
            self._lease = Lease(Session(options, layers, self._transport))
            self._lease.session.changes = self._changes
        session = self._lease.session
        self._connecting += 1
        try:
            await session.ready()
        except BaseException as error:
            if self._connecting == 1:  # No other caller is waiting for it.
                await session.aclose(patience_for(error))
            raise
        finally:
            self._connecting -= 1

    def _next_options(self) -> Options:
        options = self._options._with(**self._changes)
        return options._resuming(self._resumable) if self._resumable else options

    async def _disconnect(self, error: BaseException | None) -> None:
        if self._lease is not None:
            await self._lease.session.aclose(patience_for(error))


class _Feed:
    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._post = lease.session.turns.post
        self._box = self._post.subscribe()
        weakref.finalize(self, self._post.unsubscribe, self._box)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Message:
        if not self._box.ready():
            self._lease.session.check_loop()
            if not await self._box.wait():
                raise self._box.error or StopAsyncIteration
        return self._post.take(self._box)


def _not_connected() -> CLIConnectionError:
    return CLIConnectionError("The client is not connected. Use `async with`, or call connect().")
