"""Paths that callers give, and the one spelling under which a directory's sessions are kept."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from .errors import invalid
from .text import printable

StrPath = str | os.PathLike[str]


def check_path(path: StrPath, argument: str) -> Path:
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str) or "\0" in text:
        raise invalid(argument, f"{path!r} is not a path")
    return Path(os.path.expanduser(text)).absolute()


def canonical(directory: StrPath) -> str:
    return printable(os.path.realpath(check_path(directory, "directory")))


def with_worktrees(directory: StrPath) -> list[str]:
    """A directory, and the same place in each other worktree of its git repository."""
    here = Path(canonical(directory))
    found = [here]
    with suppress(OSError):
        top = repository_root(here)
        common = common_git_folder(top)
        tops = [common.parent] if common.name == ".git" else []
        tops += (_target(link).parent for link in common.glob("worktrees/*/gitdir"))
        found += (other / here.relative_to(top) for other in tops)
    return list(dict.fromkeys(map(canonical, found)))


def repository_root(directory: Path) -> Path:
    """The root of the git worktree around a directory. Outside any, the directory itself."""
    folders = (directory, *directory.parents)
    return next((folder for folder in folders if (folder / ".git").exists()), directory)


def common_git_folder(root: Path) -> Path:
    """The git folder that all worktrees of a repository share. Raises `OSError`."""
    git = root / ".git"
    return _target(_target(git) / "commondir") if git.is_file() else git


def _target(link: Path) -> Path:
    """Where one of git's pointer files leads."""
    text = os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()
    return (link.parent / text).resolve()
