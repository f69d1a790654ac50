"""A chat's events, folded into what people saw. There is no I/O here."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..._base.json import JsonObject
from ...events import TurnFinishedEvent
from ...events._models import build
from .state import ASKING, ChatState
from .values import ChatBubble, ChatHistory, ChatText, ChatToolCall


def history_of(chat_id: str, state: ChatState, events: Sequence[JsonObject]) -> ChatHistory:
    """`events` are all that the chat has had. They may be newer than `state`."""
    fold = _Fold(events)
    # An answer that has been accepted is not to be asked for again, though no event says so yet.
    known = (*state.requests.values(), *(job.decides for job in state.jobs if job.decides))
    answered = {request.event["request_id"] for request in known if request.answer}
    requests: list[Any] = [build(e) for key, e in fold.open.items() if key not in answered]
    queued = [job for job in state.queue if job.prompt_id not in fold.started]

    info = state.info(chat_id)
    if queued and fold.running is None:
        info.status = "queued"
    elif requests:
        info.status = "waiting"
    else:
        info.status = "running" if fold.running else "idle"
    return ChatHistory(
        **dict(info),
        bubbles=fold.bubbles,
        requests=requests,
        queued=[_said(job.prompt_id, job.text) for job in queued if job.decides is None],
        running_prompt_id=fold.running,
        last_event_id=events[-1]["id"] if events else 0,
    )


def _said(prompt_id: str, text: str) -> ChatBubble:
    return ChatBubble(role="user", prompt_id=prompt_id, parts=[ChatText(text=text)])


class _Fold:
    def __init__(self, events: Iterable[JsonObject]) -> None:
        self.bubbles: list[ChatBubble] = []
        self.open: dict[str, JsonObject] = {}
        """The event of each request that is open."""
        self.started: set[str] = set()
        self.running: str | None = None
        self._calls: dict[str, ChatToolCall] = {}
        """The latest call with each id."""
        self._turn_begins_at = 0
        """The place among the bubbles of the running turn's first."""
        for event in events:
            self._take(event)

    def _take(self, event: JsonObject) -> None:
        call = self._calls.get(event.get("tool_use_id", ""))
        match event["type"]:
            case "turn_started":
                self._start_turn(event)
            case "steered":
                self.bubbles.append(_said(event["prompt_id"], event["text"]))
            case "text" | "thinking":
                self._add_text(ChatText.model_validate(event))
            case "retracted":
                self._retract(event)
            case "tool_started":
                # A held call starts again in the turn that carries out the answer to it.
                is_resumed = call and call.result is None and self._is_in_this_turn(call)
                if not is_resumed:
                    call = ChatToolCall.model_validate(event | {"type": "tool_call"})
                    self._calls[call.tool_use_id] = call
                    self._reply().parts.append(call)
            case "tool_finished" if call:
                call.result, call.is_error = event["text"], event["is_error"]
            case kind if kind in ASKING:
                self.open[event["request_id"]] = event
                if call:  # A guard may have changed the input since the model gave it.
                    call.request_id = event["request_id"]
                    call.tool_input = event.get("tool_input", call.tool_input)
            case "answered":
                self.open.pop(event["request_id"], None)
                if call:
                    call.outcome = event["outcome"]
                    call.tool_input = event.get("tool_input", call.tool_input)
            case "turn_finished":
                self._reply().ending = TurnFinishedEvent.model_validate(event)
                self.running = None

    def _start_turn(self, event: JsonObject) -> None:
        self.running = event["prompt_id"]
        self.started.add(event["prompt_id"])
        if event["resumes"]:
            self._reply().ending = None
        else:
            self._turn_begins_at = len(self.bubbles)
            self.bubbles.append(_said(event["prompt_id"], event["prompt"]))

    def _reply(self) -> ChatBubble:
        if (last := self.bubbles[-1]).role == "user":
            self.bubbles.append(ChatBubble(role="assistant", prompt_id=last.prompt_id))
        return self.bubbles[-1]

    def _is_in_this_turn(self, call: ChatToolCall) -> bool:
        bubbles = self.bubbles[self._turn_begins_at :]
        return any(part is call for bubble in bubbles for part in bubble.parts)

    def _add_text(self, new: ChatText) -> None:
        parts = self._reply().parts
        # Subagents speak at the same time, so the last part need not be this speaker's.
        own = (p for p in reversed(parts) if p.parent_tool_use_id == new.parent_tool_use_id)
        last = next(own, None)
        if isinstance(last, ChatText) and (last.type, last.message_id) == (
            new.type,
            new.message_id,
        ):
            last.text += new.text
        else:
            parts.append(new)

    def _retract(self, event: JsonObject) -> None:
        void = event["message_id"], event["parent_tool_use_id"]
        for bubble in self.bubbles[self._turn_begins_at :]:
            if bubble.role == "assistant":
                bubble.parts = [
                    part
                    for part in bubble.parts
                    if isinstance(part, ChatToolCall)
                    or (part.message_id, part.parent_tool_use_id) != void
                ]
