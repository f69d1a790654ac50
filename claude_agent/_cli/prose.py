"""Text that arrives in pieces. A pipe gets it as it is, and a terminal as rendered Markdown.

What a terminal has printed cannot be changed, and the end of a block can change its start, as a
table's last row does its widths. So a block is printed once it is finished. Until then it is in
`preview`, which the caller draws in a part of the screen that it can erase.
"""

from __future__ import annotations

from collections.abc import Callable

from rich.text import Text

from .markdown import render, split_finished
from .screen import Screen
from .text import inert


class Prose:
    def __init__(self, screen: Screen, before_output: Callable[[], None] = lambda: None) -> None:
        self.in_line = False
        """Whether a pipe has been given part of a line."""
        self._screen = screen
        self._before_output = before_output
        self._unfinished = ""
        self._next_look = 0
        """The length at which to look for finished blocks, so as not to parse at each line."""
        self._has_printed = False

    def write(self, text: str) -> None:
        if not self._screen.is_terminal:
            self.in_line = not text.endswith("\n")
            self._before_output()
            print(inert(text), end="", file=self._screen.file, flush=True)
            return
        has_blank_line = "\n\n" in self._unfinished[-1:] + inert(text)
        self._unfinished += inert(text)
        if has_blank_line and len(self._unfinished) >= self._next_look:
            finished, self._unfinished = split_finished(self._unfinished)
            self._next_look = len(self._unfinished) * 51 // 50
            self._print(finished)

    def preview(self, rows: int) -> list[Text]:
        """The last lines of what is not yet printed, without a word that may be half written."""
        source = self._unfinished
        last_word = source[max(source.rfind(" "), source.rfind("\n")) + 1 :]
        if len(last_word) < self._screen.width // 2:  # Some languages have no spaces.
            source = source.removesuffix(last_word)
        lines = source.lstrip("\n").split("\n")
        if len(lines) > 2 * rows + 2:
            del lines[2 : -2 * rows]  # The first two say what kind of block it is.
        shown = render("\n".join(lines), self._screen)
        if shown and self._has_printed:
            shown.insert(0, Text())
        return shown[-rows:]

    def end_line(self) -> None:
        """The text is complete."""
        if self.in_line:
            self.write("\n")
        rest, self._unfinished, self._next_look = self._unfinished, "", 0
        self._print(rest)
        self._has_printed = False

    def retract(self) -> bool:
        """Drop what is not yet printed. Returns whether it is too late for some of the text."""
        self._unfinished, self._next_look = "", 0
        return self._has_printed

    def _print(self, source: str) -> None:
        if source.strip() and (lines := render(source, self._screen)):
            self._before_output()
            if self._has_printed:
                self._screen.print()
            self._screen.print(Text("\n").join(lines), soft_wrap=True)
            self._has_printed = True
