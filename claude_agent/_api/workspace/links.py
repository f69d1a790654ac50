"""Symbolic links. One that leads into its own tree must do so in the other tree as well."""

from __future__ import annotations

import os
from pathlib import Path, PurePosixPath


def translate(target: str, name: str, source: Path, destination: Path) -> str:
    """The target that the link `name` of one tree should have in the other."""
    from_top = os.path.normpath(os.path.join(os.path.dirname(name), target))
    if not os.path.isabs(from_top) and from_top.split(os.sep)[0] != os.pardir:
        return target
    place = Path(os.path.normpath(source / from_top))
    if not place.is_relative_to(source):
        # It may still come back, by another spelling of the tree's path or through other links.
        place = Path(os.path.realpath((source / name).parent / target))
    if place.is_relative_to(source):
        return str(destination / place.relative_to(source))
    return target


def escapes(top: Path, name: str) -> bool:
    """Whether a link leads out of its tree, or into a git folder."""
    place = Path(os.path.realpath(top / name))
    if not place.is_relative_to(top):
        return True
    return any(part.lower() == ".git" for part in place.relative_to(top).parts)


def blocking_parent(top: Path, name: str) -> str | None:
    """The file or link that stands where `name` needs a folder, if there is one."""
    for parent in reversed(PurePosixPath(name).parents[:-1]):
        path = top / parent
        if path.is_symlink() or (path.exists() and not path.is_dir()):
            return str(parent)
    return None
