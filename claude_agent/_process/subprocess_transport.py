"""The default transport: a subprocess, its private files, and its staged end."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup

from .._base.calls import call
from .._base.errors import CLIConnectionError, CLINotFoundError, ProcessError
from .._types.launch import Launch
from .portable import PortableChild
from .stderr import Stderr

if TYPE_CHECKING:
    if sys.platform == "win32":
        Child = PortableChild
    else:
        from .posix import PosixChild

        Child = PosixChild | PortableChild

_GRACE = 3.0
"""Seconds from TERM to KILL. Claude Code has taken 2.3 to end its shell commands."""


class ProcessTransport:
    _child: Child

    def __init__(
        self,
        tasks: TaskGroup,
        spawn: Callable[[Launch], object] | None = None,
        on_stderr: Callable[[str], object] | None = None,
    ) -> None:
        self._tasks = tasks
        self._spawn = spawn
        self._stderr = Stderr(on_stderr)
        self._scratch: Path | None = None

    async def connect(self, launch: Launch) -> None:
        try:
            self._write_files(launch)
            started = await call(self._spawn, launch) if self._spawn else launch
            if isinstance(started, Launch):
                launch = started
                self._child = await self._start(launch)
            elif getattr(started, "stdin", None) and getattr(started, "stdout", None):
                self._child = PortableChild(started, self._stderr, self._tasks)
            else:
                raise CLIConnectionError(
                    "Options.spawn must return a Launch, or a process with piped stdin and stdout."
                )
        except OSError as error:
            raise _could_not_start(launch, error) from error

    async def send(self, data: bytes) -> None:
        await self._child.send(data)

    def send_now(self, data: bytes) -> bytes:
        """Write what can be written without waiting, and return the rest."""
        return self._child.send_now(data)

    def set_shortcut(self, feed: Callable[[bytes], None]) -> None:
        """While `receive` waits, let output go straight to `feed` where that is quicker."""
        self._child.set_shortcut(feed)

    # These are only for a `PosixChild`. On Windows a job does the work. And the pid of a process
    # from `spawn` may be of another machine, so nothing is looked up by it.

    def kill_if_host_dies(self) -> None:
        """Have the watchdog send KILL, where it would begin with TERM."""
        if not isinstance(self._child, PortableChild):
            self._child.kill_if_host_dies()

    def note_turn(self) -> None:
        """A prompt is about to be sent."""
        if not isinstance(self._child, PortableChild):
            self._child.note_turn()

    def end_leftovers_of_turn(self) -> None:
        """Begin to end the processes that have been detached since `note_turn`."""
        if not isinstance(self._child, PortableChild):
            self._child.end_leftovers_of_turn()

    def note_leaving(self, *, orderly: bool, ran_tools: bool) -> None:
        """The CLI is about to be told to exit. After that, its tree of processes is lost."""
        if not isinstance(self._child, PortableChild):
            self._child.note_leaving(orderly=orderly, ran_tools=ran_tools)

    async def send_eof(self) -> None:
        await self._child.send_eof()

    async def receive(self) -> bytes:
        if chunk := await self._child.receive():
            return chunk
        code = None
        with anyio.move_on_after(1):
            code = await self._child.wait()
        raise ProcessError(code, self._stderr.tail)

    async def aclose(self) -> None:
        try:
            if hasattr(self, "_child"):
                await self._end(self._child)
        finally:
            if self._scratch:
                shutil.rmtree(self._scratch, ignore_errors=True)

    async def _start(self, launch: Launch) -> Child:
        if sys.platform == "win32":
            from . import windows

            return await windows.start(launch, self._stderr, self._tasks)
        else:  # noqa: RET505 - Only so does a type checker skip it on Windows.
            from .posix import PosixChild

            return PosixChild(launch, self._stderr, self._scratch)

    def _write_files(self, launch: Launch) -> None:
        for path, text in launch.files.items():
            if self._scratch is None:
                path.parent.mkdir(mode=0o700)
                self._scratch = path.parent
            path.touch(mode=0o600, exist_ok=False)
            path.write_text(text, "utf-8", "replace")

    @staticmethod
    async def _end(child: Child) -> None:
        try:
            for signal in (child.terminate, child.kill):
                signal()
                with anyio.move_on_after(_GRACE):
                    await child.wait()
                    return
        finally:
            await child.aclose()


def _could_not_start(launch: Launch, error: OSError) -> Exception:
    if launch.cwd and not os.path.isdir(launch.cwd):
        return CLIConnectionError(
            f"The working directory {launch.cwd} does not exist. Create it, or change Options.cwd."
        )
    if isinstance(error, FileNotFoundError) and error.filename == launch.argv[0]:
        return CLINotFoundError(f"{launch.argv[0]} was not found. Check the path, or install it.")
    return CLIConnectionError(f"{launch.argv[0]} could not be started: {error}")
