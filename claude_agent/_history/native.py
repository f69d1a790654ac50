"""The sessions of a CLI that keeps each in one file of JSON lines, in a shape of its own.

Its backend subclasses `NativeFormat`, to translate those lines to entries and back. An entry has:

    type         "user" or "assistant" for what people are shown. Any other type is only kept.
    uuid         For a reply, the same as `AssistantMessage.uuid`.
    parentUuid   The entry before it, or `None`.
    sessionId, timestamp, cwd
    message      For "user" and "assistant": `role`, and `content` as Anthropic's blocks.
                 A reply also has an `id` and a `stop_reason`.
    toolUseResult  Present, if only as `{}`, in a "user" entry that holds a result and no prompt.
    native       `backend`, the `version` of this translation, and all else that the line needs.

A held call is marked by an entry whose `attachment` has the type `DEFERRAL` and a `toolUseID`.
The SDK adds entries of its own, such as a title or a tag, which have no `uuid` and no `native`.
"""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import ClassVar

from .._base.errors import SessionStoreError
from .._base.fields import SESSION_ID
from .._base.json import JsonObject, dumps, mapping
from .._base.jsonl import append_lines, parse_lines, read_lines
from .._base.packed import Packed
from .._base.paths import StrPath
from .._records.store import StoredSession, check_id, check_page
from .files import LOCKS
from .formats import NATIVE, Files, Format, Parts
from .summary import summarize


class NativeFormat(Format):
    version: ClassVar[int]
    """Of the translation. Entries that a later one has made are refused."""
    label_marks: ClassVar[tuple[bytes, ...]] = ()
    """A line that gives a title or a tag holds one of these. A listing skips the other lines."""

    @abstractmethod
    def paths(self, config_dir: Path, directories: Sequence[str] | None) -> Iterable[Path]:
        """The file of each session of these directories. Other sessions may be among them."""

    @abstractmethod
    def file_name(self, session_id: str) -> str:
        """For a new file. `id_of` must give the id back."""

    @abstractmethod
    def entries_of(self, lines: Iterable[JsonObject]) -> Iterator[JsonObject]:
        """Translate a file from its first line, lazily. Lines may be missing or damaged."""

    @abstractmethod
    def lines_of(
        self, session_id: str, entries: Sequence[JsonObject], directory: str
    ) -> Iterator[JsonObject]:
        """A whole file. The entries may be those of another session, of which this is a fork."""

    @abstractmethod
    def label_line(self, entry: JsonObject, last_line: JsonObject) -> JsonObject:
        """The line that adds a title or a tag to a file. Raises `SessionStoreError` if none can."""

    def under(self, config_dir: StrPath | None, directories: Sequence[str] | None) -> Files:
        root = self.config_dir(config_dir)
        return _NativeFiles(self, self.paths(root, directories), directories, root / LOCKS)

    def beside(self, path: Path) -> Files:
        return _NativeFiles(self, [path], None)

    def read(self, path: Path) -> Iterator[JsonObject]:
        return self.entries_of(read_lines(path))

    def write_out(self, session_id: str, parts: Parts, folder: Path, directory: str) -> Path:
        entries = Packed(entry for entry in parts[""] if NATIVE in entry)
        if any(mapping(entry[NATIVE]).get("version", 0) > self.version for entry in entries):
            raise SessionStoreError(
                f"The session {session_id} was stored by a later release of claude_agent. Upgrade."
            )
        path = folder / self.file_name(session_id)
        append_lines(path, map(dumps, self.lines_of(session_id, entries, directory)))
        return path


class _NativeFiles:
    """A new session goes beside the first of `paths`."""

    def __init__(
        self,
        format: NativeFormat,
        paths: Iterable[Path],
        directories: Sequence[str] | None,
        locks: Path | None = None,
    ) -> None:
        self._format = format
        self._locks = locks
        self._directories = directories
        dated = []
        for path in paths:
            with suppress(FileNotFoundError):
                dated.append((path.stat().st_mtime_ns, path))
        self._paths: dict[str, Path] = {}
        """The last modified comes first."""
        for _, path in sorted(dated, reverse=True):
            if SESSION_ID.fullmatch(session_id := format.id_of(path)):
                self._paths.setdefault(session_id, path)

    def find(self, session_id: str) -> Path | None:
        path = self._paths.get(check_id(session_id))
        if path is not None and self._directories is not None:
            with suppress(OSError):  # Whoever goes on to read it reports that.
                return path if self._describe(session_id, path) else None
        return path

    async def append(
        self,
        session_id: str,
        entries: Sequence[JsonObject],
        *,
        batch_id: str = "",
        subpath: str = "",
        directory: str = "",
    ) -> None:
        if (path := self._paths.get(session_id)) is None:
            folder = next(iter(self._paths.values())).parent
            path = self._format.write_out(session_id, {"": list(entries)}, folder, directory)
            self._paths[session_id] = path
        for label in (entry for entry in entries if NATIVE not in entry):
            last_line: JsonObject = {}
            for last_line in read_lines(path):  # noqa: B007
                pass
            append_lines(path, [dumps(self._format.label_line(label, last_line))])

    async def load(self, session_id: str, subpath: str = "") -> list[JsonObject]:
        path = self._paths.get(session_id)
        return [] if path is None or subpath else list(self._format.read(path))

    async def list_subpaths(self, session_id: str) -> list[str]:
        return []

    async def describe(self, session_id: str) -> StoredSession | None:
        path = self._paths.get(check_id(session_id))
        return None if path is None else self._describe(session_id, path)

    async def list_sessions(
        self, directories: Sequence[str] | None = None, *, limit: int | None = None, offset: int = 0
    ) -> list[StoredSession]:
        """The directories were chosen along with the paths. Only one page is read."""
        page = check_page(limit, offset)
        return list(islice(self._newest(), page.start, page.stop))

    async def delete(self, session_id: str) -> None:
        if (path := self._paths.pop(session_id, None)) is not None:
            for lease_file in self._locks.glob(f"{session_id}.*") if self._locks else ():
                lease_file.unlink(missing_ok=True)  # An idle client then finds itself out of date.
            path.unlink(missing_ok=True)

    def _newest(self) -> Iterator[StoredSession]:
        for session_id, path in self._paths.items():
            with suppress(FileNotFoundError, IsADirectoryError):
                if (stored := self._describe(session_id, path)) and stored.summary:
                    yield stored

    def _describe(self, session_id: str, path: Path) -> StoredSession | None:
        """`None` for a session of another directory."""
        summary: JsonObject = {}

        def is_needed(line: bytes) -> bool:
            return "first_prompt" not in summary or any(m in line for m in self._format.label_marks)

        with path.open("rb", buffering=1 << 16) as file:
            status = os.fstat(file.fileno())
            for entry in self._format.entries_of(parse_lines(filter(is_needed, file))):
                summary = summarize(summary, [entry])
                if "cwd" in summary and not self._is_wanted(summary["cwd"]):
                    return None
        directory = summary.get("cwd", "")
        return StoredSession(session_id, directory, status.st_mtime, status.st_size, summary)

    def _is_wanted(self, directory: str) -> bool:
        return self._directories is None or directory in self._directories
