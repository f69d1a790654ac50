"""Calling users' functions, sync or async, without ever blocking the event loop."""

from __future__ import annotations

import inspect
import sys
from collections.abc import AsyncIterable, AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from types import FunctionType
from typing import Any, TypeVar

import anyio
import anyio.to_thread

T = TypeVar("T")


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Await an async function, or run a sync one in a thread with the caller's context.

    A thread cannot be stopped: on cancellation it runs on, and its result is dropped.
    """
    try:
        if _is_async(function):
            return await function(*args, **kwargs)
        return await _in_thread(partial(function, *args, **kwargs))
    except (Exception, KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:
        if _is_our_cancellation(error):
            raise
        # Such as SystemExit, or a cancelled future. It must fail the callback, not the session.
        raise RuntimeError(f"A callback raised {type(error).__name__}.") from error


def _is_async(function: Callable[..., Any]) -> bool:
    # For a plain `async def`, this look is ten times as quick as the general one.
    if type(function) is FunctionType and function.__code__.co_flags & inspect.CO_COROUTINE:
        return True
    return inspect.iscoroutinefunction(function)


def _is_our_cancellation(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return any(map(_is_our_cancellation, error.exceptions))
    asyncio = sys.modules.get("asyncio")
    if asyncio is not None and isinstance(error, asyncio.CancelledError):
        return bool(asyncio.current_task().cancelling())
    return isinstance(error, anyio.get_cancelled_exc_class())


async def _in_thread(function: Callable[[], Any]) -> Any:
    # A callback may wait hours for a person, so it must not hold a slot of the shared limiter.
    returned = await anyio.to_thread.run_sync(
        function, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1)
    )
    return await returned if inspect.isawaitable(returned) else returned


def accepts(function: Callable[..., Any], count: int) -> bool:
    """Whether a function can be called with that many positional arguments."""
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # Some built-ins do not say.
        return count == 1
    return True


async def call_within(seconds: float | None, function: Callable[..., Any], *args: object) -> Any:
    """`call`, which raises `TimeoutError` after this many seconds."""
    if seconds is None:
        return await call(function, *args)
    with anyio.fail_after(seconds) as scope:
        returned = await call(function, *args)
    if anyio.current_time() > scope.deadline:  # It blocked the event loop past its deadline.
        raise TimeoutError
    return returned


@asynccontextmanager
async def closing_iterator(items: AsyncIterable[T]) -> AsyncIterator[AsyncIterator[T]]:
    """Iterate over the user's items. If they come from a generator, it gets a second to close."""
    iterator = aiter(items)
    try:
        yield iterator
    finally:
        if close := getattr(iterator, "aclose", None):
            with anyio.move_on_after(1, shield=True):
                await close()
