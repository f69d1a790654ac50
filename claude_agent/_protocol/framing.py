"""NDJSON: bytes in, frames out. No byte is scanned twice, and only `\\n` ends a line."""

from __future__ import annotations

from collections.abc import Iterator

from pydantic_core import PydanticSerializationError, from_json, to_json

from .._base.errors import JSONDecodeError, ProtocolError
from .._base.json import JsonObject, dumps, loads
from .._base.log import log


class Framer:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._partial = bytearray()

    def feed(self, chunk: bytes) -> Iterator[tuple[JsonObject, int]]:
        """Yield each frame that this chunk completes, with its size. Other lines are skipped.

        Raises `ProtocolError` as soon as a line passes the limit.
        """
        *lines, rest = chunk.split(b"\n")
        if lines and self._partial:
            lines[0] = b"".join((self._partial, lines[0]))
            self._partial = bytearray()
        self._partial += rest
        for line in lines:
            if (size := len(line)) > self._limit:
                raise self._too_long()
            try:
                frame = from_json(line, cache_strings="keys")
            except ValueError:
                frame = _mend(line)
            if type(frame) is dict:
                yield frame, size
            elif line.strip():
                # Not the text itself: it may hold a secret.
                log.info("Skipped a line of %d bytes from the CLI that is no JSON object", size)
        if len(self._partial) > self._limit:
            raise self._too_long()

    def _too_long(self) -> ProtocolError:
        self._partial = bytearray()
        return ProtocolError(
            f"The CLI sent a line of over {self._limit:,} bytes. Raise Options.max_buffer_size."
        )


def _mend(line: bytes) -> object:
    """Read a line that is not plain JSON, such as one with a BOM or a broken character."""
    try:
        return loads(line)
    except JSONDecodeError:
        return None


def encode(frame: JsonObject) -> bytes:
    """Raises `TypeError` or `ValueError` for what JSON cannot hold."""
    try:
        return to_json(frame, ensure_ascii=True, inf_nan_mode="null") + b"\n"
    except PydanticSerializationError:  # It is quicker, but takes no lone surrogate.
        return f"{dumps(frame)}\n".encode()
