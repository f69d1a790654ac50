"""What each of `check_store`'s rules is given: the store, and ids of its own to use in it."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from typing import Any, cast

from .._base.json import JsonObject
from .._records.store import LeasingStore, SessionStore


class Trial:
    def __init__(self, store: SessionStore) -> None:
        self.store = store
        self.leases = cast(LeasingStore, store)
        self.a, self.b, self.c = (str(uuid.uuid4()) for _ in range(3))

    async def add(self, session_id: str, entries: Sequence[JsonObject], **named: str) -> None:
        await self.store.append(session_id, entries, **{"batch_id": uuid.uuid4().hex} | named)

    async def listed(self, directories: list[str] | None, **page: Any) -> list[str]:
        return [s.session_id for s in await self.store.list_sessions(directories, **page)]

    async def tidy_up(self) -> None:
        for session_id in (self.a, self.b, self.c):
            await self.store.delete(session_id)


def same(found: object, expected: object) -> None:
    if found != expected:
        raise AssertionError(f"expected {expected!r:.150}, found {found!r:.150}")
