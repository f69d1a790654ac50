"""A scripted reply in OpenAI's formats: Chat Completions, and Responses."""

from __future__ import annotations

import json
import uuid
from collections.abc import Iterable, Iterator

from .._base.json import JsonObject
from ._request import ModelRequest
from ._script import Block, HttpError, Text, Thinking, ToolCall, Usage


def error(failure: HttpError) -> JsonObject:
    kind = "server_error" if failure.status >= 500 else "invalid_request_error"
    return {"error": {"type": kind, "message": failure.message, "code": None}}


class Chat:
    error = staticmethod(error)

    def whole(self, request: ModelRequest, blocks: Iterable[Block], usage: Usage) -> JsonObject:
        message: JsonObject = {"role": "assistant", "content": ""}
        for delta in self._deltas(request, blocks):
            for key, added in delta.items():
                message[key] = message[key] + added if key in message else added
        reason = "tool_calls" if "tool_calls" in message else "stop"
        choice = {"index": 0, "message": message, "finish_reason": reason}
        return self._head(request, "chat.completion") | self._usage(usage) | {"choices": [choice]}

    def stream(
        self, request: ModelRequest, blocks: Iterable[Block], usage: Usage
    ) -> Iterator[JsonObject | str]:
        head, reason = self._head(request, "chat.completion.chunk"), "stop"
        yield head | {"choices": [{"index": 0, "delta": {"role": "assistant"}}]}
        for delta in self._deltas(request, blocks):
            reason = "tool_calls" if "tool_calls" in delta else reason
            yield head | {"choices": [{"index": 0, "delta": delta}]}
        yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}
        yield head | self._usage(usage) | {"choices": []}
        yield "[DONE]"

    def _deltas(self, request: ModelRequest, blocks: Iterable[Block]) -> Iterator[JsonObject]:
        calls = 0
        for block in blocks:
            match block:
                case Text():
                    yield from ({"content": chunk} for chunk in block.chunks)
                case Thinking():
                    yield {"reasoning_content": block.text}
                case ToolCall():
                    call = {"index": calls, "id": block._id(), "type": "function"}
                    yield {"tool_calls": [call | {"function": _function(block, request)}]}
                    calls += 1

    def _head(self, request: ModelRequest, kind: str) -> JsonObject:
        return {"id": _id("chatcmpl"), "object": kind, "created": 0, "model": request.model}

    def _usage(self, usage: Usage) -> JsonObject:
        read, written = usage.input_tokens, usage.output_tokens
        counts = {"prompt_tokens": read, "completion_tokens": written}
        return {"usage": counts | {"total_tokens": read + written}}


class Responses:
    error = staticmethod(error)

    def whole(self, request: ModelRequest, blocks: Iterable[Block], usage: Usage) -> JsonObject:
        *_, completed = self.stream(request, blocks, usage)
        return dict(completed["response"])

    def stream(
        self, request: ModelRequest, blocks: Iterable[Block], usage: Usage
    ) -> Iterator[JsonObject]:
        head = {"id": _id("resp"), "object": "response", "created_at": 0, "model": request.model}
        yield {"type": "response.created", "response": head | {"status": "in_progress"}}
        items = []
        for index, block in enumerate(blocks):
            item, empty, events = self._render(block, request)
            items.append(item)
            at = {"output_index": index}
            yield {"type": "response.output_item.added", **at, "item": item | empty}
            for kind, fields in events:
                yield {"type": f"response.{kind}", **at, "item_id": item["id"], **fields}
            yield {"type": "response.output_item.done", **at, "item": item}
        read, written = usage.input_tokens, usage.output_tokens
        counts = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        done = {"status": "completed", "output": items, "usage": counts}
        yield {"type": "response.completed", "response": head | done}

    def _render(
        self, block: Block, request: ModelRequest
    ) -> tuple[JsonObject, JsonObject, list[tuple[str, JsonObject]]]:
        """The whole item, the fields that a stream leaves empty at first, and what fills them."""
        item: JsonObject
        match block:
            case Text():
                part = {"type": "output_text", "text": "".join(block.chunks), "annotations": []}
                item = {"type": "message", "id": _id("msg"), "role": "assistant", "content": [part]}
                at: JsonObject = {"content_index": 0}
                events = [("content_part.added", at | {"part": part | {"text": ""}})]
                events += [("output_text.delta", at | {"delta": chunk}) for chunk in block.chunks]
                return item | {"status": "completed"}, {"content": []}, events
            case Thinking():
                part = {"type": "summary_text", "text": block.text}
                item = {"type": "reasoning", "id": _id("rs"), "summary": [part]}
                at = {"summary_index": 0}
                events = [
                    ("reasoning_summary_part.added", at | {"part": part | {"text": ""}}),
                    ("reasoning_summary_text.delta", at | {"delta": block.text}),
                ]
                return item, {"summary": []}, events
            case ToolCall():
                item = {"type": "function_call", "id": _id("fc"), "call_id": block._id()}
                item |= _function(block, request)
                events = [("function_call_arguments.delta", {"delta": item["arguments"]})]
                return item, {"arguments": ""}, events


def _function(call: ToolCall, request: ModelRequest) -> JsonObject:
    return {"name": call._name(request.tools), "arguments": json.dumps(dict(call.input))}


def _id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"
