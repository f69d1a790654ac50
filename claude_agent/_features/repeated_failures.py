"""Ends a turn in which an agent keeps making the same failing call.

A success of the same agent's starts its count again. So to run the tests, edit a file and run them
again is no loop, however often they fail.
"""

from __future__ import annotations

import json
from collections import Counter, defaultdict

from .._protocol.feature import Feature, Proceed, TurnView
from .._protocol.reports import Report
from .._protocol.verdicts import Cause, Checkpoint, Stop
from .._rules.names import LOCAL_PREFIX
from .._rules.shell import SHELL_TOOLS
from .._types.blocks import ToolResultBlock, ToolUseBlock
from .._types.messages import AssistantMessage, UserMessage
from .._types.result import ResultMessage, TerminationReason


class RepeatedFailuresFeature(Feature):
    option = "max_repeated_failures"
    checkpoints = frozenset({Checkpoint.MODEL})

    def __init__(self, most: int) -> None:
        self._most = most
        self._begin(None)

    def _begin(self, turn: TurnView | None) -> None:
        self._turn = turn
        self._calls: dict[str, ToolUseBlock] = {}
        self._failures: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
        """How often each call has failed, by the call that started its agent."""
        self._loop: str | None = None
        """What has reached the limit."""
        self._has_stopped = False

    async def around_turn(self, turn: TurnView, proceed: Proceed[ResultMessage]) -> ResultMessage:
        self._begin(turn)
        result = await proceed()
        if self._has_stopped and result.termination_reason is TerminationReason.BLOCKED:
            result.termination_reason = TerminationReason.REPEATED_TOOL_FAILURE
            result.errors = [str(self._loop)]
        return result

    def observe(self, report: Report, turn: TurnView | None) -> None:
        if turn is not self._turn:
            return
        if isinstance(report, AssistantMessage):
            self._calls |= {call.id: call for call in report.tool_uses}
        elif isinstance(report, UserMessage):
            for outcome in report.tool_results:
                if call := self._calls.pop(outcome.tool_use_id, None):
                    self._count(call, outcome, self._failures[report.parent_tool_use_id])

    async def before_model(self, cause: Cause, turn: TurnView | None) -> Stop | None:
        if turn is not self._turn or self._loop is None:
            return None
        self._has_stopped = True
        return Stop(self._loop)

    def _count(self, call: ToolUseBlock, outcome: ToolResultBlock, failures: Counter[str]) -> None:
        if not outcome.is_error:
            failures.clear()
            return
        # A model often words the description of one command anew at each try.
        given = call.input.get("command") if call.name in SHELL_TOOLS else call.input
        key = json.dumps([call.name, given], sort_keys=True)
        failures[key] += 1
        if failures[key] >= self._most:
            name = call.name.removeprefix(LOCAL_PREFIX)
            self._loop = f"The same call of {name} failed {failures[key]} times: {outcome.text}"
