"""Work that goes on beside a block, and ends with it."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import anyio


@asynccontextmanager
async def in_background(*jobs: Callable[[], Awaitable[object]]) -> AsyncIterator[None]:
    """Run each job in a task until the block ends. Errors are raised as a task group raises them.

    Each task catches its own cancellation. If the group were cancelled instead, anyio would leave
    the exception in a cycle, along with all that the job's frames refer to. See `weak.py`.
    """

    async def run(job: Callable[[], Awaitable[object]], scope: anyio.CancelScope) -> None:
        with scope:
            await job()

    scopes = [anyio.CancelScope() for _ in jobs]
    async with anyio.create_task_group() as tasks:
        for job, scope in zip(jobs, scopes, strict=True):
            tasks.start_soon(run, job, scope)
        yield
        for scope in scopes:
            scope.cancel()
