"""What the built-in stores share. Each is blocking code in threads, so it suits any event loop."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar

from .._base.errors import ClaudeAgentError, SessionStoreError
from .._base.json import JsonObject, dumps, loads
from .._base.packed import Packed
from .._history.summary import summarize
from .._records.store import StoredSession, check_id, check_name, check_page, check_subpath
from .._records.workers import Workers
from ._batch_text import text_of
from ._forking import fork_guard
from ._leases import check_seconds, lease_text, read_lease

T = TypeVar("T")

_MOST_AT_ONCE = 8
"""Calls that one store works on at a time, and so its threads and its connections."""


@dataclass(frozen=True, slots=True)
class Batch:
    session_id: str
    subpath: str
    id: str
    directory: str
    entries: Sequence[JsonObject]
    text: str
    """The entries, as `text_of` writes them."""
    holder: str | None = None
    """If there is one, the store calls `check_fence` in one atomic step with the write."""

    @property
    def size(self) -> int:
        return 0 if self.subpath else len(self.text)

    def fold(self, summary: JsonObject) -> JsonObject:
        return summary if self.subpath else summarize(summary, self.entries)


class BlockingStore(ABC):
    """Checks the arguments, and reports whatever else goes wrong as `SessionStoreError`."""

    _locks_in_process: ClassVar[bool] = False
    """Whether it keeps locks in this process's memory, which a fork must not copy."""

    def __init__(self) -> None:
        self._workers = Workers(_MOST_AT_ONCE)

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
        key = check_id(session_id), check_subpath(subpath), check_name(batch_id, "batch_id")
        if holder is not None:
            check_name(holder, "holder")
        if entries:
            await self._run(
                lambda: self._append(Batch(*key, directory, entries, text_of(entries), holder))
            )

    def _takes_packed(self) -> bool:
        return getattr(self.append, "__func__", None) is BlockingStore.append

    async def load(self, session_id: str, subpath: str = "") -> list[JsonObject]:
        key = check_id(session_id), check_subpath(subpath)
        return await self._run(lambda: list(self._load(*key)))

    async def _load_packed(self, session_id: str, subpath: str) -> Sequence[JsonObject]:
        if getattr(self.load, "__func__", None) is not BlockingStore.load:
            return await self.load(session_id, subpath)  # A user's own may decrypt, for example.
        return await self._run(lambda: Packed(self._load(session_id, subpath)))

    async def list_subpaths(self, session_id: str) -> list[str]:
        return sorted(filter(None, await self._run(self._subpaths, check_id(session_id))))

    async def describe(self, session_id: str) -> StoredSession | None:
        return await self._run(self._describe, check_id(session_id))

    async def list_sessions(
        self, directories: Sequence[str] | None = None, *, limit: int | None = None, offset: int = 0
    ) -> list[StoredSession]:
        page = check_page(limit, offset)
        if limit == 0 or (directories is not None and not directories):
            return []
        return await self._run(self._list, directories, page)

    async def delete(self, session_id: str) -> None:
        await self._run(self._delete, check_id(session_id))

    async def claim(self, session_id: str, name: str, value: JsonObject) -> JsonObject:
        key = check_id(session_id), check_name(name, "name")
        await self._run(lambda: self._put_once(*key, dumps(value)))
        if (stored := await self.get_record(*key)) is None:
            raise SessionStoreError(f"Session {session_id} was deleted while it was in use.")
        return stored

    async def get_record(self, session_id: str, name: str) -> JsonObject | None:
        text = await self._run(self._get, check_id(session_id), check_name(name, "name"))
        return None if text is None else parse(text)

    async def acquire_lease(self, session_id: str, holder: str, seconds: float) -> bool:
        asked = check_id(session_id), check_name(holder, "holder"), check_seconds(seconds)
        return await self._run(lambda: self._hold(*asked, may_take_over=True))

    async def renew_lease(self, session_id: str, holder: str, seconds: float) -> bool:
        asked = check_id(session_id), check_name(holder, "holder"), check_seconds(seconds)
        return await self._run(lambda: self._hold(*asked, may_take_over=False))

    async def aclose(self) -> None:
        """Close any connections. Using the store again opens new ones."""
        await self._run(self._close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"  # An address may hold a password.

    async def _run(self, function: Callable[..., T], *args: object) -> T:
        def work() -> T:
            with fork_guard.using(self) if self._locks_in_process else nullcontext():
                return function(*args)

        try:
            return await self._workers.run(work)
        except ClaudeAgentError:
            raise
        except Exception as error:
            raise self._failure(error) from error

    def _failure(self, error: Exception) -> SessionStoreError:
        return SessionStoreError(f"{self!r} failed: {type(error).__name__}: {error}")

    def _hold(self, session_id: str, holder: str, seconds: float, *, may_take_over: bool) -> bool:
        """Read, and then swap. No lock spans the two, so a stall between them blocks nobody."""
        while True:
            old, now = self._get_lease(session_id), self._now()
            if old is not None:
                lease = read_lease(old)
                is_free = may_take_over and lease["expires"] <= now
                if lease["holder"] != holder and not is_free:
                    return False
            if self._swap_lease(session_id, old, lease_text(holder, seconds and now + seconds)):
                return True

    def _now(self) -> float:
        """The time by a clock that all users of the store share."""
        return time.time()

    @abstractmethod
    def _get_lease(self, session_id: str) -> str | None: ...
    @abstractmethod
    def _swap_lease(self, session_id: str, old: str | None, new: str) -> bool:
        """Write `new` if the lease is still `old`, atomically. Return whether it was."""

    @abstractmethod
    def _append(self, batch: Batch) -> None: ...
    @abstractmethod
    def _load(self, session_id: str, subpath: str) -> Iterable[JsonObject]: ...
    @abstractmethod
    def _subpaths(self, session_id: str) -> list[str]: ...
    @abstractmethod
    def _describe(self, session_id: str) -> StoredSession | None: ...
    @abstractmethod
    def _list(self, directories: Sequence[str] | None, page: slice) -> list[StoredSession]: ...
    @abstractmethod
    def _delete(self, session_id: str) -> None: ...
    @abstractmethod
    def _put_once(self, session_id: str, name: str, text: str) -> None: ...
    @abstractmethod
    def _get(self, session_id: str, name: str) -> str | bytes | None: ...

    def _close(self) -> None:
        return None


def parse(text: str | bytes) -> Any:
    return loads(text.encode() if isinstance(text, str) else text)
