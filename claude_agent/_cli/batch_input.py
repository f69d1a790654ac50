"""Reads a file of prompts, however an editor saved it. Every bad line is reported at once."""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path
from typing import NamedTuple

from .._base.errors import Issue, OptionsValidationError, invalid
from .._base.models import suggest
from .._base.text import decode, printable

_MOST_ISSUES = 20
_FIELDS = ("prompt", "id")


class Job(NamedTuple):
    id: str | int
    """As given, or else the prompt's number among the prompts, from 1."""
    prompt: str


def read_jobs(path: Path) -> list[Job]:
    """Raises `OptionsValidationError`."""
    name = "stdin" if str(path) == "-" else str(path)
    if path.suffix.lower() in (".csv", ".tsv"):  # Its header and quotes would be sent as well.
        raise invalid(name, "a table is not read; save its prompts as plain lines or JSON Lines")
    try:
        data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    except OSError as error:
        raise invalid(name, f"cannot be read: {error.strerror}") from None
    # Files that were joined end to end have a BOM where each began.
    whole = decode(data, "", name)
    texts = (line.lstrip("\ufeff").strip() for line in re.split("\r\n?|\n", whole))
    lines = [(number, line) for number, line in enumerate(texts, 1) if line]
    if not lines:
        raise invalid(name, "holds no prompts")
    if lines[0][1] == "[":
        raise invalid(name, "is one JSON array; make it JSON Lines, as with `jq -c '.[]'`")
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json") or any(
        re.match(r'\{\s*"(prompt|id)"\s*:', line) for _, line in lines
    )
    jobs, issues = [], []
    first_used: dict[str | int, int] = {}
    for place, (number, line) in enumerate(lines, 1):
        try:
            if "\0" in line:
                raise ValueError("holds a NUL byte; is this a text file?")
            job = _from_json(line, place) if is_json else Job(place, line)
            if first_used.setdefault(job.id, number) != number:
                raise ValueError(f"line {first_used[job.id]} has the id {job.id!r} too")
            jobs.append(job)
        except ValueError as error:
            issues.append(Issue(f"{name}, line {number}", str(error)))
    if (more := len(issues) - _MOST_ISSUES) > 0:
        issues[_MOST_ISSUES:] = [Issue(name, f"and {more} more")]
    if issues:
        raise OptionsValidationError(issues)
    return jobs


def _from_json(line: str, place: int) -> Job:
    expected = 'expected one object on each line, such as {"prompt": "..."}'
    try:
        value = json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON ({error.msg}, column {error.colno}); {expected}") from None
    except RecursionError:
        raise ValueError(expected) from None
    fields = {"prompt": value} if isinstance(value, str) else value
    if not isinstance(fields, dict):
        raise ValueError(expected)
    for field in fields:
        if field not in _FIELDS:
            hint = suggest(field, _FIELDS) or "; a line has only 'prompt' and 'id'"
            raise ValueError(f"unknown field {field!r}{hint}")
    prompt, given = fields.get("prompt"), fields.get("id")
    if not isinstance(prompt, str) or not prompt.strip():
        raise ValueError("'prompt' must be text, and not empty")
    if given is not None and type(given) not in (str, int):
        raise ValueError("'id' must be text or a whole number")
    return Job(place if given is None else given, printable(prompt))
