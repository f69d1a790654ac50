"""A child process on POSIX: in a session of its own, watched, and always reaped.

It is started with a plain `Popen`, because `anyio.open_process` hangs asyncio if the loop ends
in mid-spawn. A thread reaps it, so that does not depend on the loop either.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from io import FileIO
from pathlib import Path
from typing import IO

import anyio
import anyio.lowlevel

from .._base.loop import Loop
from .._types.launch import Launch
from . import descendants
from .pipe import CHUNK, read_now, reader_for
from .stderr import Stderr

assert sys.platform != "win32"  # A type checker skips the rest of the file there.

from .descendants import Groups, Mark, Moment, signal_group  # noqa: E402
from .watchdog import Watchdog  # noqa: E402


class PosixChild:
    def __init__(self, launch: Launch, stderr: Stderr, scratch: Path | None) -> None:
        self._loop = Loop()
        self._exited = anyio.Event()
        self._cleaned_up = anyio.Event()
        self._groups = Groups()
        self._mark = Mark(launch.env)
        self._end_leftovers: Callable[[], None] | None = self._mark.end_all
        """What to do about the marked processes once the CLI has exited."""
        self._turn_began: Moment | None = None
        with ExitStack() as on_failure, ExitStack() as childs_ends:
            childs_stdin, self._stdin = _open_pipe(childs_ends, on_failure)
            self._stdout, childs_stdout = _open_pipe(on_failure, childs_ends)
            self._watchdog = Watchdog(
                scratch, self._mark.word, self._stdin.fileno(), self._stdout.fileno()
            )
            on_failure.callback(self._watchdog.dismiss)
            self._process = subprocess.Popen(
                launch.argv,
                bufsize=0,
                stdin=childs_stdin,
                stdout=childs_stdout,
                stderr=subprocess.PIPE,
                cwd=launch.cwd,
                env=self._mark.env,
                start_new_session=True,
            )
            on_failure.pop_all()
        self._watchdog.watch(self._process.pid)
        os.set_blocking(self._stdin.fileno(), False)
        os.set_blocking(self._stdout.fileno(), False)
        self._reader = reader_for(self._stdout.fileno(), self._loop)
        pump = _start_thread(_pump, self._process.stderr, stderr)
        _start_thread(self._reap, pump)

    async def send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[os.write(self._stdin.fileno(), rest) :]
            except BlockingIOError:
                await anyio.wait_writable(self._stdin.fileno())

    def send_now(self, data: bytes) -> bytes:
        try:
            return data[os.write(self._stdin.fileno(), data) :]
        except OSError:  # If the pipe is more than full, `send` will find that out.
            return data

    def set_shortcut(self, feed: Callable[[bytes], None]) -> None:
        self._reader.shortcut = feed

    async def send_eof(self) -> None:
        self._stdin.close()
        self._watchdog.close_cli_input()

    async def receive(self) -> bytes:
        # A process that the CLI left behind may hold the pipe open, so its exit counts too.
        while not self._exited.is_set():
            if (chunk := await self._reader.read()) is not None:
                return chunk
        await anyio.lowlevel.checkpoint()
        return read_now(self._stdout.fileno()) or b""

    async def wait(self) -> int | None:
        await self._exited.wait()
        return self._process.returncode

    def kill_if_host_dies(self) -> None:
        self._watchdog.kill_at_once()

    def note_turn(self) -> None:
        self._turn_began = descendants.now()

    def end_leftovers_of_turn(self) -> None:
        if self._turn_began is not None:
            _start_thread(self._mark.end_begun_between, self._turn_began, descendants.now())

    def note_leaving(self, *, orderly: bool, ran_tools: bool) -> None:
        self._note_groups()
        if orderly and ran_tools:
            # What starts from now on is a hook for the session's end. If that detaches a process,
            # it does so in order to outlast the CLI.
            self._end_leftovers = partial(self._mark.end_begun_before, descendants.now())
        elif orderly:
            self._end_leftovers = None  # The search takes longer the more the machine is running.

    def terminate(self) -> None:
        self._note_groups()
        if self._process.returncode is None:
            signal_group(self._process.pid, signal.SIGTERM)

    def kill(self) -> None:
        if self._process.returncode is None:
            signal_group(self._process.pid, signal.SIGKILL)

    async def aclose(self) -> None:
        self._stdin.close()
        self._reader.close()
        self._stdout.close()
        try:
            if self._exited.is_set() and not self._cleaned_up.is_set():
                with anyio.move_on_after(descendants.GRACE + 1):
                    await self._cleaned_up.wait()
        finally:
            self._watchdog.release()

    def _note_groups(self) -> None:
        if self._process.returncode is None:
            self._groups.note_below(self._process.pid)

    def _reap(self, pump: threading.Thread) -> None:
        self._process.wait()
        signal_group(self._process.pid, signal.SIGKILL)  # Such as MCP servers.
        self._groups.kill()
        if (end_leftovers := self._end_leftovers) is not None:  # The loop's thread may change it.
            # Leftovers may take seconds to end, and whoever waits for an answer is told first.
            # The watchdog stays until they have, in case the host dies meanwhile.
            pump.join(0.25)
            self._loop.call_soon(self._on_exit)
            end_leftovers()
        with suppress(ProcessLookupError, PermissionError):
            self._watchdog.dismiss()
        pump.join(0.25)
        self._loop.call_soon(self._on_cleaned_up)

    def _on_exit(self) -> None:
        self._exited.set()
        self._reader.wake()

    def _on_cleaned_up(self) -> None:
        self._on_exit()
        self._cleaned_up.set()


def _open_pipe(closes_reader: ExitStack, closes_writer: ExitStack) -> tuple[FileIO, FileIO]:
    read, write = os.pipe()
    reader, writer = FileIO(read, "r"), FileIO(write, "w")
    return closes_reader.enter_context(reader), closes_writer.enter_context(writer)


def _pump(pipe: IO[bytes], stderr: Stderr) -> None:
    with pipe:
        while chunk := pipe.read(CHUNK):
            stderr.feed(chunk)
    stderr.feed(b"")


def _start_thread(target: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, name="claude_agent", daemon=True)
    thread.start()
    return thread
