"""The original's git repositories: what they track, and copies that have no tie to them."""

from __future__ import annotations

import os
from pathlib import Path

from .copying import copy_file, copy_tree
from .job import Job, split_names

# Through these, git in the copy would reach the original or its other worktrees. Each submodule
# gets a git folder of its own, so `modules` is not needed.
_TIES = {"worktrees", "modules", "commondir", "gitdir", "locked"}

_SHARED_BY_WORKTREES = {
    "config", "hooks", "info", "lfs", "objects", "packed-refs", "refs", "reftable", "shallow",
}  # fmt: skip


def git_folders(top: Path) -> list[Path]:
    """The git folder of a working tree, after the shared one if it is a linked worktree.

    The list is empty if `top` has no `.git`, or one that leads nowhere.
    """
    own = top / ".git"
    if own.is_file():
        own = _follow(own)
    if not (own / "HEAD").is_file():
        return []
    if (own / "commondir").is_file():
        return [_follow(own / "commondir"), own]
    return [own]


def _follow(pointer: Path) -> Path:
    return pointer.parent / os.fsdecode(pointer.read_bytes()).removeprefix("gitdir:").strip()


def enclosing_repository(folder: Path) -> Path | None:
    return next(filter(git_folders, (folder, *folder.parents)), None)


def tracked_files(job: Job, top: Path, folder: Path) -> list[str]:
    """What the repository at `top` tracks in one of its folders, relative to that folder."""
    place = (f"--git-dir={git_folders(top)[-1]}", f"--work-tree={top}")
    return split_names(job.git(*place, "ls-files", "-z", cwd=folder).stdout)


def copy_repository(job: Job, top: Path, copy: Path) -> None:
    """Give the copy of a working tree a git folder that stands alone."""
    folders = git_folders(top)
    if not folders:
        return
    *shared, own = folders
    parts = [path for folder in shared for path in folder.iterdir()]
    parts = [path for path in parts if path.name in _SHARED_BY_WORKTREES]
    parts += (path for path in own.iterdir() if path.name not in _TIES and path.suffix != ".lock")
    destination = copy / ".git"
    destination.mkdir()
    for path in parts:
        if path.is_dir():
            copy_tree(job, path.resolve(), destination / path.name)
        elif path.is_file():
            copy_file(str(path), str(destination / path.name))
    for config in filter(Path.exists, (destination / "config", destination / "config.worktree")):
        for key in ("core.worktree", "core.bare"):
            # Exit code 5 says that the key was not set.
            unset = ("config", "--file", config, "--unset-all", key)
            job.git(f"--git-dir={os.devnull}", *unset, cwd=copy, accept=(0, 5))
