"""The route for AG-UI. A thread is a chat, and an approval or a form is an interrupt.

The client sends its whole history with each run. Only the last message is read, if it is the
user's. The rest is sent back unread, when void text has to be taken out of the client's list.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field
from starlette.responses import Response

from .._base.errors import ApprovalError, invalid
from .._base.json import JsonObject, dumps
from .._types.prompts import Document, Image
from ..events import Event, TextEvent, ThinkingEvent, TurnFinishedEvent
from ._access import Visit
from ._bodies import Answer, TheirBody, attachment, parse
from ._runs import Asked, Chunks, RunResponse, run_answer, run_prompt

_APPROVAL_SCHEMA = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
}


class _Source(TheirBody):
    type: Literal["data"]
    value: str
    mime_type: str


class _Part(TheirBody):
    type: Literal["text", "image", "document"]
    text: str = ""
    source: _Source | None = None

    def content(self) -> str | Image | Document:
        if self.type == "text":
            return self.text
        if self.source is None:
            raise invalid("source", f"a part of the type {self.type} needs one")
        return attachment(f"data:{self.source.mime_type};base64,{self.source.value}")


class _UserMessage(TheirBody):
    content: str | list[_Part]


class _Resume(TheirBody):
    interrupt_id: str
    status: Literal["resolved", "cancelled"]
    payload: Any = None


class _Body(TheirBody):
    thread_id: str
    run_id: str
    messages: list[dict[str, Any]] = Field(default_factory=list)
    tools: list[Any] = Field(default_factory=list)
    context: list[Any] = Field(default_factory=list)
    resume: list[_Resume] = Field(default_factory=list, max_length=1)


async def run(visit: Visit) -> Response:
    body = await visit.body(_Body)
    key, entry = visit.key(body.thread_id), next(iter(body.resume), None)
    if body.tools or body.context:
        name = "tools" if body.tools else "context"
        raise invalid(name, "the agent takes none from a client; leave it empty")

    has_prompt = bool(body.messages) and body.messages[-1].get("role") == "user"
    if has_prompt and (entry is None or entry.status == "cancelled"):
        content = parse(_UserMessage, body.messages[-1], "the last message").content
        prompt = content if isinstance(content, str) else [part.content() for part in content]
        started = await run_prompt(visit, key, prompt)
    elif entry is None or has_prompt:
        raise invalid("messages", "expected a user's message last, or else a resume")
    else:
        history = await visit.chats.history(key)
        request = next((r for r in history.requests if r.request_id == entry.interrupt_id), None)
        if request is None:
            raise ApprovalError("The interrupt is not open.")
        payload = entry.payload if entry.status == "resolved" else {"approved": False}
        reply = parse(Answer, payload, "payload").reply()
        started = await run_answer(visit, history, request, reply)
    return RunResponse(visit, started, _Events(body, started.prompt_id))


class _Events:
    headers: Mapping[str, str] = {}
    last_line: str | None = None

    def __init__(self, body: _Body, prompt_id: str) -> None:
        self._run = {"threadId": body.thread_id, "runId": body.run_id}
        self._prompt_id = prompt_id
        self._messages = {str(message.get("id")): message for message in body.messages}
        """What the client has, by id."""
        self._sources: dict[str, str | None] = {}
        """For each message of text in this turn, the model's message that it came from."""
        self._open: JsonObject | None = None
        """The message that is being written."""
        self._calls: dict[str, str] = {}
        """For each call that has no result, the id of the message that has it."""

    def begin(self) -> Chunks:
        yield {"type": "RUN_STARTED", **self._run}

    def take(self, event: Event) -> Chunks:
        new_id = f"{self._prompt_id}-{event.id}"
        if event.type == "text" or event.type == "thinking":
            if event.parent_tool_use_id is None:
                yield from self._write(event, new_id)
        elif event.type == "retracted" and event.parent_tool_use_id is None:
            yield from self._end_text()
            for message_id, source in self._sources.items():
                if source == event.message_id:
                    self._messages.pop(message_id, None)
            yield {"type": "MESSAGES_SNAPSHOT", "messages": list(self._messages.values())}
        elif event.type == "tool_started" and event.tool_use_id not in self._calls:
            yield from self._call(event.tool_use_id, event.tool_name, event.tool_input, new_id)
        elif event.type == "tool_progress":
            progress = {"toolCallId": event.tool_use_id, "text": event.text}
            yield {"type": "CUSTOM", "name": "progress", "value": progress}
        elif event.type == "answered" and event.outcome != "withdrawn":
            # If an earlier turn held this call, it starts again, and the client has it already.
            self._calls.setdefault(event.tool_use_id, new_id)
        elif event.type == "tool_finished":
            self._calls.pop(event.tool_use_id, None)
            result = {"toolCallId": event.tool_use_id, "content": event.text, "role": "tool"}
            self._messages[new_id] = {"id": new_id, **result}
            yield {"type": "TOOL_CALL_RESULT", "messageId": new_id, **result}
        elif event.type == "approval_asked":
            # The input is sent again, since a guard may have changed it.
            message_id = self._calls.get(event.tool_use_id, new_id)
            yield from self._call(event.tool_use_id, event.tool_name, event.tool_input, message_id)
        elif event.type in ("question_asked", "turn_finished"):
            yield from self._end_text()

    def pause(self, request: Asked) -> Chunks:
        interrupt: JsonObject = {"id": request.request_id, "toolCallId": request.tool_use_id}
        if request.type == "approval_asked":
            interrupt |= {"reason": "tool_call", "message": f"Allow {request.tool_name}?"}
            interrupt["responseSchema"] = _APPROVAL_SCHEMA
        else:
            questions = [question.question for question in request.questions]
            interrupt |= {"reason": "input_required", "message": "\n".join(questions)}
            interrupt["responseSchema"] = _form_schema(questions)
        outcome = {"type": "interrupt", "interrupts": [interrupt]}
        yield {"type": "RUN_FINISHED", **self._run, "outcome": outcome}

    def finish(self, ending: TurnFinishedEvent) -> Chunks:
        kind = "cancelled" if ending.termination_reason == "interrupted" else "success"
        output = ending.structured_output
        result = {} if output is None else {"result": output}
        yield {"type": "RUN_FINISHED", **self._run, "outcome": {"type": kind}, **result}

    def fail(self, text: str, code: str) -> Chunks:
        yield {"type": "RUN_ERROR", "message": text, "code": code}

    def _write(self, event: TextEvent | ThinkingEvent, new_id: str) -> Chunks:
        role, kind = ("assistant", "TEXT") if event.type == "text" else ("reasoning", "REASONING")
        last = self._open
        if last is None or (last["role"], self._sources[last["id"]]) != (role, event.message_id):
            yield from self._end_text()
            last = self._open = self._messages[new_id] = {"id": new_id, "role": role, "content": ""}
            self._sources[new_id] = event.message_id
            if role == "reasoning":
                yield {"type": "REASONING_START", "messageId": new_id}
            yield {"type": f"{kind}_MESSAGE_START", "messageId": new_id, "role": role}
        last["content"] += event.text
        yield {"type": f"{kind}_MESSAGE_CONTENT", "messageId": last["id"], "delta": event.text}

    def _end_text(self) -> Chunks:
        last, self._open = self._open, None
        if last is not None and last["role"] == "assistant":
            yield {"type": "TEXT_MESSAGE_END", "messageId": last["id"]}
        elif last is not None:
            yield {"type": "REASONING_MESSAGE_END", "messageId": last["id"]}
            yield {"type": "REASONING_END", "messageId": last["id"]}

    def _call(self, call_id: str, name: str, tool_input: JsonObject, message_id: str) -> Chunks:
        yield from self._end_text()
        function = {"name": name, "arguments": dumps(tool_input)}
        call = {"id": call_id, "type": "function", "function": function}
        self._calls[call_id] = message_id
        self._messages[message_id] = {"id": message_id, "role": "assistant", "toolCalls": [call]}
        yield {
            "type": "TOOL_CALL_START",
            "toolCallId": call_id,
            "toolCallName": name,
            "parentMessageId": message_id,
        }
        yield {"type": "TOOL_CALL_ARGS", "toolCallId": call_id, "delta": function["arguments"]}
        yield {"type": "TOOL_CALL_END", "toolCallId": call_id}


def _form_schema(questions: list[str]) -> JsonObject:
    answer = {"type": ["string", "array"], "items": {"type": "string"}}
    properties = dict.fromkeys(questions, answer)
    answers = {"type": "object", "properties": properties, "required": questions}
    return {"type": "object", "properties": {"answers": answers}, "required": ["answers"]}
