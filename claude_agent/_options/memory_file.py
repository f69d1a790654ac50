"""`FileMemoryStore`: the notes of a `Memory`, in one JSON file."""

from __future__ import annotations

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic_core import to_json

from .._base.calls import call
from .._base.errors import invalid
from .._base.exports import public
from .._base.json import read_object
from .._base.text import printable

_VERSION = 1


_LOCK_WAIT = 30.0


@public
class FileMemoryStore:
    """Notes in one JSON file, which threads and processes can share.

    A change replaces the file in one step, under a lock, so none is lost or seen half made. A
    file that cannot be understood raises `OptionsValidationError`, and is left as it is.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise invalid("path", f"expected a path, not {type(path).__name__}")
        self.path = Path(path).expanduser().resolve()

    def __repr__(self) -> str:
        return f"FileMemoryStore({str(self.path)!r})"

    async def load(self) -> dict[str, str]:
        notes: dict[str, str] = await call(self._read)
        return notes

    async def write(self, name: str, text: str) -> None:
        if not isinstance(name, str) or not isinstance(text, str):
            raise invalid("memory", "a note's name and text must both be text")
        await call(self._change, printable(name), printable(text))

    async def delete(self, name: str) -> None:
        await call(self._change, name, None)

    def _read(self) -> dict[str, str]:
        if not self.path.exists() or not (document := read_object(self.path, "memory")):
            return {}
        version, notes = document.get("version"), document.get("notes")
        if isinstance(version, int) and version > _VERSION:
            raise invalid("memory", f"{self.path} has format {version}; upgrade claude-agent")
        if version != _VERSION or not isinstance(notes, dict):
            raise invalid("memory", f'{self.path}: expected {{"version": 1, "notes": {{...}}}}')
        for name, text in notes.items():
            if not isinstance(text, str):
                raise invalid("memory", f"{self.path}: the note {name!r} must be text")
        return {printable(name): printable(text) for name, text in notes.items()}

    def _change(self, name: str, text: str | None) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self._locked():
                notes = self._read()
                notes.pop(name, None)
                if text is not None:
                    notes[name] = text
                self._replace(to_json({"version": _VERSION, "notes": notes}, indent=2) + b"\n")
        except (OSError, sqlite3.Error) as error:
            raise invalid("memory", f"cannot write {self.path}: {error}") from error

    @contextmanager
    def _locked(self) -> Iterator[None]:
        # SQLite's is the one lock in the standard library that works on every platform, between
        # threads as well as processes, and is let go when its holder dies.
        with closing(sqlite3.connect(f"{self.path}.lock", timeout=_LOCK_WAIT)) as lock:
            lock.execute("BEGIN EXCLUSIVE")
            yield

    def _replace(self, data: bytes) -> None:
        descriptor, draft = tempfile.mkstemp(dir=self.path.parent, prefix=f".{self.path.name}.")
        try:
            with open(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(descriptor)
            os.replace(draft, self.path)
        finally:
            Path(draft).unlink(missing_ok=True)
