"""The schema and the queries that SQLite and PostgreSQL share."""

from __future__ import annotations

import os
import time
import weakref
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, ClassVar, NamedTuple

from .._base.json import JsonObject, dumps
from .._records.store import StoredSession, check_format
from ._base import Batch, BlockingStore, parse
from ._batch_text import entries_in
from ._leases import LEASE, check_fence

Execute = Callable[..., Any]

_FORMAT = 1
_SCHEMA = """
CREATE TABLE claude_agent_sessions (
    session_id TEXT PRIMARY KEY,
    directory TEXT NOT NULL,
    modified DOUBLE PRECISION NOT NULL,
    size BIGINT NOT NULL,
    summary TEXT NOT NULL
);
CREATE INDEX claude_agent_sessions_newest ON claude_agent_sessions (modified);
CREATE INDEX claude_agent_sessions_directory ON claude_agent_sessions (directory, modified);
CREATE TABLE claude_agent_batches (
    position {serial} PRIMARY KEY,
    session_id TEXT NOT NULL,
    subpath TEXT NOT NULL,
    batch_id TEXT NOT NULL,
    entries TEXT NOT NULL,
    UNIQUE (session_id, subpath, batch_id)
);
CREATE TABLE claude_agent_records (
    session_id TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (session_id, name)
)
"""
_SESSIONS = "SELECT session_id, directory, modified, size, summary FROM claude_agent_sessions"
_RECORD = "SELECT value FROM claude_agent_records WHERE session_id = ? AND name = ?"
_NO_LIMIT = 1 << 62


class Part(NamedTuple):
    """Tables that are added to the schema when they are first used, with a format of their own."""

    name: str
    version: int
    schema: str


class SqlStore(BlockingStore):
    _placeholder: ClassVar[str]
    _serial: ClassVar[str]
    _begin_writing: ClassVar[str]
    _lock_row: ClassVar[str]
    _clock: ClassVar[str]
    """An expression for the database's time, in seconds since the epoch."""
    _by_bytes: ClassVar[str]
    """What makes a column of text sort by its bytes."""

    def __init__(self) -> None:
        super().__init__()
        self._idle: dict[int, list[Any]] = defaultdict(list)
        """Connections by process. After a fork, the child must not use or close the parent's."""
        self._parts: set[str] = set()
        """Those that have been found, in a format that is known."""
        weakref.finalize(self, _close_all, self._idle)

    @abstractmethod
    def _connect(self) -> Any:
        """A new connection, on which each statement commits by itself."""

    @abstractmethod
    def _has_table(self, execute: Execute, name: str) -> bool:
        """Say if a table is there. Within a transaction, also keep others from creating any."""

    def _append(self, batch: Batch) -> None:
        with self._connection() as execute:
            execute(self._begin_writing)
            if batch.holder is not None:
                # The lease stays locked until the commit, so it cannot change hands before then.
                row = execute(f"{_RECORD} {self._lock_row}", batch.session_id, LEASE).fetchone()
                check_fence(row[0] if row else None, batch.holder)
            execute(
                "INSERT INTO claude_agent_sessions VALUES (?, ?, 0, 0, '{}')"
                " ON CONFLICT DO NOTHING",
                batch.session_id,
                batch.directory,
            )
            (summary,) = execute(
                f"SELECT summary FROM claude_agent_sessions WHERE session_id = ? {self._lock_row}",
                batch.session_id,
            ).fetchone()
            added = execute(
                "INSERT INTO claude_agent_batches (session_id, subpath, batch_id, entries)"
                " VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
                *(batch.session_id, batch.subpath, batch.id, batch.text),
            ).rowcount
            if added:
                execute(
                    "UPDATE claude_agent_sessions SET modified = ?, size = size + ?, summary = ?"
                    " WHERE session_id = ?",
                    *(time.time(), batch.size, dumps(batch.fold(parse(summary))), batch.session_id),
                )
            execute("COMMIT")

    def _load(self, session_id: str, subpath: str) -> Iterator[JsonObject]:
        # Without the inner query, SQLite would copy all the text in order to sort it.
        rows = self._rows(
            "SELECT entries FROM claude_agent_batches WHERE position IN"
            " (SELECT position FROM claude_agent_batches WHERE session_id = ? AND subpath = ?)"
            " ORDER BY position",
            *(session_id, subpath),
        )
        for (text,) in rows:
            yield from entries_in(text)

    def _subpaths(self, session_id: str) -> list[str]:
        query = "SELECT DISTINCT subpath FROM claude_agent_batches WHERE session_id = ?"
        return [subpath for (subpath,) in self._rows(query, session_id)]

    def _describe(self, session_id: str) -> StoredSession | None:
        rows = self._rows(f"{_SESSIONS} WHERE session_id = ?", session_id)
        return _session(*rows[0]) if rows else None

    def _list(self, directories: Sequence[str] | None, page: slice) -> list[StoredSession]:
        where = f"WHERE directory IN ({', '.join('?' * len(directories))})" if directories else ""
        rows = self._rows(
            f"{_SESSIONS} {where} ORDER BY modified DESC, session_id LIMIT ? OFFSET ?",
            *(*(directories or ()), (page.stop or _NO_LIMIT) - page.start, page.start),
        )
        return [_session(*row) for row in rows]

    def _delete(self, session_id: str) -> None:
        with self._connection() as execute:
            execute(self._begin_writing)
            # The lease is locked before the session, as in `_append`, or the two could deadlock.
            execute(f"{_RECORD} {self._lock_row}", session_id, LEASE).fetchall()
            for table in ("sessions", "batches", "records"):
                execute(f"DELETE FROM claude_agent_{table} WHERE session_id = ?", session_id)
            execute("COMMIT")

    def _put_once(self, session_id: str, name: str, text: str) -> None:
        with self._connection() as execute:
            query = "INSERT INTO claude_agent_records VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
            execute(query, session_id, name, text)

    def _get(self, session_id: str, name: str) -> str | None:
        return next((value for (value,) in self._rows(_RECORD, session_id, name)), None)

    def _get_lease(self, session_id: str) -> str | None:
        return self._get(session_id, LEASE)

    def _swap_lease(self, session_id: str, old: str | None, new: str) -> bool:
        query = (
            "INSERT INTO claude_agent_records VALUES (?, ?, ?) ON CONFLICT (session_id, name)"
            " DO UPDATE SET value = excluded.value WHERE claude_agent_records.value = ?"
        )
        with self._connection() as execute:
            return bool(execute(query, session_id, LEASE, new, old or "").rowcount)

    def _close(self) -> None:
        _close_all(self._idle)

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._connection() as execute:
            return list(execute(query, *values).fetchall())

    @contextmanager
    def _connection(self, part: Part | None = None) -> Iterator[Execute]:
        def execute(query: str, *values: object) -> Any:
            return connection.execute(query.replace("?", self._placeholder), values)

        idle = self._idle[os.getpid()]
        try:
            connection, fresh = idle.pop(), False
        except IndexError:
            connection, fresh = self._connect(), True
        try:
            if fresh:
                self._prepare(execute)
            if part is not None and part.name not in self._parts:
                table, where = f"claude_agent_{part.name}_format", f"{self!r}, in its {part.name},"
                self._ensure(execute, table, part.version, part.schema, where)
                self._parts.add(part.name)
            yield execute
        except BaseException:
            connection.close()  # That rolls back.
            self._close()  # If the server has restarted, the others are dead too.
            raise
        idle.append(connection)

    def _prepare(self, execute: Execute) -> None:
        self._ensure(execute, "claude_agent_format", _FORMAT, _SCHEMA, self)

    def _ensure(
        self, execute: Execute, table: str, version: int, schema: str, where: object
    ) -> None:
        """Create a schema, unless the `table` with its version is there. Refuse a newer one."""
        if not self._has_table(execute, table):  # Otherwise, reading needs no right to write.
            execute(self._begin_writing)
            if not self._has_table(execute, table):
                schema = schema.format(serial=self._serial, by_bytes=self._by_bytes)
                for statement in schema.split(";"):
                    execute(statement)
                execute(f"CREATE TABLE {table} (version INTEGER NOT NULL)")
                execute(f"INSERT INTO {table} VALUES (?)", version)
            execute("COMMIT")
        (found,) = execute(f"SELECT max(version) FROM {table}").fetchone()
        check_format(found, version, where)


def _session(
    session_id: str, directory: str, modified: float, size: int, summary: str
) -> StoredSession:
    return StoredSession(session_id, directory, modified, size, parse(summary))


def _close_all(idle: dict[int, list[Any]]) -> None:
    with suppress(IndexError):
        while True:
            idle[os.getpid()].pop().close()
