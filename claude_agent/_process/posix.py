"""A child process on POSIX: in a session of its own, watched, and always reaped.

It is started with a plain `Popen`, because `anyio.open_process` hangs asyncio if the loop ends
in mid-spawn. A thread reaps it, so that does not depend on the loop either.
"""

from __future__ import annotations

import os
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

import anyio
import anyio.lowlevel

from .._base.loop import Loop
from .._types.launch import Launch
from .pipe import CHUNK, read_now, reader_for
from .stderr import Stderr
from .watchdog import Watchdog


class PosixChild:
    def __init__(self, launch: Launch, stderr: Stderr, scratch: Path | None) -> None:
        self._loop = Loop()
        self._exited = anyio.Event()
        self._groups: frozenset[int] = frozenset()
        self._watchdog = Watchdog(scratch)
        try:
            self._process = subprocess.Popen(
                launch.argv,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=launch.cwd,
                env=launch.env,
                start_new_session=True,
            )
        except BaseException:
            self._watchdog.dismiss()
            raise
        self._watchdog.watch(self._process.pid)
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._stdin, self._stdout = self._process.stdin, self._process.stdout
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

    def note_descendants(self) -> None:
        """Each shell command has a process group of its own, which a CLI may leave running."""
        if self._process.returncode is None:
            self._groups = self._groups.union(_groups_below(self._process.pid))

    def terminate(self) -> None:
        self.note_descendants()
        if self._process.returncode is None:
            _signal(self._process.pid, signal.SIGTERM)

    def kill(self) -> None:
        if self._process.returncode is None:
            _signal(self._process.pid, signal.SIGKILL)

    async def aclose(self) -> None:
        self._stdin.close()
        self._reader.close()
        self._stdout.close()
        self._watchdog.release()

    def _reap(self, pump: threading.Thread) -> None:
        self._process.wait()
        for group in {self._process.pid, *self._groups}:  # Such as MCP servers, and commands.
            _signal(group, signal.SIGKILL)
        with suppress(ProcessLookupError, PermissionError):
            self._watchdog.dismiss()
        pump.join(0.25)
        self._loop.call_soon(self._on_exit)

    def _on_exit(self) -> None:
        self._exited.set()
        self._reader.wake()


def _signal(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def _groups_below(parent: int) -> Iterator[int]:
    """The process groups of a process's descendants. Only Linux tells; elsewhere, none."""
    tasks = f"/proc/{parent}/task"
    with suppress(OSError):
        for thread in os.listdir(tasks):
            with suppress(OSError), open(f"{tasks}/{thread}/children", "rb") as listing:
                for child in map(int, listing.read().split()):
                    with suppress(OSError):
                        yield os.getpgid(child)
                    yield from _groups_below(child)


def _pump(pipe: IO[bytes], stderr: Stderr) -> None:
    with pipe:
        while chunk := pipe.read(CHUNK):
            stderr.feed(chunk)
    stderr.feed(b"")


def _start_thread(target: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, name="claude_agent", daemon=True)
    thread.start()
    return thread
