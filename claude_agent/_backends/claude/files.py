"""The settings files of the user and of the project: where they are, and what they hold."""

from __future__ import annotations

import json
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from ..._base.cautions import warn
from ..._base.errors import OptionsValidationError
from ..._base.json import JsonObject, mapping
from ..._base.paths import common_git_folder, repository_root
from ..._options.environment import config_dir_of, environment, home_of
from ..._options.options import Options
from ..._options.settings import read_settings

Tier = Literal["user", "project", "local", "inline", "managed"]

_MENTIONS_GUARD = re.compile(rb"""["'](permis|hook|sandbox|deny|ask["'])""")


class SettingsFile(NamedTuple):
    tier: Tier
    path: Path
    settings: JsonObject
    is_at_git_root: bool
    """Whether it is the local file of a repository around `cwd`, which older CLIs do not read."""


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


def read_settings_files(options: Options, had_guards: Container[Path] = ()) -> list[SettingsFile]:
    """The CLI skips a file that it cannot parse. That is refused if guards would go with it."""
    files = []
    cwd = Path(options.cwd or Path.cwd()).resolve()
    for tier, path in settings_files(options):
        try:
            data = path.read_bytes().replace(b"\0", b"").lower()  # UTF-16 is searched as well.
        except OSError:
            continue
        try:
            settings = read_settings(path, f"{tier} settings")
        except OptionsValidationError as error:
            if path in had_guards or _MENTIONS_GUARD.search(data):
                raise
            warn(f"The CLI will ignore the {tier} settings. {error.issues[0].message}")
        else:
            is_at_git_root = tier == "local" and path.parent.parent != cwd
            files.append(SettingsFile(tier, path, settings, is_at_git_root))
    return files


def env_of_global_config(options: Options) -> JsonObject:
    """The `env` of `.claude.json`, which the CLI applies whatever `setting_sources` says."""
    cwd = options.cwd or Path.cwd()
    config_dir = config_dir_of(options, cwd)
    folder = config_dir if environment(options).get("CLAUDE_CONFIG_DIR") else home_of(options)
    # The first is the file's old name, which the CLI still prefers.
    for path in (config_dir / ".config.json", folder / ".claude.json"):
        with suppress(OSError, ValueError, RecursionError):
            data = path.read_bytes()
            if b'"env"' not in data:  # The file can be large, so it is not parsed for nothing.
                return {}
            return mapping(mapping(json.loads(data.decode("utf-8-sig", "replace"))).get("env"))
    return {}


def _checkout(cwd: Path) -> Path:
    """The root of the git repository, or from a linked worktree that of the main one."""
    root = repository_root(cwd)
    with suppress(OSError):
        common = common_git_folder(root)
        return common.parent if common.name == ".git" else root
    return root
