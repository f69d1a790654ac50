"""The right to write one conversation. One session has it at a time, and the others wait.

In a store, a lease runs out unless it is renewed, so a process that dies loses it. A process that
has only stalled loses it too, and does not know. So the store remembers the *last* holder, even
after the lease has run out or been released, and refuses every other holder's appends and
renewals. That is the fence.

Running out is therefore harmless in itself. A holder that could not reach the store for a minute
carries on, provided that nobody else took the lease in that minute. No clocks have to agree.
"""

from __future__ import annotations

import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar

import anyio

from .._base.errors import SessionConflictError, SessionStoreError
from .retrying import BRIEF, Retrying
from .store import LeasingStore

SECONDS = 8.0
"""How long a store's lease lasts without a renewal."""
WAIT_LIMIT = 120.0
"""Seconds to wait for another writer."""
_RENEWALS = 4
"""How often a lease is renewed within `SECONDS`."""
_LONGEST_PAUSE = 0.25
_RELEASE_LIMIT = 2.0

OUT_OF_DATE = (
    "The conversation has gone on elsewhere or been deleted, so this client is out of date and the "
    "prompt was not sent. Call connect() to catch up, and send it again."
)
_LOST = (
    "Another writer has taken over session {}, while this process was stalled, idle or cut off "
    "from its store. This turn was stopped, and is not saved in full. Resume the session, as "
    "connect() does, to see it as it now is."
)
_BUSY = (
    "Another writer has been running session {} for the whole {:g} s that this one waited, so the "
    "prompt was not sent. Try again once that turn and its background tasks have ended, or set "
    "fork_session=True."
)
_OWN_SESSION = (
    "A tool or callback cannot resume session {}, because the turn that called it is still "
    "writing that session. Set fork_session=True, or send the prompt after the turn."
)

callbacks_in_progress: ContextVar[tuple[list[Lease], ...]] = ContextVar(
    "claude_agent_leases", default=()
)
"""For each callback that the running code is within, the lease of that callback's session.

Each is in a list that is emptied when the callback returns. A task that the callback has left
running has a copy of this variable, and from then on may wait for the lease like anyone else.
"""


class Lease(ABC):
    """One session's lease. It is on one conversation at a time. Calls must not overlap."""

    def __init__(self) -> None:
        self.session_id: str | None = None
        """The conversation that it was last taken on."""
        self.is_held = False
        self.is_lost = False
        """Whether another writer has taken over. The session must then write nothing more."""
        self.is_kept_while_idle = False
        """Set by a chat. Nobody else writes its session, so a turn need not wait to take this."""

    async def take(self, session_id: str, *, patience: float | None = None) -> None:
        """Wait for the lease. Raises `SessionConflictError` if that takes too long.

        A store that fails for `patience` seconds raises a plain `SessionStoreError`.
        """
        if self.is_held and self.session_id == session_id:
            return
        await self.release()
        deadline, pause = anyio.current_time() + WAIT_LIMIT, 0.02
        while not await self._acquire(session_id, patience):
            callers = (lease for leases in callbacks_in_progress.get() for lease in leases)
            if any(lease.is_held and lease.session_id == session_id for lease in callers):
                raise SessionConflictError(_OWN_SESSION.format(session_id))
            if anyio.current_time() >= deadline:
                raise SessionConflictError(_BUSY.format(session_id, WAIT_LIMIT))
            await anyio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
            patience = None  # Another writer is known to be at work, so an outage is waited out.
        self.session_id, self.is_held = session_id, True

    async def keep(self) -> None:
        """Renew the lease, or take it back without waiting if it was released.

        Raises `SessionConflictError` if another writer has had it in the meantime.
        """
        if self.session_id is not None and not self.is_certain:
            if self.is_lost or not await self._renew(self.session_id):
                raise self.lose()
            self.is_held = True

    async def release(self) -> None:
        if self.is_held and self.session_id is not None:
            self.is_held = False
            await self._release(self.session_id)

    def lose(self) -> SessionConflictError:
        """Note that another writer has taken over, and return the error that says so."""
        self.is_held, self.is_lost = False, True
        return SessionConflictError(_LOST.format(self.session_id))

    @property
    def is_certain(self) -> bool:
        """Whether it is held, and needs no renewal yet."""
        return self.is_held

    @abstractmethod
    def begin_turn(self) -> bool:
        """Note that a turn is about to be written. False if this session has missed one."""

    @abstractmethod
    async def is_saved(self, reply_id: str | None) -> bool:
        """Whether the next writer would find all that was said, up to the reply with this uuid."""

    @abstractmethod
    async def _acquire(self, session_id: str, patience: float | None) -> bool: ...
    @abstractmethod
    async def _renew(self, session_id: str) -> bool: ...
    @abstractmethod
    async def _release(self, session_id: str) -> None: ...


class StoreLease(Lease):
    def __init__(self, store: LeasingStore) -> None:
        super().__init__()
        self.holder = uuid.uuid4().hex
        self.save: Callable[[str | None], Awaitable[bool]] | None = None
        """Set by whoever copies the session to the store, to answer `is_saved`."""
        self._store = store
        self._renewed_at = 0.0
        """By the wall clock, since a monotonic one stands still while a machine is suspended."""

    @property
    def is_certain(self) -> bool:
        return self.is_held and 0 <= time.time() - self._renewed_at < SECONDS / _RENEWALS

    def begin_turn(self) -> bool:
        return True  # The store's feature checks that, on stores without leases too.

    async def is_saved(self, reply_id: str | None) -> bool:
        return self.save is None or await self.save(reply_id)

    async def _acquire(self, session_id: str, patience: float | None) -> bool:
        # Noted before the call, since this process may stall before it reads the answer.
        asked_at = time.time()
        store = Retrying(self._store, patience)
        if is_taken := await store.acquire_lease(session_id, self.holder, SECONDS):
            self._renewed_at = asked_at
        return is_taken

    async def _renew(self, session_id: str) -> bool:
        asked_at = time.time()
        store = Retrying(self._store, BRIEF)
        if is_renewed := await store.renew_lease(session_id, self.holder, SECONDS):
            self._renewed_at = asked_at
        return is_renewed

    async def _release(self, session_id: str) -> None:
        # If this fails, the lease runs out by itself.
        with suppress(SessionStoreError), anyio.move_on_after(_RELEASE_LIMIT):
            await Retrying(self._store, BRIEF).renew_lease(session_id, self.holder, 0)
