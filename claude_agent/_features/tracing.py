"""OpenTelemetry spans, by the GenAI conventions. No span holds text unless `trace_content` is set.

invoke_agent                   a turn, under the span of whoever sent the prompt
└── execute_tool Write         a call, from the model's request to its result
    ├── permission Write       a decision about it
    └── ...                    the spans of hooks and Python tools, and a subagent's calls
"""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode

from .._base.json import JsonObject, dumps, mapping
from .._base.version import __version__
from .._options.options import Options
from .._protocol.reports import Event, Request
from .._session.layer import Layer
from .._session.run import Run
from .._session.session import Session
from .._types.messages import (
    AssistantMessage,
    TaskNotificationMessage,
    TaskStartedMessage,
    UserMessage,
)
from .._types.result import ResultMessage, TerminationReason

_CACHES = ("cache_read", "cache_creation")


def tracing_layers(options: Options) -> list[Layer]:
    """None until the program has set a tracer provider; `mcp` imports the API by itself."""
    provider = trace.get_tracer_provider()
    if isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider):
        return []
    return [TracingLayer(provider.get_tracer("claude_agent", __version__), options)]


@dataclass
class _Call:
    span: Span
    name: str
    arguments: object
    parent_id: str | None
    began: int
    decided: bool = False


class TracingLayer(Layer):
    def __init__(self, tracer: trace.Tracer, options: Options) -> None:
        self._tracer = tracer
        self._options = options
        self._turn: Span = trace.INVALID_SPAN
        """The latest turn's span. It stays the parent of work that outlives the turn."""
        self._tokens: Counter[str] = Counter()
        self._calls: dict[str, _Call] = {}
        """The calls that have no result yet."""
        self._tasks: dict[str | None, Span] = {}
        """The call behind each live subagent, which may have had its result long ago."""

    async def open(self, session: Session, options: Options) -> Options:
        self._turns = session.turns
        return options

    async def around_turn(
        self, run: Run, proceed: Callable[[], Awaitable[ResultMessage]]
    ) -> ResultMessage:
        agent = self._options.agent
        span = self._turn = self._tracer.start_span(
            f"invoke_agent {agent}" if agent else "invoke_agent",
            kind=SpanKind.CLIENT,
            attributes=_known(_request_attributes(self._options)),
        )
        self._tokens.clear()
        self._reveal(span, "gen_ai.input.messages", [{"role": "user", "parts": _parts(run)}])
        try:
            with _current(span):
                result = await proceed()
            self._report(span, result)
            if run.error is not None:
                self._fail(span, type(run.error).__name__, run.error)
            elif result.termination_reason is TerminationReason.ERROR:
                self._fail(span, "ResultError", result._error())
            return result
        except Exception as error:
            self._fail(span, type(error).__name__, error)
            raise
        except BaseException:
            span.set_attribute("claude_agent.termination_reason", "interrupted")
            raise
        finally:
            self._drop_calls(lambda call: call.parent_id not in self._tasks)
            span.end()

    async def around_request(
        self, request: Request, proceed: Callable[[], Awaitable[JsonObject]]
    ) -> JsonObject:
        call = self._call_behind(request)
        if call is not None and request.subtype == "can_use_tool":
            span = self._permission(call, "can_use_tool")
            try:
                with _current(span):
                    answer = await proceed()
                self._decided(call, span, answer.get("behavior"), answer.get("message"))
                return answer
            finally:
                span.end()
        began = time.time_ns()
        with _current(call.span if call else self._turn):
            answer = await proceed()
        said = mapping(answer.get("hookSpecificOutput"))
        if call is not None and (decision := said.get("permissionDecision")):
            span = self._permission(call, "hook", began)
            self._decided(call, span, decision, said.get("permissionDecisionReason"))
            span.end()
        return answer

    def observe(self, event: Event) -> None:
        match event:
            case AssistantMessage():
                if event.parent_tool_use_id is None and event.error is None and self._answering:
                    self._turn.set_attribute("gen_ai.response.model", event.model)
                for use in event.tool_uses:
                    self._call(use.id, use.name, use.input, event.parent_tool_use_id)
            case UserMessage():
                self._end_calls(event)
            case TaskStartedMessage() if call := self._calls.get(event.tool_use_id or ""):
                self._tasks[event.tool_use_id] = call.span
            case TaskNotificationMessage() if self._tasks.pop(event.tool_use_id, None):
                self._drop_calls(lambda call: call.parent_id == event.tool_use_id)
            case ResultMessage() if self._answering:  # A turn with subagents has several.
                self._tokens.update({k: n for k, n in event.usage.items() if type(n) is int})

    async def aclose(self) -> None:
        self._drop_calls(lambda call: True)

    @property
    def _answering(self) -> bool:
        """Whether the CLI is at work on the latest prompt, and not on a turn of its own."""
        exchange = self._turns.exchange
        return exchange is not None and exchange.listening and self._turn.is_recording()

    def _report(self, span: Span, result: ResultMessage) -> None:
        cached = {name: self._tokens[f"{name}_input_tokens"] for name in _CACHES}
        attributes = {
            "gen_ai.conversation.id": result.session_id,
            "gen_ai.response.finish_reasons": result.stop_reason and [result.stop_reason],
            # The conventions count cached tokens as input. The model's API does not.
            "gen_ai.usage.input_tokens": self._tokens["input_tokens"] + sum(cached.values()),
            "gen_ai.usage.output_tokens": self._tokens["output_tokens"],
            **{f"gen_ai.usage.{name}.input_tokens": count for name, count in cached.items()},
            "claude_agent.cost_usd": result.cost_usd,
            "claude_agent.termination_reason": result.termination_reason.value,
        }
        span.set_attributes(_known(attributes))
        if result.result:
            parts = [{"type": "text", "content": result.result}]
            finish = result.stop_reason or result.termination_reason.value
            said = [{"role": "assistant", "parts": parts, "finish_reason": finish}]
            self._reveal(span, "gen_ai.output.messages", said)

    def _call(self, call_id: str, name: str, arguments: object, parent_id: str | None) -> _Call:
        if call_id not in self._calls:
            caller = self._calls.get(parent_id or "")
            parent = caller.span if caller else self._tasks.get(parent_id, self._turn)
            began = time.time_ns()
            attributes = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": name,
                "gen_ai.tool.call.id": call_id,
            }
            span = self._start(f"execute_tool {name}", parent, attributes, began)
            self._reveal(span, "gen_ai.tool.call.arguments", arguments)
            self._calls[call_id] = _Call(span, name, arguments, parent_id, began)
        return self._calls[call_id]

    def _call_behind(self, request: Request) -> _Call | None:
        """The call that a request is about. The request may overtake the model's message."""
        body, said = request.body, mapping(request.body.get("input"))
        message = mapping(body.get("message"))
        call_id = body.get("tool_use_id")
        arguments: object
        if request.subtype == "can_use_tool":
            name, arguments = body.get("tool_name"), said
        elif said.get("hook_event_name") == "PreToolUse":
            name, arguments = said.get("tool_name"), said.get("tool_input")
        elif message.get("method") == "tools/call":
            params = mapping(message.get("params"))
            name = f"mcp__{body.get('server_name')}__{params.get('name')}"
            arguments = params.get("arguments")
            call_id = mapping(params.get("_meta")).get("claudecode/toolUseId")
        else:
            return self._calls.get(str(call_id))
        if call_id:
            return self._call(str(call_id), str(name), arguments, None)
        named = [call for call in self._calls.values() if call.name == name]  # An old CLI.
        return min(named, key=lambda call: call.arguments != arguments, default=None)

    def _end_calls(self, message: UserMessage) -> None:
        notes = (message.model_extra or {}).get("tool_result_meta")
        rulings = {
            str(mapping(note).get("id")): mapping(mapping(note).get("permission_decision"))
            for note in (notes if isinstance(notes, list) else ())
        }
        for result in message.tool_results:
            if (call := self._calls.pop(result.tool_use_id, None)) is None:
                continue
            if not call.decided and (ruling := rulings.get(result.tool_use_id)):
                span = self._permission(call, "cli", call.began)
                self._decided(call, span, "allow" if ruling.get("decision") == "accept" else "deny")
                span.end(call.began)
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


def _request_attributes(options: Options) -> JsonObject:
    return {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": "anthropic" if options.backend == "claude" else options.backend,
        "gen_ai.agent.name": options.agent,
        "gen_ai.request.model": options.model,
    }


def _parts(run: Run) -> list[JsonObject]:
    """The prompt's text. An image or a document is only named."""
    return [
        {"type": "text", "content": block["text"]} if "text" in block else {"type": block["type"]}
        for block in run.blocks
    ]


def _current(span: Span) -> AbstractContextManager[Span]:
    return trace.use_span(span, record_exception=False, set_status_on_exception=False)


def _known(attributes: JsonObject) -> JsonObject:
    return {name: value for name, value in attributes.items() if value is not None}
