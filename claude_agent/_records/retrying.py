"""Any store, with a deadline on each call and more tries after a failure."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar, cast

import anyio
import anyio.to_thread

from .._base.errors import OptionsValidationError, SessionConflictError, SessionStoreError, invalid
from .._base.json import JsonObject
from .._base.log import log
from .._base.packed import Packed
from .store import (
    LeasingStore,
    SessionStore,
    StoredSession,
    UnusableStoreError,
    check_id,
    check_name,
    check_subpath,
)

T = TypeVar("T")

PATIENCE = 15.0
"""Seconds for which a session tries a failing store again. A database restarts in less."""
BRIEF = 0.2
"""The same for a caller who is waiting. It is enough to replace a dead connection."""
WRITE_LIMIT, READ_LIMIT = 10.0, 60.0


class Retrying:
    """Raises `SessionStoreError`. It also checks names, so that no store need be trusted to."""

    def __init__(self, store: SessionStore, patience: float | None = None) -> None:
        if not isinstance(store, SessionStore):
            raise invalid("store", f"expected a SessionStore, not {type(store).__name__}")
        self._store = store
        self._patience = patience

    async def append(
        self,
        session_id: str,
        entries: Sequence[JsonObject],
        *,
        batch_id: str,
        subpath: str = "",
        directory: str = "",
        holder: str | None = None,
    ) -> None:
        if isinstance(entries, Packed) and not self._store_takes_packed:
            entries = await anyio.to_thread.run_sync(list, entries)
        # Only a `LeasingStore` takes a holder.
        fence: JsonObject = {} if holder is None else {"holder": holder}
        append = partial(
            self._store.append,
            batch_id=batch_id,
            subpath=check_subpath(subpath),
            directory=directory,
            **fence,
        )
        await self._try(WRITE_LIMIT, append, check_id(session_id), entries)

    @property
    def _store_takes_packed(self) -> bool:
        """A user's own `append` is always given a list."""
        asks = getattr(type(self._store), "_takes_packed", None)
        return asks is not None and bool(asks(self._store))

    async def load(self, session_id: str, subpath: str = "") -> list[JsonObject]:
        key = check_id(session_id), check_subpath(subpath)
        return await self._try(READ_LIMIT, self._store.load, *key)

    async def load_packed(self, session_id: str, subpath: str = "") -> Sequence[JsonObject]:
        """For a caller that only passes through the entries. A built-in store gives `Packed`."""
        key = check_id(session_id), check_subpath(subpath)
        # The class is asked, since a wrapper may pass unknown names on and so skip its own `load`.
        if packing := getattr(type(self._store), "_load_packed", None):
            packed: Sequence[JsonObject] = await self._try(READ_LIMIT, packing, self._store, *key)
            return packed
        return await self.load(*key)

    async def list_subpaths(self, session_id: str) -> list[str]:
        return await self._try(READ_LIMIT, self._store.list_subpaths, check_id(session_id))

    async def describe(self, session_id: str) -> StoredSession | None:
        return await self._try(READ_LIMIT, self._store.describe, check_id(session_id))

    async def list_sessions(
        self, directories: Sequence[str] | None = None, *, limit: int | None = None, offset: int = 0
    ) -> list[StoredSession]:
        page = partial(self._store.list_sessions, limit=limit, offset=offset)
        return await self._try(READ_LIMIT, page, directories)

    async def delete(self, session_id: str) -> None:
        await self._try(READ_LIMIT, self._store.delete, check_id(session_id))

    async def claim(self, session_id: str, name: str, value: JsonObject) -> JsonObject:
        key = check_id(session_id), check_name(name, "name")
        return await self._try(WRITE_LIMIT, self._store.claim, *key, value)

    async def get_record(self, session_id: str, name: str) -> JsonObject | None:
        key = check_id(session_id), check_name(name, "name")
        return await self._try(WRITE_LIMIT, self._store.get_record, *key)

    async def acquire_lease(self, session_id: str, holder: str, seconds: float) -> bool:
        acquire = cast(LeasingStore, self._store).acquire_lease
        return await self._try(WRITE_LIMIT, acquire, check_id(session_id), holder, seconds)

    async def renew_lease(self, session_id: str, holder: str, seconds: float) -> bool:
        renew = cast(LeasingStore, self._store).renew_lease
        return await self._try(WRITE_LIMIT, renew, check_id(session_id), holder, seconds)

    async def call(self, method: Callable[..., Awaitable[T]], *args: object) -> T:
        """Call a method of one of the optional protocols. The caller has checked the arguments."""
        return await self._try(WRITE_LIMIT, method, *args)

    async def _try(self, limit: float, method: Callable[..., Awaitable[T]], *args: object) -> T:
        deadline = anyio.current_time() + (PATIENCE if self._patience is None else self._patience)
        pause = 0.05
        while True:
            try:
                with anyio.move_on_after(limit):
                    return await method(*args)
                raise SessionStoreError(f"The session store gave no answer within {limit:g} s.")
            except (UnusableStoreError, SessionConflictError, OptionsValidationError):
                raise
            except Exception as error:
                if anyio.current_time() + pause > deadline:
                    if isinstance(error, SessionStoreError):
                        raise
                    raise SessionStoreError(f"The session store failed: {error!r}") from error
                log.info("The session store failed, and will be tried again: %r", error)
            await anyio.sleep(pause)
            pause = min(2 * pause, 1.0)
