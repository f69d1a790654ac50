"""Places to keep sessions, so that another process or machine can go on with them."""

from .._base.exports import publish
from .._history.history import History
from .._history.summary import summarize
from .._records.chats import ChatStore, StoredChat
from .._records.spending import BudgetStore
from .._records.store import LeasingStore, SessionStore, StoredSession
from ._conformance import check_store
from ._files import LocalFsSessionStore
from ._memory import InMemorySessionStore
from ._postgres import PostgresSessionStore
from ._redis import RedisSessionStore
from ._sqlite import SQLiteSessionStore

__all__ = [
    "BudgetStore",
    "ChatStore",
    "History",
    "InMemorySessionStore",
    "LeasingStore",
    "LocalFsSessionStore",
    "PostgresSessionStore",
    "RedisSessionStore",
    "SQLiteSessionStore",
    "SessionStore",
    "StoredChat",
    "StoredSession",
    "check_store",
    "summarize",
]

publish(__name__)
