"""Reads CSV and TSV as spreadsheets save them.

The prompt needs certain columns, so the header is the row that has those. That settles both the
delimiter and how many rows of titles stand above it, with no guess from the data.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from .._base.errors import invalid
from .batch_template import Template, folded

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\0"
"""For a table of one column, where a spreadsheet may leave a comma or a semicolon unquoted."""
_HEADER_WITHIN = 20
"""How many rows are searched for the header."""
_NAME = re.compile(r"[^\W\d][\w .#/()-]{0,39}")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Header(NamedTuple):
    line: int
    names: list[str]
    delimiter: str
    is_first: bool
    """Whether no title stands above it."""
    next_width: int
    """How many cells the next row has, or 0 if there is none."""
    is_spaced: bool
    """Whether a space follows a delimiter, as it does in a sentence."""

    @property
    def named(self) -> list[str]:
        return [name for name in self.names if name]

    @property
    def heads_a_table(self) -> bool:
        """Whether this is more than a line of prose that happens to have the right word."""
        if self.has_id:
            return self.is_first or self.next_width == len(self.names)
        return self.is_first and not self.is_spaced and all(map(_NAME.fullmatch, self.named))

    @property
    def has_id(self) -> bool:
        return "id" in map(folded, self.names)


def find_header(text: str, template: Template) -> Header | None:
    """Of the first rows that have the template's columns, the one with the most names."""
    fitting = (it for it in _candidates(text) if not template.what_is_missing(it.named))
    return min(fitting, key=_rank, default=None)


def likeliest_header(text: str) -> Header | None:
    """The row to name in an error, when none has the columns that are needed."""
    with_words = (it for it in _candidates(text) if re.search(r"\w", "".join(it.names)))
    return min(with_words, key=_rank, default=None)


def starts_with_ids(text: str) -> bool:
    """Whether the first row is a header such as `id,review`, over a row of the same width."""
    return any(
        it.is_first and it.has_id and not it.is_spaced and it.next_width == len(it.names) > 1
        for it in _candidates(text)
    )


def read_rows(text: str, header: Header, source: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row under the header, with its line's number. Raises `OptionsValidationError`."""
    names = list(map(folded, header.named))
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise invalid(f"{source}, line {header.line}", f"two columns are named {twice!r}")
    delimiter = header.delimiter if len(header.names) > 1 else _NO_DELIMITER
    # The header comes again where two files were joined.
    rows = [
        row
        for row in _rows(text, delimiter, source)
        if row.line > header.line and row.cells != header.names
    ]
    width = len(header.names)
    if wide := next((row for row in rows if any(row.cells[width:])), None):
        said = f"has {len(wide.cells)} cells, but the header has {width}"
        remedy = f"put quotes around a cell that holds {delimiter!r}"
        raise invalid(f"{source}, line {wide.line}", f"{said}; {remedy}")
    padded = [Row(line, cells + [""] * (width - len(cells))) for line, cells in rows]
    columns = {
        place: name or f"column {place + 1}"
        for place, name in enumerate(header.names)
        if name or any(row.cells[place] for row in padded)
    }
    for line, cells in padded:
        yield line, {name: cells[place] for place, name in columns.items()}


def _rank(header: Header) -> tuple[int, int, int]:
    return -len(header.named), header.line, -len(header.names)


def _candidates(text: str) -> Iterator[Header]:
    lines = text.split("\n")
    for delimiter in _DELIMITERS:
        # Not strict, as a quote that is right with one delimiter is a fault with another.
        rows = list(islice(_rows(text, delimiter, "", strict=False), _HEADER_WITHIN + 1))
        for place, row in enumerate(rows[:_HEADER_WITHIN]):
            next_width = len(rows[place + 1].cells) if place + 1 < len(rows) else 0
            is_spaced = f"{delimiter} " in lines[row.line - 1]
            yield Header(row.line, row.cells, delimiter, place == 0, next_width, is_spaced)


def _rows(text: str, delimiter: str, source: str, *, strict: bool = True) -> Iterator[Row]:
    """The rows that are not empty. Raises `OptionsValidationError`."""
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield Row(line, stripped)
            line = reader.line_num + 1
    except csv.Error:
        said = 'a cell that opens with a quote must end with one, and have "" for each within it'
        raise invalid(f"{source}, line {line}", said) from None
