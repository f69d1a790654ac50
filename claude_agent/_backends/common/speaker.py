"""Makes messages in Claude Code's form, for a CLI that sends only pieces of text and calls."""

from __future__ import annotations

import uuid
from collections.abc import Callable

from ..._base.json import JsonObject
from ..._protocol.reports import Report, Streaming
from ..._protocol.setup import Setup
from ..._types.init_message import InitMessage
from ..._types.messages import (
    APIRetryMessage,
    AssistantMessage,
    Message,
    StreamEvent,
    UserMessage,
)
from .tally import Tally


class Speaker:
    """Gathers the pieces of one reply. They are streamed at once, and sent whole at its end."""

    def __init__(self, setup: Setup, tally: Tally, emit: Callable[[Report], None]) -> None:
        self.session_id: str | None = None
        self._streams = setup.options.include_partial_messages
        self._follows_stream = setup.follows_stream
        self._tally = tally
        self._emit = emit
        self._message_id = ""
        self._blocks: list[tuple[str, list[str]]] = []
        """The kind and the pieces of each block of the open reply."""

    def say(self, kind: type[Message], fields: JsonObject) -> None:
        ids = {"uuid": str(uuid.uuid4()), "session_id": self.session_id}
        self._emit(kind._from_wire(ids | fields))

    def open_turn(self, facts: JsonObject) -> None:
        """`facts` are more fields of the `InitMessage`, such as `tools` and `cwd`."""
        notice = {"type": "system", "subtype": "init", "model": self._tally.model}
        self.say(InitMessage, notice | facts)

    def add(self, kind: str, piece: str) -> None:
        """Add to the reply. `kind` is "text" or "thinking"."""
        if self._follows_stream:
            self._emit(Streaming())
        if not self._blocks or self._blocks[-1][0] != kind:
            self._start_block(kind)
        self._blocks[-1][1].append(piece)
        if self._streams:
            delta = {"type": f"{kind}_delta", kind: piece}
            self._stream("content_block_delta", index=len(self._blocks) - 1, delta=delta)

    def end_reply(self, *calls: JsonObject, stop_reason: str | None = None) -> None:
        """Send what there is of the reply. Each call has an `id`, a `name` and an `input`."""
        content: list[JsonObject] = [
            {"type": kind, kind: "".join(pieces)} for kind, pieces in self._blocks
        ]
        if not content and not calls:
            return
        if content:
            self._stream("content_block_stop", index=len(content) - 1)
        self._tally.text = "".join(block.get("text", "") for block in content)
        fields: JsonObject = {
            "type": "assistant",
            "content": [*content, *({"type": "tool_use", **call} for call in calls)],
            "model": self._tally.model,
            "message_id": self._message_id if content else str(uuid.uuid4()),
            "stop_reason": stop_reason or ("tool_use" if calls else None),
        }
        self._blocks = []
        self.say(AssistantMessage, fields)
        if content:
            self._stream("message_stop")

    def discard_reply(self) -> None:
        """The request has failed. What was streamed is retracted by whatever comes next."""
        self._blocks = []

    def retry(self, attempt: int, error: str, **more: object) -> None:
        """`more` may have `error_status`, `max_retries` and `retry_delay_ms`."""
        self.discard_reply()
        notice = {"type": "system", "subtype": "api_retry", "attempt": attempt, "error": error}
        self.say(APIRetryMessage, notice | more)

    def tool_result(self, call_id: str, content: list[JsonObject], *, is_error: bool) -> None:
        block = {"type": "tool_result", "tool_use_id": call_id, "content": content}
        self.say(UserMessage, {"type": "user", "content": [block | {"is_error": is_error}]})

    def _start_block(self, kind: str) -> None:
        if self._blocks:
            self._stream("content_block_stop", index=len(self._blocks) - 1)
        else:
            self._message_id = str(uuid.uuid4())
            opening = {"id": self._message_id, "model": self._tally.model}
            self._stream("message_start", message=opening)
        empty = {"type": kind, kind: ""}
        self._stream("content_block_start", index=len(self._blocks), content_block=empty)
        self._blocks.append((kind, []))

    def _stream(self, kind: str, **fields: object) -> None:
        if self._streams:
            event = {"type": kind, **fields}
            self._emit(StreamEvent._from_wire({"event": event, "session_id": self.session_id}))
