"""What the parts of the store in Redis share: the client, the names of keys, and their formats."""

from __future__ import annotations

from typing import Any

from .._records.store import check_format
from ._base import BlockingStore

_FORMAT = 1


class RedisClient(BlockingStore):
    def __init__(self, client: Any, prefix: str) -> None:
        super().__init__()
        self._client = client
        self._prefix = prefix
        self._checked: set[str] = set()
        """The keys whose formats have been found, and are known."""

    def _key(self, *parts: str) -> str:
        return ":".join((self._prefix, *parts))

    def _redis(self, part: tuple[str, int] | None = None, *, writes: bool = False) -> Any:
        """The client, once the format of sessions has been checked, and that of the named `part`.

        Keys with no format are empty. Only a write marks one, since a full server would refuse.
        """
        formats = {self._key("format"): (_FORMAT, repr(self))}
        if part is not None:
            formats[self._key("format", part[0])] = part[1], f"{self!r}, in its {part[0]},"
        for key, (version, where) in formats.items():
            if key not in self._checked:
                if writes:
                    self._client.set(key, version, nx=True)
                if (found := self._client.get(key)) is not None:
                    check_format(found, version, where)
                    self._checked.add(key)
        return self._client

    def _close(self) -> None:
        self._client.close()
