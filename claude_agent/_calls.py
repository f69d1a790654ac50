"""Calling users' functions, sync or async, without ever blocking the event loop."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import anyio
import anyio.to_thread

from ._errors import AbortError


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Await an async function, or run a sync one in a thread with the caller's context.

    A thread cannot be stopped: on cancellation it runs on, and its result is dropped.
    """
    try:
        if inspect.iscoroutinefunction(function):
            return await function(*args, **kwargs)
        return await _in_thread(partial(function, *args, **kwargs))
    except BaseException as error:
        if _is_stray_cancellation(error):
            raise AbortError("Something that a callback was waiting for was cancelled.") from error
        raise


def _is_stray_cancellation(error: BaseException) -> bool:
    """Whether a future was cancelled, and not this task. That must not cancel the session."""
    asyncio = sys.modules.get("asyncio")
    if asyncio is None or not isinstance(error, asyncio.CancelledError):
        return False
    return not asyncio.current_task().cancelling()


async def _in_thread(function: Callable[[], Any]) -> Any:
    # A callback may wait hours for a person, so it must not hold a slot of the shared limiter.
    returned = await anyio.to_thread.run_sync(
        function, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1)
    )
    return await returned if inspect.isawaitable(returned) else returned
