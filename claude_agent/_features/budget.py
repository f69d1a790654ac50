"""Holds a session to a `Budget`.

The CLI's own limit is fixed at launch, knows nothing of other runs, and throws away an answer
that passes it. So before each request to the model, this feature reads the CLI's running total,
charges what is new, and ends the turn if nothing is left. Each result then settles the account.

A budget in a store is written and read at the same points. If the store fails, spending stops.
"""

from __future__ import annotations

from functools import partial

import anyio

from .._base.errors import ClaudeAgentError, SessionStoreError, invalid
from .._options.budget import Budget
from .._options.options import Options
from .._protocol.caller import Caller, chain_from, current_caller
from .._protocol.controls import GetTotalCost
from .._protocol.feature import Feature, Host, Proceed, TurnView
from .._protocol.reports import Continuing, Ready, Report, Unpriced
from .._protocol.verdicts import Cause, Checkpoint, Stop, ToolUse
from .._types.result import ResultMessage, TerminationReason

_REPLY_LIMIT, _REPLY_TICK = 1.0, 0.02
"""Seconds for which a subagent waits for the cost of its call's reply, and between two looks."""


class BudgetFeature(Feature):
    option = "budget"
    checkpoints = frozenset({Checkpoint.TOOL, Checkpoint.MODEL})

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._charged_up_to: float | None = None
        """The running total that was last read. A resumed process need not begin at zero."""
        self._total_before_reply: float | None = None
        """The same, as it was when the model was last about to be asked."""
        self._advance = 0.0
        """What has been charged since the last result, whose cost will include it."""
        self._results = 0
        self._stopped = False
        """Whether this feature has stopped the present turn."""
        self._halted = False
        """Whether it had to interrupt the CLI to do so."""
        self._failure: ClaudeAgentError | None = None
        """Why the cost cannot be known, so that nothing more may be spent."""

    async def open(self, host: Host, options: Options) -> Options:
        await self._budget.refresh()
        self._budget._check()
        self._host = host
        return options

    async def around_turn(self, turn: TurnView, proceed: Proceed[ResultMessage]) -> ResultMessage:
        if self._failure is not None and not self._results:  # The first model has no price.
            raise self._failure
        self._stopped, self._halted, self._failure = False, False, None
        if caller := current_caller.get(None):
            caller.update_budget = self._charge_running_total
        if turn.blocks:  # Otherwise the CLI has begun by itself, and the gate will stop it.
            with turn.until_stopped():
                await self._budget.refresh()
            self._budget._check()
        try:
            result = await proceed()
        finally:
            if self._budget._has_unsent_charges:
                await self._settle()
        was_interrupted = result.termination_reason is TerminationReason.INTERRUPTED
        is_ours = was_interrupted and self._halted and not turn.stopping and turn.error is None
        if is_ours or (self._stopped and result.termination_reason is TerminationReason.BLOCKED):
            result.termination_reason = (
                TerminationReason.ERROR if self._failure else TerminationReason.BUDGET_EXHAUSTED
            )
        turn.error = turn.error or self._failure
        return result

    async def before_tool(self, call: ToolUse, turn: TurnView | None) -> None:
        # This keeps the budget current while a slow tool runs, and if the CLI then dies.
        await self._charge_running_total()

    async def before_model(self, cause: Cause, turn: TurnView | None) -> Stop | None:
        if cause is Cause.SUBAGENT:
            await self._charge_calling_reply()
        else:
            await self._charge_running_total()
            self._total_before_reply = self._charged_up_to
        # A tool starts as soon as its call has been streamed, which can be before the reply has
        # a cost. If this agent is that tool, nobody else would charge it until the tool ends.
        for caller in chain_from(current_caller.get(Caller()).called_by):
            if caller.update_budget is not None:
                await caller.update_budget()
        if self._failure is None and self._budget.remaining_usd:
            return None
        self._stopped = True
        return Stop("The budget is used up.")

    def observe(self, report: Report, turn: TurnView | None) -> None:
        if isinstance(report, ResultMessage):
            self._budget._charge(max(0.0, report.cost_usd - self._advance))
            self._advance = max(0.0, self._advance - report.cost_usd)
            self._charged_up_to = report.total_cost_usd + self._advance
            self._results += 1
            if (turn is None or turn.finished) and self._budget._has_unsent_charges:
                self._host.spawn(self._settle)  # The CLI began this turn by itself.
        elif isinstance(report, Continuing) and turn is not None:
            self._host.spawn(partial(self._stop_continuation, turn))
        elif isinstance(report, Unpriced):
            self._failure = _unpriced(report.model)
        elif isinstance(report, Ready):  # A new process, with a total of its own.
            self._charged_up_to, self._advance = None, 0.0

    async def aclose(self) -> None:
        if self._budget._has_unsent_charges and not self._has_store_failed:
            await self._budget.refresh()

    @property
    def _has_store_failed(self) -> bool:
        """If so, this turn has waited long enough for it. The next turn sends what it lacks."""
        return isinstance(self._failure, SessionStoreError)

    async def _settle(self) -> None:
        try:
            if not self._has_store_failed:
                await self._budget.refresh()
        except SessionStoreError as error:
            self._failure = error

    async def _stop_continuation(self, turn: TurnView) -> None:
        """The CLI waits for no gate here, so its request has begun, and can only be cut short."""
        results = self._results
        await self._charge_running_total()
        if not self._budget.remaining_usd and results == self._results and not turn.finished:
            self._halted = True
            self._host.halt(None)

    async def _charge_calling_reply(self) -> None:
        """A call reaches the gate as soon as it is streamed, a moment before its reply has a cost.

        The CLI does not say when that is, so the total is read until it has risen. The limit is for
        a reply that goes on at length, which counts as under way, like another run's.
        """
        deadline = anyio.current_time() + _REPLY_LIMIT
        while self._charged_up_to == self._total_before_reply and self._failure is None:
            if anyio.current_time() > deadline:
                return
            await anyio.sleep(_REPLY_TICK)
            await self._charge_running_total()

    async def _charge_running_total(self) -> None:
        await self._count_running_total()
        await self._settle()

    async def _count_running_total(self) -> None:
        results = self._results
        try:
            total = await self._host.control(GetTotalCost())
        except ClaudeAgentError as error:
            self._failure = error
            return
        if results != self._results:  # A result has overtaken the reply, and has been charged.
            return
        if self._charged_up_to is None:
            self._charged_up_to = total
        elif total > self._charged_up_to:
            self._budget._charge(total - self._charged_up_to)
            self._advance += total - self._charged_up_to
            self._charged_up_to = total


def _unpriced(model: object) -> ClaudeAgentError:
    return invalid(
        "budget",
        f"the CLI knows no price for the model {model!r}, so its cost cannot be held to a budget; "
        "give Provider.prices, choose another model, or limit the run with max_turns",
    )
