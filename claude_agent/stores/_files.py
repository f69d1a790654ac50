"""A store in a folder. Transcripts only grow, and readers drop repeated batches.

Only leases need a lock, which is held for the moment of one write.
"""

from __future__ import annotations

import os
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from .._base.errors import JSONDecodeError
from .._base.json import JsonObject, dumps, loads
from .._base.jsonl import (
    append_lines,
    append_text,
    make_folder,
    open_private,
    parse_lines,
    read_lines,
)
from .._base.paths import check_path
from .._base.text import decode
from .._history.summary import merge_summaries
from .._records.store import StoredSession, check_format
from ._base import Batch, BlockingStore
from ._batch_text import LONG, entries_in
from ._leases import LEASE, check_fence

_FORMAT = 1
_INDEX = "index.jsonl"
_LOCK_LIMIT = 5.0
_BEFORE_ENTRIES = ',"entries":'


class LocalFsSessionStore(BlockingStore):
    """Keeps sessions under `path`, for the processes of one machine."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__()
        self._root = check_path(path, "path")
        self._checked = False

    def __repr__(self) -> str:
        return f"<LocalFsSessionStore {self._root}>"

    def _append(self, batch: Batch) -> None:
        if batch.holder is None:
            self._write(batch)
            return
        with self._lease_locked(batch.session_id):
            check_fence(self._get_lease(batch.session_id), batch.holder)
            self._write(batch)

    def _write(self, batch: Batch) -> None:
        line = '{"batch":', dumps(batch.id), _BEFORE_ENTRIES, batch.text, "}\n"
        append_text(self._transcript(batch.session_id, batch.subpath), line, durable=True)
        note = {
            "batch": f"{batch.subpath}:{batch.id}",
            "directory": batch.directory,
            "size": batch.size,
            "summary": batch.fold({}),
        }
        index = self._sessions() / batch.session_id / _INDEX
        append_lines(index, [dumps(note)], durable=True)
        os.utime(index, (now := time.time(), now))  # The file system's own clock is too coarse.

    def _load(self, session_id: str, subpath: str) -> Iterator[JsonObject]:
        for batch in _each_once(_batches_in(self._transcript(session_id, subpath))):
            yield from batch["entries"]

    def _subpaths(self, session_id: str) -> list[str]:
        files = (self._sessions() / session_id / "subpaths").glob("*.jsonl")
        return [file.stem.replace("+", "/") for file in files]

    def _describe(self, session_id: str) -> StoredSession | None:
        index = self._sessions() / session_id / _INDEX
        if not (notes := list(_each_once(read_lines(index)))):
            return None
        size = sum(note["size"] for note in notes)
        summary = merge_summaries(note["summary"] for note in notes)
        return StoredSession(
            session_id, notes[0]["directory"], index.stat().st_mtime, size, summary
        )

    def _list(self, directories: Sequence[str] | None, page: slice) -> list[StoredSession]:
        dated = []
        for index in self._sessions().glob(f"*/{_INDEX}"):
            with suppress(FileNotFoundError):
                dated.append((index.stat().st_mtime_ns, index.parent.name))
        found = filter(None, (self._describe(name) for _, name in sorted(dated, reverse=True)))
        wanted = (s for s in found if directories is None or s.directory in directories)
        return list(islice(wanted, page.start, page.stop))

    def _delete(self, session_id: str) -> None:
        doomed = self._root / f"deleted-{uuid.uuid4().hex}"
        with suppress(FileNotFoundError):
            # Moved first, so that a crash cannot leave an approval without its claim.
            (self._sessions() / session_id).rename(doomed)
            shutil.rmtree(doomed)

    def _put_once(self, session_id: str, name: str, text: str) -> None:
        _create(self._record(session_id, name), text)

    def _get(self, session_id: str, name: str) -> bytes | None:
        try:
            return self._record(session_id, name).read_bytes()
        except FileNotFoundError:
            return None

    def _get_lease(self, session_id: str) -> str | None:
        # A power cut may leave it empty, and also ends whoever held it.
        return (self._get(session_id, LEASE) or b"").decode() or None

    def _swap_lease(self, session_id: str, old: str | None, new: str) -> bool:
        with self._lease_locked(session_id):
            if self._get_lease(session_id) != old:
                return False
            path = self._record(session_id, LEASE)
            with open(draft := path.with_suffix(".new"), "wb", opener=open_private) as file:
                file.write(new.encode())
            draft.replace(path)
            return True

    @contextmanager
    def _lease_locked(self, session_id: str) -> Iterator[None]:
        import filelock

        path = self._record(session_id, LEASE).with_suffix(".lock")
        make_folder(path.parent.parent)
        make_folder(path.parent)
        with filelock.FileLock(path, timeout=_LOCK_LIMIT, mode=0o600):
            yield

    def _sessions(self) -> Path:
        if not self._checked:
            if not (marker := self._root / "format").exists():
                _create(marker, f"{_FORMAT}\n")
            found = decode(marker.read_bytes(), "root", str(marker), errors="replace")
            check_format(found.strip(), _FORMAT, self._root)
            self._checked = True
        return self._root / "sessions"

    def _transcript(self, session_id: str, subpath: str) -> Path:
        name = f"subpaths/{subpath.replace('/', '+')}" if subpath else "main"
        return self._sessions() / session_id / f"{name}.jsonl"

    def _record(self, session_id: str, name: str) -> Path:
        return self._sessions() / session_id / "records" / f"{name.replace('/', '+')}.json"


def _batches_in(path: Path) -> Iterator[JsonObject]:
    """As `read_lines`, but the entries of a long line are parsed as they are needed."""
    with suppress(FileNotFoundError), path.open(encoding="utf-8", errors="replace") as file:
        for line in file:
            if len(line) < LONG:
                yield from parse_lines([line.encode()])
            elif line.endswith(("]}\n", "]}")):
                with suppress(ValueError, JSONDecodeError):  # A crash has torn it.
                    at = line.index(_BEFORE_ENTRIES)
                    batch = loads(f"{line[:at]}}}".encode())
                    yield batch | {"entries": entries_in(line, at + len(_BEFORE_ENTRIES))}


def _each_once(lines: Iterable[JsonObject]) -> Iterator[JsonObject]:
    seen = set()
    for line in lines:
        if "batch" in line and line["batch"] not in seen:
            seen.add(line["batch"])
            yield line


def _create(path: Path, text: str) -> None:
    """Create a whole file unless it exists. Of several processes, exactly one does."""
    make_folder(path.parent)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        with open(draft, "xb", opener=open_private) as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileExistsError):
            os.link(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":  # The new name must outlast a power cut too.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
