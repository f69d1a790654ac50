"""Ends a turn in plan mode as `plan_ready`, when there is nobody to approve the plan.

The model hands its plan in by calling a tool, which would take the session out of plan mode. That
call is denied, so the session stays as it is until the caller changes the mode.
"""

from __future__ import annotations

from .._base.json import text_or_none
from .._protocol.feature import Feature, Proceed, TurnView
from .._protocol.verdicts import Checkpoint, Deny, ToolUse
from .._rules.names import OUTPUT_TOOL, PLAN_TOOL
from .._types.result import ResultMessage, TerminationReason

_HANDED_IN = "The plan has been handed in. Do not carry it out until you are told to."


class PlanFeature(Feature):
    option = "permission_mode"
    needs = frozenset({"plan_tool"})
    checkpoints = frozenset({Checkpoint.TOOL})

    def __init__(self, *, has_typed_output: bool) -> None:
        self._has_typed_output = has_typed_output
        self._turn: TurnView | None = None
        self._plan: str | None = None

    async def around_turn(self, turn: TurnView, proceed: Proceed[ResultMessage]) -> ResultMessage:
        self._turn, self._plan = turn, None
        result = await proceed()
        if self._plan is None or turn.error is not None:
            return result
        if not self._has_typed_output and result.termination_reason is TerminationReason.BLOCKED:
            result.result, result.is_error, result.errors = self._plan, False, []
        elif not result.success:
            return result
        result.termination_reason, result.plan = TerminationReason.PLAN_READY, self._plan
        denials = result.permission_denials
        result.permission_denials = [each for each in denials if each.tool_name != PLAN_TOOL]
        return result

    async def before_tool(self, call: ToolUse, turn: TurnView | None) -> Deny | None:
        if call.name != PLAN_TOOL or call.agent_id or turn is not self._turn:
            return None
        plan = text_or_none(call.input.get("plan"))
        if not plan or not plan.strip():
            return Deny("There is no plan yet. Write it, and then call this tool again.")
        self._plan = plan
        if self._has_typed_output:  # The turn is not over until the caller has that too.
            return Deny(f"{_HANDED_IN} Now give your answer with {OUTPUT_TOOL}.")
        return Deny(_HANDED_IN, ends_turn=True)
