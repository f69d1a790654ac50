"""Consoles on which a string is only ever text."""

from __future__ import annotations

from typing import IO

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.segment import Segment
from rich.text import Text
from rich.theme import Theme

from .text import inert

_UNBOUNDED = 1 << 16
_THEME = Theme(
    {
        "markdown.block_quote": "italic",
        "markdown.code": "cyan",
        "markdown.hr": "dim",
        "markdown.item.bullet": "dim",
        "markdown.item.number": "dim",
        "markdown.table.header": "bold",
    }
)
"""It sets no background, so that it suits light terminals and dark ones."""


class Screen(Console):
    def __init__(self, *, stderr: bool = False, terminal: IO[str] | None = None) -> None:
        """`terminal` takes the output in place of stdout, and passes it on to a terminal."""
        super().__init__(
            file=terminal,
            force_terminal=True if terminal else None,
            stderr=stderr,
            theme=_THEME,
            markup=False,
            emoji=False,
            highlight=False,
        )
        if not self.is_terminal:
            self.width = _UNBOUNDED  # Whatever reads a pipe wants whole lines.

    def clipped(self, *parts: str | tuple[str, str]) -> None:
        """Print one line, cut to the width of the terminal."""
        self.print(styled(*parts), no_wrap=True, overflow="ellipsis")

    def wrapped(self, *parts: str | tuple[str, str]) -> None:
        """Print all of it, and leave the wrapping to the terminal."""
        self.print(styled(*parts), soft_wrap=True)

    def flowed(self, *parts: str | tuple[str, str]) -> None:
        """Print all of it, with the lines broken between words."""
        self.print(styled(*parts), overflow="fold")

    def indented(self, content: RenderableType, columns: int) -> None:
        self.print(Padding(content, (0, 0, 0, columns), expand=False))

    def show_cursor(self, show: bool = True) -> bool:
        return False  # Never hide it: a process that is killed could not bring it back.

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


def styled(*parts: str | tuple[str, str]) -> Text:
    """Join texts, each bare or with a style."""
    return Text.assemble(*(inert(p) if isinstance(p, str) else (inert(p[0]), p[1]) for p in parts))


def lines_of(content: RenderableType, console: Console) -> list[Text]:
    """The lines that would be printed, without the spaces that pad them to the full width."""
    lines = []
    for segments in Segment.split_lines(console.render(content)):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        lines.append(line)
    return lines
