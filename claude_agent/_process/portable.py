"""A child that is an `anyio.abc.Process`: from `Options.spawn`, or the base of the Windows one."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import anyio
from anyio.abc import Process, TaskGroup

from .._base.calls import call
from .stderr import Stderr

_ENDED = (anyio.EndOfStream, anyio.ClosedResourceError, anyio.BrokenResourceError)


class PortableChild:
    def __init__(self, process: Process, stderr: Stderr, tasks: TaskGroup) -> None:
        assert process.stdin and process.stdout
        self._process = process
        self._stdin, self._stdout = process.stdin, process.stdout
        self._drained = anyio.Event()
        tasks.start_soon(self._pump, stderr)

    async def send(self, data: bytes) -> None:
        await self._stdin.send(data)

    def send_now(self, data: bytes) -> bytes:
        return data

    def set_shortcut(self, feed: Callable[[bytes], None]) -> None:
        """All of its output goes through `receive`."""

    async def send_eof(self) -> None:
        await self._stdin.aclose()

    async def receive(self) -> bytes:
        # A process that the CLI left behind may hold the pipe open, so its exit counts too.
        with suppress(*_ENDED):
            while True:
                exited = self._process.returncode is not None
                with anyio.move_on_after(0.25):
                    return await self._stdout.receive()
                if exited:
                    break
        return b""

    async def wait(self) -> int | None:
        while self._process.returncode is None:
            with anyio.move_on_after(0.25):  # asyncio's own wait also waits for the pipes.
                await self._process.wait()
        with anyio.move_on_after(0.25):
            await self._drained.wait()
        return self._process.returncode

    def terminate(self) -> None:
        with suppress(ProcessLookupError):
            self._process.terminate()

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            self._process.kill()

    async def aclose(self) -> None:
        with anyio.move_on_after(1), suppress(OSError, *_ENDED):
            await self._process.aclose()

    async def _pump(self, stderr: Stderr) -> None:
        with suppress(OSError, *_ENDED):
            while self._process.stderr:
                await call(stderr.feed, await self._process.stderr.receive())
        await call(stderr.feed, b"")
        self._drained.set()
