"""Markdown as lines for a terminal.

HTML, entities, links and images stay the text that they are. rich would drop `List<T>` as a tag,
and decoding `&#13;` or the `%1b` of an address would bring back what `inert` has spelt out.
"""

from __future__ import annotations

from typing import ClassVar, Self

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.constrain import Constrain
from rich.markdown import Markdown, MarkdownElement, TableElement, TextElement
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from .screen import lines_of

_INLINE = ["backticks", "emphasis", "escape", "newline", "strikethrough"]
_BLOCKS = ["blockquote", "code", "fence", "heading", "hr", "lheading", "list", "table"]
_PARSER = MarkdownIt("zero", {"maxNesting": 100}).enable(_INLINE + _BLOCKS)
_BLOCK_PARSER = MarkdownIt("zero", {"maxNesting": 100}).enable(_BLOCKS).disable("inline")
_MAY_GO_ON = ("bullet_list_open", "ordered_list_open", "code_block")
"""The blocks that a blank line does not end."""


def render(source: str, console: Console, width: int | None = None) -> list[Text]:
    """`source` must be inert. A line of code may be wider than the console."""
    lines = lines_of(Constrain(_Document(source), width and max(width, 2)), console)
    while lines and not lines[0]:
        del lines[0]
    while lines and not lines[-1]:
        del lines[-1]
    return lines


def split_finished(source: str) -> tuple[str, str]:
    """The blocks that no further text can change, and the rest."""
    lines = source.split("\n")
    whole_lines = len(lines) - 1
    tokens = _BLOCK_PARSER.parse("\n".join([*lines[:whole_lines], ""]))
    blocks = [(token.type, token.map) for token in tokens if token.level == 0 and token.map]
    if not blocks:
        return "", source
    kind, (start, end) = blocks[-1]
    cut = end if end < whole_lines and kind not in _MAY_GO_ON else start
    return "\n".join(lines[:cut]), "\n".join(lines[cut:])


class _Heading(TextElement):
    @classmethod
    def create(cls, markdown: Markdown, token: Token) -> Self:
        heading = cls()
        heading.style_name = "bold underline" if token.tag == "h1" else "bold"
        return heading

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Code(TextElement):
    """It has no margin and keeps its lines, so that it can be copied."""

    def __init__(self, token: Token) -> None:
        self._token = token

    @classmethod
    def create(cls, markdown: Markdown, token: Token) -> Self:
        return cls(token)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        token = self._token
        language = token.info.strip().partition(" ")[0] or "text"
        # This theme uses the terminal's own colours, so it suits a light background too.
        code = Syntax("", language, theme="ansi_dark").highlight(token.content)
        code.rstrip()
        code.justify = "default"
        # A list or a quotation would cut off what is too wide for it.
        code.no_wrap, code.overflow = (False, "fold") if token.level else (True, "ignore")
        if token.type == "fence":
            yield Text(token.markup + token.info, "dim")
            yield code
            yield Text(token.markup, "dim")
        else:
            yield code


class _Table(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            assert isinstance(table, Table)
            table.box, table.show_edge, table.pad_edge = box.SIMPLE_HEAD, False, False
            table.style, table.border_style = "none", "dim"
            for column in table.columns:
                column.overflow = "fold"
            yield table


class _Document(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = {
        **Markdown.elements,
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "table_open": _Table,
    }

    def __init__(self, source: str) -> None:
        super().__init__("")
        self.parsed = _PARSER.parse(source)
        for token in self.parsed:
            for child in token.children or ():
                if child.type == "softbreak":  # A model that breaks a line means it.
                    child.type = "hardbreak"
