"""Consoles on which a string is only ever text."""

from __future__ import annotations

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from .text import inert

_UNBOUNDED = 1 << 16


class Screen(Console):
    def __init__(self, *, stderr: bool = False) -> None:
        super().__init__(stderr=stderr, markup=False, emoji=False, highlight=False)
        if not self.is_terminal:
            self.width = _UNBOUNDED  # Whatever reads a pipe wants whole lines.

    def clipped(self, *parts: str | tuple[str, str]) -> None:
        """Print one line, cut to the width of the terminal."""
        self.print(styled(*parts), no_wrap=True, overflow="ellipsis")

    def wrapped(self, *parts: str | tuple[str, str]) -> None:
        """Print all of it, and leave the wrapping to the terminal."""
        self.print(styled(*parts), soft_wrap=True)

    def indented(self, content: RenderableType, columns: int) -> None:
        self.print(Padding(content, (0, 0, 0, columns), expand=False))

    def show_cursor(self, show: bool = True) -> bool:
        return False  # Never hide it: a process that is killed could not bring it back.

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


def styled(*parts: str | tuple[str, str]) -> Text:
    """Join texts, each bare or with a style."""
    return Text.assemble(*(inert(p) if isinstance(p, str) else (inert(p[0]), p[1]) for p in parts))
