"""Saved sessions: those of the store that `--store` names, or else of the CLI's own files."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import ParamSpec, Self, TypeVar

import anyio

from .._api.sessions import get_session_info, list_sessions
from .._backends import DEFAULT, backend_for
from .._base.errors import OptionsValidationError, SessionNotFoundError, SessionStoreError, invalid
from .._history.history import History
from .._options.environment import config_dir_of
from .._options.options import Options
from .._records.store import SessionStore
from .._types.history import SessionInfo
from ..stores import (
    LocalFsSessionStore,
    PostgresSessionStore,
    RedisSessionStore,
    SQLiteSessionStore,
)
from ..stores._base import BlockingStore
from .shared_flags import STORES

P = ParamSpec("P")
T = TypeVar("T")


@contextmanager
def open_store(place: str, *, create: bool) -> Iterator[SessionStore]:
    """A store that has answered once, so that a wrong address costs nothing."""
    try:
        store = _store_at(place, create)
    except OptionsValidationError as error:
        raise invalid("--store", error.issues[0].message) from None
    try:
        try:
            anyio.run(partial(store.list_sessions, limit=1))
        except SessionStoreError as error:
            raise SessionStoreError(f"--store: {error}") from error
        yield store
    finally:
        anyio.run(store.aclose)


def is_url(place: str) -> bool:
    """A URL may hold a password, so it is never shown."""
    return "://" in place


def _store_at(place: str, create: bool) -> BlockingStore:
    scheme = place.partition("://")[0] if is_url(place) else None
    if scheme in ("postgresql", "postgres"):
        return PostgresSessionStore(place)
    if scheme in ("redis", "rediss", "unix"):
        return RedisSessionStore(place)
    # The last is PostgreSQL's other way to write an address, which must not become a file's name.
    if scheme is not None or not place.strip() or re.match(r"(host|dbname|user)=", place):
        raise invalid("--store", f"expected the path of {STORES}")
    path = Path(place).expanduser()
    if not create and not path.exists():
        raise invalid("--store", f"{place} does not exist")
    if path.is_dir() or place.endswith(("/", os.sep)):
        return LocalFsSessionStore(path)
    return SQLiteSessionStore(path)


class Saved:
    """Its methods block, and run a loop of their own. Within a loop, call them in a thread."""

    def __init__(
        self,
        store: SessionStore | None = None,
        backend: str = DEFAULT,
        config_dir: Path | None = None,
    ) -> None:
        self._store = store
        self._backend = backend
        self._config_dir = config_dir

    @classmethod
    def of(cls, options: Options) -> Self | None:
        """Those that these options could resume. `None` if the CLI's files cannot be read."""
        if (format := backend_for(options.backend).transcripts()) is None:
            return None
        cwd = os.path.abspath(options.cwd or ".")
        config_dir = config_dir_of(options, cwd, format.variable, format.folder)
        return cls(options.session_store, options.backend, config_dir)

    def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a function such as `list_sessions`, or the method of that name on the store."""
        if self._store is None:
            kwargs.update(backend=self._backend, config_dir=self._config_dir)
            return function(*args, **kwargs)
        method = getattr(History(self._store), function.__name__)
        found: T = anyio.run(partial(method, *args, **kwargs))
        return found

    def find(self, start: str) -> SessionInfo:
        """The one session whose id begins so, in any directory."""
        if len(start) == 36 and (session := self.call(get_session_info, start)):
            return session
        sessions = reversed(self.call(list_sessions))
        found = {each.session_id: each for each in sessions if each.session_id.startswith(start)}
        if not start or not found:
            command = "claude-agent sessions list --all"
            if self._store is not None:
                command += " --store ..."
            elif self._backend != DEFAULT:
                command += f" --backend {self._backend}"
            remedy = f"`{command}` shows those that there are."
            raise SessionNotFoundError(f"No session's id starts with {start!r}. {remedy}")
        if len(found) > 1:
            raise invalid("ID", f"{len(found)} sessions start with {start!r}; give more of the id")
        return found.popitem()[1]
