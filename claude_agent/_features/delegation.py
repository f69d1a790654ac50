"""Makes an agent that runs as a tool part of the turn that called it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field

from .._options.budget import Budget
from .._options.options import Options
from .._protocol.reports import Event, Unasked
from .._session.layer import Layer
from .._session.run import Run
from .._session.session import HURRIED, Session
from .._types.result import ResultMessage


@dataclass
class Caller:
    """A turn, as the agents that it calls see it."""

    budget: Budget | None = None
    above: Caller | None = None
    """The turn that called this one."""
    delegated_usd: float = 0.0
    delegates: list[Session] = field(default_factory=list)


caller: ContextVar[Caller] = ContextVar("claude_agent_caller")


class DelegationLayer(Layer):
    """For any session: adds the cost of the agents that a turn calls to its `cost_usd`."""

    def __init__(self, budget: Budget | None) -> None:
        self._budget = budget

    async def around_turn(
        self, run: Run, proceed: Callable[[], Awaitable[ResultMessage]]
    ) -> ResultMessage:
        turn = Caller(self._budget)
        run.context.run(caller.set, turn)
        result = await proceed()
        for session in turn.delegates:
            if session.ending:  # One that was cut short tells its cost as it closes.
                await session.wait_ended(HURRIED)
        result.cost_usd += turn.delegated_usd
        return result


class DelegateLayer(Layer):
    """For the session of an agent that was called: passes its cost up, however it ends."""

    def __init__(self, called_by: Caller) -> None:
        self._called_by = called_by

    async def open(self, session: Session, options: Options) -> Options:
        self._called_by.delegates.append(session)
        return options

    async def around_turn(
        self, run: Run, proceed: Callable[[], Awaitable[ResultMessage]]
    ) -> ResultMessage:
        run.context[caller].above = self._called_by
        return await proceed()

    def observe(self, event: Event) -> None:
        result = event.message if isinstance(event, Unasked) else event
        if isinstance(result, ResultMessage):
            turn: Caller | None = self._called_by
            while turn is not None:
                turn.delegated_usd += result.cost_usd
                turn = turn.above
