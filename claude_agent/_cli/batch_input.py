"""Reads a file of prompts: plain lines, JSON or a table. All are checked before any is sent."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .._base.errors import Issue, OptionsValidationError, invalid
from .._base.fields import FrozenDict
from .._base.json import dumps, fault_in
from .._base.text import decode, printable
from .batch_table import Header, find_header, likeliest_header, read_rows, starts_with_ids
from .batch_template import Template, folded

_MOST_ISSUES = 20
_FORMATS = {".jsonl": "json", ".ndjson": "json", ".json": "json", ".csv": "csv", ".tsv": "csv"}
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_EXPECTED = 'expected an object such as {"prompt": "..."}'


class Job(NamedTuple):
    id: str | int
    """As given, or else the prompt's number among the prompts, from 1."""
    prompt: str
    columns: Mapping[str, Any] = FrozenDict()
    """The rest of its row, which is carried into the output."""


class Input(NamedTuple):
    jobs: list[Job]
    header: Header | None = None
    """That of a table."""


_Record = tuple[str, Any]
"""Where a prompt is, as in "line 3", and its text, its row or the `ValueError` of reading it."""


def read_input(path: Path, template_text: str | None = None, kind: str | None = None) -> Input:
    """`kind` is a value of `--format`. Raises `OptionsValidationError`."""
    template = Template(template_text)
    source = "stdin" if str(path) == "-" else str(path)
    text = _read_text(path, source)
    lines = [(n, line.strip()) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not lines:
        raise invalid(source, "holds no prompts")
    named_kind = kind or _FORMATS.get(path.suffix.lower())
    kind = named_kind or _guess_kind(text, [line for _, line in lines], template)
    try:
        return _read_as(kind, text, lines, template, source)
    except OptionsValidationError as error:
        if named_kind or kind == "lines":
            raise
        form = "a table" if kind == "csv" else "JSON"
        hint = Issue(source, f"was read as {form}; for a prompt on each line, add --format lines")
        raise OptionsValidationError([*error.issues, hint]) from None


def _read_text(path: Path, source: str) -> str:
    if path.suffix.lower() in _WORKBOOKS:
        raise invalid(source, "a workbook is not read; save the sheet as CSV in UTF-8")
    try:
        data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    except OSError as error:
        raise invalid(source, f"cannot be read: {error.strerror}") from None
    text = re.sub("\r\n?", "\n", decode(data, "", source))
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise invalid(f"{source}, line {line}", "holds a NUL byte; is this a text file?")
    # Files that were joined end to end have a BOM where each began.
    return re.sub("(?m)^\ufeff+", "", text)


def _guess_kind(text: str, lines: list[str], template: Template) -> str:
    """For a file whose name does not say. It is plain lines, unless it clearly is not.

    A prompt may well hold commas, tabs, JSON or the word "prompt". So the shape of the text is not
    enough: it must also name a field that a batch knows.
    """
    if any(re.match(r'\{\s*"(prompt|id)"\s*:', line) for line in lines):
        return "json"
    if re.match(r'\[\s*(\{\s*"(prompt|id)"\s*:|\{?$)', lines[0]):
        return "json"
    match _parsed(text), _parsed(lines[0]):
        case [str(), *_], _:
            return "json"
        case ([dict(row), *_], _) | (_, dict(row)):
            if template.is_given or not template.what_is_missing(row):
                return "json"
    if template.columns != ["prompt"]:  # A plain line has no other field.
        return "csv"
    header = find_header(text, template)
    return "csv" if (header and header.heads_a_table) or starts_with_ids(text) else "lines"


def _read_as(
    kind: str, text: str, lines: list[tuple[int, str]], template: Template, source: str
) -> Input:
    header = None
    records: Iterable[_Record]
    if kind == "lines":
        records = ((f"line {number}", line) for number, line in lines)
    elif kind == "csv":
        header = _header(text, template, source)
        records = ((f"line {number}", row) for number, row in read_rows(text, header, source))
    elif lines[0][1].startswith("["):
        records = ((f"item {n}", value) for n, value in enumerate(_array(text, source), 1))
    else:
        records = ((f"line {number}", _parsed(line)) for number, line in lines)
    return Input(_jobs(records, template, source), header)


def _header(text: str, template: Template, source: str) -> Header:
    if header := find_header(text, template):
        return header
    if (header := likeliest_header(text)) is None:
        raise invalid(source, "holds no prompts")
    said = f"the header {template.what_is_missing(header.named)}"
    if len(header.named) == 1 and not template.is_given:
        said = "has no header 'prompt'; add one as the first row, or name a column in --template"
    raise invalid(f"{source}, line {header.line}", said)


def _array(text: str, source: str) -> list[Any]:
    try:
        values: list[Any] = json.loads(text)
    except json.JSONDecodeError as error:
        line, reason, quotation = fault_in(error)
        raise invalid(f"{source}, line {line}", f"not a JSON array ({reason}){quotation}") from None
    except (RecursionError, ValueError) as error:
        raise invalid(source, f"not a JSON array that can be read: {error}") from None
    return values


def _parsed(line: str) -> object:
    """The value of a line of JSON, or else a `ValueError` that says what is wrong with it."""
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        _, reason, quotation = fault_in(error)
        return ValueError(f"not JSON ({reason}); {_EXPECTED} on each line{quotation}")
    except (RecursionError, ValueError):
        return ValueError(_EXPECTED)


def _jobs(records: Iterable[_Record], template: Template, source: str) -> list[Job]:
    """Every bad record is reported at once."""
    jobs, issues = [], []
    first_used: dict[str | int, str] = {}
    for number, (where, value) in enumerate(records, 1):
        try:
            job = _job(value, number, template)
            if first_used.setdefault(job.id, where) != where:
                raise ValueError(f"{first_used[job.id]} has the id {job.id!r} too")
            jobs.append(job)
        except ValueError as error:
            issues.append(Issue(f"{source}, {where}", str(error)))
    if (more := len(issues) - _MOST_ISSUES) > 0:
        issues[_MOST_ISSUES:] = [Issue(source, f"and {more} more")]
    if issues:
        raise OptionsValidationError(issues)
    if not jobs:
        raise invalid(source, "holds no prompts")
    return jobs


def _job(value: object, number: int, template: Template) -> Job:
    if isinstance(value, ValueError):
        raise value
    row = {"prompt": value} if isinstance(value, str) else value
    if not isinstance(row, dict):
        raise ValueError(_EXPECTED)
    names = {folded(name): name for name in row}
    if len(names) < len(row):
        raise ValueError("has two fields whose names differ only in case or spacing")
    prompt = printable(template.fill(row))
    columns = dict(row)
    if not template.is_given:
        del columns[names["prompt"]]
    given_id = columns.pop(names["id"]) if "id" in names else None
    if given_id is not None and type(given_id) not in (str, int):
        raise ValueError("'id' must be text or a whole number")
    try:
        dumps(columns)  # Or it would fail in the output, after the prompt has been paid for.
    except ValueError:
        raise ValueError("holds NaN or an infinite number, which JSON cannot; use null") from None
    return Job(number if given_id in (None, "") else given_id, prompt, columns)
