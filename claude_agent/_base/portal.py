"""The event loop behind `claude_agent.sync`: one daemon thread, shared by every handle.

No handle owns it, so dropping one never blocks. At exit it ends as `asyncio.run` does, and so
ends the sessions that are left.
"""

from __future__ import annotations

import asyncio
import atexit
import os
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from .errors import AbortError, CLIConnectionError

T = TypeVar("T")

_PATIENCE = 10.0
"""Seconds to wait for cleanup, after Ctrl-C and at exit."""

# An async callback that makes a sync call holds up its own loop. So that call, and all that
# stems from it, is served by the next loop down.
_depth = ContextVar("claude_agent_portal", default=0)
_portals: dict[int, Portal] = {}
_lock = threading.Lock()


class Portal(threading.Thread):
    def __init__(self, depth: int) -> None:
        super().__init__(name="claude_agent.sync", daemon=True)
        self.depth = depth
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._tasks: dict[Future[Any], asyncio.Task[None]] = {}
        self.start()
        atexit.register(self._shut_down)

    def run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._stopping.wait())

    def call(self, function: Callable[[], Awaitable[T]]) -> T:
        """Await `function()` in the caller's context. Ctrl-C cancels it, and lets it clean up."""
        if threading.current_thread() is self:
            raise CLIConnectionError(
                "An async callback cannot wait for the sync handle that it serves. "
                "Make the callback a plain `def`, or use the async API."
            )
        outcome: Future[T] = Future()
        try:
            self._post(self._begin, function, outcome)
            while self.is_alive() and not outcome.done():
                with suppress(TimeoutError):  # On Windows, Ctrl-C ends no wait.
                    outcome.exception(0.2)
        except BaseException:
            self._post(self._cancel, outcome)
            wait([outcome], _PATIENCE)
            raise
        if not outcome.done():
            raise CLIConnectionError(
                "This handle dates from before a fork, or Python is exiting. Make a new one."
            )
        try:
            return outcome.result()
        finally:
            del outcome  # Or its error, through the traceback, would keep the handle alive.

    def close(self, function: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """`call`, for cleanup. It is safe on the loop's own thread, and after the loop's end."""
        if threading.current_thread() is not self:
            if self.is_alive():
                self.call(function)
        elif asyncio.current_task(self._loop) is None:  # A finalizer.
            self._post(self._begin, function, Future())
        else:
            # A close takes effect in its first step, and then only waits. That step must come
            # before the calling hook returns, or the tool would run.
            with closing(function()) as steps, suppress(StopIteration):
                steps.send(None)

    def _post(self, function: Callable[..., object], *args: object) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(function, *args)

    def _begin(self, function: Callable[[], Awaitable[T]], outcome: Future[T]) -> None:
        _depth.set(self.depth)
        if sniffio := sys.modules.get("sniffio"):  # The caller's context may say "trio".
            sniffio.current_async_library_cvar.set(None)
        task = self._tasks[outcome] = self._loop.create_task(_settle(outcome, function))
        task.add_done_callback(lambda _: self._end(outcome))

    def _cancel(self, outcome: Future[Any]) -> None:
        if task := self._tasks.get(outcome):
            task.cancel()
        else:
            self._end(outcome)

    def _end(self, outcome: Future[Any]) -> None:
        self._tasks.pop(outcome, None)
        if not outcome.done():
            outcome.set_exception(AbortError("The call was cancelled before it finished."))

    def _shut_down(self) -> None:
        if self.is_alive():
            self._post(self._stopping.set)
            self.join(_PATIENCE)


async def _settle(outcome: Future[T], function: Callable[[], Awaitable[T]]) -> None:
    try:
        outcome.set_result(await function())
    except asyncio.CancelledError:
        raise
    except BaseException as error:  # Even SystemExit is the caller's, and must not end the loop.
        outcome.set_exception(error)
    finally:
        del outcome


def current_portal() -> Portal:
    """The portal for a new handle, started if need be."""
    thread = threading.current_thread()
    depth = thread.depth + 1 if isinstance(thread, Portal) else _depth.get()
    with _lock:
        if depth not in _portals or not _portals[depth].is_alive():
            _portals[depth] = Portal(depth)
        return _portals[depth]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
