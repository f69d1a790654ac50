"""Changing the original, all or nothing.

New contents are first written to a staging folder inside the original, so a full disk is met
before anything has changed. Each step after that is a rename or the like, and notes its undoing.
"""

from __future__ import annotations

import os
import shutil
import stat
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath

from . import links
from .errors import WorkspaceError, conflict
from .job import Job
from .merging import read_version
from .record import Record
from .snapshots import Change, Kind, Version


def write(job: Job, record: Record, changes: list[Change], commit: Callable[[], None]) -> None:
    """Make the changes, and call `commit`. If either fails or the job is stopped, undo them."""
    staging = Path(tempfile.mkdtemp(prefix=".claude-agent-apply-", dir=record.original))
    transaction = _Transaction(job, record, staging)
    try:
        transaction.run(changes)
        commit()
    except BaseException:
        transaction.roll_back()  # If this fails, the staging folder stays: it has the old files.
        shutil.rmtree(staging, ignore_errors=True)
        raise
    shutil.rmtree(staging, ignore_errors=True)


class _Transaction:
    def __init__(self, job: Job, record: Record, staging: Path) -> None:
        self._job = job
        self._top = record.original
        self._copy = record.copy
        self._staging = staging
        self._undo: list[Callable[[], object]] = []

    def run(self, changes: list[Change]) -> None:
        (self._staging / ".gitignore").write_text("*\n", "ascii")
        # Deletions go first, since a new file or folder may take the place of an old one.
        changes = sorted(changes, key=lambda change: change.after is not None)
        for number, change in enumerate(changes):
            self._job.check()
            if change.after:
                self._stage(change, change.after, self._staging / f"new-{number}")
        for number, change in enumerate(changes):
            self._job.check()
            old = self._staging / f"old-{number}-{PurePosixPath(change.name).name[-50:]}"
            self._make(change, self._staging / f"new-{number}", old)
        # Where a link leads depends on the other links, so this is known only now.
        new_links = [name for name, _, after in changes if after and after.kind == Kind.LINK]
        if escaping := [name for name in new_links if links.escapes(self._top, name)]:
            raise WorkspaceError(
                "Nothing was applied, because these links lead out of the folder or into `.git`. "
                "Remove them from the copy:",
                paths=escaping,
            )

    def roll_back(self) -> None:
        failures = []
        for step in reversed(self._undo):
            try:
                step()
            except OSError as error:
                failures.append(error)
        if failures:
            raise WorkspaceError(
                f"Applying failed, and could not be undone in full: {failures[0]}. "
                f"The files that were not put back are in {self._staging}."
            )

    def _stage(self, change: Change, version: Version, file: Path) -> None:
        if version.kind == Kind.LINK:
            file.symlink_to(os.fsdecode(version.content))
            return
        # Git knows only whether a file is executable. Who may read and write it stays as it was,
        # and for a new file is as in the copy.
        replaces_file = change.before and change.before.kind != Kind.LINK
        mode = ((self._top if replaces_file else self._copy) / change.name).lstat().st_mode & 0o777
        if version.kind == Kind.FILE and mode & stat.S_IXUSR:
            mode &= ~0o111
        elif version.kind == Kind.EXECUTABLE and not mode & stat.S_IXUSR:
            mode |= stat.S_IXUSR | (mode & 0o044) >> 2
        file.write_bytes(version.content)
        file.chmod(mode)

    def _make(self, change: Change, new: Path, old: Path) -> None:
        path = self._top / change.name
        # An editor takes no lock, and may have saved the file since the merge.
        if links.blocking_parent(self._top, change.name) or read_version(path) != change.before:
            raise conflict([change.name])
        if change.after is None:
            self._move(path, old)
            self._remove_emptied_parents(change.name)
        elif change.before:
            # One rename replaces the file, so that it is never missing, even if we are killed.
            _back_up(path, old)
            os.replace(new, path)
            self._undo.append(partial(os.replace, old, path))
        else:
            if path.is_dir():
                self._remove_empty_tree(path)
            self._make_parents(change.name)
            self._move(new, path)

    def _move(self, source: Path, target: Path) -> None:
        os.replace(source, target)
        self._undo.append(partial(os.replace, target, source))

    def _make_parents(self, name: str) -> None:
        for parent in reversed(PurePosixPath(name).parents[:-1]):
            if not (folder := self._top / parent).is_dir():
                folder.mkdir()
                self._undo.append(folder.rmdir)

    def _remove_emptied_parents(self, name: str) -> None:
        for parent in PurePosixPath(name).parents[:-1]:
            if (self._copy / parent).is_dir() or os.listdir(self._top / parent):
                return
            self._remove_folder(self._top / parent)

    def _remove_empty_tree(self, top: Path) -> None:
        for folder, _, _ in os.walk(top, topdown=False):
            self._remove_folder(Path(folder))

    def _remove_folder(self, folder: Path) -> None:
        mode = stat.S_IMODE(folder.stat().st_mode)
        folder.rmdir()
        self._undo += [partial(folder.chmod, mode), folder.mkdir]


def _back_up(path: Path, backup: Path) -> None:
    try:
        os.link(path, backup, follow_symlinks=False)
    except (OSError, NotImplementedError):  # Some file systems have no hard links.
        shutil.copy2(path, backup, follow_symlinks=False)
