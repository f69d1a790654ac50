"""Makes an agent that runs as a tool part of the turn that called it.

Any tool may turn out to call an agent, so every session has this feature. The tool finds its turn
in a context variable, and starts the agent's session with that as `called_by`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._options.budget import Budget
from .._options.options import Options
from .._protocol.caller import Caller, chain_from, current_caller
from .._protocol.feature import Feature, Host, Proceed, TurnView
from .._types.result import ResultMessage

if TYPE_CHECKING:
    from .._protocol.reports import Report

_CLOSE_WAIT = 0.8
"""Seconds to wait for the cost of an agent that was cut short. A stop must not take long."""


class DelegationFeature(Feature):
    option = "tools"

    def __init__(
        self, budget: Budget | None, called_by: Caller | None, *, is_replay: bool = False
    ) -> None:
        self._budget = budget
        self._is_replay = is_replay
        self._called_by = called_by

    async def open(self, host: Host, options: Options) -> Options:
        if self._called_by is not None:
            self._called_by.delegates.append(host)
        return options

    async def around_turn(self, turn: TurnView, proceed: Proceed[ResultMessage]) -> ResultMessage:
        caller = Caller(self._budget, turn.context, self._called_by)
        caller.is_replay = self._is_replay
        turn.variables.run(current_caller.set, caller)
        current_caller.set(caller)  # This task runs in a copy of those variables.
        result = await proceed()
        for delegate in caller.delegates:
            if delegate.closing:  # One that was cut short tells its cost as it closes.
                await delegate.wait_ended(_CLOSE_WAIT)
        for spent in caller.spent:
            result._add_spending(spent)
        return result

    def observe(self, report: Report, turn: TurnView | None) -> None:
        """Pass each cost up as it comes, so that it counts however this session ends."""
        if not isinstance(report, ResultMessage):
            return
        for caller in chain_from(self._called_by):
            # A copy, since the costs of earlier results will be added to the original.
            caller.spent.append(report.model_copy())
