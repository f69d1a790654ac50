"""`--check`: a shell command as an `Options.check`."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import anyio
from anyio.abc import Process

from .._base.paths import StrPath
from .._features.check import UnmendableError
from .._types.result import ResultMessage

_TAIL = 8000
"""How many bytes from the end of its output the model is shown."""
_CANNOT_RUN = (126, 127)
"""The shell's exit codes for a command that is not executable, and for one that is not found."""
_WHEN_TOLD = 'read -r _ && exec /bin/sh -c "$0" </dev/null'
"""The command waits for a line, which is sent once the watchdog knows of it. If we die before
that, it never runs."""


@dataclass(frozen=True)
class CheckCommand:
    command: str
    cwd: StrPath | None
    timeout: float | None
    """Seconds for each run. The turn's own timer does not run during a check."""
    _could_not_run: dict[str | None, str] = field(default_factory=dict, init=False, compare=False)
    """The last failure of each session whose last check ended with one of `_CANNOT_RUN`."""

    async def run(self, result: ResultMessage[Any]) -> str | None:
        """Return the failure, if any. Raises `UnmendableError`.

        A command that cannot be run may be mistyped, or may be a script that the agent is to
        write. So the agent is told once, and the retries end if that changes nothing.
        """
        before = self._could_not_run.pop(result.session_id, None)
        code, failure = await self._run_once()
        if failure is not None and code in _CANNOT_RUN:
            if failure == before:
                raise UnmendableError(
                    "The shell could not run a command of --check, twice in the same way, so the "
                    f"agent was not asked again. Is it misspelt, or not installed?\n{failure}"
                )
            self._could_not_run[result.session_id] = failure
        return failure

    async def _run_once(self) -> tuple[int | None, str | None]:
        # The output goes to a file. A pipe would stay open for as long as any process that the
        # command left running.
        with tempfile.TemporaryFile() as output:
            code = await self._exit_code(output.fileno())
            if code == 0:
                return code, None
            skipped = output.seek(max(0, output.seek(0, os.SEEK_END) - _TAIL))
            said = output.read(_TAIL).decode(errors="replace").strip()
        ending = "Its output ended with" if skipped else "Its output"
        if code is None:
            failed = f"`{self.command}` was stopped, as it had not ended after {self.timeout:g} s."
        else:
            failed = f"`{self.command}` exited with code {code}."
        return code, f"{failed} {ending}:\n{said}" if said else failed

    async def _exit_code(self, output: int) -> int | None:
        """`None` if it ran out of time."""
        is_posix = sys.platform != "win32"
        process = await anyio.open_process(
            ["/bin/sh", "-c", _WHEN_TOLD, self.command] if is_posix else self.command,
            cwd=self.cwd,
            stdin=subprocess.PIPE if is_posix else subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            with _ended_if_we_die(process.pid, output):
                if process.stdin is not None:
                    await process.stdin.send(b"\n")
                with anyio.move_on_after(self.timeout):
                    return await process.wait()
                return None
        finally:
            await _end(process)


@contextmanager
def _ended_if_we_die(group: int, output: int) -> Iterator[None]:
    """The command has a process group of its own, so no signal that ends us would reach it."""
    if sys.platform == "win32":
        from .._process.windows import put_in_job

        close_job = put_in_job(group)
        try:
            yield
        finally:
            close_job()  # Killing the shell alone would leave its commands running.
    else:
        from .._process.watchdog import Watchdog

        watchdog = Watchdog(None, "", output, output)
        try:
            watchdog.watch(group)
            yield
        finally:
            watchdog.dismiss()


async def _end(process: Process) -> None:
    """End the command, if it still runs, and whatever it has started."""
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    with anyio.move_on_after(5, shield=True):
        await process.aclose()
