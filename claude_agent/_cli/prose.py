"""Text that arrives in pieces. A terminal gets it broken between words; a pipe, as it is."""

from __future__ import annotations

import re

from rich.cells import cell_len

from .screen import Screen
from .text import inert


class Prose:
    def __init__(self, screen: Screen) -> None:
        self.in_line = False
        self._screen = screen
        self._held = ""
        """The last word so far, and the space before it. More of it may follow."""
        self._line = ""
        self._in_code = False

    def write(self, text: str) -> None:
        self.in_line = not text.endswith("\n")
        if not self._screen.is_terminal:
            self._emit(inert(text))
            return
        *words, self._held = re.split(r"(?<=\S)(?=\s)|(?<=\n)", self._held + inert(text))
        if len(self._held) > self._screen.width:  # A language without spaces, perhaps.
            words, self._held = [*words, self._held], ""
        self._emit("".join(map(self._place, words)))

    def end_line(self) -> None:
        if self.in_line:
            self.write("\n")
        self._in_code = False

    def _place(self, word: str) -> str:
        if word.endswith("\n"):
            self._in_code ^= self._line.lstrip().startswith("```")
            self._line = ""
            return word
        # Code keeps its lines, so that it can be copied.
        overflows = self._line and cell_len(self._line + word) > self._screen.width
        if overflows and word[:1].isspace() and not self._in_code:
            self._line = word.lstrip()
            return f"\n{self._line}"
        self._line += word
        return word

    def _emit(self, text: str) -> None:
        self._screen.file.write(text)
        self._screen.file.flush()
