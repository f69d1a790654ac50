"""What has changed in the copy since the base.

An index here holds only files and links, never a submodule. That matters: for a submodule, git
would start another git inside it, under config that the agent wrote.
"""

from __future__ import annotations

import io
import os
import posixpath
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from .errors import WorkspaceError
from .job import Job, join_names, split_names
from .links import blocking_parent
from .record import Record

_SETTINGS = (
    *("-c", "core.quotePath=false"),
    *("-c", "core.fsync=none"),
    # Elsewhere than on Windows, a name such as `git~1` is no other spelling of `.git`.
    *("-c", f"core.protectNTFS={os.name == 'nt'}"),
)


class Kind(Enum):
    """What git knows of a file's mode."""

    FILE = "100644"
    EXECUTABLE = "100755"
    LINK = "120000"


class Version(NamedTuple):
    """A file at one moment. The content of a link is its target."""

    kind: Kind
    content: bytes


class Change(NamedTuple):
    """`None` stands for a file that does not exist."""

    name: str
    before: Version | None
    after: Version | None


@dataclass
class Index:
    """A git index over the copy. Names are relative to the copy."""

    job: Job
    record: Record
    file: Path

    def git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        record = self.record
        place = (f"--git-dir={record.git_folder}", f"--work-tree={record.top}")
        return self.job.git(
            *place, *_SETTINGS, *arguments, cwd=record.copy, stdin=stdin, index=self.file
        ).stdout

    def add(self, names: list[str], *options: str) -> None:
        add = ("update-index", "--add", "--replace", *options, "-z", "--stdin")
        self.git(*add, stdin=join_names(names))

    def remove(self, names: list[str]) -> None:
        if names:
            self.git("update-index", "--force-remove", "-z", "--stdin", stdin=join_names(names))

    def tree_of(self, names: set[str], scratch: Path) -> str:
        """A git tree with only these entries. A tree of all would cost a file for each folder."""
        entries = split_names(self.git("ls-files", "--stage", "--full-name", "-z"))
        paths = {Path(self.record.subfolder, name).as_posix() for name in names}
        entries = [entry for entry in entries if entry.partition("\t")[2] in paths]
        part = Index(self.job, self.record, scratch)
        part.git("update-index", "-z", "--index-info", stdin=join_names(entries))
        return part.git("write-tree").decode().strip()

    def untracked_files(self) -> list[str]:
        """The files that are neither in the index nor ignored, those of nested repositories too.

        Git lists a nested repository as `name/`, and looks inside only if the index has an entry
        there. So each gets a placeholder for the time being.
        """
        placeholders: list[str] = []
        while True:
            names = split_names(self.git("ls-files", "--others", "--exclude-standard", "-z"))
            needed = [name + uuid.uuid4().hex for name in names if name.endswith("/")]
            # Git takes no entry under a name that could mean `.git`, so that one is listed again.
            tried = set(map(posixpath.dirname, placeholders))
            needed = [name for name in needed if posixpath.dirname(name) not in tried]
            if not needed:
                self.remove(placeholders)
                return [name for name in names if not name.endswith("/")]
            empty = self.git("hash-object", "--stdin").decode().strip()
            paths = (Path(self.record.subfolder, name).as_posix() for name in needed)
            entries = [f"{Kind.FILE.value} {empty}\t{path}" for path in paths]
            self.git("update-index", "-z", "--index-info", stdin=join_names(entries))
            placeholders += needed


@dataclass
class Snapshot:
    """The copy at one moment. Two git trees hold the files that may differ from the base."""

    index: Index
    before: str
    after: str

    def patch(self) -> str:
        patch = self._compare("--patch", "--binary", "--find-renames")
        return patch.decode(errors="backslashreplace")

    def names(self) -> list[str]:
        return sorted(split_names(self._compare("--name-only", "-z")))

    def changes(self) -> list[Change]:
        """Contents come from the snapshot, so later writes to the copy cannot alter them."""
        fields = split_names(self._compare("--raw", "-z"))
        rows = [summary.removeprefix(":").split() for summary in fields[::2]]
        contents = self._read_objects({id_ for row in rows for id_ in row[2:4] if id_.strip("0")})

        def version(mode: str, id_: str) -> Version | None:
            return Version(Kind(mode), contents[id_]) if id_ in contents else None

        return [
            Change(name, version(old_mode, old_id), version(new_mode, new_id))
            for name, (old_mode, new_mode, old_id, new_id, _) in zip(
                fields[1::2], rows, strict=True
            )
        ]

    def become_base(self) -> None:
        os.replace(self.index.file, self.index.record.base_index)

    def _compare(self, *how: str) -> bytes:
        return self.index.git("diff-tree", "-r", "--relative", *how, self.before, self.after, "--")

    def _read_objects(self, ids: set[str]) -> dict[str, bytes]:
        request = "".join(f"{id_}\n" for id_ in ids).encode()
        output = io.BytesIO(self.index.git("cat-file", "--batch", stdin=request))
        contents = {}
        while header := output.readline().decode():
            id_, *_, size = header.split()
            if size == "missing":
                raise WorkspaceError(f"The workspace at {self.index.record.home} is damaged.")
            contents[id_] = output.read(int(size))
            output.readline()
        return contents


@contextmanager
def take_snapshot(job: Job, record: Record) -> Iterator[Snapshot]:
    """Work on a copy of the base's index, so that a job that is stopped leaves the base whole."""
    if os.path.realpath(record.copy) != str(record.copy) or not record.copy.is_dir():
        raise WorkspaceError(f"The copy at {record.copy} was removed, or replaced by a link.")
    with job.lock(record.home), tempfile.TemporaryDirectory(dir=record.home) as scratch:
        index = Index(job, record, Path(scratch, "index"))
        # Git needs the index's own time to know which files are too new to judge by theirs.
        shutil.copy2(record.base_index, index.file)
        touched = split_names(index.git("diff-files", "--relative", "--name-only", "-z"))
        before = index.tree_of(set(touched), Path(scratch, "before"))
        index.remove(touched)
        names = set(index.untracked_files())
        if names:
            # What was ignored at the start stays out, even if the agent has dropped the rule.
            names.difference_update(split_names(record.ignored_list.read_bytes()))
        names.update(name for name in touched if _is_file_or_link(record.copy, name))
        index.add(sorted(names))
        yield Snapshot(index, before, index.tree_of(names, Path(scratch, "after")))


def _is_file_or_link(top: Path, name: str) -> bool:
    path = top / name
    return blocking_parent(top, name) is None and (path.is_symlink() or path.is_file())
