"""`Pool`: processes that are started before they are needed. Each serves one prompt, and ends."""

from __future__ import annotations

from collections.abc import AsyncIterable, Callable, Iterable, Iterator
from contextlib import suppress
from enum import StrEnum, auto
from functools import partial
from types import TracebackType
from typing import TYPE_CHECKING, Any, Generic, Self

import anyio

from .._base.errors import (
    AbortError,
    BudgetExceededError,
    CLIConnectionError,
    Issue,
    OptionsValidationError,
)
from .._base.exports import public
from .._base.fields import Limit, Seconds
from .._base.log import log
from .._base.loop import Loop
from .._base.models import Given
from .._base.paths import StrPath
from .._options.options import Options
from .._session.session import Session
from .._session.turn import TurnState
from .._types.prompts import Content, Prompt
from .._types.result import OutputT
from .assemble import Plan
from .batch import Batch, BatchProgress, BatchPrompt, Manner, Source, Work
from .lifetime import wait_limit
from .turn import SoleTurn, Turn

if TYPE_CHECKING:
    from typing_extensions import TypeForm

# Seconds between starts, while processes keep dying unused. The first is replaced at once.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0
_HEAD_START = 0.1
"""Seconds for a process that has been taken to reach the model, before a new one vies for CPU."""


class _State(StrEnum):
    NEW = auto()
    OPEN = auto()
    CLOSED = auto()


class _Limits(Given):
    size: Limit
    max_running: Limit | None
    max_idle: Seconds


class _Spare:
    """A session that has had no prompt."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.warm = False
        self.gone = anyio.Event()
        """Set when it is taken, or ends."""
        session.when_ended(self.gone.set)

    @property
    def alive(self) -> bool:
        return self.session.is_usable


class _PooledTurn(SoleTurn[OutputT]):
    """A turn that can be interrupted while it waits for a slot."""

    async def interrupt(self) -> None:
        if self._keep_alive is not None:
            await super().interrupt()
        elif not self._messages.ended:
            self._state.finish_unstarted()

    async def _wait(self) -> bool:
        try:
            return await super()._wait()
        except AbortError:
            if self._keep_alive is None and self._state.finished and not self._messages.error:
                return await self._messages.wait()
            raise


@public
class Pool(Generic[OutputT]):
    """Keeps `size` processes ready, within `async with`, so that a prompt need not wait for one.

    At most `max_running` prompts (by default, `size`) run at once; the rest wait their turn. A
    process that has been ready for `max_idle` seconds is replaced. Entering waits until the pool
    is warm, and raises if the CLI cannot start. Leaving stops whatever still runs.
    """

    def __init__(
        self,
        options: Options | None = None,
        *,
        size: int = 2,
        max_running: int | None = None,
        max_idle: float = 300.0,
        output_type: TypeForm[OutputT] | None = None,
    ) -> None:
        self._plan = Plan(options, output_type)
        self._limits = _Limits(size=size, max_running=max_running, max_idle=max_idle)
        self._max_running = max_running or size
        if issues := list(_clashes(self._plan.options)):
            raise OptionsValidationError(issues)
        self._state = _State.NEW
        self._slots = anyio.Semaphore(self._max_running, fast_acquire=True)
        self._spares: list[_Spare] = []
        self._sessions: set[Session] = set()
        self._scopes: set[anyio.CancelScope] = set()
        """One for each task that works in the background."""

    @property
    def warm(self) -> int:
        """How many processes are ready for a prompt now."""
        return sum(spare.warm and spare.alive for spare in self._spares)

    def query(self, prompt: Prompt, *, context: Any = None) -> Turn[OutputT]:
        """As `query()`, with a process from the pool. It is taken when the turn is first used."""
        return self._ask(prompt, context, self._plan)

    def map(
        self,
        prompts: Iterable[Content | BatchPrompt] | AsyncIterable[Content | BatchPrompt],
        *,
        ordered: bool = True,
        checkpoint: StrPath | None = None,
        retries: int = 0,
        on_progress: Callable[[BatchProgress], object] | None = None,
    ) -> Batch[OutputT]:
        """Run each prompt. Iterate for a `BatchItem` each, or await the list of them.

        `prompts` is read as there is room. A prompt that fails has `error` set, and the rest go
        on. `on_progress`, sync or async, is called as each one finishes.

        Items come in the order of the input, or with `ordered=False` as they finish. Each is
        saved in the file `checkpoint` as it finishes, and a later run sends only the prompts that
        have no answer there. A prompt is tried `retries` more times if its failure may pass.
        """
        self._check_open()
        manner = Manner(ordered=ordered, checkpoint=checkpoint, retries=retries)
        source = Source(self._plan, self._plan_with, self._ask, self._max_running, self._scopes)
        return Batch(Work(prompts, source, manner, on_progress))

    async def aclose(self) -> None:
        """Stop every turn and batch, and wait for the processes to end."""
        await self._close(None)

    async def __aenter__(self) -> Self:
        if self._state is not _State.NEW:
            raise CLIConnectionError("A pool can be opened only once. Make another.")
        self._state = _State.OPEN
        try:
            spares = [self._add_spare() for _ in range(self._limits.size)]
            for spare in spares:
                await _warmed(spare)
            self._check_open()
        except BaseException as error:
            await self._close(error)
            raise
        for spare in spares:  # Only now, or one could go stale while another is still starting.
            scope = anyio.CancelScope()
            self._scopes.add(scope)
            Loop().detach(partial(self._keep, spare, scope), partial(self._scopes.discard, scope))
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        await self._close(error)

    def __repr__(self) -> str:
        running = self._max_running - self._slots.value
        return f"<Pool {self._state}, {self.warm} warm, {running} running>"

    def _check_open(self) -> None:
        if self._state is not _State.OPEN:
            raise CLIConnectionError("The pool is not open. Use it within `async with`.")

    def _ask(self, prompt: Prompt, context: Any, plan: Plan) -> Turn[OutputT]:
        self._check_open()
        turn = TurnState(prompt, context=context)
        return _PooledTurn(turn, partial(self._take, turn, plan), await_exit=False)

    def _plan_with(self, own: Options) -> Plan:
        """The plan for a prompt with its own options. What they leave unset is the pool's."""
        changes = {name: getattr(own, name) for name in own.model_fields_set}
        options = self._plan.options.replace(**changes)
        if issues := list(_clashes(options)):
            raise OptionsValidationError(issues)
        return Plan(options, self._plan.output_type)

    def _start(self, plan: Plan) -> Session:
        session = plan.start(single=True)
        self._sessions.add(session)
        session.when_ended(partial(self._sessions.discard, session))
        return session

    def _add_spare(self) -> _Spare:
        self._spares.append(_Spare(self._start(self._plan)))
        return self._spares[-1]

    async def _keep(self, spare: _Spare, scope: anyio.CancelScope) -> None:
        """Keep one place in the pool filled."""
        pause = 0.0
        with scope:
            while True:
                with suppress(Exception):  # It is the session's failure too.
                    await _warmed(spare)
                with anyio.move_on_after(self._limits.max_idle):
                    await spare.gone.wait()
                taken = spare not in self._spares
                died = not taken and not spare.alive
                if not taken:
                    self._spares.remove(spare)
                    spare.session.close()
                if died and not isinstance(spare.session.failure, BudgetExceededError):
                    message = "A process of the pool ended unused, and is replaced in %g s: %s"
                    log.warning(message, pause, spare.session.failure)
                if died:
                    await anyio.sleep(pause)
                    pause = min(2 * pause or _FIRST_PAUSE, _LONGEST_PAUSE)
                else:
                    await anyio.sleep(_HEAD_START if taken else 0)
                    pause = 0.0
                if scope.cancel_called:  # asyncio may wake a task before it tells it so.
                    return
                spare = self._add_spare()

    async def _take(self, turn: TurnState, plan: Plan) -> Session:
        """Wait for a slot, and hand over the readiest session. The slot is free when that ends."""
        with turn.until_stopped():
            await self._slots.acquire()
            try:
                session = self._readiest(turn, plan)
            except BaseException:
                self._slots.release()
                raise
            session.when_ended(self._slots.release)
            return session
        raise AbortError("The turn was closed before it began.")

    def _readiest(self, turn: TurnState, plan: Plan) -> Session:
        if self._state is not _State.OPEN or turn.stopping:
            raise AbortError("The turn, or its pool, was closed before it began.")
        if plan is not self._plan:  # The ready processes were started with other options.
            return self._start(plan)
        alive = [spare for spare in self._spares if spare.alive]
        if not alive:  # If the CLI cannot start, this is how the caller learns why.
            return self._start(plan)
        spare = max(alive, key=lambda spare: spare.warm)
        self._spares.remove(spare)
        spare.gone.set()
        return spare.session

    async def _close(self, error: BaseException | None) -> None:
        self._state = _State.CLOSED
        for scope in list(self._scopes):
            scope.cancel()
        sessions = list(self._sessions)
        for session in sessions:
            session.close()
        deadline = anyio.current_time() + wait_limit(error)
        failures = []
        for session in sessions:
            try:
                await session.wait_ended(deadline - anyio.current_time())
            except Exception as failure:
                failures.append(failure)
        if failures and error is None:  # Each has been logged.
            raise failures[0]


async def _warmed(spare: _Spare) -> None:
    try:
        await spare.session.ready()
    except CLIConnectionError as error:
        raise spare.session.failure or error from None
    spare.warm = True


def _clashes(options: Options) -> Iterator[Issue]:
    """The options that would have many processes write to one session."""
    if options.session_id is not None:
        yield Issue("session_id", "each run of a pool is a session of its own; leave it out")
    for name in ("resume", "continue_conversation"):
        if getattr(options, name) and not options.fork_session:
            yield Issue(name, "the runs of a pool cannot share a session; add fork_session=True")
