"""`Turn`: a handle on one prompt and its answer.

The iterators here are classes, not generators, so dropping one runs no code in the wrong task.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable
from types import TracebackType
from typing import TYPE_CHECKING, Any, Generic, Self

import anyio

from .._base.errors import AbortError, ProtocolError, invalid
from .._session.event_log import Cursor
from .._session.messages import Entry
from .._session.narrator import ReplyStart
from .._session.turn import TurnState
from .._session.waits import LONG_WAIT
from .._types.messages import Message
from .._types.prompts import Content, to_blocks
from .._types.result import OutputT, ResultMessage
from .assemble import Plan
from .lifetime import KeepAlive, wait_limit

if TYPE_CHECKING:
    from .._session.session import Session
    from ..events import Event


class Turn(Generic[OutputT]):
    """The messages that answer one prompt. The last is a `ResultMessage`, or an error is raised.

    Leaving `async with`, or `aclose`, stops a turn that has not finished.
    """

    def __init__(self, state: TurnState, keep_alive: KeepAlive | None) -> None:
        self._state = state
        self._messages = state.messages
        self._keep_alive = keep_alive
        state.messages.handles.add(self)

    @property
    def prompt_id(self) -> str:
        """The uuid of the prompt's message, as `Client.rewind_files` takes it."""
        return self._state.prompt_id

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Message:
        if entry := self._messages.pop_without_waiting() or await self._next_entry():
            return entry[1]
        raise StopAsyncIteration

    async def result(self) -> ResultMessage[OutputT]:
        """Read to the end, and return the last result."""
        while await self._wait():
            self._messages.clear()
        if self._state.result is None:
            raise AbortError("The turn was closed before it had a result.")
        return self._state.result

    def text(self, *, separator: str = "") -> AsyncIterator[str]:
        """The agent's text: deltas under `include_partial_messages`, and else whole blocks.

        `separator` goes before the first text of each reply but the first.
        """
        if not isinstance(separator, str):
            raise invalid("separator", f"expected text, not {type(separator).__name__}")
        return _Text(self, separator)

    def events(self, after: int | None = None) -> AsyncIterator[Event]:
        """The turn's events from its start, or from after the one with this id.

        Any number of readers get the same events, and take nothing from one another or from a
        reader of messages. The last is `turn_finished`, which also tells of a failure. Raises
        `EventsExpiredError` if the next event is no longer kept.
        """
        last_id = self._state.events.last_id
        if after is not None and (type(after) is not int or not 0 <= after <= last_id):
            raise invalid("after", f"expected the id of an event, up to {last_id}, not {after!r}")
        self._messages.may_drop_unread = True
        return _Events(self, self._state.events.open_cursor(after or 0))

    async def steer(self, prompt: Content) -> None:
        """Add to the prompt while it is being answered. Raises `AbortError` once it has been."""
        blocks = to_blocks(prompt)
        session = await self._session()
        if not self._state.finished:
            (await session.ready()).backend.require("steer")
        session.turns.steer(self._state, blocks)

    async def interrupt(self) -> None:
        """Stop this turn, and no other. Its result follows, as `interrupted`."""
        session = await self._session()
        if not self._state.finished:
            await session.interrupt(self._state)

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
        state = "finished" if self._state.finished else "unfinished"
        return f"<Turn {self.prompt_id[:8]}, {state}>"

    async def _session(self) -> Session:
        assert self._keep_alive is not None
        self._keep_alive.session.check_loop()
        return self._keep_alive.session

    def _check_can_wait(self) -> None:
        if self._keep_alive is not None and not self._state.finished:
            self._keep_alive.session.check_can_wait(self._state)

    async def _wait(self) -> bool:
        """Return whether a message is ready. At the end, raise the turn's error if it has one."""
        self._check_can_wait()
        if await self._messages.wait():
            return True
        if self._messages.error is not None:
            raise self._messages.error
        return False

    async def _next_entry(self) -> Entry | None:
        ready = await self._wait()
        if self._messages.overflowed:
            raise ProtocolError(
                "This turn was read by its events, and more than Options.max_backlog_size of its "
                "messages were left unread. Some are gone, so use events() or result()."
            )
        return self._messages.pop() if ready else None

    async def _next_with_text(self) -> tuple[Message, str] | None:
        """The next message, and the part of the agent's text that is new in it."""
        if entry := self._messages.pop_without_waiting() or await self._next_entry():
            _, message, _, new_text, _ = entry
            return message, new_text
        return None

    async def _wait_for_event(self, cursor: Cursor) -> bool:
        self._check_can_wait()
        return await self._state.events.wait(cursor)

    async def _close(self, error: BaseException | None) -> None:
        session = await self._session()
        session.turns.stop(self._state)
        self._drop_messages()
        if not self._state.finished and not session.in_callback:
            with anyio.move_on_after(wait_limit(error), shield=True):
                await self._state.wait()

    def _drop_messages(self) -> None:
        stopped = AbortError("The turn was closed before it finished.")
        self._messages.end(None if self._state.finished else stopped)
        self._messages.clear()


class SoleTurn(Turn[OutputT]):
    """A turn with a session to itself, opened on first use. Whatever ends one ends the other.

    With `await_exit`, a reader reaches the end only once the process has gone.
    """

    def __init__(
        self,
        state: TurnState,
        open_session: Callable[[], Awaitable[Session]],
        *,
        await_exit: bool = True,
    ) -> None:
        super().__init__(state, None)
        self._open_session = open_session
        self._await_exit = await_exit
        self._opening = anyio.Lock(fast_acquire=True)
        self._reads_messages = False

    async def _session(self) -> Session:
        if self._keep_alive is None:
            async with self._opening:
                if self._keep_alive is None and not self._messages.ended:
                    self._keep_alive = KeepAlive(await self._open_session())
                    if not self._messages.ended:  # It may have been closed in the meantime.
                        self._keep_alive.session.submit(self._state)
                    else:
                        self._keep_alive.session.close()
        if self._keep_alive is None:
            raise AbortError("The turn was closed before it began.")
        return self._keep_alive.session

    async def _wait(self) -> bool:
        if self._keep_alive is None:
            await self._session()
        self._reads_messages = True
        try:
            if await super()._wait():
                return True
        except GeneratorExit:
            raise
        except BaseException as error:
            # Close now, and not when the handle is dropped: a traceback may keep that alive.
            await self._close(error)
            raise
        if self._await_exit:
            await self._close(None)
        return False

    async def _wait_for_event(self, cursor: Cursor) -> bool:
        log = self._state.events
        try:
            if self._keep_alive is None and not self._state.finished:
                await self._session()
            if await super()._wait_for_event(cursor):
                return True
        except AbortError as error:  # It, or its pool, was closed before it had a session.
            if not self._state.finished:
                self._state.finish(error)
            return await log.wait(cursor)
        except (Exception, GeneratorExit):
            raise
        except BaseException as error:
            # This reader is cancelled. The turn stops with it, unless it has other readers.
            log.cursors.discard(cursor)
            if not log.cursors and not self._reads_messages and not self._state.finished:
                await self._close(error)
            raise
        if self._await_exit and self._keep_alive is not None:
            # Messages and errors are left as they are, for whoever reads those.
            await self._keep_alive.session.wait_ended(LONG_WAIT, quietly=True)
        return False

    async def _close(self, error: BaseException | None) -> None:
        self._state.stop()
        self._drop_messages()
        if self._keep_alive is not None:
            await self._keep_alive.session.aclose(wait_limit(error))
        elif not self._state.finished:
            self._state.finish_unstarted()


def sole_turn(plan: Plan, state: TurnState) -> Turn[Any]:
    """A turn whose session is started when the turn is first used."""

    async def open_session() -> Session:
        return plan.start(single=True)

    return SoleTurn(state, open_session)


class _Text:
    def __init__(self, turn: Turn[Any], separator: str) -> None:
        self._turn = turn
        self._separator = separator
        self._has_begun = False

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> str:
        while found := await self._turn._next_with_text():
            if new_text := found[1]:
                parted = self._has_begun and isinstance(new_text, ReplyStart)
                self._has_begun = True
                return f"{self._separator}{new_text}" if parted else str(new_text)
        raise StopAsyncIteration


class _Events:
    def __init__(self, turn: Turn[Any], cursor: Cursor) -> None:
        self._turn = turn
        self._cursor = cursor

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        from ..events._models import EventsExpiredError, build  # Only their readers load these.

        log = self._turn._state.events
        if not await self._turn._wait_for_event(self._cursor):
            raise StopAsyncIteration
        if (fields := log.read(self._cursor)) is None:
            raise EventsExpiredError(log.first_id)
        return build(fields)
