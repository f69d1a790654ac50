"""Places to keep sessions, so that another process or machine can go on with them."""

from ._conformance import check_store
from ._files import LocalFsSessionStore
from ._history import History
from ._memory import InMemorySessionStore
from ._postgres import PostgresSessionStore
from ._protocol import SessionStore, StoredSession
from ._redis import RedisSessionStore
from ._sqlite import SQLiteSessionStore
from ._summary import summarize

__all__ = [
    "History",
    "InMemorySessionStore",
    "LocalFsSessionStore",
    "PostgresSessionStore",
    "RedisSessionStore",
    "SQLiteSessionStore",
    "SessionStore",
    "StoredSession",
    "check_store",
    "summarize",
]
