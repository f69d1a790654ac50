"""A scripted reply in the format of Anthropic's Messages API."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from dataclasses import replace

from .._base.json import JsonObject
from ._playback import Playback, UnfinishedCall
from ._request import ModelRequest
from ._script import Block, HttpError, Text, Thinking, ToolCall, Usage

_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def error(failure: HttpError) -> JsonObject:
    kind = _ERRORS.get(failure.status, "api_error")
    return {"type": "error", "error": {"type": kind, "message": failure.message}}


def whole(request: ModelRequest, reply: Playback) -> JsonObject:
    content = [_render(block, request)[0] for block in reply.blocks()]
    reason = reply.reason or _stop_reason(content)
    return _message(request, reply.usage) | {"content": content, "stop_reason": reason}


def stream(request: ModelRequest, reply: Playback) -> Iterator[JsonObject]:
    so_far = replace(reply.usage, output_tokens=1)
    yield {"type": "message_start", "message": _message(request, so_far)}
    content = []
    for index, block in enumerate(reply.blocks()):
        full, empty, deltas = _render(block, request)
        content.append(full)
        yield {"type": "content_block_start", "index": index, "content_block": full | empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        if reply.closes(index):
            yield {"type": "content_block_stop", "index": index}
    if reply.failure is not None:
        yield error(reply.failure)
    if reply.breaks:
        return
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": reply.reason or _stop_reason(content), "stop_sequence": None},
        "usage": {"output_tokens": reply.usage.output_tokens},
    }
    yield {"type": "message_stop"}


def _message(request: ModelRequest, usage: Usage) -> JsonObject:
    return {
        "id": f"msg_{uuid.uuid4().hex[:24]}",
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
        },
    }


def _stop_reason(content: list[JsonObject]) -> str:
    return "tool_use" if any(block["type"] == "tool_use" for block in content) else "end_turn"


def _render(block: Block, request: ModelRequest) -> tuple[JsonObject, JsonObject, list[JsonObject]]:
    """The whole block, the fields that a stream leaves empty at first, and their deltas."""
    match block:
        case Text():
            deltas: list[JsonObject] = [{"type": "text_delta", "text": c} for c in block.chunks]
            return {"type": "text", "text": "".join(block.chunks)}, {"text": ""}, deltas
        case Thinking():
            deltas = [
                {"type": "thinking_delta", "thinking": block.text},
                {"type": "signature_delta", "signature": "scripted"},
            ]
            full: JsonObject = {"type": "thinking", "thinking": block.text, "signature": "scripted"}
            return full, {"thinking": "", "signature": ""}, deltas
        case ToolCall():
            arguments = {} if isinstance(block, UnfinishedCall) else dict(block.input)
            full = {"type": "tool_use", "id": block._id(), "name": block._name(request.tools)}
            deltas = [{"type": "input_json_delta", "partial_json": block._arguments()}]
            return full | {"input": arguments}, {"input": {}}, deltas
