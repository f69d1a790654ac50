"""Where Claude Code looks for the settings of the user and of the project."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from ..._base.paths import common_git_folder, repository_root
from ..._options.environment import config_dir_of, home_of
from ..._options.options import Options

Tier = Literal["user", "project", "local", "inline", "managed"]


def settings_files(options: Options) -> Iterator[tuple[Tier, Path]]:
    """The files that `setting_sources` names, lowest rank first. They need not exist."""
    cwd = Path(options.cwd or Path.cwd()).resolve()
    home = home_of(options)
    root = _checkout(cwd)
    places: list[tuple[Tier, Path]] = [
        ("user", config_dir_of(options, cwd) / "settings.json"),
        ("project", cwd / ".claude/settings.json"),
        ("local", cwd / ".claude/settings.local.json"),
        ("local", (cwd if root == home.resolve() else root) / ".claude/settings.local.json"),
    ]
    seen = set()
    for tier, path in places:
        if tier in options.setting_sources and path not in seen:
            seen.add(path)
            yield tier, path


def _checkout(cwd: Path) -> Path:
    """The root of the git repository, or from a linked worktree that of the main one."""
    root = repository_root(cwd)
    with suppress(OSError):
        common = common_git_folder(root)
        return common.parent if common.name == ".git" else root
    return root
