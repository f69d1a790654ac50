"""A scripted reply in the format of Anthropic's Messages API."""

from __future__ import annotations

import json
import uuid
from collections.abc import Iterable, Iterator

from .._base.json import JsonObject
from ._request import ModelRequest
from ._script import Block, HttpError, Text, Thinking, ToolCall, Usage

_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def error(failure: HttpError) -> JsonObject:
    kind = _ERRORS.get(failure.status, "api_error")
    return {"type": "error", "error": {"type": kind, "message": failure.message}}


def whole(request: ModelRequest, blocks: Iterable[Block], usage: Usage) -> JsonObject:
    content = [_render(block, request)[0] for block in blocks]
    return _message(request, usage) | {"content": content, "stop_reason": _stop_reason(content)}


def stream(request: ModelRequest, blocks: Iterable[Block], usage: Usage) -> Iterator[JsonObject]:
    yield {"type": "message_start", "message": _message(request, Usage(usage.input_tokens, 1))}
    content = []
    for index, block in enumerate(blocks):
        full, empty, deltas = _render(block, request)
        content.append(full)
        yield {"type": "content_block_start", "index": index, "content_block": full | empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": _stop_reason(content), "stop_sequence": None},
        "usage": {"output_tokens": usage.output_tokens},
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
        "usage": {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens},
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
            arguments = dict(block.input)
            full = {"type": "tool_use", "id": block._id(), "name": block._name(request.tools)}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(arguments)}]
            return full | {"input": arguments}, {"input": {}}, deltas
