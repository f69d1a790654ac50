"""A scripted reply in OpenAI's formats: Chat Completions, and Responses."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Iterator

from .._base.json import JsonObject
from ._codex import CustomCall, GroupedCall
from ._playback import Playback
from ._request import ModelRequest
from ._script import Block, HttpError, Text, Thinking, ToolCall, Usage

_FINISH_REASONS = {"max_tokens": "length", "refusal": "content_filter"}
_INCOMPLETE_REASONS = {"max_tokens": "max_output_tokens", "refusal": "content_filter"}


def error(failure: HttpError) -> JsonObject:
    kind = "server_error" if failure.status >= 500 else "invalid_request_error"
    return {"error": {"type": kind, "message": failure.message, "code": None}}


class Chat:
    error = staticmethod(error)

    def whole(self, request: ModelRequest, reply: Playback) -> JsonObject:
        message: JsonObject = {"role": "assistant", "content": ""}
        for delta in self._deltas(request, reply.blocks()):
            for key, added in delta.items():
                message[key] = message[key] + added if key in message else added
        reason = self._finish_reason(reply, has_calls="tool_calls" in message)
        choice = {"index": 0, "message": message, "finish_reason": reason}
        head = self._head(request, "chat.completion")
        return head | self._usage(reply.usage) | {"choices": [choice]}

    def stream(self, request: ModelRequest, reply: Playback) -> Iterator[JsonObject | str]:
        head, has_calls = self._head(request, "chat.completion.chunk"), False
        yield head | {"choices": [{"index": 0, "delta": {"role": "assistant"}}]}
        for delta in self._deltas(request, reply.blocks()):
            has_calls |= "tool_calls" in delta
            yield head | {"choices": [{"index": 0, "delta": delta}]}
        if reply.failure is not None:
            yield error(reply.failure)
        if reply.breaks:
            return
        reason = self._finish_reason(reply, has_calls=has_calls)
        yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}
        yield head | self._usage(reply.usage) | {"choices": []}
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

    def _finish_reason(self, reply: Playback, *, has_calls: bool) -> str:
        if reply.reason is not None:
            return _FINISH_REASONS[reply.reason]
        return "tool_calls" if has_calls else "stop"

    def _head(self, request: ModelRequest, kind: str) -> JsonObject:
        return {"id": _id("chatcmpl"), "object": kind, "created": 0, "model": request.model}

    def _usage(self, usage: Usage) -> JsonObject:
        counts = {
            "prompt_tokens": _all_input(usage),
            "prompt_tokens_details": _cached(usage),
            "completion_tokens": usage.output_tokens,
            "total_tokens": _all_input(usage) + usage.output_tokens,
        }
        return {"usage": counts}


class Responses:
    error = staticmethod(error)

    def whole(self, request: ModelRequest, reply: Playback) -> JsonObject:
        *_, last = self._events(request, reply)
        return dict(last["response"])

    def stream(self, request: ModelRequest, reply: Playback) -> Iterator[JsonObject]:
        for number, event in enumerate(self._events(request, reply)):
            yield event | {"sequence_number": number}

    def _events(self, request: ModelRequest, reply: Playback) -> Iterator[JsonObject]:
        head = self._head(request)
        yield {"type": "response.created", "response": head | {"status": "in_progress"}}
        items = []
        for index, block in enumerate(reply.blocks()):
            item, empty, events = self._render(block, request)
            items.append(item)
            at = {"output_index": index}
            yield {"type": "response.output_item.added", **at, "item": item | empty}
            for kind, fields in events:
                yield {"type": f"response.{kind}", **at, "item_id": item["id"], **fields}
            if reply.closes(index):
                yield {"type": "response.output_item.done", **at, "item": item}
        if reply.failure is not None:
            yield {"type": "response.failed", "response": head | self._failed(reply.failure)}
        if reply.breaks:
            return
        done = head | {"status": "completed", "output": items, "usage": self._usage(reply.usage)}
        if reply.reason is not None:
            details = {"reason": _INCOMPLETE_REASONS[reply.reason]}
            done |= {"status": "incomplete", "incomplete_details": details}
        yield {"type": f"response.{done['status']}", "response": done}

    def _head(self, request: ModelRequest) -> JsonObject:
        return {
            "id": _id("resp"),
            "object": "response",
            "created_at": 0,
            "model": request.model,
            "output": [],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }

    def _failed(self, failure: HttpError) -> JsonObject:
        if failure.status == 429:
            code = "rate_limit_exceeded"
        else:
            code = "server_error" if failure.status >= 500 else "invalid_prompt"
        return {"status": "failed", "error": {"code": code, "message": failure.message}}

    def _usage(self, usage: Usage) -> JsonObject:
        return {
            "input_tokens": _all_input(usage),
            "input_tokens_details": _cached(usage),
            "output_tokens": usage.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": _all_input(usage) + usage.output_tokens,
        }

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
                at |= {"logprobs": []}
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
            case CustomCall():
                item = {"type": "custom_tool_call", "id": _id("ctc"), "call_id": block._id()}
                item |= {"name": block.name, "input": block.text}
                return (
                    item,
                    {"input": ""},
                    [("custom_tool_call_input.delta", {"delta": block.text})],
                )
            case ToolCall():
                item = {"type": "function_call", "id": _id("fc"), "call_id": block._id()}
                item |= _function(block, request)
                if isinstance(block, GroupedCall):
                    item |= {"namespace": block.namespace, "name": block.name}
                events = [("function_call_arguments.delta", {"delta": item["arguments"]})]
                return item, {"arguments": ""}, events


def _all_input(usage: Usage) -> int:
    """OpenAI counts cached tokens as part of the input, where Anthropic counts them apart."""
    return usage.input_tokens + usage.cache_read + usage.cache_write


def _cached(usage: Usage) -> JsonObject:
    return {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write}


def _function(call: ToolCall, request: ModelRequest) -> JsonObject:
    return {"name": call._name(request.tools), "arguments": call._arguments()}


def _id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"
