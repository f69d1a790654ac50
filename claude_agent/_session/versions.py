"""Which version an executable is. It is asked only when nothing else tells."""

from __future__ import annotations

import os
import re
from contextlib import suppress

import anyio
from anyio.abc import TaskGroup

from .._base.errors import ProcessError
from .._options.options import Options
from .._process.locate import packaged_version
from .._process.program import Program
from .._process.subprocess_transport import ProcessTransport
from .._types.launch import Launch

_seen: dict[tuple[str, int, int], str] = {}


def known(executable: str, program: Program) -> str | None:
    return _seen.get(_identity(executable)) or packaged_version(executable, program)


def remember(executable: str, version: str | None) -> None:
    if version:
        _seen[_identity(executable)] = version


async def ask(
    executable: str, env: dict[str, str], options: Options, tasks: TaskGroup
) -> str | None:
    """Run `--version`, and return `None` if that prints none."""
    transport = ProcessTransport(tasks, options.spawn)
    output = b""
    try:
        with anyio.move_on_after(options.control_timeout), suppress(ProcessError, OSError):
            await transport.connect(Launch(argv=[executable, "--version"], env=env))
            await transport.send_eof()
            while len(output) < 1024:
                output += await transport.receive()
    finally:
        with anyio.CancelScope(shield=True):
            await transport.aclose()
    found = re.search(rb"^[\w -]{0,40}?(\d+\.\d+\.\d+)", output, re.MULTILINE)
    return found[1].decode() if found else None


def _identity(executable: str) -> tuple[str, int, int]:
    try:
        status = os.stat(executable)
    except OSError:
        return executable, 0, 0
    return os.path.realpath(executable), status.st_mtime_ns, status.st_size
