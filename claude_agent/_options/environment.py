"""The environment that a CLI is started in, and the folders that follow from it."""

from __future__ import annotations

import os
from pathlib import Path

from .options import Options

_ESSENTIAL = (
    "PATH", "HOME", "LANG", "LC_ALL", "TMPDIR",
    "SYSTEMROOT", "COMSPEC", "PATHEXT", "USERPROFILE", "TEMP", "TMP",
)  # fmt: skip


def environment(options: Options) -> dict[str, str]:
    names = os.environ if options.inherit_env else _ESSENTIAL
    merged = {name: os.environ.get(name) for name in names} | dict(options.env)
    return {name: value for name, value in merged.items() if value is not None}


def _value_of(variable: str, options: Options) -> str | None:
    """One variable of `environment`, without the cost of copying them all."""
    is_inherited = options.inherit_env or variable in _ESSENTIAL
    return options.env.get(variable, os.environ.get(variable) if is_inherited else None)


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
