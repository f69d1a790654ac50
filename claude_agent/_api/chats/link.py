"""One chat in the store, as everything on this worker reads and changes it.

The link remembers the state that it last saw, so that most edits take one round trip. That is safe
because the store refuses a write that was based on an old revision. An edit that raises or changes
nothing never reaches the store, so it is believed only if its state had just been read.
"""

from __future__ import annotations

import secrets
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Literal, TypeVar

import anyio

from ..._base.errors import SessionStoreError
from ..._base.json import JsonObject
from ..._base.log import log
from ..._records.chats import ChatStore, StoredChat
from ..._records.retrying import BRIEF, Retrying
from ..._records.store import UnusableStoreError
from .state import ChatState, Edit, LostChatError
from .values import not_found

T = TypeVar("T")

PAGE = 500
"""Entries of a log that are read at a time."""
RETRY_PAUSE = 0.5
_REVISIONS_KEPT = 32
_POLL = 5.0
"""Seconds after which a waiter looks for itself, in case an announcement was lost."""


class Link:
    def __init__(self, store: ChatStore, chat_id: str) -> None:
        self.chat_id = chat_id
        self.changed = anyio.Event()
        """Set and replaced at each write. Take it before reading, and then `wait` for it."""
        self.is_overdue = False
        self._store = store
        self._briefly = Retrying(store, BRIEF)
        self._stored: StoredChat | None = None
        self._state: ChatState | None = None
        self._announced: set[str] = set()
        """The revisions that have been heard of since the last read."""
        self._just_added: Sequence[JsonObject] = ()
        """The events that this worker last wrote, unless it has read the state since."""
        self._lock = anyio.Lock(fast_acquire=True)

    # Reading.

    @property
    def is_waiting(self) -> bool:
        return self._state is not None and self._state.waiting_since is not None

    def notice(self, revision: str = "") -> None:
        """There has been a write. With no revision, nothing is known of it."""
        if self._state is None or revision not in self._state.revisions:
            self._announced.add(revision)
        self._wake()

    async def wait(self, changed: anyio.Event) -> None:
        with anyio.move_on_after(_POLL):
            await changed.wait()
            return
        self._announced.add("")

    async def state(self, *, fresh: bool = False) -> ChatState | None:
        """The state, which the caller must not change. `fresh` relies on no announcement."""
        if fresh or self._is_stale:
            async with self._lock:
                if fresh or self._is_stale:
                    await self._load()
        return self._state

    async def existing(self, *, fresh: bool = False) -> ChatState:
        state = await self.state(fresh=fresh)
        if state is None or state.is_deleted:
            raise not_found(self.chat_id)
        return state

    async def read(
        self, name: Literal["events", "turns"], after: int, limit: int = PAGE
    ) -> list[JsonObject]:
        read = partial(self._store.read_chat_log, after=after, limit=limit)
        return await self._call(read, self.chat_id, name)

    async def next_events(self, after: int) -> Sequence[JsonObject]:
        """A page of events, which is short only at the end of the log.

        The store is not asked if this worker knows where the log ends. Between turns, the state
        says so. And no other worker can add to the events that this one has just written, without
        first changing the revision.
        """
        if self._state is not None and not self._is_stale:
            if self._state.running is None and after == self._state.finished_id:
                return ()
            if self._just_added and (known := after + 1 - self._just_added[0]["id"]) >= 0:
                return self._just_added[known : known + PAGE]
        return await self.read("events", after)

    def has_seen_job(self, prompt_id: str | None) -> bool:
        """Whether this prompt was unfinished in the state that was last read or written."""
        return prompt_id is not None and self._state is not None and self._state.has_job(prompt_id)

    async def read_all(self, name: Literal["events", "turns"], after: int) -> list[JsonObject]:
        entries = page = await self.read(name, after)
        while len(page) == PAGE:
            page = await self.read(name, page[-1]["id"])
            entries = entries + page
        return entries

    # Writing.

    async def change(self, apply: Callable[[Edit], T], *, create: bool = False) -> T:
        """Make an edit for a caller. Raises `ChatNotFoundError` and `SessionStoreError`."""

        def if_it_exists(edit: Edit) -> T:
            if edit.state.is_deleted or not (create or edit.state.revisions):
                raise not_found(self.chat_id)
            return apply(edit)

        return await self._change(if_it_exists, secrets.token_urlsafe(9), [])

    async def change_patiently(self, apply: Callable[[Edit], T]) -> T:
        """Make an edit for the worker, which waits for as long as the store is down."""
        return await patiently(partial(self._change, apply, secrets.token_urlsafe(9), []))

    async def add_events(self, owner: str, events: Sequence[JsonObject]) -> None:
        """Add to the running turn. The revision stays, so that a stream holds up no command."""

        async def add() -> None:
            async with self._lock:
                while self._stored and self._state and self._state.owner == owner:
                    revision = self._stored.revision
                    if await self._call(
                        self._store.add_chat_events, self.chat_id, revision, events
                    ):
                        self._just_added = events
                        return self._wake()
                    await self._load()
                    self._wake()
            raise LostChatError

        await patiently(add)

    async def remove(self) -> None:
        """Remove a chat that is marked as deleted and has no owner. Its sessions go first."""
        state, stored = await self.state(fresh=True), self._stored
        if state is None or stored is None or not state.is_deleted or state.owner is not None:
            return
        for session_id in state.sessions:
            await self._briefly.delete(session_id)
            # That has removed the fence too, and an old owner may only have stalled.
            await self.fence(session_id)
        await self._call(self._store.delete_chat, self.chat_id, stored.revision)
        self.notice()

    async def fence(self, session_id: str) -> bool:
        """Become a session's last holder, unless its lease is still running."""
        return await self._briefly.acquire_lease(session_id, "chats", 0)

    async def _change(self, apply: Callable[[Edit], T], revision: str, sent: list[T]) -> T:
        """`sent` has the result of each try that went to the store, which may have taken it."""
        async with self._lock:
            must_load = self._is_stale or bool(sent)
            while True:
                if must_load:
                    await self._load()
                if self._state is not None and revision in self._state.revisions:
                    self._wake()
                    return sent[-1]
                was_loaded, must_load = must_load, True
                old = ChatState.of(self._stored) if self._stored else ChatState()
                edit = Edit(old, self.is_overdue and was_loaded)
                try:
                    result = apply(edit)
                except Exception:
                    if was_loaded:
                        raise
                    continue
                is_new = self._state is None and bool(edit.state.queue)
                is_changed = self._state is not None and edit.state != self._state
                if is_new or is_changed or (self._state and edit.timer is not None):
                    sent.append(result)
                    if await self._put(edit, revision):
                        return result
                elif was_loaded:
                    return result

    async def _put(self, edit: Edit, revision: str) -> bool:
        state = edit.state
        state.revisions = [*state.revisions, revision][-_REVISIONS_KEPT:]
        stored = StoredChat(
            self.chat_id, revision, state.model_dump(), state.modified, state.waiting_since
        )
        has_expired = self._state is not None and state.expired_id > self._state.expired_id
        put = partial(
            self._store.put_chat,
            replaces=self._stored.revision if self._stored else None,
            timer=edit.timer,
            events=edit.events,
            turns=edit.turns,
            expire=state.expired_id if has_expired else 0,
        )
        if is_written := await self._call(put, stored):
            self._stored, self._state, self._just_added = stored, state, edit.events
            self._announced.discard(revision)
            self._wake()
        return is_written

    async def _load(self) -> None:
        heard, self._announced = self._announced, set()
        try:
            stored = await self._call(self._store.get_chat, self.chat_id)
        except BaseException:
            self._announced |= heard
            raise
        self._state = ChatState.of(stored) if stored else None
        self._just_added = ()
        self._stored, self.is_overdue = stored, stored is not None and stored.is_overdue

    @property
    def _is_stale(self) -> bool:
        return self._state is None or not self._announced.issubset(self._state.revisions)

    def _wake(self) -> None:
        self.changed.set()
        self.changed = anyio.Event()

    async def _call(self, method: Callable[..., Awaitable[T]], *args: object) -> T:
        return await self._briefly.call(method, *args)


async def patiently(work: Callable[[], Awaitable[T]]) -> T:
    """Try again for as long as the store fails."""
    has_warned = False
    while True:
        try:
            return await work()
        except UnusableStoreError:
            raise
        except SessionStoreError as error:
            if not has_warned:
                log.warning("A chat is waiting for its store: %s", error)
            has_warned = True
        await anyio.sleep(RETRY_PAUSE)
