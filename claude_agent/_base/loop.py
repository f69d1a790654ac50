"""The two things that anyio does not offer: detached tasks, and calls from any thread."""

from __future__ import annotations

import contextvars
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_tasks: set[object] = set()  # asyncio itself holds its tasks only weakly.


class Loop:
    """The event loop that is running when this is made."""

    def __init__(self) -> None:
        trio = sys.modules.get("trio")
        self._trio: Any = trio if trio and trio.lowlevel.in_trio_task() else None
        self.asyncio: AbstractEventLoop | None = None
        if self._trio:
            self._call_soon = self._trio.lowlevel.current_trio_token().run_sync_soon
        else:
            import asyncio

            self.asyncio = asyncio.get_running_loop()
            self._call_soon = self.asyncio.call_soon_threadsafe

    @property
    def is_current(self) -> bool:
        return bool(Loop()._call_soon == self._call_soon)

    def current_task(self) -> object:
        """The running task, in the form that `spawn` returns."""
        if self.asyncio:
            return sys.modules["asyncio"].current_task()
        return self._trio.lowlevel.current_task()

    def call_soon(self, function: Callable[[], object]) -> None:
        """Safe from any thread and from a finalizer. Does nothing once the loop has ended."""
        with suppress(RuntimeError):
            self._call_soon(function)

    def spawn(
        self, main: Callable[[], Coroutine[Any, Any, None]], context: contextvars.Context
    ) -> object:
        """`detach` at its cheapest. The caller must keep the task that this returns."""
        if self.asyncio:
            return self.asyncio.create_task(main(), name="claude_agent", context=context)
        return self._trio.lowlevel.spawn_system_task(main, context=context)

    def detach(
        self, main: Callable[[], Coroutine[Any, Any, None]], done: Callable[[], object]
    ) -> None:
        """Run a task outside every cancel scope of the caller. It must not raise.

        `done` is called when it ends, even if that is before its first step.
        """
        if self.asyncio is None:

            async def run() -> None:
                try:
                    await main()
                finally:
                    done()

            self._trio.lowlevel.spawn_system_task(run, context=contextvars.copy_context())
        else:
            task = self.asyncio.create_task(main(), name="claude_agent")
            _tasks.add(task)
            task.add_done_callback(_tasks.discard)
            task.add_done_callback(lambda _: done())
