"""The CLI's own files, behind the interface of a store. No method here ever suspends."""

from __future__ import annotations

import os
import re
import shutil
import struct
import unicodedata
from collections.abc import Coroutine, Iterable, Iterator, Sequence
from contextlib import suppress
from io import BufferedReader
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from .._base.errors import SessionStoreError
from .._base.fields import SESSION_ID
from .._base.json import JsonObject, dumps
from .._base.jsonl import append_lines, make_folder, parse_lines, read_lines
from .._base.paths import StrPath, canonical, check_path
from .._records.store import StoredSession, check_id, check_page, check_subpath
from .summary import LABELS, summarize
from .transcript import DEFERRAL, WITHHELD, held_call

T = TypeVar("T")

_LONGEST_FOLDER = 200
_TAIL = 256 << 10
"""How much of a file's end is searched for its title and tag. The CLI repeats them there."""
_LATEST = {
    fact: f'"{field}"'.encode() for field, fact in (*LABELS.values(), ("gitBranch", "git_branch"))
}

LOCKS = "claude-agent-locks"
"""The folder, in the CLI's config directory, that holds the leases on its sessions."""


def finish(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that awaits only `CliFiles`. It needs no event loop."""
    try:
        work.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    except OSError as error:
        raise SessionStoreError(f"A session's files could not be used: {error}") from error
    raise AssertionError("CliFiles suspended")


def folder_name(directory: str) -> str:
    """The CLI's name for a resolved working directory. It counts in UTF-16, as JavaScript does."""
    units = [unit for (unit,) in struct.iter_unpack("<H", directory.encode("utf-16-le"))]
    name = re.sub("[^A-Za-z0-9]", "-", "".join(map(chr, units)))
    if len(name) <= _LONGEST_FOLDER:
        return name
    number = 0
    for unit in units:
        number = (number * 31 + unit) % 2**32
    number, digits = min(number, 2**32 - number), ""
    while number:
        number, digit = divmod(number, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return f"{name[:_LONGEST_FOLDER]}-{digits or 0}"


def deferred_call_in(path: Path) -> str | None:
    """The call that a transcript has stopped at. Few ever have one, and only those are parsed."""
    with suppress(OSError), path.open("rb", buffering=1 << 16) as file:
        if any(DEFERRAL.encode() in line or WITHHELD.encode() in line for line in file):
            held = held_call(read_lines(path))
            return held.id if held else None
    return None


class CliFiles:
    """The sessions in some folders. A new session goes in the first.

    Directories such as `/a/b` and `/a-b` share one folder. With `directories`, the sessions that
    others have put in the folders of these are left out.
    """

    def __init__(self, folders: Sequence[Path], directories: Sequence[str] | None = None) -> None:
        self._folders = folders
        self._directories = directories
        self._listed: dict[str, str] = {}
        """Where each listed session is, so that a search need not look in every folder again."""

    @classmethod
    def under(cls, config_dir: StrPath | None, directories: Sequence[str] | None) -> CliFiles:
        root = config_dir or os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"
        projects = check_path(root, "config_dir") / "projects"
        if directories is None:
            return cls(list(projects.glob("*/")))
        names = dict.fromkeys(map(folder_name, directories))
        return cls([projects / name for name in names], directories)

    def unfiltered(self) -> CliFiles:
        """The same folders as the CLI sees them, with the sessions of whatever directory."""
        return CliFiles(self._folders)

    def find(self, session_id: str) -> Path | None:
        """A session's main file. If several folders have one, the last modified."""
        name = f"{check_id(session_id)}.jsonl"
        if session_id in self._listed:
            return Path(self._listed[session_id])
        copies = (folder / name for folder in self._folders if os.path.isfile(folder / name))
        return max(filter(self._is_wanted, copies), key=os.path.getmtime, default=None)

    async def append(
        self,
        session_id: str,
        entries: Iterable[JsonObject],
        *,
        batch_id: str = "",
        subpath: str = "",
        directory: str = "",
    ) -> None:
        path = self._path(session_id, subpath)
        about = []
        if subpath:
            entries = list(entries)
            about = [entry for entry in entries if entry.get("type") == "agent_metadata"]
        append_lines(path, (dumps(entry) for entry in entries if entry not in about))
        if about:
            make_folder(path.parent)
            fields = {key: value for key, value in about[-1].items() if key != "type"}
            path.with_suffix(".meta.json").write_text(dumps(fields))

    async def load(self, session_id: str, subpath: str = "") -> list[JsonObject]:
        path = self._path(session_id, subpath)
        entries = list(read_lines(path))
        about = path.with_suffix(".meta.json")
        found = parse_lines([about.read_bytes()] if subpath and about.is_file() else [])
        return [*(fields | {"type": "agent_metadata"} for fields in found), *entries]

    async def list_subpaths(self, session_id: str) -> list[str]:
        folder = self._path(session_id).with_suffix("")
        files = folder.glob("subagents/**/*.jsonl")
        return sorted(file.relative_to(folder).with_suffix("").as_posix() for file in files)

    async def describe(self, session_id: str) -> StoredSession | None:
        path = self.find(session_id)
        return None if path is None else _describe(session_id, str(path))

    async def list_sessions(
        self, directories: Sequence[str] | None = None, *, limit: int | None = None, offset: int = 0
    ) -> list[StoredSession]:
        """The directories were chosen along with the folders. Only one page is read."""
        page = check_page(limit, offset)
        return list(islice(self._newest(), page.start, page.stop))

    async def delete(self, session_id: str) -> None:
        self._listed.clear()
        while (path := self.find(session_id)) is not None:
            config_dir = path.parent.parent.parent
            # A pattern with the id in it would be compiled, and cached, for each session.
            for lease_file in (config_dir / LOCKS).glob("*"):
                if lease_file.name.startswith(f"{session_id}."):
                    lease_file.unlink(missing_ok=True)  # An idle client then is out of date.
            checkpoints = config_dir / "file-history" / session_id
            for folder in (path.with_suffix(""), checkpoints):
                if folder.is_dir():
                    shutil.rmtree(folder)
            path.unlink()

    def _path(self, session_id: str, subpath: str = "") -> Path:
        main = self.find(session_id) or self._folders[0] / f"{session_id}.jsonl"
        return main.with_suffix("") / f"{subpath}.jsonl" if check_subpath(subpath) else main

    def _is_wanted(self, path: Path) -> bool:
        if self._directories is None:
            return True
        try:
            began_in = _describe(path.stem, str(path)).directory
        except OSError:
            return True  # Whoever goes on to read it reports that.
        return not self._is_foreign(began_in, str(path))

    def _is_foreign(self, began_in: str, path: str) -> bool:
        """Whether a session is in its folder only because another directory shares that folder.

        One whose directory has a different folder was moved here on purpose, as with its project.
        """
        if self._directories is None or not began_in or began_in in self._directories:
            return False
        if "\0" in began_in or folder_name(began_in) != Path(path).parent.name:
            return False
        return _spelling(canonical(began_in)) not in map(_spelling, self._directories)

    def _newest(self) -> Iterator[StoredSession]:
        dated = []
        for folder in self._folders:
            with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as files:
                for file in files:
                    if file.name.endswith(".jsonl") and not file.name.startswith("agent-"):
                        try:
                            dated.append((file.stat().st_mtime_ns, file.name[:-6], file.path))
                        except FileNotFoundError:
                            continue
        self._listed.clear()
        for _, session_id, path in sorted(dated, reverse=True):
            if session_id not in self._listed and SESSION_ID.fullmatch(session_id):
                with suppress(FileNotFoundError, IsADirectoryError):
                    stored = _describe(session_id, path)
                    if self._is_foreign(stored.directory, path):
                        continue
                    self._listed[session_id] = path
                    if stored.summary:
                        yield stored


def _spelling(directory: str) -> str:
    """The CLI records a directory in composed Unicode, whatever the file system has."""
    return os.path.normcase(unicodedata.normalize("NFC", directory))


def _describe(session_id: str, path: str) -> StoredSession:
    """Read a file's beginning as far as the first prompt, and search its end."""
    with open(path, "rb") as file:
        status = os.fstat(file.fileno())
        summary: JsonObject = {}
        for entry in parse_lines(file):
            if "first_prompt" in (summary := summarize(summary, [entry])):
                break
        summary |= _latest(file, max(file.tell(), status.st_size - _TAIL))
    return StoredSession(
        session_id, summary.get("cwd", ""), status.st_mtime, status.st_size, summary
    )


def _latest(file: BufferedReader, offset: int) -> JsonObject:
    file.seek(offset)
    tail, facts = file.read(), {}
    for fact, key in _LATEST.items():
        end = len(tail)
        while fact not in facts and (at := tail.rfind(key, 0, end)) >= 0:
            end, after = tail.rfind(b"\n", 0, at) + 1, tail.find(b"\n", at)
            found = summarize({}, parse_lines([tail[end : after if after > 0 else None]]))
            if fact in found:
                facts[fact] = found[fact]
    return facts
