"""A store in PostgreSQL."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

from .._base.errors import invalid
from .._records.store import UnusableStoreError, check_url
from ._chats import ANY_CHANGE
from ._sql import Execute
from ._sql_budgets import SqlBudgets
from ._sql_chats import EXPIRE, Consequences, SqlChats

# Without these, a server that has vanished would hold a thread for a quarter of an hour.
_DEFAULTS = {"connect_timeout": 10, "tcp_user_timeout": 30_000, "keepalives_idle": 30}
# All the schemas of a database share its channels, so the name is made from the schema's.
_CHANNEL = "'claude_agent_chats_' || to_hex(hashtext(current_schema()))"


class PostgresSessionStore(SqlChats, SqlBudgets):
    """Keeps sessions in the database at `dsn`. Needs the `postgres` extra."""

    _placeholder = "%s"
    _serial = "BIGINT GENERATED ALWAYS AS IDENTITY"
    # A process that stalls within a transaction would keep its rows locked, and so its lease.
    _begin_writing = (
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '5s'"
    )
    _lock_row = "FOR UPDATE"
    _returning = "RETURNING 1"
    _clock = "extract(epoch FROM statement_timestamp())::float8"
    _by_bytes = 'COLLATE "C"'

    def __init__(self, dsn: str) -> None:
        try:
            import psycopg
        except ImportError as error:
            remedy = "Install the extra [postgres], or run `pip install 'psycopg[binary]'`."
            raise UnusableStoreError(f"PostgresSessionStore needs psycopg. {remedy}") from error
        check_url(dsn, "dsn")
        try:
            self._settings: dict[str, Any] = _DEFAULTS | psycopg.conninfo.conninfo_to_dict(dsn)
        except (psycopg.Error, TypeError, AttributeError):  # Its text may quote the password.
            raise invalid("dsn", "expected a URL such as postgresql://user@host/database") from None
        # The default is the database's own encoding, and under SQL_ASCII psycopg returns bytes.
        self._settings["client_encoding"] = "UTF8"
        super().__init__()

    def _connect(self) -> Any:
        import psycopg

        # No prepared statements, which a pooler such as PgBouncer may not carry.
        return psycopg.connect(autocommit=True, prepare_threshold=None, **self._settings)

    def _now(self) -> float:
        return float(self._rows("SELECT extract(epoch FROM clock_timestamp())")[0][0])

    def _has_table(self, execute: Execute, name: str) -> bool:
        execute("SELECT pg_advisory_xact_lock(hashtext('claude_agent_format'))")
        query = "SELECT 1 FROM pg_tables WHERE tablename = ? AND schemaname = current_schema()"
        return bool(execute(query, name).fetchall())

    def _write_if(self, condition: str, values: Sequence[object], rest: Consequences) -> bool:
        """It is one statement, and so one round trip, since a reader waits for each write."""
        steps, values = [f"chat AS ({condition})"], list(values)
        # The steps do not see each other's rows, so an event that expires at once is not added.
        entries = [row for row in rest.entries if row[0] != "events" or row[1] > rest.expire]
        if entries:
            steps.append(
                "added AS (INSERT INTO claude_agent_chat_logs"
                " SELECT ?, * FROM unnest(%b::text[], %b::bigint[], %b::text[])"
                " WHERE EXISTS (TABLE chat) ON CONFLICT DO NOTHING)"
            )
            values += rest.chat_id, *map(list, zip(*entries, strict=True))
        if rest.expire:
            steps.append(f"expired AS ({EXPIRE} AND EXISTS (TABLE chat))")
            values += rest.chat_id, rest.expire
        query = f"WITH {', '.join(steps)} SELECT pg_notify({_CHANNEL}, ?) FROM chat"
        with self._connection(self._chats) as execute:
            return bool(execute(query, *values, rest.notice).fetchall())

    def _announce(self, execute: Execute, text: str) -> None:
        execute(f"SELECT pg_notify({_CHANNEL}, ?)", text)

    def _listen(self, deliver: Callable[[str], None], stop: threading.Event) -> None:
        with self._connect() as connection:
            (channel,) = connection.execute(f"SELECT {_CHANNEL}").fetchone()
            connection.execute(f"LISTEN {channel}")
            deliver(ANY_CHANGE)
            while not stop.is_set():
                for notification in connection.notifies(timeout=0.5):
                    deliver(notification.payload)
