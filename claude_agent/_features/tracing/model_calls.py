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

from opentelemetry.trace import Span

from ..._base.json import JsonObject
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

    def subagent_started(self, call_id: str, parent: Span) -> None:
        self._agents[call_id] = _Agent(parent, asked_at=time.time_ns())

    def note_streaming(self) -> None:
        """A delta does not say whose it is, so it counts only while no subagent is at work."""
        if len(self._agents) == 1 and (agent := self._agents.get(None)):
            agent.is_waiting = agent.asked_at is not None and agent.replying is None

    def observe(self, report: Report, parent_of: Callable[[str | None], Span]) -> None:
        """`parent_of` gives the span that an agent's requests go under."""
        match report:
            case Streaming(stop_reason=str()) if agent := self._agents.get(None):
                if call := agent.replying:
                    call.ended, call.stop_reason = time.time_ns(), report.stop_reason
                    call.usage = call.usage | report.usage
                    self._end_reply(agent)
            case m.SystemMessage() if report._opens_turn:
                self.end(None)
                model = getattr(report, "model", None) or None
                self._agents[None] = _Agent(parent_of(None), model, time.time_ns())
            case m.AssistantMessage():
                key = report.parent_tool_use_id
                self._on_reply(self._agents.setdefault(key, _Agent(parent_of(key))), report)
            case m.UserMessage() if agent := self._agents.get(report.parent_tool_use_id):
                agent.asked_at = time.time_ns()
            case m.CompactBoundaryMessage() if agent := self._agents.get(report.parent_tool_use_id):
                agent.asked_at = time.time_ns()
            case m.APIRetryMessage() if agent := self._agents.get(report.parent_tool_use_id):
                self._record_unseen(agent, str(report.error_status or "_OTHER"))
                agent.asked_at = time.time_ns() + int(report.retry_delay_ms * 1e6)
            case m.TaskNotificationMessage() if report.tool_use_id is not None:
                agent = self._agents.get(report.tool_use_id)
                if agent and agent.asked_at and report.status == "completed":
                    self._record_unseen(agent, None)  # Its last reply is not sent by default.
                self.end(report.tool_use_id)
            case ResultMessage():
                agent = self._agents.get(None)
                if agent and agent.asked_at and report._api_failed:
                    self._record_unseen(agent, str(report.api_error_status or "_OTHER"))
                self.end(None)

    def end(self, key: str | None) -> None:
        if agent := self._agents.pop(key, None):
            self._end_reply(agent)
            if agent.is_waiting:  # It was stopped. A request that hangs is the one to look for.
                self._record_unseen(agent, None)

    def end_all(self) -> None:
        for key in list(self._agents):
            self.end(key)

    def _on_reply(self, agent: _Agent, message: m.AssistantMessage) -> None:
        if message.error is not None or message.model == _MADE_UP or not message.message_id:
            return  # It is not from the model. If it tells of a failure, so will the result.
        if agent.replying is None or agent.replying.reply_id != message.message_id:
            self._end_reply(agent)
            agent.replying = self._begin(agent)
        call = agent.replying
        call.ended, call.stop_reason = time.time_ns(), message.stop_reason
        call.reply_id, call.reply_model = message.message_id, message.model
        call.usage = message.usage or {}
        agent.model = agent.model or message.model

    def _begin(self, agent: _Agent) -> ModelCall:
        now = time.time_ns()
        began, agent.asked_at = min(agent.asked_at or now, now), None
        agent.is_waiting = False
        return ModelCall(agent.parent, began, now, agent.model)

    def _end_reply(self, agent: _Agent) -> None:
        if call := agent.replying:
            agent.replying = None
            self._record(call)

    def _record_unseen(self, agent: _Agent, error: str | None) -> None:
        """Record a request that has ended with no reply for us to see."""
        self._end_reply(agent)
        call = self._begin(agent)
        call.error = error
        self._record(call)
