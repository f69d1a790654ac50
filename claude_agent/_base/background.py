"""Work that goes on beside a block, and ends with it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from types import TracebackType

import anyio

Job = Callable[[], Awaitable[object]]


def in_background(*jobs: Job) -> AbstractAsyncContextManager[None]:
    """Run each job in a task until the block ends. Errors are raised as a task group raises them.

    Each task catches its own cancellation. If the group were cancelled instead, anyio would leave
    the exception in a cycle, along with all that the job's frames refer to. See `weak.py`.
    """
    return _Background(jobs)


class _Background:
    """Not an async generator, which `loop.shutdown_asyncgens()` would close from another task."""

    def __init__(self, jobs: tuple[Job, ...]) -> None:
        self._jobs = [(job, anyio.CancelScope()) for job in jobs]
        self._tasks = anyio.create_task_group()

    async def __aenter__(self) -> None:
        await self._tasks.__aenter__()
        for job, scope in self._jobs:
            self._tasks.start_soon(_run, job, scope)

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool:
        for _, scope in self._jobs:
            scope.cancel()
        try:
            return bool(await self._tasks.__aexit__(kind, error, traceback))
        finally:
            del error, traceback  # This frame joins the traceback, which would make a cycle.


async def _run(job: Job, scope: anyio.CancelScope) -> None:
    with scope:
        await job()
