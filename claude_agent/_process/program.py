"""A CLI as a program to find and install, and the order of its versions."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .._base.errors import ClaudeAgentError, CLINotFoundError, CLIVersionError, ProcessError


@dataclass(frozen=True, kw_only=True)
class Program:
    """How to find and install a CLI."""

    name: str
    """The name of its executable."""
    variable: str
    """The environment variable that can give its path."""
    minimum: str
    package: str | None = None
    """Its npm package."""
    builds: tuple[str, ...] = ()
    """Patterns for the folder of its native build within `node_modules`, the best first."""
    installer: str | None = None
    """The command that installs that package."""
    pin: str | None = None
    """The version that the SDK is tested on."""
    node: str | None = None
    """The oldest Node.js that it runs on, if it needs one."""
    places: tuple[str, ...] = ()
    """Folders to look in besides PATH."""


def version_key(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d{1,9}", version)[:3])


def check_node(program: Program, version: str | None) -> None:
    """Raise unless this version of Node.js can run the program. `None` means there is none."""
    if program.node is None:
        return
    remedy = (
        f"{program.name} needs Node.js {program.node} or later. "
        "Install one, and put it first on PATH."
    )
    if version is None:
        raise CLINotFoundError(f"node was not found. {remedy}")
    if version_key(version) < version_key(program.node):
        raise CLIVersionError(
            f"Node.js {version} is too old. {remedy}",
            actual_version=version,
            required_version=program.node,
        )


def fault_of_node(program: Program, error: ProcessError) -> ClaudeAgentError | None:
    """The error for an exit whose stderr shows that Node.js is missing or too old."""
    try:
        if found := re.search(r"^Node\.js v([\d.]+)$", error.stderr, re.MULTILINE):
            check_node(program, found[1])
        elif error.exit_code == 127 and "node" in error.stderr:
            check_node(program, None)
    except ClaudeAgentError as cause:
        return cause
    return None
