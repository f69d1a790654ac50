"""Making a workspace. The original is only read."""

from __future__ import annotations

import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from . import pack, repositories, virtualenvs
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


def make_home(folder: Path, directory: Path | None) -> Path:
    """An empty folder, for the user alone, in which to make a workspace of `folder`."""
    if not folder.is_dir():
        raise WorkspaceError(f"{folder} is not a folder, so a workspace cannot be made of it.")
    directory = Path(directory or tempfile.gettempdir()).resolve()
    if directory.is_relative_to(folder.resolve()):
        raise WorkspaceError(
            f"The copy of {folder} would lie inside it, in {directory}. "
            "Pass a `directory` that is outside it."
        )
    directory.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix="workspace-", dir=directory))


def create(job: Job, folder: Path, home: Path) -> Record:
    """Fill `home` with a workspace of `folder`."""
    original = folder.resolve()
    record = Record(home, original, original.name)
    repository = repositories.enclosing_repository(original)
    job.git("init", "--bare", "--template=", "--object-format=sha1", record.git_folder, cwd=home)
    (record.git_folder / "info").mkdir()
    (record.git_folder / "info" / "attributes").write_text(_ATTRIBUTES, "ascii")
    _write_excludes(record, repository)
    if repository and repository != original:
        record = _as_subfolder(job, record, repository)

    copied = copy_tree(job, original, record.copy)
    for name in copied.repositories:
        repositories.copy_repository(job, original / name, record.copy / name)

    index = Index(job, record, record.base_index)
    index.git("read-tree", "--empty")  # Or an empty folder would get no index file.
    watched = _files_to_watch(job, index, copied, repository)
    ignored = copied.files - watched
    record.ignored_list.write_bytes(join_names(sorted(ignored)))
    virtualenvs.relocate(ignored, {folder, original}, record.copy)
    names = sorted(watched)
    with ThreadPoolExecutor(1) as beside:
        # Git notes each file's id and times in the index, while we store the contents.
        indexed = beside.submit(index.add, names, "--info-only")
        pack.store(job, record, names)
        indexed.result()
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
    if _is_ignored(job, record, repository, record.original):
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
    record = index.record
    watched = set(index.untracked_files())
    if repository:
        watched.update(repositories.tracked_files(job, repository, record.original))
    # A repository sorts before those inside it, and tracks its submodules under their names.
    for folder in sorted(copied.repositories - {""}):
        top = record.original / folder
        is_submodule = folder.removesuffix("/") in watched
        if not is_submodule and _is_ignored(job, record, record.top, record.copy / folder):
            continue
        if repositories.git_folders(top):
            watched.update(folder + name for name in repositories.tracked_files(job, top, top))
    return watched & copied.files


def _is_ignored(job: Job, record: Record, top: Path, folder: Path) -> bool:
    """Whether the rules of the tree at `top` ignore one of its folders."""
    place = (f"--git-dir={record.git_folder}", f"--work-tree={top}")
    ask = ("check-ignore", "--quiet", "--no-index", f"./{folder.relative_to(top).as_posix()}")
    return job.git(*place, *ask, cwd=top, accept=(0, 1)).returncode == 0
