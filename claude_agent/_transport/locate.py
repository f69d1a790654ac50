"""Finding a CLI on this machine, and the environment to start it in."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .._dialects.base import Program, version_key
from .._errors import CLINotFoundError
from .._options.options import Options

_ESSENTIAL = (
    "PATH", "HOME", "LANG", "LC_ALL", "TMPDIR",
    "SYSTEMROOT", "COMSPEC", "PATHEXT", "USERPROFILE", "TEMP", "TMP",
)  # fmt: skip


def environment(options: Options) -> dict[str, str]:
    names = os.environ if options.inherit_env else _ESSENTIAL
    merged = {name: os.environ.get(name) for name in names} | dict(options.env)
    return {name: value for name, value in merged.items() if value is not None}


def home_of(options: Options) -> Path:
    """The home directory as the CLI will see it."""
    variable = "USERPROFILE" if os.name == "nt" else "HOME"
    return Path(environment(options).get(variable) or Path.home())


def config_dir_of(options: Options, cwd: str | os.PathLike[str]) -> Path:
    """Where Claude Code, started in `cwd`, keeps the user's settings and transcripts."""
    return Path(cwd, environment(options).get("CLAUDE_CONFIG_DIR") or home_of(options) / ".claude")


def cache_of(program: Program) -> Path:
    """Where `claude-agent install` keeps a folder for each version of a program."""
    home = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(home or Path.home() / ".cache") / "claude-agent" / program.name


def find(program: Program, cli_path: str | os.PathLike[str] | None = None) -> str:
    """Return the executable to run. Raises `CLINotFoundError`."""
    install = "claude-agent install" + f" --backend {program.name}" * (program.name != "claude")
    if named := cli_path or os.environ.get(program.variable):
        if found := shutil.which(os.path.expanduser(named)):
            return os.path.abspath(found)
        source = "Options.cli_path" if cli_path else program.variable
        raise CLINotFoundError(
            f"{source} is {os.fspath(named)!r}, which is not an executable file. "
            + (f"Correct it, or leave it out and run `{install}`." if program.package else "")
        )
    for folder in (None, *map(os.path.expanduser, program.places)):
        if found := shutil.which(program.name, path=folder):
            return os.path.abspath(found)
    copies = (path for path in cache_of(program).glob("[0-9]*") if path.is_dir())
    for copy in sorted(
        copies, key=lambda p: (p.name != program.pin, [-n for n in version_key(p.name)])
    ):
        for executable in executables_in(copy, program):
            return executable
    remedy = f"Run `{install}`" if program.package else "Install it"
    raise CLINotFoundError(
        f"{program.name} was not found. {remedy}, or set Options.cli_path or {program.variable}."
    )


def executables_in(prefix: Path, program: Program) -> Iterator[str]:
    """The program within an npm prefix: its native build if it has one, else its script."""
    modules = prefix / "node_modules"
    for folder in (*sorted(modules.glob(f"{program.package}-*")), modules / ".bin"):
        if found := shutil.which(program.name, path=folder):
            yield found


def packaged_version(executable: str, program: Program) -> str | None:
    """The version in the npm package around an executable, which saves asking it."""
    for folder in Path(executable).resolve().parents[:3] if program.package else ():
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            manifest = json.loads((folder / "package.json").read_bytes())
            if manifest["name"].startswith(program.package):
                return str(manifest["version"])
    return None
