"""Finding a CLI on this machine, and the environment to start it in."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .._base.errors import CLINotFoundError
from .program import Program, version_key


def cache_of(program: Program) -> Path:
    """Where `claude-agent install` keeps a folder for each version of a program."""
    home = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(home or Path.home() / ".cache") / "claude-agent" / program.name


def find(program: Program, cli_path: str | os.PathLike[str] | None = None) -> str:
    """Return the executable to run. Raises `CLINotFoundError`."""
    if named := cli_path or os.environ.get(program.variable):
        if found := shutil.which(os.path.expanduser(named)):
            return os.path.abspath(found)
        source = "Options.cli_path" if cli_path else program.variable
        raise CLINotFoundError(
            f"{source} is {os.fspath(named)!r}, which is not an executable file. "
            + (
                f"Correct it, or leave it out and run `{program.installer}`."
                if program.package
                else ""
            )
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
    remedy = f"Run `{program.installer}`" if program.package else "Install it"
    raise CLINotFoundError(
        f"{program.name} was not found. {remedy}, or set Options.cli_path or {program.variable}."
    )


def executables_in(prefix: Path, program: Program) -> Iterator[str]:
    """The program within an npm prefix: its native build if it has one, else its script."""
    modules = prefix / "node_modules"
    for pattern in (*program.builds, f"{program.package}-*", ".bin"):
        for folder in sorted(modules.glob(pattern)):
            if found := shutil.which(program.name, path=folder):
                yield found


def packaged_version(executable: str, program: Program) -> str | None:
    """The version in the npm package around an executable, which saves asking it."""
    folders = Path(executable).resolve().parents
    # A native build's package need not be named after the main one.
    builds = [
        folders[pattern.count("/") - pattern.startswith("@")]
        for pattern in program.builds
        if folders[0].match(f"node_modules/{pattern}")
    ]
    for folder in builds or folders[:3] if program.package else ():
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            manifest = json.loads((folder / "package.json").read_bytes())
            if builds or manifest["name"].startswith(program.package):
                return str(manifest["version"])
    return None
