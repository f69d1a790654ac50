"""A store that lasts as long as its process."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence

from .._base.json import JsonObject
from .._records.spending import CHARGES_KEPT
from .._records.store import StoredSession
from ._base import Batch
from ._batch_text import entries_in
from ._budgets import BlockingBudgets
from ._leases import LEASE, check_fence
from ._memory_chats import MemoryChats


class InMemorySessionStore(MemoryChats, BlockingBudgets):
    """For tests, and for one process that needs nothing to outlive it."""

    _locks_in_process = True

    def __init__(self) -> None:
        super().__init__()
        self._sessions: dict[str, StoredSession] = {}
        """In the order of their last change."""
        self._batches: dict[str, dict[tuple[str, str], str]] = {}
        self._records: dict[str, dict[str, str]] = {}
        self._totals: dict[str, int] = {}
        self._charges: dict[str, dict[str, float]] = {}
        """For each budget, when its recent charges were made, oldest first."""

    def _append(self, batch: Batch) -> None:
        with self._lock:
            if batch.holder is not None:
                check_fence(self._records.get(batch.session_id, {}).get(LEASE), batch.holder)
            batches = self._batches.setdefault(batch.session_id, {})
            if (batch.subpath, batch.id) in batches:
                return
            batches[batch.subpath, batch.id] = batch.text
            new = StoredSession(batch.session_id, batch.directory, 0, 0)
            old = self._sessions.pop(batch.session_id, new)
            summary = batch.fold(old.summary or {})
            self._sessions[batch.session_id] = StoredSession(
                batch.session_id, old.directory, time.time(), old.size + batch.size, summary
            )

    def _load(self, session_id: str, subpath: str) -> Iterator[JsonObject]:
        with self._lock:
            batches = list(self._batches.get(session_id, {}).items())
        for (path, _), text in batches:
            if path == subpath:
                yield from entries_in(text)

    def _subpaths(self, session_id: str) -> list[str]:
        with self._lock:
            return list({path for path, _ in self._batches.get(session_id, ())})

    def _describe(self, session_id: str) -> StoredSession | None:
        with self._lock:
            return self._sessions.get(session_id)

    def _list(self, directories: Sequence[str] | None, page: slice) -> list[StoredSession]:
        with self._lock:
            newest = reversed(self._sessions.values())
            return [s for s in newest if directories is None or s.directory in directories][page]

    def _delete(self, session_id: str) -> None:
        with self._lock:
            for table in (self._sessions, self._batches, self._records):
                table.pop(session_id, None)

    def _get_lease(self, session_id: str) -> str | None:
        return self._get(session_id, LEASE)

    def _swap_lease(self, session_id: str, old: str | None, new: str) -> bool:
        with self._lock:
            records = self._records.setdefault(session_id, {})
            if is_unchanged := records.get(LEASE) == old:
                records[LEASE] = new
            return is_unchanged

    def _put_once(self, session_id: str, name: str, text: str) -> None:
        with self._lock:
            self._records.setdefault(session_id, {}).setdefault(name, text)

    def _get(self, session_id: str, name: str) -> str | None:
        with self._lock:
            return self._records.get(session_id, {}).get(name)

    def _spent(self, key: str) -> int:
        with self._lock:
            return self._totals.get(key, 0)

    def _charge(self, key: str, charge_id: str, amount: int) -> int:
        with self._lock:
            charges, now = self._charges.setdefault(key, {}), time.time()
            if charge_id not in charges:
                charges[charge_id] = now
                self._totals[key] = self._totals.get(key, 0) + amount
            while charges and charges[oldest := next(iter(charges))] < now - CHARGES_KEPT:
                del charges[oldest]
            return self._totals[key]

    def _delete_budget(self, key: str) -> None:
        with self._lock:
            self._totals.pop(key, None)
            self._charges.pop(key, None)
