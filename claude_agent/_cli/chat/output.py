"""Files that hold what is written to them until the terminal is next drawn."""

from __future__ import annotations

import io
from collections import deque
from collections.abc import Callable


class HeldOutput(io.StringIO):
    """Any thread may write to it. `on_write` must be safe to call from one too."""

    def __init__(self, on_write: Callable[[], None]) -> None:
        super().__init__()
        self._on_write = on_write
        self._pieces: deque[str] = deque()

    def write(self, text: str) -> int:
        self._pieces.append(text)
        self._on_write()
        return len(text)

    def take_lines(self) -> str:
        """The whole lines so far. The input is drawn right below them, at the left edge."""
        text = "".join(self._pieces.popleft() for _ in range(len(self._pieces)))
        lines, newline, rest = text.rpartition("\n")
        if rest:
            self._pieces.appendleft(rest)
        return lines + newline
