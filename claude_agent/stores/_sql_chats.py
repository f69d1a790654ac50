"""Chats in SQLite and PostgreSQL. Each write is one transaction, which locks the chat's row."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from .._records.chats import StoredChat
from .._records.store import AFTER_ALL
from ._base import parse
from ._chats import CHATS_FORMAT, BlockingChats, ChatWrite, Entries, notice
from ._sql import Execute, Part, SqlStore

TABLES = """
CREATE TABLE claude_agent_chats (
    chat_id TEXT {by_bytes} PRIMARY KEY,
    revision TEXT NOT NULL,
    modified DOUBLE PRECISION NOT NULL,
    waiting_since DOUBLE PRECISION,
    due DOUBLE PRECISION,
    state TEXT NOT NULL
);
CREATE INDEX claude_agent_chats_newest ON claude_agent_chats (modified);
CREATE INDEX claude_agent_chats_waiting ON claude_agent_chats (waiting_since)
    WHERE waiting_since IS NOT NULL;
CREATE INDEX claude_agent_chats_due ON claude_agent_chats (due) WHERE due IS NOT NULL;
CREATE TABLE claude_agent_chat_logs (
    chat_id TEXT {by_bytes} NOT NULL,
    log TEXT NOT NULL,
    id BIGINT NOT NULL,
    entry TEXT NOT NULL,
    PRIMARY KEY (chat_id, log, id)
)"""
EXPIRE = "DELETE FROM claude_agent_chat_logs WHERE chat_id = ? AND log = 'events' AND id <= ?"


class Consequences(NamedTuple):
    """What a write does besides, once it has found that the chat has the expected revision."""

    chat_id: str
    entries: list[tuple[str, int, str]]
    """Those to add, each as its log, its id and its JSON."""
    expire: int
    notice: str


class SqlChats(SqlStore, BlockingChats):
    _chats = Part("chats", CHATS_FORMAT, TABLES)
    _returning: ClassVar[str]
    """What a statement that writes must end with, to be a condition for `_write_if`."""

    @abstractmethod
    def _announce(self, execute: Execute, text: str) -> None:
        """Have the watchers told of this when the transaction commits."""

    @abstractmethod
    def _write_if(self, condition: str, values: Sequence[object], rest: Consequences) -> bool:
        """In one transaction, run `condition`, and if it finds or writes a row, do the rest."""

    def _get_chat(self, chat_id: str) -> StoredChat | None:
        return next(iter(self._select_chats("WHERE chat_id = ?", chat_id)), None)

    def _put_chat(self, write: ChatWrite) -> bool:
        chat = write.chat
        values = [chat.revision, chat.modified, chat.waiting_since, write.state, chat.chat_id]
        due = "NULL" if write.replaces is None else "due"
        if write.timer is not None:
            due = "NULL" if write.timer == math.inf else f"{self._clock} + {float(write.timer)}"
        if write.replaces is None:
            query = (
                "INSERT INTO claude_agent_chats"
                " (revision, modified, waiting_since, state, chat_id, due)"
                f" VALUES (?, ?, ?, ?, ?, {due}) ON CONFLICT DO NOTHING"
            )
        else:
            values.append(write.replaces)
            query = (
                "UPDATE claude_agent_chats"
                f" SET revision = ?, modified = ?, waiting_since = ?, state = ?, due = {due}"
                " WHERE chat_id = ? AND revision = ?"
            )
        entries = [(log, *entry) for log, some in write.logs.items() for entry in some]
        rest = Consequences(chat.chat_id, entries, write.expire, write.notice)
        return self._write_if(f"{query} {self._returning}", values, rest)

    def _add_events(self, chat_id: str, revision: str, events: Entries) -> bool:
        # The row stays locked until the commit, so the chat cannot change hands before then.
        query = "SELECT 1 FROM claude_agent_chats WHERE chat_id = ? AND revision = ?"
        entries = [("events", *entry) for entry in events]
        rest = Consequences(chat_id, entries, 0, notice(chat_id, revision))
        return self._write_if(f"{query} {self._lock_row}", (chat_id, revision), rest)

    def _read_log(self, chat_id: str, log: str, after: int, limit: int) -> list[str]:
        return self._column(
            "SELECT entry FROM claude_agent_chat_logs WHERE chat_id = ? AND log = ? AND id > ?"
            " ORDER BY id LIMIT ?",
            *(chat_id, log, after, limit),
        )

    def _list_chats(self, prefix: str, limit: int, offset: int) -> list[StoredChat]:
        page = "ORDER BY modified DESC, chat_id LIMIT ? OFFSET ?"
        if not prefix:
            return self._select_chats(page, limit, offset)
        within = prefix, prefix + AFTER_ALL
        return self._select_chats(
            f"WHERE chat_id >= ? AND chat_id < ? {page}", *within, limit, offset
        )

    def _waiting_chats(self, limit: int) -> list[str]:
        return self._column(
            "SELECT chat_id FROM claude_agent_chats WHERE waiting_since IS NOT NULL"
            " ORDER BY waiting_since LIMIT ?",
            limit,
        )

    def _overdue_chats(self, limit: int) -> list[str]:
        query = f"SELECT chat_id FROM claude_agent_chats WHERE due <= {self._clock}"
        return self._column(f"{query} ORDER BY due LIMIT ?", limit)

    def _delete_chat(self, chat_id: str, revision: str) -> None:
        with self._connection(self._chats) as execute:
            execute(self._begin_writing)
            query = "DELETE FROM claude_agent_chats WHERE chat_id = ? AND revision = ?"
            if execute(query, chat_id, revision).rowcount:
                execute("DELETE FROM claude_agent_chat_logs WHERE chat_id = ?", chat_id)
                self._announce(execute, notice(chat_id, ""))
            execute("COMMIT")

    def _select_chats(self, rest: str, *values: object) -> list[StoredChat]:
        columns = f"chat_id, revision, state, modified, waiting_since, due <= {self._clock}"
        with self._connection(self._chats) as execute:
            rows = execute(f"SELECT {columns} FROM claude_agent_chats {rest}", *values).fetchall()
        return [
            StoredChat(chat_id, revision, parse(state), modified, since, bool(is_overdue))
            for chat_id, revision, state, modified, since, is_overdue in rows
        ]

    def _column(self, query: str, *values: object) -> list[Any]:
        with self._connection(self._chats) as execute:
            return [value for (value,) in execute(query, *values).fetchall()]
