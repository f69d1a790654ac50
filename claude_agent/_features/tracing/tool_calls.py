"""The spans of tool calls, and of the decisions about them."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

from opentelemetry.trace import Span

from ..._protocol.feature import Proceed
from ..._protocol.reports import Report, Ruled
from ..._protocol.requests import Answer, PermissionAsked, Request
from ..._protocol.verdicts import ToolUse
from ..._types import messages as m
from ..._types.permissions import PermissionResultDeny
from .spans import Spans, current


@dataclass
class _Call:
    span: Span
    name: str
    parent_id: str | None
    began: int
    decided: bool = False


class ToolCalls:
    """Wherever `turn_span` is asked for, it is that of the turn which caused the work."""

    def __init__(self, spans: Spans) -> None:
        self._spans = spans
        self._calls: dict[str, _Call] = {}
        """The calls that have no result yet."""
        self._tasks: dict[str | None, Span] = {}
        """The call behind each live subagent, which may have had its result long ago."""

    def name_of(self, call_id: str | None) -> str | None:
        call = self._calls.get(call_id or "")
        return call.name if call else None

    def parent_of(self, turn_span: Span, call_id: str | None) -> Span:
        """The span for the work of the subagent that a call started, or of the main agent."""
        if call := self._calls.get(call_id or ""):
            return call.span
        return self._tasks.get(call_id, turn_span)

    async def around_callback(
        self, request: Request, turn_span: Span, proceed: Proceed[Answer]
    ) -> Answer:
        call = self._calls.get(request.tool_use_id or "")
        if call is None and request.call is not None and not request.call.in_skill:
            call = self._begin(request.call, turn_span)  # It has overtaken the model's message.
        if call is not None and isinstance(request, PermissionAsked):
            return await self._ask_permission(call, proceed)
        began = time.time_ns()
        with current(call.span if call else turn_span):
            answer = await proceed()
        if call is not None and (decision := getattr(answer, "permission_decision", None)):
            span = self._permission(call, "hook", began)
            self._decided(call, span, decision, getattr(answer, "permission_decision_reason", None))
            span.end()
        return answer

    def observe(self, report: Report, turn_span: Span) -> None:
        match report:
            case m.AssistantMessage(parent_tool_use_id=parent_id):
                for use in report.tool_uses:
                    self._begin(
                        ToolUse(use.id, use.name, use.input, parent_id=parent_id), turn_span
                    )
            case Ruled() if (call := self._calls.get(report.tool_use_id)) and not call.decided:
                decision = self._permission(call, "cli", call.began)
                self._decided(call, decision, "allow" if report.allowed else "deny")
                decision.end(call.began)
            case m.UserMessage():
                self._end(report)
            case m.TaskStartedMessage() if call := self._calls.get(report.tool_use_id or ""):
                self._tasks[report.tool_use_id] = call.span
            case m.TaskNotificationMessage() if self._tasks.pop(report.tool_use_id, None):
                self._drop(lambda call: call.parent_id == report.tool_use_id)

    def end_turn(self) -> None:
        """A subagent in the background goes on, and so do its calls."""
        self._drop(lambda call: call.parent_id not in self._tasks)

    def end_all(self) -> None:
        self._drop(lambda call: True)

    def _begin(self, use: ToolUse, turn_span: Span) -> _Call | None:
        if use.id is not None and use.id not in self._calls:
            parent, began = self.parent_of(turn_span, use.parent_id), time.time_ns()
            attributes = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": use.name,
                "gen_ai.tool.call.id": use.id,
            }
            span = self._spans.start(f"execute_tool {use.name}", parent, attributes, began)
            self._spans.reveal(span, "gen_ai.tool.call.arguments", use.input)
            self._calls[use.id] = _Call(span, use.name, use.parent_id, began)
        return self._calls.get(use.id or "")

    def _end(self, message: m.UserMessage) -> None:
        for result in message.tool_results:
            if (call := self._calls.pop(result.tool_use_id, None)) is None:
                continue
            self._spans.reveal(call.span, "gen_ai.tool.call.result", result.text)
            if result.is_error:
                self._spans.fail(call.span, "tool_error", result.text)
            call.span.end()

    def _drop(self, which: Callable[[_Call], bool]) -> None:
        """End the spans of calls that will get no result in this process."""
        for call_id, call in list(self._calls.items()):
            if which(call):
                call.span.set_attribute("claude_agent.tool.unfinished", True)
                self._calls.pop(call_id).span.end()

    async def _ask_permission(self, call: _Call, proceed: Proceed[Answer]) -> Answer:
        span = self._permission(call, "can_use_tool")
        try:
            with current(span):
                answer = await proceed()
            if isinstance(answer, PermissionResultDeny):
                self._decided(call, span, "deny", answer.message)
            else:
                self._decided(call, span, "allow")
            return answer
        finally:
            span.end()

    def _permission(self, call: _Call, source: str, began: int | None = None) -> Span:
        attributes = {"gen_ai.tool.name": call.name, "claude_agent.permission.source": source}
        return self._spans.start(f"permission {call.name}", call.span, attributes, began)

    def _decided(self, call: _Call, span: Span, decision: object, reason: object = None) -> None:
        call.decided = True
        span.set_attribute("claude_agent.permission.decision", str(decision))
        if reason:
            self._spans.reveal(span, "claude_agent.permission.reason", reason)
