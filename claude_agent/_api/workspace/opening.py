"""Making a workspace. The original is only read."""

from __future__ import annotations

import shutil
from dataclasses import replace
from pathlib import Path

from . import repositories, virtualenvs
from .copying import Copied, copy_tree
from .errors import WorkspaceError
from .job import Job, join_names
from .record import Record
from .snapshots import Index

# These outrank every `.gitattributes`, so git stores each file's bytes as they are, and shows
# text as text.
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding !eol !diff\n"

# For folders whose own rules do not name what tests and installers leave behind.
_ALWAYS_IGNORED = b"""\
__pycache__/
.pytest_cache/
.mypy_cache/
.ruff_cache/
.hypothesis/
.tox/
.coverage
.venv/
node_modules/
.DS_Store
"""


def create(job: Job, folder: Path, home: Path) -> Record:
    """Fill the empty folder `home` with a workspace for `folder`."""
    original = folder.resolve()
    if not original.is_dir():
        raise WorkspaceError(f"{folder} is not a folder, so a workspace cannot be made of it.")
    if home.is_relative_to(original):
        raise WorkspaceError(
            f"The copy of {folder} would lie inside it, in {home.parent}. "
            "Pass a `directory` that is outside it."
        )
    record = Record(home, original, original.name)
    repository = repositories.enclosing_repository(original)
    job.git("init", "--quiet", "--bare", "--template=", record.git_folder, cwd=home)
    (record.git_folder / "info").mkdir()
    (record.git_folder / "info" / "attributes").write_text(_ATTRIBUTES, "ascii")
    _write_excludes(record, repository)
    if repository and repository != original:
        record = _as_subfolder(job, record, repository)

    copied = copy_tree(job, original, record.copy)
    for name in copied.repositories:
        repositories.copy_repository(job, original / name, record.copy / name)

    index = Index(job, record, record.base_index)
    watched = _files_to_watch(job, index, copied, repository)
    ignored = copied.files - watched
    record.ignored_list.write_bytes(join_names(sorted(ignored)))
    virtualenvs.relocate(ignored, {folder, original}, record.copy)
    index.add(sorted(watched))
    index.write_tree()
    record.save()
    return record


def _write_excludes(record: Record, repository: Path | None) -> None:
    rules = _ALWAYS_IGNORED
    if repository:
        own_rules = repositories.git_folders(repository)[0] / "info" / "exclude"
        if own_rules.is_file():
            rules += own_rules.read_bytes()
    (record.git_folder / "info" / "exclude").write_bytes(rules)


def _as_subfolder(job: Job, record: Record, repository: Path) -> Record:
    """Put the copy under the ignore rules of the folders above the original."""
    place = (f"--git-dir={record.git_folder}", f"--work-tree={repository}")
    ask = ("check-ignore", "--quiet", "--no-index", f"./{record.original.name}")
    if job.git(*place, *ask, cwd=record.original.parent, accept=(0, 1)).returncode == 0:
        # Those rules would hide every change, so the folder is taken by itself.
        _write_excludes(record, None)
        return record
    subfolder = record.original.relative_to(repository)
    record = replace(record, name=repository.name or "root", subfolder=subfolder.as_posix())
    record.copy.mkdir(parents=True)
    for parent in subfolder.parents:
        if (rules := repository / parent / ".gitignore").is_file():
            shutil.copyfile(rules, record.top / parent / ".gitignore")
    return record


def _files_to_watch(job: Job, index: Index, copied: Copied, repository: Path | None) -> set[str]:
    """The files that no rule ignores, and those that a repository tracks in spite of a rule."""
    original = index.record.original
    watched = set(index.untracked_files())
    if repository:
        watched.update(repositories.tracked_files(job, repository, original))
    # A repository sorts before those inside it. One with nothing watched in it is ignored whole.
    for folder in sorted(copied.repositories - {""}):
        top = original / folder
        is_watched = any(f"{name}/".startswith(folder) for name in watched)
        if is_watched and repositories.git_folders(top):
            watched.update(folder + name for name in repositories.tracked_files(job, top, top))
    return watched & copied.files
