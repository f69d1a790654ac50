"""A store in one SQLite file."""

from __future__ import annotations

import os
import sqlite3
import threading
from contextlib import suppress

from .._base.errors import invalid
from .._base.jsonl import make_folder
from .._base.paths import check_path
from ._sql import Execute, SqlStore

_creating = threading.Lock()


class SQLiteSessionStore(SqlStore):
    """Keeps sessions in the database at `path`, for the processes of one machine."""

    _placeholder = "?"
    _serial = "INTEGER"
    _begin_writing = "BEGIN IMMEDIATE"
    _lock_row = ""
    _locks_in_process = True

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = check_path(path, "path")
        if os.fspath(path) in ("", ":memory:"):
            raise invalid("path", "expected a file; to keep nothing, use InMemorySessionStore")
        super().__init__()

    def __repr__(self) -> str:
        return f"<SQLiteSessionStore {self._path}>"

    def _connect(self) -> sqlite3.Connection:
        make_folder(self._path.parent)
        # Only ever a new file: closing a descriptor of one in use would drop SQLite's locks.
        with suppress(FileExistsError), _creating:
            self._path.touch(0o600, exist_ok=False)
        return sqlite3.connect(self._path, timeout=1, isolation_level=None, check_same_thread=False)

    def _prepare(self, execute: Execute) -> None:
        # In WAL mode, readers and the writer do not block each other. Changing to it fails while
        # another connection is at work, or if the file is read-only. The store works in either
        # mode, so this waits only briefly, and the next new connection tries again.
        with suppress(sqlite3.OperationalError):
            execute("PRAGMA journal_mode = WAL").fetchall()
        execute("PRAGMA busy_timeout = 10000").fetchall()
        execute("PRAGMA synchronous = FULL")  # Some builds relax it in WAL mode.
        super()._prepare(execute)

    def _has_schema(self, execute: Execute) -> bool:
        query = "SELECT 1 FROM sqlite_master WHERE name = 'claude_agent_format'"
        return bool(execute(query).fetchall())
