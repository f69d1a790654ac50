"""The two ways in which a session and its store drift apart.

A session falls behind when another writer adds a turn. The store falls behind when it is down as
a session ends. Either way, a turn that went on from there would push the missed ones out of the
conversation, onto a branch.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from .._base.errors import SessionNotFoundError, SessionStoreError
from .._base.json import JsonObject, dumps
from .._records.retrying import BRIEF, WRITE_LIMIT, Retrying
from .._records.store import SessionStore, keeps_records
from .formats import Format
from .history import in_thread
from .transcript import message_ids
from .transfer import import_session


class Seen:
    """The messages of one conversation that a session knows of, in the store or not."""

    def __init__(self, store: SessionStore, session_id: str) -> None:
        self._store = store
        self._session_id = session_id
        self.ids: set[str] = set()
        self._size = 0
        """The size that the store will report, unless another writer has added something."""

    async def load(self) -> Sequence[JsonObject]:
        """Read the main transcript, all of which then counts as seen."""
        with suppress(SessionStoreError):
            self._size = await self._stored_size()
        entries = await Retrying(self._store).load_packed(self._session_id)
        self.ids.update(await in_thread(message_ids, entries))
        return entries

    def note_stored(self, entries: Sequence[JsonObject]) -> None:
        self._size += len(dumps(entries))

    @property
    def was_stored(self) -> bool:
        return self._size > 0

    async def is_behind(self) -> bool:
        """Whether the store has a message that is not known here, or has lost the session.

        The size spares reading the transcript before each turn. A store that counts it in
        another way than the built-in ones never matches, and so is always read. Raises
        `SessionStoreError`.
        """
        size = await self._stored_size()
        if size and size == self._size:
            return False
        entries = await Retrying(self._store, BRIEF).load_packed(self._session_id)
        was_deleted = self.was_stored and not entries
        if was_deleted or not self.ids.issuperset(await in_thread(message_ids, entries)):
            return True
        self._size = size or self._size
        return False

    async def _stored_size(self) -> int:
        """Zero if it is not known."""
        if not keeps_records(self._store):  # That kind loads the transcript to describe it.
            return 0
        with anyio.move_on_after(WRITE_LIMIT):
            stored = await Retrying(self._store, BRIEF).describe(self._session_id)
            return 0 if stored is None else stored.size
        raise SessionStoreError(f"The session store gave no answer within {WRITE_LIMIT:g} s.")


@dataclass(frozen=True)
class _Unstored:
    store: SessionStore
    """Held so that its `id` is not used again."""
    file: Path
    was_stored: bool


_unstored: dict[tuple[int, str], _Unstored] = {}
"""The sessions of this process that ended before their store had all of them."""


def note_unstored(store: SessionStore, session_id: str, file: Path, *, was_stored: bool) -> None:
    """Remember the file that has all of a session. `was_stored`: the store has its beginning."""
    _unstored[id(store), session_id] = _Unstored(store, file, was_stored)


async def store_the_rest(format: Format, store: SessionStore, session_id: str) -> None:
    """Give the store what `note_unstored` said it lacks, unless it has since moved on."""
    if (unstored := _unstored.get((id(store), session_id))) is None:
        return
    stored = await in_thread(message_ids, await Retrying(store).load_packed(session_id))
    with suppress(OSError, SessionNotFoundError):  # The file is gone, or on another machine.
        kept = await in_thread(message_ids, await in_thread(format.read, unstored.file))
        was_deleted = unstored.was_stored and not stored
        if not was_deleted and kept >= stored:
            await import_session(format, unstored.file, store)
    _unstored.pop((id(store), session_id), None)
