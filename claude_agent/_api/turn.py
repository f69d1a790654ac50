"""`Turn`: a handle on one prompt and its answer.

The iterators here are classes, not generators, so dropping one runs no code in the wrong task.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable
from types import TracebackType
from typing import Any, Generic, Self

import anyio

from .._base.errors import AbortError
from .._session.run import Run
from .._session.session import Lease, Session, patience_for
from .._types.messages import AssistantMessage, Message, StreamEvent
from .._types.prompts import Content, to_blocks
from .._types.result import OutputT, ResultMessage


class Turn(Generic[OutputT]):
    """The messages that answer one prompt. The last is a `ResultMessage`, or an error is raised.

    Leaving `async with`, or `aclose`, stops a turn that has not finished.
    """

    def __init__(self, run: Run, lease: Lease | None) -> None:
        self._run = run
        self._box = run.box
        self._lease = lease
        self._streamed = 0
        """How much text has been given as deltas, and is still to come again in a block."""
        run.box.holders.add(self)

    @property
    def prompt_id(self) -> str:
        """The uuid of the prompt's message, as `Client.rewind_files` takes it."""
        return self._run.prompt_id

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Message:
        if self._box.ready() or await self._wait():
            return self._box.pop()[1]
        raise StopAsyncIteration

    async def result(self) -> ResultMessage[OutputT]:
        """Read to the end, and return the last result."""
        while await self._wait():
            self._box.discard()
        if self._run.result is None:
            raise AbortError("The turn was closed before it had a result.")
        return self._run.result

    def text(self) -> AsyncIterator[str]:
        """The agent's text: deltas under `include_partial_messages`, and else whole blocks."""
        return _Text(self)

    async def steer(self, prompt: Content) -> None:
        """Add to the prompt while it is being answered. Raises `AbortError` once it has been."""
        blocks = to_blocks(prompt)
        session = await self._session()
        if not self._run.finished:
            (await session.ready()).dialect.require("steer")
        session.turns.steer(self._run, blocks)

    async def interrupt(self) -> None:
        """Stop this turn, and no other. Its result follows, as `interrupted`."""
        session = await self._session()
        if not self._run.finished:
            await session.interrupt(self._run)

    async def aclose(self) -> None:
        """Stop the turn if it is unfinished, and drop its unread messages."""
        await self._close(None)

    async def __aenter__(self) -> Self:
        await self._session()
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        await self._close(error)

    def __repr__(self) -> str:
        return f"<Turn {self.prompt_id[:8]}, {'finished' if self._run.finished else 'unfinished'}>"

    async def _session(self) -> Session:
        assert self._lease is not None
        self._lease.session.check_loop()
        return self._lease.session

    async def _wait(self) -> bool:
        """Return whether a message is ready. At the end, raise the turn's error if it has one."""
        if self._lease is not None and not self._run.finished:
            self._lease.session.check_can_wait(self._run)
        if await self._box.wait():
            return True
        if self._box.error is not None:
            raise self._box.error
        return False

    async def _close(self, error: BaseException | None) -> None:
        session = await self._session()
        session.turns.stop(self._run)
        self._abandon()
        if not self._run.finished and not session.callbacks.calling:
            with anyio.move_on_after(patience_for(error), shield=True):
                await self._run.wait()

    def _abandon(self) -> None:
        stopped = AbortError("The turn was closed before it finished.")
        self._box.end(None if self._run.finished else stopped)
        self._box.discard()

    def _new_text(self, message: Message) -> str:
        if message.parent_tool_use_id is not None:
            return ""
        if type(message) is StreamEvent:
            if text := message.text:
                self._streamed += len(text)
            elif message.event_type == "message_start":
                self._streamed = 0
            return text
        if isinstance(message, AssistantMessage) and message.error is None:
            text, streamed = message.text, self._streamed
            self._streamed = max(0, streamed - len(text))
            return text[streamed:]
        return ""


class SoleTurn(Turn[OutputT]):
    """A turn with a session to itself, opened on first use. Whatever ends one ends the other."""

    def __init__(
        self, run: Run, open_session: Callable[[], Awaitable[Session]], *, await_exit: bool = True
    ) -> None:
        super().__init__(run, None)
        self._open_session = open_session
        self._await_exit = await_exit
        self._opening = anyio.Lock(fast_acquire=True)

    async def _session(self) -> Session:
        if self._lease is None:
            async with self._opening:
                if self._lease is None and not self._box.ended:
                    self._lease = Lease(await self._open_session())
                    if not self._box.ended:
                        self._lease.session.submit(self._run)
        if self._lease is None:
            raise AbortError("The turn was closed before it began.")
        if self._box.ended and not self._run.finished:
            self._lease.session.close()
        return self._lease.session

    async def _wait(self) -> bool:
        if self._lease is None:
            await self._session()
        try:
            if await super()._wait():
                return True
        except GeneratorExit:
            raise
        except BaseException as error:
            # Now, and not when the handle is dropped: a traceback may keep that alive.
            await self._close(error)
            raise
        if self._await_exit:
            await self._close(None)
        return False

    async def _close(self, error: BaseException | None) -> None:
        self._run.stop()
        self._abandon()
        if self._lease is not None:
            await self._lease.session.aclose(patience_for(error))


class _Text:
    def __init__(self, turn: Turn[Any]) -> None:
        self._turn = turn

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> str:
        turn = self._turn
        while turn._box.ready() or await turn._wait():
            if text := turn._new_text(turn._box.pop()[1]):
                return text
        raise StopAsyncIteration
