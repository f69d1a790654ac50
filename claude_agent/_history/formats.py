"""How one CLI keeps its sessions on disk.

Stores, history views, leases and chats know one shape of entry, which is Claude Code's. Any other
CLI's backend translates to and from that shape: see `native.py`.
"""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Protocol

from .._base.errors import invalid
from .._base.json import JsonObject, mapping
from .._base.jsonl import read_lines
from .._base.paths import StrPath, check_path
from .._records.store import Transcripts
from .files import CliFiles, finish

Parts = Mapping[str, Iterable[JsonObject]]
"""A session's transcripts by subpath. Each may be good for one pass only."""

NATIVE = "native"
"""The field of an entry that holds what only its own CLI can read. Claude Code's have none."""


class Files(Transcripts, Protocol):
    """A CLI's own files, behind the interface of a store. No method ever suspends."""

    def find(self, session_id: str) -> Path | None:
        """A session's main file."""


class Format(ABC):
    """Its methods that touch files block, and may raise `OSError`."""

    backend: ClassVar[str]
    """The backend whose CLI writes it."""
    variable: ClassVar[str]
    """The environment variable that moves the CLI's config directory."""
    folder: ClassVar[str]
    """Where that directory is otherwise, from the home directory."""

    def config_dir(self, given: StrPath | None) -> Path:
        root = given or os.environ.get(self.variable) or f"~/{self.folder}"
        return check_path(root, "config_dir")

    @abstractmethod
    def under(self, config_dir: StrPath | None, directories: Sequence[str] | None) -> Files:
        """The sessions that were begun in these working directories, or all of them."""

    @abstractmethod
    def beside(self, path: Path) -> Files:
        """The sessions in the folder of one main file."""

    def id_of(self, path: Path) -> str:
        """The id of a session, as far as the name of its file tells."""
        return path.stem

    @abstractmethod
    def read(self, path: Path) -> Iterator[JsonObject]:
        """The entries of a main file. A missing file has none."""

    @abstractmethod
    def write_out(self, session_id: str, parts: Parts, folder: Path, directory: str) -> Path:
        """Lay a session out for the CLI to resume in `directory`, and return its main file."""

    def check_own(self, session_id: str, entries: Iterable[JsonObject]) -> None:
        """Refuse a conversation that another CLI has written."""
        for entry in entries:
            if entry.get("type") in ("user", "assistant"):
                writer = mapping(entry.get(NATIVE)).get("backend", ClaudeCodeFormat.backend)
                if writer != self.backend:
                    raise invalid(
                        "backend",
                        f"the session {session_id} was begun on {writer!r}, and cannot go on with "
                        f"{self.backend!r}. Set backend={writer!r}, or begin a new session",
                    )
                return


class ClaudeCodeFormat(Format):
    """Its lines are the entries."""

    backend = "claude"
    variable = "CLAUDE_CONFIG_DIR"
    folder = ".claude"

    def under(self, config_dir: StrPath | None, directories: Sequence[str] | None) -> Files:
        return CliFiles.under(config_dir, directories)

    def beside(self, path: Path) -> Files:
        return CliFiles([path.parent])

    def read(self, path: Path) -> Iterator[JsonObject]:
        return read_lines(path)

    def write_out(self, session_id: str, parts: Parts, folder: Path, directory: str) -> Path:
        files = CliFiles([folder])
        for subpath, entries in parts.items():
            finish(files.append(session_id, entries, subpath=subpath))
        return folder / f"{session_id}.jsonl"
