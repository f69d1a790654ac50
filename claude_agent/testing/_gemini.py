"""A scripted reply in the format of Google's Gemini API."""

from __future__ import annotations

from collections.abc import Iterator

from .._base.json import JsonObject
from ._playback import Playback, UnfinishedCall
from ._request import ModelRequest
from ._script import HttpError, Text, Thinking, ToolCall, Usage

_FINISH_REASONS = {None: "STOP", "max_tokens": "MAX_TOKENS", "refusal": "SAFETY"}
_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}


def error(failure: HttpError) -> JsonObject:
    status = _STATUSES.get(failure.status, "INTERNAL")
    return {"error": {"code": failure.status, "message": failure.message, "status": status}}


def whole(request: ModelRequest, reply: Playback) -> JsonObject:
    return _last_chunk(request, reply, list(_parts(request, reply)))


def stream(request: ModelRequest, reply: Playback) -> Iterator[JsonObject]:
    for part in _parts(request, reply):
        yield _chunk(request, [part])
    if reply.failure is not None:
        yield error(reply.failure)
    if not reply.breaks:
        yield _last_chunk(request, reply, [{"text": ""}])


def _parts(request: ModelRequest, reply: Playback) -> Iterator[JsonObject]:
    for block in reply.blocks():
        match block:
            case Text():
                yield from ({"text": chunk} for chunk in block.chunks)
            case Thinking():
                yield {"text": block.text, "thought": True}
            case UnfinishedCall():
                pass  # This API sends a call whole, or not at all.
            case ToolCall():
                name = block._name(request.tools)
                yield {"functionCall": {"id": block._id(), "name": name, "args": dict(block.input)}}


def _chunk(request: ModelRequest, parts: list[JsonObject], **more: str) -> JsonObject:
    candidate = {"index": 0, "content": {"role": "model", "parts": parts}, **more}
    return {"candidates": [candidate], "modelVersion": request.model}


def _last_chunk(request: ModelRequest, reply: Playback, parts: list[JsonObject]) -> JsonObject:
    chunk = _chunk(request, parts, finishReason=_FINISH_REASONS[reply.reason])
    return chunk | {"usageMetadata": _usage(reply.usage)}


def _usage(usage: Usage) -> JsonObject:
    """Cached tokens count as part of the prompt, and writing to the cache is not told apart."""
    prompt = usage.input_tokens + usage.cache_read + usage.cache_write
    return {
        "promptTokenCount": prompt,
        "cachedContentTokenCount": usage.cache_read,
        "candidatesTokenCount": usage.output_tokens,
        "totalTokenCount": prompt + usage.output_tokens,
    }
