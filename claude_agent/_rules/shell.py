"""The tools that run in the CLI's shell, whose folder lasts only as long as the process does."""

from __future__ import annotations

import os
import re
import shlex

from .._base.json import JsonObject

_POSIX_TOOLS = ("Bash", "Monitor")
SHELL_TOOLS = (*_POSIX_TOOLS, "PowerShell")

FOLDER_RESET = "The shell was restarted, so this command did not run."
"""How the notice begins that tells the model of a lost folder. Transcripts are searched for it."""

_ENTERS_FOLDER = re.compile(r"cd .+? \|\| exit; ", re.DOTALL)


def entering_folder(tool: str, arguments: JsonObject, folder: str, root: str) -> JsonObject:
    """The input that makes a call run in `folder`, in a shell that starts in `root`."""
    command = arguments.get("command")
    if tool not in _POSIX_TOOLS or not isinstance(command, str) or folder == root:
        return arguments
    if folder.startswith(os.path.join(root, "")):
        # The project may be elsewhere by then. With `./`, neither CDPATH nor a dash is read.
        folder = f"./{os.path.relpath(folder, root)}"
    # With `&&`, the second half of `a; b` or `a & b` could still run in the wrong folder.
    return arguments | {"command": f"cd {shlex.quote(folder)} || exit; {command}"}


def enters_folder(arguments: JsonObject) -> bool:
    """Whether `entering_folder` has made this input."""
    return _ENTERS_FOLDER.match(str(arguments.get("command"))) is not None
