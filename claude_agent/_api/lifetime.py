"""How handles keep a session open, and how long they wait for it to close."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING

from .._session.waits import LONG_WAIT, SHORT_WAIT

if TYPE_CHECKING:
    from .._session.session import Session


class KeepAlive:
    """Handles share one of these. When the last of them is dropped, the session closes."""

    def __init__(self, session: Session) -> None:
        self.session = session
        finalizer = weakref.finalize(self, session.loop.call_soon, session.close)
        session.when_ended(finalizer.detach)


def wait_limit(error: BaseException | None) -> float:
    """How long to wait for a close while `error` is on its way up. A cancellation is urgent."""
    return LONG_WAIT if error is None or isinstance(error, Exception) else SHORT_WAIT
