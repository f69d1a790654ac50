"""The file behind a batch's checkpoint: JSON Lines, added to as each attempt at a prompt ends.

    {"batch_progress": 2, "settings": {...}}    the version, and digests of what shaped the answers
    {"key": "...", "outcome": {...}, ...}       one attempt; the last one that completed counts

Format 1 has the settings themselves in place of digests, and no fields beside `key` and `outcome`.
Its readers ignore further fields, so such a file keeps its first line and is simply added to.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ValidationError

from .._base.errors import JSONDecodeError, OptionsValidationError, invalid
from .._base.json import JsonObject, dumps, loads, mapping
from .._base.jsonl import open_private
from .._types.result import SUCCESSES, ResultMessage, TerminationReason, Tokens

VERSION = 2
_HEADER_START = b'{"batch_progress":'
_LOCK_WAIT = 2.0
"""Seconds to wait for the file. A batch that was just dropped takes a moment to release it."""


class Outcome(BaseModel):
    """How one attempt at a prompt ended. `claude-agent batch` prints these fields."""

    status: str
    """A `TerminationReason`."""
    result: str | None = None
    output: Any = None
    error: str | None = None
    denied: list[str] = []
    """The tools that the agent called, and was not permitted to."""
    cost_usd: float = 0.0
    session_id: str | None = None

    @classmethod
    def of(cls, result: ResultMessage | None, error: Exception | None) -> Self:
        if result is None:
            return cls(status=TerminationReason.ERROR, error=str(error))
        failed_after_result = error is not None and result.success
        return cls(
            status=TerminationReason.ERROR if failed_after_result else result.termination_reason,
            result=result.result if error is None else None,
            output=result.structured_output if error is None else None,
            error=None if error is None else str(error),
            denied=sorted({denial.tool_name for denial in result.permission_denials}),
            cost_usd=result.cost_usd,
            session_id=result.session_id,
        )


class Entry(BaseModel):
    key: str
    outcome: Outcome
    tokens: Tokens = Tokens()
    num_turns: int = 0
    duration_ms: float = 0
    plan: str | None = None


class Wording(NamedTuple):
    """How a refusal names things. The command has flags where the library has arguments."""

    argument: str = "checkpoint"
    setting: Callable[[str], str] = str
    how_to_forget: str = "delete it to forget them, or name another"


class CheckpointFile:
    """A checkpoint for answers that are made with these settings. Its methods block."""

    def __init__(self, path: Path, settings: JsonObject, wording: Wording | None = None) -> None:
        self.completed: dict[str, Entry] = {}
        self.earlier_cost_usd = 0.0
        """What the attempts of earlier runs cost, the failed ones included."""
        self._path = path
        self._digests = digests_of(settings)
        self._wording = wording or Wording()
        self._descriptor: int | None = None
        self._cut_at: int | None = None
        """Where to cut the file before the next line, which must not join on to a torn one."""
        self._in_use = threading.Lock()

    def open(self, *, restart: bool = False) -> Self:
        """Lock the file and read it. With `restart`, forget what it holds.

        Raises `OptionsValidationError`, and then has left the file as it was.
        """
        if self._path.exists() and not self._path.is_file():
            raise self._refusal("is not a file; name another")
        try:
            flags = os.O_RDWR | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
            self._descriptor = open_private(str(self._path), flags)
        except OSError as error:
            raise self._refusal(f"cannot be written: {error.strerror}; name another") from None
        try:
            self._lock(self._descriptor)
            with open(self._descriptor, "rb", closefd=False) as file:
                data = file.read()
            kept = self._read(data, restart=restart)
            if len(kept) < len(data):
                self._cut_at = len(kept)
            if not kept:
                self.add({"batch_progress": VERSION, "settings": self._digests})
            elif not kept.endswith(b"\n"):
                self._append(b"\n")
        except BaseException:
            self.close()
            raise
        return self

    def peek(self, *, restart: bool = False) -> None:
        """Read the file, if there is one, as `open` would. Nothing is locked or written."""
        if self._path.is_file():
            self._read(self._path.read_bytes(), restart=restart)

    def add(self, line: JsonObject) -> None:
        """Returns once the line is on the disk. Raises `OSError`."""
        self._append(f"{dumps(line)}\n".encode())

    def close(self) -> None:
        with self._in_use:
            if self._descriptor is not None:
                descriptor, self._descriptor = self._descriptor, None
                with suppress(OSError):  # Every line was flushed, and any failure reported then.
                    os.close(descriptor)

    def _append(self, data: bytes) -> None:
        with self._in_use:
            assert self._descriptor is not None
            try:
                if self._cut_at is not None:
                    os.ftruncate(self._descriptor, self._cut_at)
                self._cut_at, written = os.fstat(self._descriptor).st_size, 0
                while written < len(data):
                    written += os.write(self._descriptor, data[written:])
                self._cut_at = None
                os.fsync(self._descriptor)
            except OSError as error:
                reason = f"The batch's progress cannot be saved: {error.strerror}"
                raise OSError(error.errno, reason, str(self._path)) from None

    def _lock(self, descriptor: int) -> None:
        if sys.platform != "win32":
            import fcntl

            deadline = time.monotonic() + _LOCK_WAIT
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return
                if time.monotonic() > deadline:
                    raise self._refusal("is in use by another batch")
                time.sleep(0.02)

    def _read(self, data: bytes, *, restart: bool) -> bytes:
        """Take in the entries, and return the start of the file that is to be kept."""
        data = _without_torn_line(data)
        lines = [(n, line) for n, line in enumerate(data.split(b"\n"), 1) if line.strip()]
        if not lines:
            return b""
        saved = self._saved_digests(_parse(lines[0][1]))
        if restart:
            return b""
        entries = [self._entry(number, line) for number, line in lines[1:]]
        completed = {entry.key: entry for entry in entries if entry.outcome.status in SUCCESSES}
        names = self._digests | saved
        changed = [name for name in names if saved.get(name) != self._digests.get(name)]
        if changed and completed:
            listed = " and ".join(map(self._wording.setting, changed))
            remedy = self._wording.how_to_forget
            raise self._refusal(f"holds answers made with another {listed}; {remedy}")
        if changed:  # Such as a misspelt model, with which nothing could complete.
            return b""
        self.completed = completed
        self.earlier_cost_usd = sum(entry.outcome.cost_usd for entry in entries)
        return data

    def _saved_digests(self, header: object) -> JsonObject:
        version = mapping(header).get("batch_progress")
        if type(version) is not int:
            raise self._refusal("is not the progress of a batch; name another")
        if version > VERSION:
            raise self._refusal(f"is in format {version}; upgrade claude-agent to read it")
        settings = mapping(mapping(header).get("settings"))
        return digests_of(_from_format_1(settings)) if version == 1 else settings

    def _entry(self, number: int, line: bytes) -> Entry:
        try:
            return Entry.model_validate(_parse(line))
        except ValidationError:
            raise self._refusal(f"is damaged at line {number}; delete that line") from None

    def _refusal(self, reason: str) -> OptionsValidationError:
        return invalid(self._wording.argument, f"{self._path} {reason}")


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def digests_of(settings: JsonObject) -> JsonObject:
    """The settings that are set. Only digests are saved, as a system prompt may be confidential."""
    return {
        name: digest(json.dumps(value, sort_keys=True).encode())
        for name, value in settings.items()
        if value is not None
    }


def _from_format_1(flags: JsonObject) -> JsonObject:
    """Format 1 has the command's flags, as they were typed."""
    settings = {name.replace("-", "_"): value for name, value in flags.items()}
    if isinstance(tools := settings.get("tools"), str):
        settings["tools"] = sorted(set(tools.replace(",", " ").split()))
    return settings


def _without_torn_line(data: bytes) -> bytes:
    """Leave out a last line that a crash has cut short."""
    start = data.rfind(b"\n") + 1
    before, last = data[:start], data[start:]
    # A file of one line that does not begin like ours is someone else's, and must be refused.
    is_ours = bool(before.strip()) or last.startswith(_HEADER_START[: len(last)])
    return before if is_ours and _parse(last) is None else data


def _parse(line: bytes) -> Any:
    try:
        return loads(line)
    except JSONDecodeError:
        return None
