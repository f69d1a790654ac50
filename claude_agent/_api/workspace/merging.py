"""What the copy's changes mean for the original as it is now. Nothing there is written."""

from __future__ import annotations

import os
import stat
import tempfile
from pathlib import Path

from . import links
from .errors import conflict
from .job import Job
from .record import Record
from .snapshots import Change, Kind, Version


class _Conflict(Exception):
    pass


def plan(job: Job, record: Record, changes: list[Change]) -> list[Change]:
    """The changes to make to the original. Raises `WorkspaceError`, naming every conflict."""
    deleted = {change.name for change in changes if change.after is None}
    written = {change.name for change in changes} - deleted
    planned, conflicts = [], []
    for change in changes:
        job.check()
        try:
            current = _current(record.original, change, deleted, written)
            wanted = _merge(job, record, change, current)
        except _Conflict:
            conflicts.append(change.name)
        else:
            if wanted != current:
                planned.append(Change(change.name, current, wanted))
    if conflicts:
        raise conflict(conflicts)
    return planned


def read_version(path: Path) -> Version | None:
    """The file or link at a path. Anything else counts as none."""
    if path.is_symlink():
        return Version(Kind.LINK, os.fsencode(os.readlink(path)))
    if not path.is_file():
        return None
    kind = Kind.EXECUTABLE if path.stat().st_mode & stat.S_IXUSR else Kind.FILE
    return Version(kind, path.read_bytes())


def _current(top: Path, change: Change, deleted: set[str], written: set[str]) -> Version | None:
    """What the original has under a name. Nothing is read through a link."""
    if parent := links.blocking_parent(top, change.name):
        # That is in order only if the copy, too, swaps a file and a folder there.
        if parent not in (deleted if change.after else written):
            raise _Conflict
        return None
    path = top / change.name
    version = read_version(path)
    takes_its_place = change.after and version is None and path.exists()
    if takes_its_place and not _will_be_empty(top, change.name, deleted):
        raise _Conflict
    return version


def _will_be_empty(top: Path, name: str, deleted: set[str]) -> bool:
    path = top / name
    if path.is_symlink() or not path.is_dir():
        return name in deleted
    return all(_will_be_empty(top, f"{name}/{child}", deleted) for child in os.listdir(path))


def _merge(job: Job, record: Record, change: Change, current: Version | None) -> Version | None:
    name, base, changed = change
    # Links were translated on their way into the copy, so compare them in that form.
    as_copied = _translate(current, name, record.original, record.copy)
    if as_copied == changed:
        return current
    wanted = _translate(changed, name, record.copy, record.original)
    if base in (current, as_copied) or wanted == current:
        return wanted
    if not (base and current and changed) or Kind.LINK in (base.kind, current.kind, changed.kind):
        raise _Conflict
    kind = current.kind if changed.kind == base.kind else changed.kind
    return Version(
        kind, _merge_contents(job, record, current.content, base.content, changed.content)
    )


def _translate(version: Version | None, name: str, source: Path, to: Path) -> Version | None:
    if version is None or version.kind != Kind.LINK:
        return version
    target = links.translate(os.fsdecode(version.content), name, source, to)
    return Version(Kind.LINK, os.fsencode(target))


def _merge_contents(job: Job, record: Record, current: bytes, base: bytes, changed: bytes) -> bytes:
    if changed in (base, current):
        return current
    if current == base:
        return changed
    with tempfile.TemporaryDirectory(dir=record.home) as scratch:
        files = {"current": current, "base": base, "changed": changed}
        for name, content in files.items():
            Path(scratch, name).write_bytes(content)
        # The exit code is the number of conflicts, or 255 for a binary file.
        merge = (f"--git-dir={record.git_folder}", "merge-file", "--stdout", *files)
        merged = job.git(*merge, cwd=Path(scratch), accept=(*range(128), 255))
    if merged.returncode:
        raise _Conflict
    return merged.stdout
