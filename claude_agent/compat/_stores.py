"""Session stores as `claude_agent_sdk` has them, where a key names each transcript."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any, Protocol

import anyio

from .. import stores as ours
from .._base.errors import invalid
from .._base.json import JsonObject
from .._base.paths import StrPath, canonical
from .._history.files import folder_name
from .._records.store import UnusableStoreError, check_page
from ._summaries import fold_session_summary


class SessionStore(Protocol):
    """A key has `project_key`, `session_id` and perhaps `subpath`.

    A store may also have `list_sessions`, `list_subkeys` and `delete`.
    """

    async def append(self, key: Any, entries: list[Any]) -> None: ...

    async def load(self, key: Any) -> list[Any] | None: ...


def project_key_for_directory(directory: StrPath | None = None) -> str:
    return folder_name(canonical(directory or os.getcwd()))


class InMemorySessionStore:
    def __init__(self) -> None:
        self._mtime = 0
        self._entries: dict[tuple[str, str, str], list[JsonObject]] = {}
        self._summaries: dict[tuple[str, str, str], Any] = {}

    @property
    def size(self) -> int:
        """The number of sessions."""
        return len(self._summaries)

    async def append(self, key: Any, entries: list[Any]) -> None:
        self._entries.setdefault(at := _place(key), []).extend(deepcopy(entries))
        if not key.get("subpath"):
            # It always rises, so that sessions written within a millisecond keep their order.
            self._mtime = max(self._mtime + 1, time.time_ns() // 1_000_000)
            summary = fold_session_summary(self._summaries.get(at), key, entries)
            self._summaries[at] = summary | {"mtime": self._mtime}

    async def load(self, key: Any) -> list[Any] | None:
        return self.get_entries(key) if _place(key) in self._entries else None

    async def list_sessions(self, project_key: str) -> list[JsonObject]:
        summaries = await self.list_session_summaries(project_key)
        return [{"session_id": each["session_id"], "mtime": each["mtime"]} for each in summaries]

    async def list_session_summaries(self, project_key: str) -> list[JsonObject]:
        return [deepcopy(each) for at, each in self._summaries.items() if at[0] == project_key]

    async def list_subkeys(self, key: Any) -> list[str]:
        return [at[2] for at in self._entries if at[:2] == _place(key)[:2] and at[2]]

    async def delete(self, key: Any) -> None:
        """Deleting a main transcript deletes those of its subagents too."""
        subpaths = [] if key.get("subpath") else await self.list_subkeys(key)
        for each in (key, *(key | {"subpath": subpath} for subpath in subpaths)):
            self._entries.pop(_place(each), None)
            self._summaries.pop(_place(each), None)

    def get_entries(self, key: Any) -> list[JsonObject]:
        return deepcopy(self._entries.get(_place(key), []))

    def clear(self) -> None:
        self._entries.clear()
        self._summaries.clear()


def _place(key: JsonObject) -> tuple[str, str, str]:
    return key["project_key"], key["session_id"], key.get("subpath") or ""


def adapt_store(
    store: Any, directory: StrPath | None, load_timeout: float | None = None
) -> ours.SessionStore:
    """One of theirs as one of ours, for the sessions of one directory. Ours pass through."""
    if isinstance(store, ours.SessionStore):
        return store
    if not hasattr(store, "append") or not hasattr(store, "load"):
        raise invalid("session_store", f"{type(store).__name__} lacks append or load")
    return _Keyed(store, canonical(directory or os.getcwd()), load_timeout)


async def ask_if_able(store: Any, method: str, argument: object) -> Any:
    """What one of a store's optional methods returns, or `None` if the store lacks it."""
    try:
        return await getattr(store, method)(argument) if hasattr(store, method) else None
    except NotImplementedError:
        return None


class _Keyed:
    _recordless = True
    """So a deferred call is left to the caller's own hooks, and is no durable approval."""

    def __init__(self, store: Any, directory: str, load_timeout: float | None) -> None:
        self._store = store
        self._load_timeout = load_timeout
        self._directory = directory
        self._project = folder_name(directory)
        self._records: dict[tuple[str, str], JsonObject] = {}
        """Such a store has no place for records, so they last only as long as this object."""

    async def append(
        self,
        session_id: str,
        entries: Sequence[JsonObject],
        *,
        batch_id: str,
        subpath: str = "",
        directory: str = "",
    ) -> None:
        await self._store.append(self._key(session_id, subpath), list(entries))

    async def load(self, session_id: str, subpath: str = "") -> list[JsonObject]:
        with anyio.move_on_after(self._load_timeout):
            return await self._store.load(self._key(session_id, subpath)) or []
        raise UnusableStoreError(f"Session {session_id} was not loaded within load_timeout_ms.")

    async def list_subpaths(self, session_id: str) -> list[str]:
        return list(await ask_if_able(self._store, "list_subkeys", self._key(session_id)) or ())

    async def describe(self, session_id: str) -> ours.StoredSession | None:
        if not (entries := await self.load(session_id)):
            return None
        listed = await ask_if_able(self._store, "list_sessions", self._project) or ()
        mtime = next((each["mtime"] for each in listed if each["session_id"] == session_id), 0)
        summary = ours.summarize({}, entries)
        return ours.StoredSession(session_id, self._directory, mtime / 1000, 0, summary)

    async def list_sessions(
        self, directories: Sequence[str] | None = None, *, limit: int | None = None, offset: int = 0
    ) -> list[ours.StoredSession]:
        listed = await self._needed("list_sessions", self._project)
        return [
            ours.StoredSession(each["session_id"], self._directory, each["mtime"] / 1000, 0)
            for each in sorted(listed, key=lambda each: each["mtime"], reverse=True)
        ][check_page(limit, offset)]

    async def delete(self, session_id: str) -> None:
        await self._needed("delete", self._key(session_id))

    async def claim(self, session_id: str, name: str, value: JsonObject) -> JsonObject:
        return self._records.setdefault((session_id, name), value)

    async def get_record(self, session_id: str, name: str) -> JsonObject | None:
        return self._records.get((session_id, name))

    def _key(self, session_id: str, subpath: str = "") -> JsonObject:
        key = {"project_key": self._project, "session_id": session_id}
        return key | {"subpath": subpath} if subpath else key

    async def _needed(self, method: str, argument: object) -> Any:
        with suppress(NotImplementedError):
            if hasattr(self._store, method):
                return await getattr(self._store, method)(argument)
        raise UnusableStoreError(f"This needs the session store to have {method}().")
