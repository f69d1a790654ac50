"""A CLI's stderr: the tail is kept for errors, and lines go to whoever asked for them."""

from __future__ import annotations

import contextvars
from collections.abc import Callable

from .._base.log import log

_TAIL = 4096
_LONGEST_LINE = 1 << 16


class Stderr:
    def __init__(self, on_line: Callable[[str], object] | None) -> None:
        self._on_line = on_line
        self._context = contextvars.copy_context()
        self._tail = b""
        self._partial = b""

    @property
    def tail(self) -> str:
        return self._tail.decode(errors="replace").strip()

    def feed(self, chunk: bytes) -> None:
        """Take a chunk, or `b""` at the end. This calls user code, so it belongs in a thread."""
        self._tail = (self._tail + chunk)[-_TAIL:]
        if self._on_line is None:
            return
        *lines, self._partial = (self._partial + chunk).split(b"\n")
        if self._partial and (not chunk or len(self._partial) > _LONGEST_LINE):
            lines.append(self._partial)
            self._partial = b""
        for line in lines:
            try:
                self._context.run(self._on_line, line.decode(errors="replace").rstrip("\r"))
            except Exception:
                log.exception("The stderr callback raised")
