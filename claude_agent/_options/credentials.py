"""`CredentialPool`: API keys, and until when each is resting."""

from __future__ import annotations

import math
import re
import threading
import time
from collections.abc import Sequence

from .._base.errors import invalid

_KEY = re.compile(r"[!-~]+")


class CredentialPool:
    """API keys for one API, shared by the runs in this process that have it as `credentials`.

    A run takes the first key that is not resting, and keeps it until it is rate limited. That
    key then rests for the delay that the API gave, or for `rest` seconds if the CLI does not
    tell it. When every key is resting, a run waits up to `max_wait` seconds for one, and
    otherwise raises `RateLimitError`.
    """

    def __init__(self, keys: Sequence[str], *, rest: float = 60.0, max_wait: float = 60.0) -> None:
        if not isinstance(keys, list | tuple) or not keys:
            raise invalid("keys", "expected a list of at least one key")
        for index, key in enumerate(keys):
            if not isinstance(key, str) or not _KEY.fullmatch(key.strip()):
                raise invalid(f"keys.{index}", "expected a key: printable ASCII, with no spaces")
        self._rest = _seconds("rest", rest)
        self._max_wait = _seconds("max_wait", max_wait)
        self._resting_until: dict[str, float] = {key.strip(): 0.0 for key in keys}
        self._keys = sorted(self._resting_until, key=len, reverse=True)
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._resting_until)

    def __repr__(self) -> str:
        resting = sum(self._wait_for(key) > 0 for key in self._resting_until)
        return f"<CredentialPool: {resting} of {len(self)} keys resting>"

    def _wait_for(self, key: str) -> float:
        return max(0.0, self._resting_until[key] - time.monotonic())

    def _soonest(self, held: str | None = None) -> str:
        """The key that is ready first. A change loses the prompt cache, so `held` wins a tie."""
        return min(self._resting_until, key=lambda key: (self._wait_for(key), key != held))

    def _retire(self, key: str, seconds: float | None) -> None:
        until = time.monotonic() + (self._rest if seconds is None else seconds)
        with self._lock:
            self._resting_until[key] = max(self._resting_until[key], until)

    def _demote(self, key: str) -> None:
        """Make this the last of the keys that are ready."""
        with self._lock:  # A new dict, since other threads read the old one with no lock.
            others = {other: until for other, until in self._resting_until.items() if other != key}
            self._resting_until = others | {key: self._resting_until[key]}


def _seconds(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise invalid(name, f"expected a finite number of seconds, 0 or more, not {value!r}")
    return value
