"""A turn, as the agents that work for it see it: those behind a tool, a reviewer or a check."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .._options.budget import Budget
    from .._types.result import ResultMessage
    from .feature import Host


class Caller:
    def __init__(
        self, budget: Budget | None = None, context: object = None, called_by: Caller | None = None
    ) -> None:
        self.budget = budget
        self.context = context
        self.called_by = called_by
        self.is_replay = False
        self.spent: list[ResultMessage] = []
        """The results of the agents that it has called, at any depth."""
        self.delegates: list[Host] = []
        self.update_budget: Callable[[], Awaitable[None]] | None = None
        """Charges `budget` with what the turn's own replies have cost so far."""


def chain_from(caller: Caller | None) -> Iterator[Caller]:
    """A turn, and then each turn that it works for, the nearest first."""
    while caller is not None:
        yield caller
        caller = caller.called_by


current_caller: ContextVar[Caller] = ContextVar("claude_agent_caller")
"""Set for each turn, in its callbacks and in the `around_turn` of every later feature."""
