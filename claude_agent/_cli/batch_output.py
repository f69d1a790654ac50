"""A batch's rows, and the file that `-o` names. No cell of a table can become a formula."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .._api.checkpoint_file import Outcome
from .._base.errors import invalid
from .._base.json import JsonObject, dumps
from .batch_input import Input, Job
from .text import inert

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json")
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|\t")
_NUMBER = re.compile(r"[+-]?[0-9][0-9.,]*([eE][+-]?[0-9]+)?")


class Rows:
    """Makes the row of each prompt: its id and text, its other columns, and its outcome."""

    def __init__(self, jobs: list[Job]) -> None:
        own = {"id", "prompt", *Outcome.model_fields}
        columns = dict.fromkeys(name for job in jobs for name in job.columns)
        self._names: dict[str, str] = {}
        """What each column of the input is called in the output."""
        for column in columns:
            name = column
            while name in own or (name != column and name in columns):
                name = f"input_{name}"
            self._names[column] = name
        self.fields = ["id", "prompt", *self._names.values(), *Outcome.model_fields]

    def of(self, job: Job, outcome: Outcome | None = None) -> JsonObject:
        carried = {self._names[column]: value for column, value in job.columns.items()}
        row = {"id": job.id, "prompt": job.prompt, **carried}
        return row if outcome is None else row | outcome.model_dump()


def check_output(path: Path, others: Iterable[Path | None]) -> None:
    """`others` are the files that it must not overwrite. Raises `OptionsValidationError`."""
    if path.suffix.lower() not in _SUFFIXES:
        raise invalid("--output", f"the name {path} must end in one of {', '.join(_SUFFIXES)}")
    for other in filter(None, others):
        both_exist = path.exists() and other.exists()
        if path.samefile(other) if both_exist else path.resolve() == other.resolve():
            raise invalid("--output", f"would overwrite {other}; name another file")
    if not path.parent.is_dir():
        raise invalid("--output", f"there is no directory {path.parent}")


class OutputFile:
    """It keeps what it held until `begin`. Raises `OptionsValidationError`."""

    def __init__(self, path: Path, given: Input) -> None:
        self._suffix = path.suffix.lower()
        self._is_table = self._suffix in (".csv", ".tsv")
        self._path = path
        self._rows = 0
        self._has_begun = False
        try:
            self._file = path.open("a", encoding="utf-8", newline="")
        except OSError as error:
            raise invalid("--output", f"{path} cannot be written: {error.strerror}") from None
        if self._suffix == ".tsv":
            self._table = csv.writer(self._file, "excel-tab")
        else:
            # A spreadsheet that saves with semicolons also expects them. The quotes keep one that
            # splits at any of several delimiters from finding a new cell, and a formula, in a text.
            has_semicolons = given.header is not None and given.header.delimiter == ";"
            delimiter = ";" if has_semicolons else ","
            self._table = csv.writer(self._file, delimiter=delimiter, quoting=csv.QUOTE_ALL)

    def begin(self, fields: list[str]) -> None:
        self._fields, self._has_begun = fields, True
        if self._path.is_file():
            self._file.truncate(0)
        if self._is_table:
            self._file.write("\ufeff")  # Without it, Excel does not take the file for UTF-8.
            self._table.writerow(map(_cell, fields))
        elif self._suffix == ".json":
            self._file.write("[")

    def write(self, row: JsonObject) -> None:
        if self._is_table:
            cells = row | {"denied": ", ".join(row["denied"])}
            self._table.writerow(_cell(cells.get(name)) for name in self._fields)
        elif self._suffix == ".json":
            self._file.write(f"{',' if self._rows else ''}\n{dumps(row)}")
        else:
            self._file.write(f"{dumps(row)}\n")
        self._rows += 1
        self._file.flush()

    def close(self) -> None:
        with self._file:
            if self._has_begun and self._suffix == ".json":
                self._file.write("\n]\n")


def _cell(value: Any) -> str:
    """The text for a cell. A leading apostrophe keeps a spreadsheet from working it out."""
    if value is None:
        return ""
    text = inert(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
