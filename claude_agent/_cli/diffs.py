"""What an `Edit` or a `Write` changes, as a diff."""

from __future__ import annotations

import difflib
import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from rich.table import Table

from .screen import styled
from .text import count

_STYLES = {"+": "green", "-": "red", " ": "dim", "@": "dim"}
_LARGEST_FILE = 1 << 18


class Change(NamedTuple):
    rows: list[str]
    """Each begins with its sign. An `@` stands for lines that are unchanged and left out."""
    fields: tuple[str, ...]
    """The fields of the call that the rows stand for."""

    @property
    def summary(self) -> str:
        added, removed = (sum(row[0] == sign for row in self.rows) for sign in "+-")
        if added and removed:
            return f"{count(added, 'line')} added, {removed:,} removed"
        return f"{count(removed, 'line')} removed" if removed else f"{count(added, 'line')} added"

    def table(self, most_rows: int | None = None) -> Table:
        table = Table.grid(padding=(0, 1))
        table.add_column(no_wrap=True)
        table.add_column(overflow="fold")
        for row in self.rows[:most_rows]:
            sign, line = ("⋮", "") if row[0] == "@" else (row[0], row[1:])
            table.add_row(styled((sign, _STYLES[row[0]])), styled((line, _STYLES[row[0]])))
        if hidden := len(self.rows) - table.row_count:
            table.add_row("", styled((f"… {count(hidden, 'more line')}", "dim")))
        return table


def change_of(tool: str, arguments: Mapping[str, Any], replaced: str = "") -> Change | None:
    """`replaced` is what a `Write` writes over. Any other call, or no change, gives `None`."""
    match tool, arguments:
        case "Edit", {"old_string": str(old), "new_string": str(new)}:
            fields: tuple[str, ...] = ("old_string", "new_string")
        case "Write", {"content": str(new)}:
            old, fields = replaced, ("content",)
        case _:
            return None
    if all(text.endswith("\n") for text in (old, new) if text):
        old, new = old.removesuffix("\n"), new.removesuffix("\n")
    diff = difflib.unified_diff(_lines(old), _lines(new), lineterm="")
    rows = list(islice(diff, 3, None))  # The first three name the files and the place.
    return Change(rows, fields) if rows else None


def text_at(path: object, cwd: str) -> str:
    """What a file holds now, or nothing if it is absent, large or no text."""
    with suppress(OSError, ValueError):
        file = Path(cwd, os.path.expanduser(str(path)))
        if file.is_file() and file.stat().st_size <= _LARGEST_FILE:
            return file.read_bytes().decode()
    return ""


def _lines(text: str) -> list[str]:
    return text.split("\n") if text else []
