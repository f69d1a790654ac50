"""The environment that a CLI is started in, and the folders that follow from it."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

from .options import Options

_ESSENTIAL = (
    "PATH", "HOME", "LANG", "LC_ALL", "TMPDIR",
    "SYSTEMROOT", "COMSPEC", "PATHEXT", "USERPROFILE", "TEMP", "TMP",
)  # fmt: skip


def environment(options: Options) -> dict[str, str]:
    merged = {name: os.environ.get(name) for name in _inherited(options)} | dict(options.env)
    return {name: value for name, value in merged.items() if value is not None}


def _value_of(variable: str, options: Options) -> str | None:
    """One variable of `environment`, without the cost of copying them all."""
    ours = os.environ.get(variable) if variable in _inherited(options) else None
    return options.env.get(variable, ours)


def _inherited(options: Options) -> Collection[str]:
    return os.environ if options.inherit_env else _ESSENTIAL


def home_of(options: Options) -> Path:
    """The home directory as the CLI will see it."""
    variable = "USERPROFILE" if os.name == "nt" else "HOME"
    return Path(_value_of(variable, options) or Path.home())


def config_dir_of(
    options: Options,
    cwd: str | os.PathLike[str],
    variable: str = "CLAUDE_CONFIG_DIR",
    folder: str = ".claude",
) -> Path:
    """Where a CLI, started in `cwd`, keeps the user's settings and transcripts."""
    return Path(cwd, _value_of(variable, options) or home_of(options) / folder)
