"""Holds a session to a `Budget`.

The CLI's own limit is fixed at launch, knows nothing of other runs, and throws away an answer
that passes it. So hooks stand before each request instead: they read the CLI's running total,
charge what is new, and end the turn if nothing is left. Each result then settles the account.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping

from .._base.errors import ClaudeAgentError, invalid
from .._base.json import JsonObject
from .._options.budget import Budget
from .._options.options import Options
from .._protocol.reports import Event, Unasked
from .._session.layer import Layer
from .._session.run import Run
from .._session.session import Session
from .._types.hooks import HookMatcher
from .._types.result import ResultMessage, TerminationReason

_UNLISTED = "Custom model"
"""How the CLI describes a model that is not in its table of prices."""
_TOTALS_ONLY = {"skip_behaviors": True}
"""Asks the CLI to leave out its analysis of how the account has been used."""


class BudgetLayer(Layer):
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._total: float | None = None
        """The running total up to which the budget has been charged."""
        self._process: object = None
        """The connection that `_total` is of. A resumed one need not begin at zero."""
        self._advance = 0.0
        """What has been charged since the last result."""
        self._results = 0
        self._stopped = False
        self._failure: ClaudeAgentError | None = None

    async def open(self, session: Session, options: Options) -> Options:
        self._budget._check()
        self._session = session
        # Reading before a tool keeps the budget current while it runs, and if the CLI then dies.
        options = options._with_hook("PreToolUse", HookMatcher(hooks=[self._before_tool]))
        gate = HookMatcher(hooks=[self._before_request])
        return options._with_hook("UserPromptSubmit", gate)._with_hook("PostToolBatch", gate)

    async def around_turn(
        self, run: Run, proceed: Callable[[], Awaitable[ResultMessage]]
    ) -> ResultMessage:
        self._stopped, self._failure = False, None
        for model in self._session.turns.connection.info.get("models") or ():
            if model.get("description") == _UNLISTED:
                raise _unpriced(model.get("value"))
        if run.blocks:  # Otherwise the CLI has begun by itself, and the hooks will stop it.
            self._budget._check()
        result = await proceed()
        if self._stopped and result.termination_reason is TerminationReason.BLOCKED:
            result.termination_reason = (
                TerminationReason.ERROR if self._failure else TerminationReason.BUDGET_EXHAUSTED
            )
        run.error = run.error or self._failure
        return result

    def observe(self, event: Event) -> None:
        result = event.message if isinstance(event, Unasked) else event
        if isinstance(result, ResultMessage):
            self._budget._charge(max(0.0, result.cost_usd - self._advance))
            self._advance = max(0.0, self._advance - result.cost_usd)
            self._total = result.total_cost_usd + self._advance
            self._process = getattr(self._session.turns, "connection", None)
            self._results += 1
            self._check_prices({k: v.model_extra or {} for k, v in result.model_usage.items()})

    async def _before_tool(self, call: object) -> None:
        await self._read_total()

    async def _before_request(self, said: object) -> JsonObject | None:
        await self._read_total()
        if self._failure is None and self._budget.remaining_usd:
            return None
        self._stopped = True
        return {"continue": False, "stopReason": "The budget is used up."}

    async def _read_total(self) -> None:
        results = self._results
        try:
            usage = (await self._session.control("get_usage", _TOTALS_ONLY))["session"]
        except ClaudeAgentError as error:
            self._failure = error  # With no figure, there is no knowing that anything is left.
            return
        if results != self._results:  # A result has overtaken the reply.
            return
        total, process = usage["total_cost_usd"], self._session.turns.connection
        if self._total is None or process is not self._process:
            self._total, self._process, self._advance = total, process, 0.0
        elif total > self._total:
            self._budget._charge(total - self._total)
            self._advance += total - self._total
            self._total = total
            self._check_prices(usage.get("model_usage", {}))

    def _check_prices(self, usage: Mapping[str, JsonObject]) -> None:
        """Catch a model that came in after the launch: a subagent's, or one from `set_model`."""
        for model, figures in usage.items():
            if figures.get("costBasis") == "unknown":
                self._failure = _unpriced(model)


def _unpriced(model: object) -> ClaudeAgentError:
    return invalid(
        "budget",
        f"the CLI knows no price for the model {model!r}, so its cost cannot be held to a budget; "
        "choose another model, or limit the run with max_turns",
    )
