"""Gets past the batch files that npm installs on Windows in place of a program.

Windows runs a `.cmd` or `.bat` file with `cmd.exe`, which parses the arguments a second time, by
rules that no quoting satisfies. A model's name or a permission rule that holds `&` or `%` could
then run a command. So no batch file is ever started: what it would start is, or nothing.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from .._base.errors import CLINotFoundError

# The last line of npm's shim. `%dp0%` is the shim's folder. For a script, the path follows
# `%_prog%`, which is the interpreter, and any flags from the script's `#!` line.
_LAST_LINE = r'(?:^|"%_prog%"(?P<flags>[-\w= ]*))"%dp0%\\(?P<target>[^"%]+)" +%\*\s*\Z'


def without_shim(argv: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """The same command, with no batch file to start. Raises `CLINotFoundError`."""
    # Windows ignores the dots and spaces at the end of a name.
    shim = Path(argv[0].rstrip(". "))
    if shim.suffix.lower() not in (".cmd", ".bat"):
        return list(argv)
    target, flags = _target_of(shim)
    if target is not None and target.is_file():
        if target.suffix.lower() == ".exe":
            return [str(target), *argv[1:]]
        if target.suffix.lower() in (".js", ".cjs", ".mjs"):
            return [_node_for(shim, env), *flags, str(target), *argv[1:]]
    raise CLINotFoundError(
        f"{shim} is a batch file, which cannot be given arguments safely, and no program was found "
        "behind it. Set Options.cli_path to an .exe, or to a shim that npm has installed."
    )


def _target_of(shim: Path) -> tuple[Path | None, list[str]]:
    """The file that a shim starts, and the flags for Node.js if that file is a script."""
    if shim.stem.lower() == "npm":  # Its own shim comes with Node.js, and is written otherwise.
        return shim.parent / "node_modules/npm/bin/npm-cli.js", []
    try:
        text = shim.read_text("utf-8", "replace")
    except OSError:
        return None, []
    if (found := re.search(_LAST_LINE, text, re.MULTILINE)) is None:
        return None, []
    target = os.path.abspath(shim.parent.joinpath(*found["target"].split("\\")))
    return Path(target), (found["flags"] or "").split()


def _node_for(shim: Path, env: Mapping[str, str]) -> str:
    """Not `shutil.which`, which on Windows would take one from the current directory first."""
    folders = [str(shim.parent), *filter(os.path.isabs, env.get("PATH", "").split(os.pathsep))]
    for folder in folders:
        if (node := Path(folder, "node.exe")).is_file():
            return str(node)
    raise CLINotFoundError(f"{shim} needs node.exe, which is not on PATH. Install Node.js.")
