"""Turns one turn's messages into its events, and decides which text in them is new.

With `include_partial_messages`, text comes twice: as deltas, and then whole in a message with the
same id. So the narrator remembers the id of the message that is being streamed. If that message
comes, its text is old. If a different one comes first, the stream broke and the CLI has tried
again: the streamed text is retracted, and all of the other message is new.
"""

from __future__ import annotations

import uuid

from .._base.json import JsonObject, mapping, text_or_none
from .._protocol.feature import Outcome
from .._protocol.verdicts import ToolUse
from .._rules.names import LOCAL_PREFIX, OUTPUT_TOOL, QUESTION_TOOL
from .._types.blocks import TextBlock, ThinkingBlock, ToolUseBlock
from .._types.messages import APIRetryMessage, AssistantMessage, Message, StreamEvent, UserMessage
from .._types.prompts import text_of_prompt
from .._types.result import ResultMessage, TerminationReason
from .event_log import EventLog


class ReplyStart(str):
    """New text that is the first of its reply."""


class _Stream:
    """A message that one agent is streaming."""

    def __init__(self, message_id: str | None = None) -> None:
        self.message_id = message_id
        self.kinds: dict[str, JsonObject] = {}
        """Which of "text" and "thinking" have come as deltas, and the fields of their events."""
        self.unconfirmed = False
        """Whether there have been deltas since the message last came whole."""


class Narrator:
    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._streams: dict[str | None, _Stream] = {}
        """By the call that started the agent. The main agent has `None`."""
        self._main_text: JsonObject | None = None
        """While the main agent has unconfirmed text, the fields of those events."""
        self._reply_id: str | None = None
        """The message that the main agent's latest text was in."""
        self._calls: dict[str, JsonObject] = {}
        """The fields that all events of a call share, for each call that has yet to finish."""
        self._finished: set[str] = set()
        """The ids of those that have. A tool in a thread may go on reporting after its timeout."""
        self._cost_usd = 0.0

    # The turn.

    def turn_started(self, prompt_id: str, prompt: str) -> None:
        event = {"type": "turn_started", "prompt_id": prompt_id, "prompt": prompt}
        self._log.add(event, len(prompt))

    def steered(self, blocks: list[JsonObject]) -> None:
        text = text_of_prompt(blocks)
        self._log.add({"type": "steered", "text": text}, len(text))

    def on_result(self, result: ResultMessage) -> None:
        """A prompt has its last result. A turn with a series of prompts has several."""
        self._cost_usd += result.cost_usd
        if result.termination_reason is TerminationReason.ERROR:
            self._retract(None)

    def turn_finished(self, result: ResultMessage | None, error: BaseException | None) -> None:
        event: JsonObject = {"type": "turn_finished", "cost_usd": self._cost_usd}
        if result is not None:
            event["termination_reason"] = result.termination_reason
            event["result"] = result.result
            event["structured_output"] = result.structured_output
            event["session_id"] = result.session_id
            if error is None and result.termination_reason is TerminationReason.ERROR:
                error = result._error()
        if error is not None:
            event["error"], event["error_type"] = str(error), type(error).__name__
            if result is None or result.success:
                event["termination_reason"] = TerminationReason.ERROR
        self._log.close(event)

    # Messages. `on_delta` and `on_message` return the main agent's new text, for `Turn.text`.

    def on_delta(self, event: JsonObject, parent: str | None) -> str:
        """Take the `event` of a `StreamEvent`."""
        delta = event.get("delta")
        if type(delta) is dict and parent is None and (fields := self._main_text):
            text = delta.get("text")
            if text and type(text) is str:  # Nearly every delta only goes on from the last.
                self._log.add_delta(fields, text)
                return text
        if type(delta) is not dict:
            if event.get("type") == "message_start":
                self._retract(parent)
                message_id = text_or_none(mapping(event.get("message")).get("id"))
                self._streams[parent] = _Stream(message_id)
            return ""
        kind = "text" if "text" in delta else "thinking"
        text = delta.get(kind)
        if not text or type(text) is not str:
            return ""
        stream = self._streams.setdefault(parent, _Stream())
        origin = {"message_id": stream.message_id, "parent_tool_use_id": parent}
        fields = stream.kinds.setdefault(kind, {"type": kind, **origin})
        stream.unconfirmed = True
        self._log.add_delta(fields, text)
        if kind != "text" or parent is not None:
            return ""
        self._main_text = fields
        return self._mark_start(text, stream.message_id)

    def on_message(self, message: Message, size: int) -> str:
        if isinstance(message, StreamEvent):
            return self.on_delta(message.event, message.parent_tool_use_id)
        if isinstance(message, AssistantMessage):
            return self._on_reply(message, size)
        if isinstance(message, UserMessage):
            for result in message.tool_results:
                if call := self._calls.pop(result.tool_use_id, None):
                    self._finished.add(result.tool_use_id)
                    text = result.text
                    event = {"type": "tool_finished", "text": text, "is_error": result.is_error}
                    self._log.add(event | call, len(text))
        elif isinstance(message, APIRetryMessage):
            self._retract(message.parent_tool_use_id)
        return ""

    def _on_reply(self, message: AssistantMessage, size: int) -> str:
        parent = message.parent_tool_use_id
        stream, self._main_text = self._streams.get(parent, _Stream()), None
        if message.error is None and stream.message_id in (message.message_id, None):
            stream.unconfirmed = False
            streamed = set(stream.kinds)
        else:
            self._retract(parent)
            streamed = set()
        if message.error is not None:  # The text is the CLI's report of a failure.
            return ""

        origin = {"message_id": message.message_id, "parent_tool_use_id": parent}
        for block in message.content:
            if isinstance(block, ToolUseBlock):
                self._finished.discard(block.id)  # Some providers use an id again.
                self._start(ToolUse(block.id, block.name, block.input, parent_id=parent), size)
                size = 0  # The whole message is counted once.
            elif isinstance(block, TextBlock | ThinkingBlock) and block.type not in streamed:
                text = block.text if isinstance(block, TextBlock) else block.thinking
                if text:
                    self._log.add({"type": block.type, "text": text, **origin}, len(text))
        if parent is not None or "text" in streamed:
            return ""
        return self._mark_start(message.text, message.message_id)

    def _mark_start(self, text: str, message_id: str | None) -> str:
        if not text or (message_id is not None and message_id == self._reply_id):
            return text
        self._reply_id = message_id
        return ReplyStart(text)

    def _retract(self, parent: str | None) -> None:
        """An agent's stream is over. Whatever it gave that never came whole is void."""
        stream, self._main_text = self._streams.pop(parent, None), None
        if stream is not None and stream.unconfirmed:
            origin = {"message_id": stream.message_id, "parent_tool_use_id": parent}
            self._log.add({"type": "retracted", **origin})

    # Tool calls. All but `_start` make up the `NarratorView` protocol.

    def _start(self, call: ToolUse, size: int = 0) -> JsonObject:
        """Announce a call unless that has been done, and return the fields that name it.

        A request about a call can overtake the model's message, so either may come here first.
        """
        if known := self._calls.get(call.id or ""):
            return known
        named = {
            "tool_use_id": call.id or "",
            "tool_name": call.name.removeprefix(LOCAL_PREFIX),
            "parent_tool_use_id": call.parent_id,
        }
        # Typed output is the answer, and no action.
        if call.id and call.id not in self._finished and call.name != OUTPUT_TOOL:
            self._calls[call.id] = named
            self._log.add({"type": "tool_started", "tool_input": dict(call.input), **named}, size)
        return named

    def tool_progress(self, call: ToolUse, text: str) -> None:
        if call.id not in self._finished:
            self._log.add({"type": "tool_progress", "text": text, **self._start(call)}, len(text))

    def approval_asked(self, call: ToolUse) -> str:
        request_id = call.id or str(uuid.uuid4())
        event = {"type": "approval_asked", "request_id": request_id, **self._start(call)}
        if call.name == QUESTION_TOOL:
            event["type"], event["questions"] = "question_asked", call.input.get("questions", [])
        else:
            event["tool_input"] = call.input.copy()
        self._log.add(event)
        return request_id

    def answered(self, call: ToolUse, request_id: str, outcome: Outcome) -> None:
        event = {"type": "answered", "request_id": request_id, "outcome": outcome}
        self._log.add(event | self._start(call))

    def policy_decision(self, call: ToolUse, decision: str, reason: str) -> None:
        event = {"type": "policy_decision", "decision": decision, "reason": reason}
        self._log.add(event | self._start(call))
