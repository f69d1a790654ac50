"""OpenTelemetry spans, by the GenAI conventions. No span holds text unless `trace_content` is set.

invoke_agent                   a turn, under the span of whoever sent the prompt
├── chat claude-opus-4-5       a request to the model
└── execute_tool Write         a call, from the model's request to its result
    ├── permission Write       a decision about it
    └── ...                    the spans of hooks and Python tools, and a subagent's calls
"""

from __future__ import annotations

import sys
import time
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ..._base.json import JsonObject, dumps
from ..._base.version import __version__
from ..._options.options import Options
from ..._protocol.feature import Feature, Host, Proceed, TurnView
from ..._protocol.reports import Ready, Report, Ruled, Streaming
from ..._protocol.requests import Answer, PermissionAsked, Request
from ..._protocol.verdicts import ToolUse
from ..._rules.names import SUBAGENT_TOOLS
from ..._types.messages import (
    AssistantMessage,
    SystemMessage,
    TaskNotificationMessage,
    TaskStartedMessage,
    UserMessage,
)
from ..._types.permissions import PermissionResultDeny
from ..._types.result import ModelUsage, ResultMessage, TerminationReason, Tokens
from . import providers
from .model_calls import ModelCall, ModelCalls

if TYPE_CHECKING:
    from .metrics import Metrics


def tracing(
    agent_name: str | None, *, may_change_launch: bool, is_pooled: bool
) -> TracingFeature | None:
    """The feature, if the program has set a provider of tracers or of meters."""
    tracer, metrics = current_tracer(), None
    if "opentelemetry.metrics" in sys.modules:
        from .metrics import current_metrics

        metrics = current_metrics()
    if tracer is None and metrics is None:
        return None
    tracer = tracer or trace.NoOpTracer()
    return TracingFeature(
        tracer, metrics, agent_name, may_change_launch=may_change_launch, is_pooled=is_pooled
    )


def current_tracer() -> trace.Tracer | None:
    """None until the program has set a tracer provider; `mcp` imports the API by itself."""
    provider = trace.get_tracer_provider()
    if isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider):
        return None
    return provider.get_tracer("claude_agent", __version__)


@dataclass
class _Call:
    span: Span
    name: str
    parent_id: str | None
    began: int
    decided: bool = False


class TracingFeature(Feature):
    option = "tracing"

    def __init__(
        self,
        tracer: trace.Tracer,
        metrics: Metrics | None = None,
        agent_name: str | None = None,
        *,
        may_change_launch: bool = False,
        is_pooled: bool = False,
    ) -> None:
        self._tracer = tracer
        self._metrics = metrics
        self._agent_name = agent_name
        self._may_change_launch = may_change_launch
        self._is_pooled = is_pooled
        self._provider: JsonObject = {}
        """The attributes that say who serves the model."""
        self._model: str | None = None
        """The main agent's, as the CLI last named it."""
        self._model_calls = ModelCalls(self._record_model_call)
        self._turns: weakref.WeakKeyDictionary[TurnView, Span] = weakref.WeakKeyDictionary()
        """Each turn's span. It stays the parent of work that outlives the turn."""
        self._calls: dict[str, _Call] = {}
        """The calls that have no result yet."""
        self._tasks: dict[str | None, Span] = {}
        """The call behind each live subagent, which may have had its result long ago."""

    async def open(self, host: Host, options: Options) -> Options:
        self._host, self._options = host, options
        self._agent_name = self._agent_name or options.agent
        if not self._may_change_launch:
            return options
        has_spans = not isinstance(self._tracer, trace.NoOpTracer)
        if has_spans and "reply_usage" in host.backend.capabilities_of(None):
            self.needs = frozenset({"reply_usage"})
        # A pool starts its processes before it knows whose prompt each will get.
        return options if self._is_pooled else _with_trace_context(options)

    async def around_turn(self, turn: TurnView, proceed: Proceed[ResultMessage]) -> ResultMessage:
        agent, began = self._agent_name, time.monotonic()
        attributes = self._attributes("invoke_agent", self._host.options.model)
        failure: Exception | None = None
        span = self._turns[turn] = self._tracer.start_span(
            f"invoke_agent {agent}" if agent else "invoke_agent",
            kind=SpanKind.CLIENT,
            attributes=_known(attributes),
        )
        self._reveal(span, "gen_ai.input.messages", [{"role": "user", "parts": _parts(turn)}])
        try:
            with _current(span):
                result = await proceed()
            self._report(span, result)
            failure = turn.error
            if failure is None and result.termination_reason is TerminationReason.ERROR:
                failure = result._error()
            return result
        except Exception as error:
            failure = error
            raise
        except BaseException:
            span.set_attribute("claude_agent.termination_reason", "interrupted")
            raise
        finally:
            if failure is not None:
                attributes["error.type"] = type(failure).__name__
                self._fail(span, type(failure).__name__, failure)
            self._model_calls.end(None)
            self._drop_calls(lambda call: call.parent_id not in self._tasks)
            span.end()
            if self._metrics is not None:
                attributes["gen_ai.request.model"] = self._model
                self._metrics.record_duration(time.monotonic() - began, attributes)

    async def around_callback(
        self, request: Request, turn: TurnView | None, proceed: Proceed[Answer]
    ) -> Answer:
        call = self._calls.get(request.tool_use_id or "")
        if call is None and request.call is not None and not request.call.in_skill:
            call = self._begin_call(request.call, turn)  # It has overtaken the model's message.
        if call is not None and isinstance(request, PermissionAsked):
            span = self._permission(call, "can_use_tool")
            try:
                with _current(span):
                    answer = await proceed()
                if isinstance(answer, PermissionResultDeny):
                    self._decided(call, span, "deny", answer.message)
                else:
                    self._decided(call, span, "allow")
                return answer
            finally:
                span.end()
        began = time.time_ns()
        with _current(call.span if call else self._span_of(turn)):
            answer = await proceed()
        if call is not None and (decision := getattr(answer, "permission_decision", None)):
            span = self._permission(call, "hook", began)
            self._decided(call, span, decision, getattr(answer, "permission_decision_reason", None))
            span.end()
        return answer

    def observe(self, report: Report, turn: TurnView | None) -> None:
        if isinstance(report, Streaming) and report.stop_reason is None:
            return  # One comes for each delta.
        self._model_calls.observe(report, partial(self._parent_of, turn))
        span = self._span_of(turn)
        match report:
            case Ready() if provider := self._host.options.provider:
                self._provider = providers.of_provider(provider)
            case Ready():
                self._provider = providers.of_account(report.info, self._host.backend.vendor)
            case SystemMessage() if report._opens_turn:
                self._model = getattr(report, "model", None) or None
            case ResultMessage() if self._metrics is not None and report.tokens != Tokens():
                # Not yet added to it are the agents that it called, which count their own.
                attributes = self._attributes("invoke_agent", self._model)
                self._metrics.record_tokens(attributes | _usage(report.tokens))
            case AssistantMessage():
                parent_id = report.parent_tool_use_id
                if parent_id is None and report.error is None and span.is_recording():
                    span.set_attribute("gen_ai.response.model", report.model)
                for use in report.tool_uses:
                    self._begin_call(
                        ToolUse(use.id, use.name, use.input, parent_id=parent_id), turn
                    )
            case Ruled() if (call := self._calls.get(report.tool_use_id)) and not call.decided:
                decision = self._permission(call, "cli", call.began)
                self._decided(call, decision, "allow" if report.allowed else "deny")
                decision.end(call.began)
            case UserMessage():
                self._end_calls(report)
            case TaskStartedMessage() if call := self._calls.get(report.tool_use_id or ""):
                self._tasks[report.tool_use_id] = call.span
                if report.tool_use_id and call.name in SUBAGENT_TOOLS:
                    self._model_calls.subagent_started(report.tool_use_id, call.span)
            case TaskNotificationMessage() if self._tasks.pop(report.tool_use_id, None):
                self._drop_calls(lambda call: call.parent_id == report.tool_use_id)

    async def aclose(self) -> None:
        self._model_calls.end_all()
        self._drop_calls(lambda call: True)

    def _span_of(self, turn: TurnView | None) -> Span:
        return trace.INVALID_SPAN if turn is None else self._turns.get(turn, trace.INVALID_SPAN)

    def _parent_of(self, turn: TurnView | None, call_id: str | None) -> Span:
        """The span for the work of the subagent that a call started, or of the main agent."""
        if call := self._calls.get(call_id or ""):
            return call.span
        return self._tasks.get(call_id, self._span_of(turn))

    def _attributes(self, operation: str, model: str | None) -> JsonObject:
        return self._provider | {
            "gen_ai.operation.name": operation,
            "gen_ai.agent.name": self._agent_name,
            "gen_ai.request.model": model,
        }

    def _record_model_call(self, call: ModelCall) -> None:
        attributes = self._attributes("chat", call.request_model) | {
            "gen_ai.conversation.id": self._host.session_id,
            "gen_ai.response.id": call.reply_id,
            "gen_ai.response.model": call.reply_model,
            "gen_ai.response.finish_reasons": call.stop_reason and [call.stop_reason],
            "error.type": call.error,
        }
        if call.usage:
            attributes |= _usage(Tokens._of([ModelUsage._from_wire(call.usage)]))
            if call.stop_reason is None:
                del attributes["gen_ai.usage.output_tokens"]
        span = self._tracer.start_span(
            f"chat {call.request_model}" if call.request_model else "chat",
            trace.set_span_in_context(call.parent),
            SpanKind.CLIENT,
            _known(attributes),
            start_time=call.began,
        )
        if call.error is not None:
            span.set_status(StatusCode.ERROR)
        span.end(call.ended)
        if self._metrics is not None:
            self._metrics.record_duration((call.ended - call.began) / 1e9, attributes)

    def _report(self, span: Span, result: ResultMessage) -> None:
        attributes = {
            "gen_ai.conversation.id": result.session_id,
            "gen_ai.response.finish_reasons": result.stop_reason and [result.stop_reason],
            **_usage(result.tokens),
            "claude_agent.cost_usd": result._known_cost,
            "claude_agent.termination_reason": result.termination_reason.value,
        }
        span.set_attributes(_known(attributes))
        if result.result:
            parts = [{"type": "text", "content": result.result}]
            finish = result.stop_reason or result.termination_reason.value
            said = [{"role": "assistant", "parts": parts, "finish_reason": finish}]
            self._reveal(span, "gen_ai.output.messages", said)

    def _begin_call(self, use: ToolUse, turn: TurnView | None) -> _Call | None:
        if use.id is not None and use.id not in self._calls:
            parent = self._parent_of(turn, use.parent_id)
            began = time.time_ns()
            attributes = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": use.name,
                "gen_ai.tool.call.id": use.id,
            }
            span = self._start(f"execute_tool {use.name}", parent, attributes, began)
            self._reveal(span, "gen_ai.tool.call.arguments", use.input)
            self._calls[use.id] = _Call(span, use.name, use.parent_id, began)
        return self._calls.get(use.id or "")

    def _end_calls(self, message: UserMessage) -> None:
        for result in message.tool_results:
            if (call := self._calls.pop(result.tool_use_id, None)) is None:
                continue
            self._reveal(call.span, "gen_ai.tool.call.result", result.text)
            if result.is_error:
                self._fail(call.span, "tool_error", result.text)
            call.span.end()

    def _drop_calls(self, which: Callable[[_Call], bool]) -> None:
        """End the spans of calls that will get no result in this process."""
        for call_id, call in list(self._calls.items()):
            if which(call):
                call.span.set_attribute("claude_agent.tool.unfinished", True)
                self._calls.pop(call_id).span.end()

    def _permission(self, call: _Call, source: str, began: int | None = None) -> Span:
        attributes = {"gen_ai.tool.name": call.name, "claude_agent.permission.source": source}
        return self._start(f"permission {call.name}", call.span, attributes, began)

    def _decided(self, call: _Call, span: Span, decision: object, reason: object = None) -> None:
        call.decided = True
        span.set_attribute("claude_agent.permission.decision", str(decision))
        if reason:
            self._reveal(span, "claude_agent.permission.reason", reason)

    def _start(self, name: str, parent: Span, attributes: JsonObject, began: int | None) -> Span:
        context = trace.set_span_in_context(parent)
        return self._tracer.start_span(name, context, attributes=attributes, start_time=began)

    def _reveal(self, span: Span, attribute: str, content: object) -> None:
        if self._options.trace_content and span.is_recording():
            span.set_attribute(attribute, content if isinstance(content, str) else dumps(content))

    def _fail(self, span: Span, kind: str, detail: object) -> None:
        span.set_attribute("error.type", kind)
        # The text of an error may quote the prompt or the answer.
        span.set_status(StatusCode.ERROR, str(detail) if self._options.trace_content else None)


def _with_trace_context(options: Options) -> Options:
    """Pass the current span on to the CLI, unless the user has set or removed the variable."""
    headers: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(headers)
    if not headers or "TRACEPARENT" in options.env:
        return options
    # With `None`, the state of another trace is not inherited.
    variables = {"TRACEPARENT": headers["traceparent"], "TRACESTATE": headers.get("tracestate")}
    return options._with(env=variables | dict(options.env))


def _usage(tokens: Tokens) -> JsonObject:
    return {
        # The conventions count cached tokens as input. The model's API does not.
        "gen_ai.usage.input_tokens": tokens.input + tokens.cache_read + tokens.cache_write,
        "gen_ai.usage.output_tokens": tokens.output,
        "gen_ai.usage.cache_read.input_tokens": tokens.cache_read,
        "gen_ai.usage.cache_creation.input_tokens": tokens.cache_write,
    }


def _parts(turn: TurnView) -> list[JsonObject]:
    """The prompt's text. An image or a document is only named."""
    return [
        {"type": "text", "content": block["text"]} if "text" in block else {"type": block["type"]}
        for block in turn.blocks
    ]


def _current(span: Span) -> AbstractContextManager[Span]:
    return trace.use_span(span, record_exception=False, set_status_on_exception=False)


def _known(attributes: JsonObject) -> JsonObject:
    return {name: value for name, value in attributes.items() if value is not None}
