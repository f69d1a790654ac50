"""Text that arrives in pieces. A pipe gets it as it is.

A terminal gets it broken between words, with its Markdown set off. No character is left out.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from rich.cells import cell_len
from rich.segment import Segment, Segments
from rich.style import Style

from .screen import Screen
from .text import inert

_DIM, _BOLD, _CODE = Style(dim=True), Style(bold=True), Style(color="cyan")
_SPANS = {"`": _CODE, "**": _BOLD}
_HEADING = re.compile(r"#{1,6}(?!\S)")


class Prose:
    def __init__(self, screen: Screen) -> None:
        self.in_line = False
        self._screen = screen
        self._held = ""
        """The last word so far, and the space before it. More of it may follow."""
        self._line = ""
        self._column = 0
        self._in_code = False
        self._open: set[str] = set()
        """The marks of the spans that have begun on this line, and not ended."""

    def write(self, text: str) -> None:
        self.in_line = not text.endswith("\n")
        if not self._screen.is_terminal:
            print(inert(text), end="", file=self._screen.file, flush=True)
            return
        *words, self._held = re.split(r"(?<=\S)(?=\s)|(?<=\n)", self._held + inert(text))
        if len(self._held) > self._screen.width:  # A language without spaces, perhaps.
            words, self._held = [*words, self._held], ""
        self._screen.print(Segments(s for word in words for s in self._place(word)), crop=False)

    def end_line(self) -> None:
        if self.in_line:
            self.write("\n")
        self._in_code = False

    def _place(self, word: str) -> Iterator[Segment]:
        if word.endswith("\n"):
            self._in_code ^= self._at_fence
            self._line, self._column, self._open = "", 0, set()
            yield Segment(word)
            return
        self._line += word
        # Code keeps its lines, so that it can be copied.
        overflows = self._column and self._column + cell_len(word) > self._screen.width
        if overflows and word[:1].isspace() and not self._in_code:
            word, self._column = word.lstrip(), 0
            yield Segment.line()
        self._column += cell_len(word)
        if self._at_fence or self._in_code:
            yield Segment(word, _DIM if self._at_fence else _CODE)
        else:
            yield from self._set_off(word)

    def _set_off(self, word: str) -> Iterator[Segment]:
        base = _BOLD if _HEADING.match(self._line) else Style()
        for part in filter(None, re.split(r"(`|\*\*)", word)):
            if part == "`" or (part == "**" and "`" not in self._open):
                self._open ^= {part}
                yield Segment(part, _DIM)
            else:
                yield Segment(part, Style.chain(base, *(_SPANS[mark] for mark in self._open)))

    @property
    def _at_fence(self) -> bool:
        return self._line.lstrip().startswith("```")
