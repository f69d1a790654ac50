"""A bounded set of threads for blocking work. A call that waits for its turn holds no thread.

anyio's limiters do not fit: one belongs to a single event loop, and on asyncio a cancelled call
gives up its place while its thread runs on. Retries against a hung database would pile up threads.
"""

from __future__ import annotations

import contextvars
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import anyio
import anyio.lowlevel

from .._base.loop import Loop

T = TypeVar("T")

# anyio imports its backend on first use. A child that is forked while another thread does so
# inherits the import's lock, and hangs in its own first call. So a fork waits for this lock.
_importing = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_importing.acquire,
        after_in_parent=_importing.release,
        after_in_child=_importing.release,
    )


@dataclass
class _Queue:
    lock: threading.Lock = field(default_factory=threading.Lock)
    waiting: dict[Future[Any], Callable[[], object]] = field(default_factory=dict)
    """The calls that have not begun, oldest first."""
    threads: int = 0


class Workers:
    """Serves any number of event loops. A thread ends as soon as no call is waiting."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._queues: dict[int, _Queue] = {}
        """By process. A forked child has none of its parent's threads."""

    async def run(self, function: Callable[..., T], *args: object) -> T:
        """If this is cancelled, a call that has begun runs on, and one that has not never does."""
        with _importing:
            loop, done = Loop(), anyio.Event()
        await anyio.lowlevel.checkpoint_if_cancelled()
        queue = self._queues.setdefault(os.getpid(), _Queue())
        outcome: Future[T] = Future()
        outcome.add_done_callback(lambda _: loop.call_soon(done.set))
        try:
            with queue.lock:
                queue.waiting[outcome] = partial(contextvars.copy_context().run, function, *args)
                if queue.threads < self._most:
                    name = "claude_agent worker"
                    threading.Thread(target=_serve, args=(queue,), name=name, daemon=True).start()
                    queue.threads += 1
            await done.wait()
        finally:
            with queue.lock:
                queue.waiting.pop(outcome, None)
        return outcome.result()


def _serve(queue: _Queue) -> None:
    while True:
        with queue.lock:
            if not queue.waiting:
                queue.threads -= 1
                return
            outcome = next(iter(queue.waiting))
            work = queue.waiting.pop(outcome)
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)
