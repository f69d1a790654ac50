"""A lease as the built-in stores keep it: one small record for each session."""

from __future__ import annotations

import math

from .._base.errors import SessionConflictError, invalid
from .._base.json import JsonObject, dumps, loads
from .._records.store import check_format

LEASE = ".lease"
"""Its name among a session's records. `check_name` lets no caller use a name like this."""
_FORMAT = 1


def lease_text(holder: str, expires: float) -> str:
    return dumps({"version": _FORMAT, "holder": holder, "expires": expires})


def read_lease(text: str) -> JsonObject:
    lease: JsonObject = loads(text.encode())
    check_format(lease.get("version"), _FORMAT, "The lease of this session")
    return lease


def check_seconds(seconds: float) -> float:
    if type(seconds) not in (int, float) or not 0 <= seconds < math.inf:
        raise invalid("seconds", "expected a number, 0 or more")
    return seconds


def check_fence(text: str | None, holder: str) -> None:
    """Refuse an append by `holder`, if the lease has since gone to another."""
    if text is not None and read_lease(text)["holder"] != holder:
        raise SessionConflictError("Another writer has taken this session's lease.")
