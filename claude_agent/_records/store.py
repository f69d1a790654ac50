"""What a store must do. Every write can be repeated safely, since its reply may get lost."""

import inspect
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeGuard, runtime_checkable

from .._base.errors import SessionStoreError, invalid
from .._base.fields import SESSION_ID
from .._base.json import JsonObject

_SEGMENT = re.compile(r"[A-Za-z0-9_-][A-Za-z0-9_.-]*")
_STRAY_AT = re.compile(r"[\w+]+://(?!/)([^?]*[@/#][^?]*|[^?]*\?[^=]*)@")
_LONGEST_NAME = 200
AFTER_ALL = "\U0010ffff"
"""No key has this character. So those that begin with a prefix sort before the prefix plus this."""
_NOT_IN_KEYS = re.compile(f"[\0-\x1f\x7f\ud800-\udfff{AFTER_ALL}]")


@dataclass(frozen=True, slots=True)
class StoredSession:
    """What a store knows of a session without reading its transcript."""

    session_id: str
    directory: str
    """As given to the first `append`."""
    modified: float
    """When it was last appended to, in seconds since the epoch."""
    size: int
    """Roughly the bytes in its main transcript."""
    summary: JsonObject | None = None
    """The main transcript, folded by `summarize`. Without it, a listing loads the transcript."""


class Transcripts(Protocol):
    """The part of a store that the CLI's own files can also provide."""

    async def append(
        self,
        session_id: str,
        entries: Sequence[JsonObject],
        *,
        batch_id: str,
        subpath: str = "",
        directory: str = "",
    ) -> None:
        """Add all of the entries or none. A `batch_id` that this transcript has seen adds nothing.

        `subpath` names a subagent's transcript, and `directory` is the working directory.
        """

    async def load(self, session_id: str, subpath: str = "") -> list[JsonObject]:
        """The entries of one transcript, in order. An unknown transcript has none."""

    async def list_subpaths(self, session_id: str) -> list[str]:
        """The names of a session's other transcripts."""

    async def describe(self, session_id: str) -> StoredSession | None:
        """One session, or `None` if nothing has been appended to it."""

    async def list_sessions(
        self, directories: Sequence[str] | None = None, *, limit: int | None = None, offset: int = 0
    ) -> list[StoredSession]:
        """The sessions of these directories, or all of them. The last modified comes first."""

    async def delete(self, session_id: str) -> None:
        """Remove a session with its transcripts and records, if there is one."""


@runtime_checkable
class SessionStore(Transcripts, Protocol):
    """Transcripts, and small records that are written once. `check_store` tests one."""

    async def claim(self, session_id: str, name: str, value: JsonObject) -> JsonObject:
        """Write a record unless it exists, atomically, and return the one that is now stored.

        To learn whether you won, put a random token in `value` and compare.
        """

    async def get_record(self, session_id: str, name: str) -> JsonObject | None:
        """What `claim` stored, if anything."""


@runtime_checkable
class LeasingStore(SessionStore, Protocol):
    """A store that also gives each session one writer at a time. `check_store` tests one.

    It remembers a session's last holder, even once the lease has run out, until `delete`.
    """

    async def acquire_lease(self, session_id: str, holder: str, seconds: float) -> bool:
        """Give `holder` the lease for `seconds`, atomically, unless another's is still running."""

    async def renew_lease(self, session_id: str, holder: str, seconds: float) -> bool:
        """The same, unless the last holder is another. With 0 seconds, this releases the lease."""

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
        """With `holder`, raise `SessionConflictError` if the session's last holder is another.

        The check and the write are one atomic step.
        """


def has_leases(store: object) -> TypeGuard[LeasingStore]:
    """A subclass of a built-in store inherits the methods, but its `append` may lack `holder`."""
    if not isinstance(store, LeasingStore):
        return False
    parameters = inspect.signature(store.append).parameters.values()
    return any(each.name == "holder" or each.kind is each.VAR_KEYWORD for each in parameters)


def keeps_records(store: object) -> bool:
    """False for `compat`'s adapter, whose store has no place for what `claim` writes."""
    return not getattr(store, "_recordless", False)


class UnusableStoreError(SessionStoreError):
    """A failure that trying again will not mend."""


def check_id(session_id: str, argument: str = "session_id") -> str:
    if not isinstance(session_id, str) or not SESSION_ID.fullmatch(session_id):
        raise invalid(argument, f"{session_id!r} is not an id: use letters, digits, - and _")
    return session_id


def check_name(name: str, argument: str) -> str:
    """Refuse a subpath or a record's name that could lead out of a folder."""
    short = isinstance(name, str) and len(name) <= _LONGEST_NAME
    if not short or not all(_SEGMENT.fullmatch(part) for part in name.split("/")):
        raise invalid(argument, f"{name!r} is not a short relative name such as 'a/b-1'")
    return name


def check_key(key: str, argument: str) -> str:
    """A chat's id or a budget's key is the user's own text. No store makes a path of it."""
    if not isinstance(key, str) or not 1 <= len(key) <= 400 or _NOT_IN_KEYS.search(key):
        raise invalid(argument, "expected text of 1 to 400 characters, with no control character")
    return key


def check_subpath(subpath: str) -> str:
    return subpath if subpath == "" else check_name(subpath, "subpath")


def check_url(url: str, argument: str) -> None:
    """Refuse a URL whose password would be read in part as its host, and so shown in errors."""
    if isinstance(url, str) and _STRAY_AT.match(url):
        raise invalid(argument, "percent-encode each @ / ? and # in its password, as in %40")


def check_page(limit: int | None, offset: int) -> slice:
    for argument, number in (("limit", 0 if limit is None else limit), ("offset", offset)):
        if type(number) is not int or number < 0:
            raise invalid(argument, "expected a whole number, 0 or more")
    return slice(offset, None if limit is None else offset + limit)


def check_format(found: object, known: int, where: object) -> None:
    if str(found) != str(known):
        raise UnusableStoreError(
            f"{where} has format {found}, and this release knows only {known}. "
            "Upgrade claude-agent."
        )
