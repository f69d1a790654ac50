"""Installs a CLI from npm into the user's cache.

Each run works in a folder of its own and renames it into place. So a version's folder is whole
or absent, however many runs there are at once and wherever one is cut short.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from .._base.errors import CLINotFoundError, invalid
from .locate import cache_of, executables_in
from .program import Program
from .shims import without_shim


def install(program: Program, version: str | None = None) -> str:
    """Return the executable, installing it first if need be. Raises `CLINotFoundError`."""
    if program.package is None:
        raise CLINotFoundError(f"{program.name} cannot be installed from here. Install it by hand.")
    version = version or program.pin or ""
    if not re.fullmatch(r"\d+\.\d+\.\d+(-[\w.]+)?", version):
        raise invalid("version", f"expected an exact one such as {program.pin}, not {version!r}")
    target = cache_of(program) / version
    try:
        if not any(executables_in(target, program)):
            _fetch(program, version, target)
    except OSError as error:
        raise CLINotFoundError(f"Could not install into {target}: {error}") from error
    for executable in executables_in(target, program):
        return executable
    raise CLINotFoundError(f"{target} holds no {program.name}. Remove it, and install again.")


def node_version() -> str | None:
    """The version of the Node.js on PATH, if there is one that runs."""
    try:
        done = subprocess.run(["node", "--version"], capture_output=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").strip().removeprefix("v")


def _fetch(program: Program, version: str, target: Path) -> None:
    if (npm := shutil.which("npm")) is None:
        raise CLINotFoundError(f"Installing {program.name} needs npm. Install Node.js, and retry.")
    command = [npm] if os.name == "posix" else without_shim([npm], os.environ)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as folder:
        prefix = Path(folder, "prefix")
        prefix.mkdir()
        package = f"{program.package}@{version}"
        flags = ["--ignore-scripts", "--include=optional", "--no-audit", "--no-fund"]
        done = subprocess.run(
            [*command, "install", f"--prefix={prefix}", *flags, "--no-package-lock", package],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        if done.returncode != 0:
            raise CLINotFoundError(
                f"npm could not install {package}:\n{done.stderr[-2000:].strip()}"
            )
        try:
            prefix.rename(target)
        except OSError:
            if not target.is_dir():  # Otherwise another run has finished first.
                raise
