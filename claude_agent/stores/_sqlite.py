"""A store in one SQLite file."""

from __future__ import annotations

import os
import sqlite3
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from .._base.errors import invalid
from .._base.jsonl import make_folder
from .._base.paths import check_path
from ._chats import ANY_CHANGE
from ._forking import fork_guard
from ._sql import Execute
from ._sql_budgets import SqlBudgets
from ._sql_chats import EXPIRE, TABLES, Consequences, SqlChats

_creating = threading.Lock()

# SQLite cannot tell one process of another's write. So each write to a chat adds a row here, and
# watchers look for new rows.
_NOTICES = "CREATE TABLE claude_agent_chat_notices (id INTEGER PRIMARY KEY, notice TEXT NOT NULL)"
_NOTICES_KEPT = 1000
_LOOK_INTERVAL = 0.05


class SQLiteSessionStore(SqlChats, SqlBudgets):
    """Keeps sessions in the database at `path`, for the processes of one machine."""

    _placeholder = "?"
    _serial = "INTEGER"
    _begin_writing = "BEGIN IMMEDIATE"
    _lock_row = ""
    _returning = ""
    _clock = "((julianday('now') - 2440587.5) * 86400)"
    _by_bytes = ""
    _chats = SqlChats._chats._replace(schema=f"{TABLES};\n{_NOTICES}")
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

    def _has_table(self, execute: Execute, name: str) -> bool:
        return bool(execute("SELECT 1 FROM sqlite_master WHERE name = ?", name).fetchall())

    def _write_if(self, condition: str, values: Sequence[object], rest: Consequences) -> bool:
        add = "INSERT INTO claude_agent_chat_logs VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
        with self._connection(self._chats) as execute:
            execute(self._begin_writing)
            cursor = execute(condition, *values)
            if is_met := cursor.rowcount > 0 or bool(cursor.fetchall()):
                cursor.executemany(add, ((rest.chat_id, *entry) for entry in rest.entries))
                if rest.expire:
                    execute(EXPIRE, rest.chat_id, rest.expire)
                self._announce(execute, rest.notice)
            execute("COMMIT")
        return is_met

    def _announce(self, execute: Execute, text: str) -> None:
        added = execute("INSERT INTO claude_agent_chat_notices (notice) VALUES (?)", text).lastrowid
        execute("DELETE FROM claude_agent_chat_notices WHERE id <= ?", added - _NOTICES_KEPT)

    def _listen(self, deliver: Callable[[str], None], stop: threading.Event) -> None:
        def look(query: str, *values: object) -> list[Any]:
            with fork_guard.using(self), self._connection(self._chats) as execute:
                return list(execute(query, *values).fetchall())

        ((seen,),) = look("SELECT coalesce(max(id), 0) FROM claude_agent_chat_notices")
        deliver(ANY_CHANGE)
        newer = "SELECT id, notice FROM claude_agent_chat_notices WHERE id > ? ORDER BY id"
        while not stop.wait(_LOOK_INTERVAL):
            for number, text in look(newer, seen):
                deliver(text if number == seen + 1 else ANY_CHANGE)
                seen = number
