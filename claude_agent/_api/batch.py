"""`Pool.map`: many prompts at once, and an item for each that says how it turned out.

A detached task does the work, and never refers to the handle. So dropping that stops the work.
"""

import math
import weakref
from collections.abc import AsyncIterable, Callable, Generator, Iterable, Mapping, Sized
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self

import anyio
import anyio.lowlevel
from anyio.abc import TaskGroup
from pydantic import StrictBool

from .._base.calls import call, closing_iterator
from .._base.errors import AbortError, invalid
from .._base.exports import public
from .._base.fields import Count
from .._base.log import log
from .._base.loop import Loop
from .._base.models import Given
from .._options.fields import AbsolutePath
from .._options.options import Options
from .._types.prompts import Content
from .._types.result import OutputT, ResultMessage
from .assemble import Plan
from .batch_retries import can_afford, may_pass, pause_after
from .lifetime import wait_limit
from .turn import Turn

if TYPE_CHECKING:
    from .checkpoint import Checkpoint

_AHEAD = 4
"""How far the work may get ahead of its reader, in multiples of how many run at once."""

_reporting_on: ContextVar[object] = ContextVar("claude_agent_batch", default=None)
"""The work whose `on_progress` the current code runs within."""


@public
@dataclass(frozen=True)
class BatchPrompt:
    """A prompt for `Pool.map`, with what is particular to it. Raises `OptionsValidationError`."""

    prompt: Content
    _: KW_ONLY
    id: str | int | None = None
    """Your name for it. Under a checkpoint, a prompt with options or a context needs one."""
    options: Options | None = None
    """The fields that are set here replace those of the pool's options."""
    context: Any = field(default=None, repr=False)
    """Reaches this prompt's tools, hooks and `can_use_tool`, as with `query()`."""

    def __post_init__(self) -> None:
        if not isinstance(self.id, str | int | None):
            raise invalid("id", f"expected text or a whole number, not {type(self.id).__name__}")
        if not isinstance(self.options, Options | None):
            raise invalid("options", f"expected Options, not {type(self.options).__name__}")


Prompts = Iterable[Content | BatchPrompt] | AsyncIterable[Content | BatchPrompt]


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
    _: KW_ONLY
    id: str | int | None = None
    """That of its `BatchPrompt`."""
    context: Any = field(default=None, repr=False)
    """That of its `BatchPrompt`."""
    attempts: int = 0
    """How often this run tried it. `result` and `error` are those of the last attempt."""
    cost_usd: float = 0.0
    """What all those attempts cost."""
    restored: bool = False
    """Whether the result comes from the checkpoint, so that this run paid nothing for it."""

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
    """What this run has spent on the finished ones, their failed attempts included."""


class Manner(Given):
    """The arguments of `Pool.map` that say how the prompts are run."""

    ordered: StrictBool
    checkpoint: AbsolutePath | None
    retries: Count


class Source(NamedTuple):
    """What a batch needs of its pool."""

    plan: Plan
    plan_with: Callable[[Options], Plan]
    ask: Callable[[Content, Any, Plan], Turn[Any]]
    """Takes a prompt, its context and its plan."""
    width: int
    scopes: set[anyio.CancelScope]


@dataclass
class _Job:
    """One prompt, from when it is read until its item is handed over."""

    item: BatchItem[Any]
    """How it would stand if the batch were stopped now."""
    plan: Plan | None = None
    """`None` if the prompt is refused, and `item.error` then says why."""
    key: str = ""


class Work(Generic[OutputT]):
    """The state behind a `Batch`. While it runs, its cancel scope is among those of its pool."""

    def __init__(
        self,
        prompts: Prompts,
        pool: Source,
        manner: Manner,
        on_progress: Callable[[BatchProgress], object] | None,
    ) -> None:
        if isinstance(prompts, str | bytes | Mapping) or not isinstance(
            prompts, Iterable | AsyncIterable
        ):
            raise invalid("prompts", f"expected a list or iterator, not {type(prompts).__name__}")
        if on_progress is not None and not callable(on_progress):
            raise invalid("on_progress", f"expected a function, not {type(on_progress).__name__}")
        self.items: dict[int, BatchItem[OutputT]] = {}
        """Those that are finished and unread, by the place in which the reader gets them."""
        self.read = 0
        self.window: float = _AHEAD * pool.width
        self.ended = False
        self.error: Exception | None = AbortError("The batch was stopped before it finished.")
        """Raised to the reader after the last item."""
        self.scope = anyio.CancelScope()
        self._prompts = prompts
        self._pool = pool
        self._manner = manner
        self._on_progress = on_progress
        self._progress = BatchProgress(total=len(prompts) if isinstance(prompts, Sized) else None)
        self._checkpoint: Checkpoint | None = None
        if manner.checkpoint is not None:
            from . import checkpoint  # Most batches have none, and need not load it.

            self._checkpoint = checkpoint.Checkpoint(Path(manner.checkpoint), pool.plan)
        self._save_failure: Exception | None = None
        self._feeding = anyio.CancelScope()
        self._reporting = anyio.Lock()
        self._begun = 0
        self._finished = 0
        self._started = False
        self._changed = anyio.Event()
        pool.scopes.add(self.scope)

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
                    if self._checkpoint is not None:
                        await self._checkpoint.open()
                    with self._feeding:
                        await self._feed(tasks)
                    error = None
                except Exception as raised:  # What has begun is still finished.
                    error = raised
            if not self.scope.cancel_called:
                self.error = error or self._save_failure

    async def _feed(self, tasks: TaskGroup) -> None:
        def has_room() -> bool:
            running, ahead = self._begun - self._finished, self._begun - self.read
            return running < self._pool.width and ahead < self.window and not self._save_failure

        async def begin(prompt: Content | BatchPrompt) -> None:
            tasks.start_soon(self._run, self._job_for(prompt))
            self._begun += 1
            await self.until(has_room)

        await self.until(has_room)
        if isinstance(self._prompts, AsyncIterable):
            async with closing_iterator(self._prompts) as prompts:
                async for prompt in prompts:
                    await begin(prompt)
        else:
            for prompt in self._prompts:
                await begin(prompt)

    def _job_for(self, prompt: Content | BatchPrompt) -> _Job:
        """This runs in the order of the input, as the keys of equal prompts depend on that."""
        given = prompt if isinstance(prompt, BatchPrompt) else BatchPrompt(prompt)
        item: BatchItem[Any] = BatchItem(
            self._begun, given.prompt, None, _stopped(), id=given.id, context=given.context
        )
        try:
            own_plan = None if given.options is None else self._pool.plan_with(given.options)
            key = ""
            if self._checkpoint is not None:
                _check_has_id(given)
                key = self._checkpoint.keys.next(given.prompt, given.id, own_plan)
        except Exception as error:
            return _Job(replace(item, error=error))
        return _Job(item, own_plan or self._pool.plan, key)

    async def _run(self, job: _Job) -> None:
        try:
            if job.plan is not None and not await self._restore(job, job.plan):
                await self._answer(job, job.plan)
            await self._report(job.item)
        finally:
            self.items[job.item.index if self._manner.ordered else self._finished] = job.item
            self._finished += 1
            self.notify()

    async def _restore(self, job: _Job, plan: Plan) -> bool:
        if self._checkpoint and (result := await self._checkpoint.restore(job.key, plan)):
            job.item = replace(job.item, result=result, error=None, restored=True)
        return job.item.restored

    async def _answer(self, job: _Job, plan: Plan) -> None:
        """Try the prompt until it succeeds, or another attempt is not allowed or is of no use."""

        def may_retry() -> bool:
            if job.item.attempts > self._manner.retries or self._save_failure:
                return False
            return can_afford(plan.options, job.item.cost_usd)

        while True:
            await anyio.lowlevel.checkpoint_if_cancelled()
            attempts = job.item.attempts + 1
            job.item = replace(job.item, result=None, error=_stopped(), attempts=attempts)
            result, error = await self._attempt(job.item, plan)
            spent = job.item.cost_usd + (result.cost_usd if result else 0)
            job.item = replace(job.item, result=result, error=error, cost_usd=spent)
            await self._save(job, plan)
            if error is None or not may_pass(error, result) or not may_retry():
                return
            pause = pause_after(attempts, error)
            log.info("Prompt %d is tried again in %.1f s: %s", job.item.index, pause, error)
            await anyio.sleep(pause)
            if not may_retry():  # The other prompts may have used up the budget meanwhile.
                return

    async def _attempt(
        self, item: BatchItem[Any], plan: Plan
    ) -> tuple[ResultMessage | None, Exception | None]:
        turn = None
        try:
            turn = self._pool.ask(item.prompt, item.context, plan)
            result = await turn.result()
            result.raise_for_status()
        except Exception as error:
            return turn._state.result if turn else None, error
        return result, None

    async def _save(self, job: _Job, plan: Plan) -> None:
        if self._checkpoint is None:
            return
        try:
            await self._checkpoint.save(job.key, plan.options, job.item.result, job.item.error)
        except Exception as error:
            # Any further answer would be paid for again by the next run, so none is begun.
            self._save_failure = self._save_failure or error
            self._feeding.cancel()

    async def _report(self, item: BatchItem[OutputT]) -> None:
        if self._on_progress is None:
            return
        _reporting_on.set(self)
        async with self._reporting:
            self._progress = replace(
                self._progress,
                done=self._progress.done + 1,
                failed=self._progress.failed + (item.error is not None),
                cost_usd=self._progress.cost_usd + item.cost_usd,
            )
            try:
                await call(self._on_progress, self._progress)
            except Exception:
                log.exception("on_progress raised")

    def _finish(self) -> None:
        if self._checkpoint is not None:
            self._checkpoint.close()
        self.ended = True
        self._pool.scopes.discard(self.scope)
        self._changed.set()


def _stopped() -> AbortError:
    return AbortError("The batch was stopped before this prompt finished.")


def _check_has_id(given: BatchPrompt) -> None:
    """A context cannot be compared between runs, and neither can most options.

    So two prompts with the same text could be given one another's answers, were there no id.
    """
    if given.id is None and (given.options is not None or given.context is not None):
        raise invalid("id", "under a checkpoint, a prompt with options or a context needs an id")


@public
class Batch(Generic[OutputT]):
    """Iterate for each `BatchItem`, or await the list of those that are unread.

    The work begins on first use. It stops when the batch is closed or dropped, or its reader is
    cancelled. An error from the input or the checkpoint is raised after the items that had begun.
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
