"""A batch's progress on disk: JSON Lines, added to as each prompt finishes.

{"batch_progress": 1, "settings": {...}}     the format's version, and what shaped the answers
{"key": "...", "outcome": {...}}             one attempt at a prompt; the last one counts
"""

from __future__ import annotations

import hashlib
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import BaseModel, ValidationError

from .._base.errors import JSONDecodeError, OptionsValidationError, invalid
from .._base.json import JsonObject, dumps, loads

VERSION = 1


class Outcome(BaseModel):
    status: str
    """A `TerminationReason`."""
    result: str | None = None
    output: Any = None
    error: str | None = None
    denied: list[str] = []
    """The tools that the agent called, and was not permitted to."""
    cost_usd: float = 0.0
    session_id: str | None = None


class _Entry(BaseModel):
    key: str
    outcome: Outcome


def keys_of(prompts: Iterable[str]) -> Iterator[str]:
    """A key that stays with its prompt when other lines are added, removed or moved."""
    seen: Counter[str] = Counter()
    for prompt in prompts:
        seen[prompt] += 1
        yield f"{hashlib.sha256(prompt.encode()).hexdigest()[:32]}-{seen[prompt]}"


class Progress:
    def __init__(self, file: BinaryIO | None = None, earlier: Iterable[_Entry] = ()) -> None:
        self._file = file
        self.completed: dict[str, Outcome] = {}
        self.earlier_cost_usd = 0.0
        for entry in earlier:
            self.earlier_cost_usd += entry.outcome.cost_usd
            if entry.outcome.status == "completed":
                self.completed[entry.key] = entry.outcome

    def add(self, key: str, outcome: Outcome) -> None:
        if self._file is not None:
            _append(self._file, {"key": key, "outcome": outcome.model_dump(exclude_defaults=True)})


@contextmanager
def open_progress(path: Path | None, settings: JsonObject, *, restart: bool) -> Iterator[Progress]:
    """Raises `OptionsValidationError`, and then has left the file as it was."""
    if path is None:
        yield Progress()
        return
    try:
        file = path.open("a+b")
    except OSError as error:
        raise _refusal(path, f"cannot be written: {error.strerror}; name another") from None
    with file:
        _lock(file, path)
        file.seek(0)
        data = file.read()
        lines = [(n, line) for n, line in enumerate(data.split(b"\n"), 1) if line.strip()]
        saved = _settings(path, _parse(lines[0][1])) if lines else {}
        lines = [] if restart else lines[1:]
        torn = bool(lines) and not data.endswith(b"\n") and _parse(lines[-1][1]) is None
        progress = Progress(file, (_entry(path, *line) for line in lines[: len(lines) - torn]))
        changed = [f"--{name}" for name, value in settings.items() if saved.get(name) != value]
        if not progress.completed:
            file.truncate(0)
            _append(file, {"batch_progress": VERSION, "settings": settings})
        elif changed:
            reason = f"holds answers made with another {' and '.join(changed)}"
            raise _refusal(path, f"{reason}; --restart forgets them")
        elif torn:  # By a crash.
            file.truncate(data.rfind(b"\n") + 1)
        elif not data.endswith(b"\n"):
            file.write(b"\n")
        yield progress


def _lock(file: BinaryIO, path: Path) -> None:
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _refusal(path, "is in use by another batch") from None


def _settings(path: Path, header: Any) -> JsonObject:
    version = header.get("batch_progress") if isinstance(header, dict) else None
    if type(version) is not int:
        raise _refusal(path, "is not the progress of a batch; name another")
    if version > VERSION:
        raise _refusal(path, f"is in format {version}; upgrade claude-agent to read it")
    settings = header.get("settings")
    return settings if isinstance(settings, dict) else {}


def _entry(path: Path, number: int, line: bytes) -> _Entry:
    try:
        return _Entry.model_validate(_parse(line))
    except ValidationError:
        raise _refusal(path, f"is damaged at line {number}; delete that line") from None


def _parse(line: bytes) -> Any:
    try:
        return loads(line)
    except JSONDecodeError:
        return None


def _append(file: BinaryIO, value: JsonObject) -> None:
    file.write(f"{dumps(value)}\n".encode())
    file.flush()
    os.fsync(file.fileno())


def _refusal(path: Path, reason: str) -> OptionsValidationError:
    return invalid("--progress", f"{path} {reason}")
