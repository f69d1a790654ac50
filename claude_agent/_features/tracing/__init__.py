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
from functools import partial
from typing import TYPE_CHECKING

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ..._base.json import JsonObject
from ..._base.version import __version__
from ..._options.options import Options
from ..._protocol.feature import Feature, Host, Proceed, TurnView
from ..._protocol.reports import Ready, Report, Streaming
from ..._protocol.requests import Answer, Request
from ..._rules.names import SUBAGENT_TOOLS
from ..._types.messages import AssistantMessage, SystemMessage, TaskStartedMessage
from ..._types.result import ModelUsage, ResultMessage, TerminationReason, Tokens
from . import providers
from .model_calls import ModelCall, ModelCalls
from .spans import Spans, current, known, usage
from .tool_calls import ToolCalls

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
        self._spans = Spans(tracer)
        self._metrics = metrics
        self._agent_name = agent_name
        self._may_change_launch = may_change_launch
        self._is_pooled = is_pooled
        self._server_info: JsonObject = {}
        self._model: str | None = None
        """The main agent's, as the CLI last named it."""
        self._model_calls = ModelCalls(self._record_model_call)
        self._tool_calls = ToolCalls(self._spans)
        self._turns: weakref.WeakKeyDictionary[TurnView, Span] = weakref.WeakKeyDictionary()
        """Each turn's span. It stays the parent of work that outlives the turn."""
        self._has_had_turn = False

    async def open(self, host: Host, options: Options) -> Options:
        self._host, self._options = host, options
        self._opener, self._opened_at = trace.get_current_span(), time.time_ns()
        self._spans.shows_content = options.trace_content
        self._agent_name = self._agent_name or options.agent
        if not self._may_change_launch:
            return options
        if self._spans.are_recorded and "reply_usage" in host.backend.capabilities_of(None):
            self.needs = frozenset({"reply_usage"})
            self._model_calls.sees_stream_end = True
        # A pool starts its processes before it knows whose prompt each will get.
        return options if self._is_pooled else _with_trace_context(options)

    async def around_turn(self, turn: TurnView, proceed: Proceed[ResultMessage]) -> ResultMessage:
        self._has_had_turn, began = True, time.time_ns()
        span = self._turns[turn] = self._start_turn(trace.get_current_span(), began)
        prompt = [{"role": "user", "parts": _parts(turn)}]
        self._spans.reveal(span, "gen_ai.input.messages", prompt)
        failure: Exception | None = None
        try:
            with current(span):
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
            self._model_calls.end(None)
            self._tool_calls.end_turn()
            self._end_turn(span, began, failure)

    async def around_callback(
        self, request: Request, turn: TurnView | None, proceed: Proceed[Answer]
    ) -> Answer:
        return await self._tool_calls.around_callback(request, self._span_of(turn), proceed)

    def observe(self, report: Report, turn: TurnView | None) -> None:
        if isinstance(report, Streaming) and report.stop_reason is None:
            self._model_calls.note_streaming()  # One comes for each delta, so this must be quick.
            return
        span = self._span_of(turn)
        parent_of = partial(self._tool_calls.parent_of, span)
        # A CLI that is being closed sends what it had of the reply. By then the turn's spans have
        # ended, and that request has been recorded.
        if turn is not None or not self._host.closing:
            self._model_calls.observe(report, parent_of)
            self._tool_calls.observe(report, span)
        match report:
            case Ready():
                self._server_info = report.info
            case SystemMessage() if report._opens_turn:
                self._model = getattr(report, "model", None) or None
            case ResultMessage() if self._metrics is not None and report.tokens != Tokens():
                # The agents that it called are not yet added to it. They count their own.
                attributes = self._attributes("invoke_agent", self._model)
                self._metrics.record_tokens(attributes | usage(report.tokens))
            case AssistantMessage(parent_tool_use_id=None, error=None) if span.is_recording():
                span.set_attribute("gen_ai.response.model", report.model)
            case TaskStartedMessage(tool_use_id=str(call_id)):
                if self._tool_calls.name_of(call_id) in SUBAGENT_TOOLS:
                    self._model_calls.subagent_started(call_id, parent_of(call_id))

    async def aclose(self) -> None:
        self._model_calls.end_all()
        self._tool_calls.end_all()
        if not self._has_had_turn and self._host.failure is not None:
            # Or a CLI that cannot start would leave no trace, and count as no error.
            span = self._start_turn(self._opener, self._opened_at)
            self._end_turn(span, self._opened_at, self._host.failure)

    def _span_of(self, turn: TurnView | None) -> Span:
        return trace.INVALID_SPAN if turn is None else self._turns.get(turn, trace.INVALID_SPAN)

    def _attributes(self, operation: str, model: str | None) -> JsonObject:
        return self._provider() | {
            "gen_ai.operation.name": operation,
            "gen_ai.agent.name": self._agent_name,
            "gen_ai.request.model": model,
        }

    def _provider(self) -> JsonObject:
        if provider := self._options.provider:
            return providers.of_provider(provider)
        return providers.of_cli(self._server_info, self._model, self._host.backend.vendor)

    def _start_turn(self, parent: Span, began: int) -> Span:
        name = f"invoke_agent {self._agent_name}" if self._agent_name else "invoke_agent"
        attributes = self._attributes("invoke_agent", self._host.options.model)
        return self._spans.start(name, parent, attributes, began, SpanKind.CLIENT)

    def _end_turn(self, span: Span, began: int, failure: Exception | None) -> None:
        attributes = self._attributes("invoke_agent", self._model)
        # The CLI names its model and its session only once the turn has begun.
        span.set_attributes(known(attributes | {"gen_ai.conversation.id": self._host.session_id}))
        if failure is not None:
            attributes["error.type"] = type(failure).__name__
            self._spans.fail(span, type(failure).__name__, failure)
        span.end()
        if self._metrics is not None:
            self._metrics.record_duration(max(0, time.time_ns() - began) / 1e9, attributes)

    def _record_model_call(self, call: ModelCall) -> None:
        attributes = self._attributes("chat", call.request_model) | {
            "gen_ai.conversation.id": self._host.session_id,
            "gen_ai.response.id": call.reply_id,
            "gen_ai.response.model": call.reply_model,
            "gen_ai.response.finish_reasons": call.stop_reason and [call.stop_reason],
            "error.type": call.error,
        }
        if call.usage:
            attributes |= usage(Tokens._of([ModelUsage._from_wire(call.usage)]))
            if call.stop_reason is None:
                del attributes["gen_ai.usage.output_tokens"]
            if "input_tokens" not in call.usage:  # The end of a stream need not repeat it.
                del attributes["gen_ai.usage.input_tokens"]
        name = f"chat {call.request_model}" if call.request_model else "chat"
        span = self._spans.start(name, call.parent, attributes, call.began, SpanKind.CLIENT)
        if call.error is not None:
            self._spans.fail(span, call.error)
        span.end(call.ended)
        if self._metrics is not None:
            self._metrics.record_duration((call.ended - call.began) / 1e9, attributes)

    def _report(self, span: Span, result: ResultMessage) -> None:
        attributes = {
            "gen_ai.conversation.id": result.session_id,
            "gen_ai.response.finish_reasons": result.stop_reason and [result.stop_reason],
            **usage(result.tokens),
            "claude_agent.cost_usd": result._known_cost,
            "claude_agent.termination_reason": result.termination_reason.value,
        }
        span.set_attributes(known(attributes))
        if result.result:
            parts = [{"type": "text", "content": result.result}]
            finish = result.stop_reason or result.termination_reason.value
            said = [{"role": "assistant", "parts": parts, "finish_reason": finish}]
            self._spans.reveal(span, "gen_ai.output.messages", said)


def _with_trace_context(options: Options) -> Options:
    """Pass the current span on to the CLI, unless the user has set or removed the variable."""
    headers: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(headers)
    if not headers or "TRACEPARENT" in options.env:
        return options
    # With `None`, the state of another trace is not inherited.
    variables = {"TRACEPARENT": headers["traceparent"], "TRACESTATE": headers.get("tracestate")}
    return options._with(env=variables | dict(options.env))


def _parts(turn: TurnView) -> list[JsonObject]:
    """The prompt's text. An image or a document is only named."""
    return [
        {"type": "text", "content": block["text"]} if "text" in block else {"type": block["type"]}
        for block in turn.blocks
    ]
