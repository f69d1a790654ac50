"""Works out the CLI's requests to the model from its messages. No CLI reports them as such.

The main agent and each subagent ask the model one request at a time. A request is taken to begin
when the agent was last told something, such as a prompt or a tool's result, and to end with the
last that we hear of its reply. A tool can finish while the reply that called it is still being
streamed, so a result does not show that the reply is over. Only the next reply does, or the end
of the stream, or the end of the agent's work.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from opentelemetry.trace import INVALID_SPAN, Span

from ..._base.json import JsonObject, mapping
from ..._protocol.reports import Report, Streaming
from ..._types import messages as m
from ..._types.result import ResultMessage

_MADE_UP = "<synthetic>"
"""The model of a reply that the CLI wrote itself, as for the output of a command."""


@dataclass
class ModelCall:
    """One request. Its times are in nanoseconds since the epoch."""

    parent: Span
    began: int
    ended: int
    request_model: str | None
    reply_id: str | None = None
    reply_model: str | None = None
    usage: JsonObject = field(default_factory=dict)
    stop_reason: str | None = None
    """Until this is known, the count of output tokens is not final."""
    error: str | None = None


@dataclass
class _Agent:
    parent: Span
    model: str | None = None
    asked_at: int | None = None
    """When the next request began, if the model has something to answer."""
    is_waiting: bool = False
    """Whether the CLI has shown that it has sent that request."""
    replying: ModelCall | None = None


class ModelCalls:
    """`record` is given each request once it is over."""

    def __init__(self, record: Callable[[ModelCall], None]) -> None:
        self._record = record
        self._agents: dict[str | None, _Agent] = {}
        """Each subagent by the id of the call that started it, and the main agent as `None`."""
        self.sees_stream_end = False
        """Whether the CLI reports the end of each of the main agent's replies."""

    def subagent_started(self, call_id: str, parent: Span) -> None:
        self._agents[call_id] = _Agent(parent, asked_at=time.time_ns())

    def note_streaming(self) -> None:
        """A delta does not say whose it is, so it counts only while no subagent is at work."""
        if len(self._agents) == 1 and (agent := self._agents.get(None)):
            agent.is_waiting = agent.asked_at is not None and agent.replying is None

    def observe(self, report: Report, parent_of: Callable[[str | None], Span]) -> None:
        """`parent_of` gives the span that an agent's requests go under."""
        main = self._agents.get(None)
        if main and main.parent is INVALID_SPAN and _is_from_main_agent(report):
            # The CLI began this work by itself. Only its output shows which turn is behind it.
            main.parent = parent_of(None)
        match report:
            case Streaming(stop_reason=str()) if main:
                self._on_stream_end(main, report)
            case m.SystemMessage() if report._opens_turn:
                self.end(None)
                model = getattr(report, "model", None) or None
                self._agents[None] = _Agent(parent_of(None), model, time.time_ns())
            case m.AssistantMessage():
                key = report.parent_tool_use_id
                self._on_reply(self._agents.setdefault(key, _Agent(parent_of(key))), report)
            case m.TaskNotificationMessage() if report.tool_use_id is not None:
                agent = self._agents.get(report.tool_use_id)
                if agent and agent.asked_at and report.status == "completed":
                    self._record_unseen(agent, None)  # Its last reply is not sent by default.
                elif agent and agent.asked_at and report.status == "failed":
                    self._record_failure(agent, None)
                self.end(report.tool_use_id)
            case ResultMessage():
                if main and report._api_failed and (main.asked_at or self._is_mid_reply(main)):
                    self._record_failure(main, report.api_error_status)
                self.end(None)
            case m.Message() if agent := self._agents.get(report.parent_tool_use_id):
                self._on_other_message(agent, report)

    def end(self, key: str | None) -> None:
        if (agent := self._agents.get(key)) is None:
            return
        # If the agent was stopped, its request has lasted until now. One that hangs is the one
        # that people will look for.
        if agent.replying and self._is_mid_reply(agent):
            agent.replying.ended = time.time_ns()
        self._end_reply(agent)
        if agent.is_waiting:
            self._record_unseen(agent, None)
        del self._agents[key]

    def end_all(self) -> None:
        for key in list(self._agents):
            self.end(key)

    def _on_reply(self, agent: _Agent, message: m.AssistantMessage) -> None:
        if message.error is not None or message.model == _MADE_UP or not message.message_id:
            return  # It is not from the model. If it tells of a failure, so will the result.
        agent.model = agent.model or message.model
        if agent.replying is None or not _continues_reply(agent, message):
            self._end_reply(agent)
            agent.replying = self._begin(agent)
        call = agent.replying
        call.ended, call.stop_reason = time.time_ns(), message.stop_reason
        call.reply_id, call.reply_model = message.message_id, message.model
        call.usage = message.usage or {}

    def _on_stream_end(self, agent: _Agent, report: Streaming) -> None:
        if agent.replying is None and agent.asked_at is not None:
            agent.replying = self._begin(agent)  # An empty reply, as for a refusal, has no message.
        if call := agent.replying:
            call.ended, call.stop_reason = time.time_ns(), report.stop_reason
            call.usage = call.usage | report.usage
            self._end_reply(agent)

    def _on_other_message(self, agent: _Agent, message: m.Message) -> None:
        extra = mapping(message.model_extra)
        match message:
            case m.UserMessage() | m.CompactBoundaryMessage():
                agent.asked_at = time.time_ns()
            case m.APIRetryMessage():
                self._record_failure(agent, message.error_status, message.retry_delay_ms)
            case m.ToolProgressMessage() if retry := mapping(extra.get("subagent_retry")):
                self._record_failure(agent, retry.get("error_status"), retry.get("retry_delay_ms"))
            case m.SystemMessage(subtype="model_fallback"):
                self._record_failure(agent, None)  # The last attempt gets no notice of its own.
                agent.model = message.data.get("fallback_model")
            case m.SystemMessage(subtype="model_refusal_fallback"):
                agent.model, agent.asked_at = message.data.get("fallback_model"), time.time_ns()

    def _is_mid_reply(self, agent: _Agent) -> bool:
        """Whether the agent's reply is known to have begun and not to have ended."""
        if not self.sees_stream_end or agent is not self._agents.get(None):
            return False
        return agent.replying is not None and agent.replying.stop_reason is None

    def _begin(self, agent: _Agent) -> ModelCall:
        now = time.time_ns()
        began, agent.asked_at = min(agent.asked_at or now, now), None
        agent.is_waiting = False
        return ModelCall(agent.parent, began, now, agent.model)

    def _end_reply(self, agent: _Agent) -> None:
        if call := agent.replying:
            agent.replying = None
            if agent.asked_at is not None:  # The CLI does not ask again in the middle of a reply.
                agent.asked_at = max(agent.asked_at, call.ended)
            self._record(call)

    def _record_failure(self, agent: _Agent, status: object, delay_ms: object = None) -> None:
        """Record an attempt that has failed. Any next one begins after the delay."""
        error = str(status or "_OTHER")
        if agent.replying and self._is_mid_reply(agent):
            agent.replying.ended, agent.replying.error = time.time_ns(), error
            self._end_reply(agent)
        else:
            self._record_unseen(agent, error)
        agent.asked_at = time.time_ns()
        if isinstance(delay_ms, int | float):
            agent.asked_at += int(delay_ms * 1e6)

    def _record_unseen(self, agent: _Agent, error: str | None) -> None:
        """Record a request that has ended with no reply for us to see."""
        self._end_reply(agent)
        call = self._begin(agent)
        call.error = error
        self._record(call)


def _is_from_main_agent(report: Report) -> bool:
    return isinstance(report, m.AssistantMessage | ResultMessage) and not report.parent_tool_use_id


def _continues_reply(agent: _Agent, message: m.AssistantMessage) -> bool:
    """Whether a message is one more part of the reply that the agent is getting."""
    if (call := agent.replying) is None:
        return False
    if call.reply_id == message.message_id:
        return True
    # A message with no usage has an id of the backend's making, and so may each part of one reply.
    # There is no new request unless the reply has stopped or the agent has been told something.
    return message.usage is None and call.stop_reason is None and agent.asked_at is None
