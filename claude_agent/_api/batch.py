"""`Pool.map`: many prompts at once, and their outcomes in the order that they were given.

A detached task does the work, and never refers to the handle. So dropping that stops the work.
"""

import math
import weakref
from collections.abc import AsyncIterable, Callable, Generator, Iterable, Mapping, Sized
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, Self

import anyio
import anyio.lowlevel
from anyio.abc import TaskGroup

from .._base.calls import call, closing_iterator
from .._base.errors import AbortError, invalid
from .._base.exports import public
from .._base.log import log
from .._base.loop import Loop
from .._types.prompts import Content
from .._types.result import OutputT, ResultMessage
from .lifetime import wait_limit
from .turn import Turn

_AHEAD = 4
"""How far the work may get ahead of its reader, in multiples of how many run at once."""

_reporting_on: ContextVar[object] = ContextVar("claude_agent_batch", default=None)
"""The work whose `on_progress` the current code runs within."""


@public
@dataclass(frozen=True)
class BatchItem(Generic[OutputT]):
    """How one prompt of a batch turned out."""

    index: int
    """Its place in the input, from 0."""
    prompt: Content
    result: ResultMessage[OutputT] | None
    """Its result, successful or not, if it got as far as one."""
    error: Exception | None
    """What its turn raised, or what `result.raise_for_status()` would. `None` for a success."""

    @property
    def output(self) -> OutputT:
        """`result.output`. Raises `error` if there is one."""
        if self.error is not None:
            raise self.error
        assert self.result is not None
        return self.result.output


@public
@dataclass(frozen=True)
class BatchProgress:
    """How far a batch has got."""

    done: int = 0
    """How many prompts have finished, the failed ones included."""
    failed: int = 0
    total: int | None = None
    """How many there are, if the input has a length."""
    cost_usd: float = 0.0
    """What the finished ones cost."""


class Work(Generic[OutputT]):
    """The state behind a `Batch`. While it runs, its cancel scope is in `scopes`."""

    def __init__(
        self,
        prompts: Iterable[Content] | AsyncIterable[Content],
        ask: Callable[[Content], Turn[OutputT]],
        width: int,
        on_progress: Callable[[BatchProgress], object] | None,
        scopes: set[anyio.CancelScope],
    ) -> None:
        if isinstance(prompts, str | bytes | Mapping) or not isinstance(
            prompts, Iterable | AsyncIterable
        ):
            raise invalid("prompts", f"expected a list or iterator, not {type(prompts).__name__}")
        if on_progress is not None and not callable(on_progress):
            raise invalid("on_progress", f"expected a function, not {type(on_progress).__name__}")
        self.items: dict[int, BatchItem[OutputT]] = {}
        """Those that are finished and unread."""
        self.read = 0
        self.window: float = _AHEAD * width
        self.ended = False
        self.error: Exception | None = AbortError("The batch was stopped before it finished.")
        """Raised to the reader after the last item."""
        self.scope = anyio.CancelScope()
        self._prompts = prompts
        self._ask = ask
        self._width = width
        self._on_progress = on_progress
        self._scopes = scopes
        self._progress = BatchProgress(total=len(prompts) if isinstance(prompts, Sized) else None)
        self._reporting = anyio.Lock()
        self._running = 0
        self._started = False
        self._changed = anyio.Event()
        scopes.add(self.scope)

    def start(self) -> None:
        if not self._started:
            self._started = True
            Loop().detach(self._drive, self._finish)

    def stop(self) -> None:
        self.scope.cancel()
        if not self._started:
            self._started = True
            self._finish()

    def notify(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()

    async def until(self, condition: Callable[[], bool]) -> None:
        await anyio.lowlevel.checkpoint()
        while not condition():
            await self._changed.wait()

    async def _drive(self) -> None:
        with self.scope:
            async with anyio.create_task_group() as tasks:
                try:
                    await self._feed(tasks)
                    error = None
                except Exception as raised:  # By the input. What has begun is still finished.
                    error = raised
            if not self.scope.cancel_called:
                self.error = error

    async def _feed(self, tasks: TaskGroup) -> None:
        begun = 0

        def has_room() -> bool:
            return self._running < self._width and begun - self.read < self.window

        async def begin(prompt: Content) -> None:
            nonlocal begun
            tasks.start_soon(self._run, begun, prompt)
            begun += 1
            self._running += 1
            await self.until(has_room)

        await self.until(has_room)
        if isinstance(self._prompts, AsyncIterable):
            async with closing_iterator(self._prompts) as prompts:
                async for prompt in prompts:
                    await begin(prompt)
        else:
            for prompt in self._prompts:
                await begin(prompt)

    async def _run(self, index: int, prompt: Content) -> None:
        stopped = AbortError("The batch was stopped before this prompt finished.")
        item: BatchItem[OutputT] = BatchItem(index, prompt, None, stopped)
        try:
            item = await self._answer(index, prompt)
            await self._report(item)
        finally:
            self.items[index] = item
            self._running -= 1
            self.notify()

    async def _answer(self, index: int, prompt: Content) -> BatchItem[OutputT]:
        turn = None
        try:
            turn = self._ask(prompt)
            result = await turn.result()
            result.raise_for_status()
        except Exception as error:
            return BatchItem(index, prompt, turn._state.result if turn else None, error)
        return BatchItem(index, prompt, result, None)

    async def _report(self, item: BatchItem[OutputT]) -> None:
        if self._on_progress is None:
            return
        _reporting_on.set(self)
        async with self._reporting:
            self._progress = replace(
                self._progress,
                done=self._progress.done + 1,
                failed=self._progress.failed + (item.error is not None),
                cost_usd=self._progress.cost_usd + (item.result.cost_usd if item.result else 0),
            )
            try:
                await call(self._on_progress, self._progress)
            except Exception:
                log.exception("on_progress raised")

    def _finish(self) -> None:
        self.ended = True
        self._scopes.discard(self.scope)
        self._changed.set()


@public
class Batch(Generic[OutputT]):
    """Iterate for each `BatchItem` in order, or await the list of those that are unread.

    The work begins on first use. It stops when the batch is closed or dropped, or its reader is
    cancelled. An error from the input is raised after the items that came before it.
    """

    def __init__(self, work: Work[OutputT]) -> None:
        self._work = work
        weakref.finalize(self, partial(Loop().call_soon, work.stop))

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> BatchItem[OutputT]:
        work = self._work
        await self._until(lambda: work.read in work.items or work.ended)
        if work.read not in work.items:
            raise work.error or StopAsyncIteration
        work.read += 1
        work.notify()
        return work.items.pop(work.read - 1)

    def __await__(self) -> Generator[Any, None, list[BatchItem[OutputT]]]:
        return self._all().__await__()

    async def aclose(self) -> None:
        """Stop the prompts that are running, and begin no more."""
        await self._close(None)

    async def _all(self) -> list[BatchItem[OutputT]]:
        work = self._work
        work.window = math.inf
        work.notify()
        await self._until(lambda: work.ended)
        if work.error is not None:  # The items are left unread, so that they are not lost.
            raise work.error
        return [item async for item in self]

    async def _until(self, condition: Callable[[], bool]) -> None:
        self._work.start()
        try:
            await self._work.until(condition)
        except GeneratorExit:
            raise
        except BaseException as error:
            await self._close(error)
            raise

    async def _close(self, error: BaseException | None) -> None:
        work = self._work
        work.stop()
        if _reporting_on.get() is not work:  # Or it would wait for itself.
            with anyio.move_on_after(wait_limit(error), shield=True):
                await work.until(lambda: work.ended)
