"""pi's events as our messages. Nothing here fails."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._base.json import JsonObject, listing, mapping
from ..._types import messages as m
from ..._types.init_message import InitMessage
from ..._types.result import Tokens
from ..common.tally import usage_of

_STATUS = re.compile(r"(?:[\w .-]{0,80}\()?([45]\d\d)\b")
STOPS = {"stop": "end_turn", "toolUse": "tool_use", "length": "max_tokens"}
TOKENS = {
    "input": "input",
    "output": "output",
    "cacheRead": "cache_read",
    "cacheWrite": "cache_write",
}
_STREAMED = {
    "text": ("text", "text_delta", "text"),
    "thinking": ("thinking", "thinking_delta", "thinking"),
    "toolcall": ("tool_use", "input_json_delta", "partial_json"),
}
_MESSAGES: dict[str, type[m.Message]] = {
    "assistant": m.AssistantMessage,
    "user": m.UserMessage,
    "init": InitMessage,
    "api_retry": m.APIRetryMessage,
    "compact_boundary": m.CompactBoundaryMessage,
}


def message(fields: JsonObject) -> m.Message:
    """Takes what a function below has returned, or an event of pi's that we do not know."""
    kind = fields.get("subtype" if fields.get("type") == "system" else "type")
    return _MESSAGES.get(str(kind), m.UnknownMessage)._from_wire(fields)


def status_in(error: object) -> int | None:
    """The HTTP status of a failure, which pi gives only in words."""
    if found := _STATUS.match(str(error)):
        return int(found[1])
    return 401 if str(error).startswith("No API key") else None


def is_shown(reply: JsonObject) -> bool:
    """pi also makes a reply of each failed request, and of each that was stopped at once."""
    return bool(reply.get("content")) and reply.get("stopReason") != "error"


def assistant(message: JsonObject, message_id: str) -> JsonObject:
    stop = str(message.get("stopReason"))
    return {
        "type": "assistant",
        "content": blocks(message),
        "model": message.get("model"),
        "message_id": message_id,
        "stop_reason": STOPS.get(stop, stop),
        "usage": usage_of(tokens(message.get("usage"))),
    }


def tool_result(message: JsonObject) -> JsonObject:
    block = {
        "type": "tool_result",
        "tool_use_id": message.get("toolCallId"),
        "content": blocks(message),
        "is_error": message.get("isError") is True,
    }
    return {"type": "user", "content": [block], "tool_use_result": message.get("details")}


def stream_events(update: JsonObject) -> Iterator[JsonObject]:
    kind, _, phase = str(update.get("type")).partition("_")
    if kind not in _STREAMED:
        return
    block, delta, field = _STREAMED[kind]
    at = {"index": update.get("contentIndex")}
    if phase == "start":
        call: JsonObject = {"id": update.get("id"), "name": update.get("toolName"), "input": {}}
        empty = call if kind == "toolcall" else {field: ""}
        yield {"type": "content_block_start", **at, "content_block": {"type": block, **empty}}
    elif phase == "delta":
        added = {"type": delta, field: update.get("delta")}
        yield {"type": "content_block_delta", **at, "delta": added}
    elif phase == "end":
        yield {"type": "content_block_stop", **at}


def retry(frame: JsonObject) -> JsonObject:
    return {
        "type": "system",
        "subtype": "api_retry",
        "attempt": frame.get("attempt"),
        "max_retries": frame.get("maxAttempts"),
        "retry_delay_ms": frame.get("delayMs"),
        "error_status": status_in(frame.get("errorMessage")),
        "error": frame.get("errorMessage"),
    }


def compaction(frame: JsonObject) -> JsonObject:
    trigger = "manual" if frame.get("reason") == "manual" else "auto"
    facts = {"trigger": trigger, "pre_tokens": mapping(frame.get("result")).get("tokensBefore")}
    return {"type": "system", "subtype": "compact_boundary", "compact_metadata": facts}


def tokens(usage: object) -> Tokens:
    counts = {ours: mapping(usage).get(theirs) for theirs, ours in TOKENS.items()}
    return Tokens(**{name: count for name, count in counts.items() if type(count) is int})


def blocks(message: JsonObject) -> list[JsonObject]:
    return [_block(mapping(block)) for block in listing(message.get("content"))]


def _block(block: JsonObject) -> JsonObject:
    match block.get("type"):
        case "toolCall":
            rest = {key: value for key, value in block.items() if key != "arguments"}
            return rest | {"type": "tool_use", "input": block.get("arguments")}
        case "thinking":
            return block | {"signature": block.get("thinkingSignature", "")}
        case "image":
            source = {"media_type": block.get("mimeType"), "data": block.get("data")}
            return {"type": "image", "source": {"type": "base64", **source}}
    return block
