"""Paths that callers give, and the one spelling under which a directory's sessions are kept."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from .._errors import invalid
from .._json import printable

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
    with suppress(OSError, StopIteration):
        top = next(folder for folder in (here, *here.parents) if (folder / ".git").exists())
        common = top / ".git"
        if common.is_file():
            common = _target(_target(common) / "commondir")
        tops = [common.parent] if common.name == ".git" else []
        tops += (_target(link).parent for link in common.glob("worktrees/*/gitdir"))
        found += (other / here.relative_to(top) for other in tops)
    return list(dict.fromkeys(map(canonical, found)))


def _target(link: Path) -> Path:
    """Where one of git's pointer files leads."""
    text = os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()
    return (link.parent / text).resolve()
