"""Reads a non-blocking pipe. It is on the path of every frame, so asyncio is used directly."""

from __future__ import annotations

import contextvars
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

import anyio

from .._base.loop import Loop

if TYPE_CHECKING:
    import asyncio

CHUNK = 1 << 15
"""The frames of one read are all alive at once. With twice as many, each costs 15% more."""
_SHORT = 1 << 12


def read_now(descriptor: int) -> bytes | None:
    """What is there to read: `b""` at the end, and `None` if there is nothing yet."""
    try:
        return os.read(descriptor, CHUNK)
    except BlockingIOError:
        return None


def reader_for(descriptor: int, loop: Loop) -> PipeReader:
    return _AsyncioReader(descriptor, loop.asyncio) if loop.asyncio else PipeReader(descriptor)


class PipeReader:
    shortcut: Callable[[bytes], None] | None = None
    """May be given a short chunk at once, while `read` goes on waiting. `read` raises its errors.

    A request from the CLI comes by itself, and waking a task to read it would take a whole round
    of the event loop. A long chunk is left to `read`, so that the frames of one are consumed
    before those of the next are made.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._waiting: anyio.CancelScope | None = None

    async def read(self) -> bytes | None:
        """Wait for something to read, or for `wake`. A cancelled call may lose one chunk."""
        with anyio.CancelScope() as self._waiting:
            await anyio.wait_readable(self._descriptor)
        return read_now(self._descriptor)

    def wake(self) -> None:
        if self._waiting is not None:
            self._waiting.cancel()

    def close(self) -> None:
        """Call this before the descriptor is closed."""


class _AsyncioReader(PipeReader):
    """Stays registered between reads. To register for each costs more than the rest of a read."""

    def __init__(self, descriptor: int, loop: asyncio.AbstractEventLoop) -> None:
        self._descriptor = descriptor
        self._loop = loop
        self._watching = False
        self._chunk: asyncio.Future[bytes | None] = loop.create_future()

    async def read(self) -> bytes | None:
        if not self._watching:
            _as_in_a_task().run(self._loop.add_reader, self._descriptor, self._on_readable)
            self._watching = True
        self._chunk = self._loop.create_future()
        return await self._chunk

    def wake(self) -> None:
        if not self._chunk.done():
            self._chunk.set_result(None)

    def close(self) -> None:
        if self._watching:
            self._watching = False
            self._loop.remove_reader(self._descriptor)

    def _on_readable(self) -> None:
        if self._chunk.done():  # Nobody is waiting, and the loop would call this without end.
            self.close()
            return
        chunk = read_now(self._descriptor)
        if not chunk or len(chunk) > _SHORT or self.shortcut is None:
            self._chunk.set_result(chunk)
            return
        try:
            self.shortcut(chunk)
        except Exception as error:
            if not self._chunk.done():
                self._chunk.set_exception(error)


def _as_in_a_task() -> contextvars.Context:
    """A context for a callback of the loop, in which anyio works as it does in a task.

    If sniffio is installed, anyio asks it which loop is running, and it can tell asyncio only by
    a running task or by this variable.
    """
    context = contextvars.copy_context()
    if sniffio := sys.modules.get("sniffio"):
        context.run(sniffio.current_async_library_cvar.set, "asyncio")
    return context
