"""A turn's events as the chunks of the Vercel AI SDK's UI message stream. There is no I/O here.

The client sends an approval by itself only if the call is in the message's last *step*, and every
other call of that step has its result. But a model often makes several calls at once, and the CLI
asks about them one at a time. So while one call is unfinished, the next is held back until there
is news of it, and a call that asks gets a step of its own if it needs one.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .._api.chats.values import ChatText, ChatToolCall
from .._base.json import JsonObject
from ..events import (
    AnsweredEvent,
    Event,
    TextEvent,
    ThinkingEvent,
    ToolFinishedEvent,
    ToolStartedEvent,
    TurnFinishedEvent,
)
from ._runs import Asked, Chunks

KINDS = {"text": "text", "thinking": "reasoning"}
NO_RESULT = "The turn ended before this call had a result."


def metadata_of(ending: TurnFinishedEvent) -> JsonObject:
    names = {"termination_reason", "cost_usd", "structured_output"}
    return ending.model_dump(mode="json", include=names, exclude_none=True)


def input_of(request: Asked) -> JsonObject:
    if request.type == "approval_asked":
        return request.tool_input
    return {"questions": [q.model_dump(mode="json", by_alias=True) for q in request.questions]}


class AiSdkStream:
    headers: Mapping[str, str] = {"x-vercel-ai-ui-message-stream": "v1"}
    last_line: str | None = "[DONE]"

    def __init__(
        self, message_id: str | None, earlier: Sequence[ChatText | ChatToolCall] = ()
    ) -> None:
        """With no `message_id`, the client adds to the message that it has.

        `earlier` is the reply so far, for a client that has nothing of it. It is used if the turn
        carries on from a durable approval, since its events then begin in mid-reply.
        """
        self._message_id = message_id
        self._earlier = earlier
        self._open_text: tuple[str, str] | None = None
        """The kind and the id of the part that is being written."""
        self._step_message: str | None = None
        """The model's message whose text began this step."""
        self._step_calls: set[str] = set()
        self._held_back: dict[str, ToolStartedEvent] = {}
        self._unfinished: set[str] = set()
        """The calls that the client has been shown, and that have no result."""
        self._denied: set[str] = set()
        self._approvals: set[str] = set()

    def begin(self) -> Chunks:
        yield {"type": "start"} | ({"messageId": self._message_id} if self._message_id else {})

    def take(self, event: Event) -> Chunks:
        if event.type == "text" or event.type == "thinking":
            if event.parent_tool_use_id is None:
                yield from self._write(event)
        elif event.type == "retracted":
            is_this_step = event.message_id == self._step_message and not self._step_calls
            if is_this_step and event.parent_tool_use_id is None:
                self._open_text = None
                yield {"type": "reset-step"}
        elif event.type == "tool_started":
            if event.tool_use_id not in self._unfinished:
                self._held_back[event.tool_use_id] = event
                yield from self._show_next_call()
        elif event.type == "tool_progress":
            progress = {"toolCallId": event.tool_use_id, "text": event.text}
            yield {"type": "data-progress", "data": progress, "transient": True}
        elif isinstance(event, Asked):
            yield from self._ask(event)
        elif event.type == "answered":
            yield from self._note_answer(event)
        elif event.type == "tool_finished":
            yield from self._finish_call(event)
        elif event.type == "turn_finished":
            yield from self._end_text()
            if event.termination_reason != "awaiting_approval":
                for call_id in sorted(self._unfinished):
                    yield _result(call_id, NO_RESULT, is_error=True)
            yield {"type": "message-metadata", "messageMetadata": metadata_of(event)}

    def pause(self, request: Asked) -> Chunks:
        yield {"type": "finish", "finishReason": "tool-calls"}

    def finish(self, ending: TurnFinishedEvent) -> Chunks:
        if ending.termination_reason == "interrupted":
            yield {"type": "abort"}
        else:
            yield {"type": "finish", "finishReason": "stop"}

    def fail(self, text: str, code: str) -> Chunks:
        yield {"type": "error", "errorText": text}

    def _write(self, event: TextEvent | ThinkingEvent) -> Chunks:
        kind = KINDS[event.type]
        if event.message_id != self._step_message:
            yield from self._start_step(event.message_id)
        if self._open_text is None or self._open_text[0] != kind:
            yield from self._end_text()
            self._open_text = kind, str(event.id)
            yield {"type": f"{kind}-start", "id": str(event.id)}
        yield {"type": f"{kind}-delta", "id": self._open_text[1], "delta": event.text}

    def _end_text(self) -> Chunks:
        if self._open_text is not None:
            (kind, part_id), self._open_text = self._open_text, None
            yield {"type": f"{kind}-end", "id": part_id}

    def _start_step(self, message_id: str | None) -> Chunks:
        yield from self._end_text()
        self._step_message, self._step_calls = message_id, set()
        yield {"type": "start-step"}

    def _show(self, call_id: str, name: str, tool_input: Any, *, is_ours: bool = True) -> Chunks:
        yield from self._end_text()
        self._held_back.pop(call_id, None)
        self._unfinished.add(call_id)
        self._step_calls.add(call_id)
        yield _call(call_id, name, tool_input, is_ours=is_ours)

    def _show_next_call(self) -> Chunks:
        if self._held_back and not self._unfinished:
            call = next(iter(self._held_back.values()))
            if call.tool_use_id in self._step_calls:  # Some providers repeat their ids.
                yield from self._start_step(None)
            yield from self._show(call.tool_use_id, call.tool_name, call.tool_input)

    def _ask(self, request: Asked) -> Chunks:
        call_id, is_approval = request.tool_use_id, request.type == "approval_asked"
        if (self._step_calls & self._unfinished) - {call_id}:
            yield from self._start_step(None)
        # The input is sent again, since a guard may have changed it. A form is a tool of the
        # client's own, whose output is the answers.
        yield from self._show(call_id, request.tool_name, input_of(request), is_ours=is_approval)
        if is_approval:
            self._approvals.add(request.request_id)
            yield {
                "type": "tool-approval-request",
                "approvalId": request.request_id,
                "toolCallId": call_id,
            }

    def _note_answer(self, event: AnsweredEvent) -> Chunks:
        call_id = event.tool_use_id
        if event.outcome == "denied":
            self._denied.add(call_id)
        if event.request_id in self._approvals:
            if event.outcome != "withdrawn":
                yield {
                    "type": "tool-approval-response",
                    "approvalId": event.request_id,
                    "approved": event.outcome != "denied",
                }
        elif call_id not in self._unfinished and event.outcome != "withdrawn":
            # An earlier turn held this call, and this one carries on from it.
            yield from self._repeat_earlier(event.request_id)
            self._unfinished.add(call_id)
            self._step_calls.add(call_id)

    def _repeat_earlier(self, request_id: str) -> Chunks:
        """Up to the held call, and the calls that were made along with it."""
        is_past_held = False
        for number, part in enumerate(self._earlier):
            if isinstance(part, ChatToolCall):
                if part.request_id == request_id:
                    is_past_held = True
                    yield _call(part.tool_use_id, part.tool_name, part.tool_input)
                elif part.result is not None:
                    yield _call(part.tool_use_id, part.tool_name, part.tool_input)
                    yield _result(part.tool_use_id, part.result, is_error=part.is_error)
            elif is_past_held:
                return
            elif part.parent_tool_use_id is None:
                kind, part_id = KINDS[part.type], f"earlier-{number}"
                yield {"type": f"{kind}-start", "id": part_id}
                yield {"type": f"{kind}-delta", "id": part_id, "delta": part.text}
                yield {"type": f"{kind}-end", "id": part_id}

    def _finish_call(self, event: ToolFinishedEvent) -> Chunks:
        call_id = event.tool_use_id
        if (call := self._held_back.get(call_id)) is not None:
            yield from self._show(call_id, call.tool_name, call.tool_input)
        if call_id not in self._unfinished:
            return
        self._unfinished.remove(call_id)
        if call_id in self._denied:
            self._denied.remove(call_id)
            yield {"type": "tool-output-denied", "toolCallId": call_id}
        else:
            yield _result(call_id, event.text, is_error=event.is_error)
        yield from self._show_next_call()


def _call(call_id: str, name: str, tool_input: Any, *, is_ours: bool = True) -> JsonObject:
    return {
        "type": "tool-input-available",
        "toolCallId": call_id,
        "toolName": name,
        "input": tool_input,
        "providerExecuted": is_ours,
    }


def _result(call_id: str, text: str, *, is_error: bool) -> JsonObject:
    call = {"toolCallId": call_id, "providerExecuted": True}
    if is_error:
        return {"type": "tool-output-error", "errorText": text, **call}
    return {"type": "tool-output-available", "output": text, **call}
