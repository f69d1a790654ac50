"""What Anthropic's and OpenAI's APIs answer with HTTP 400.

Only rules that the vendors document, or state in their errors, are here. The messages keep the
vendors' key phrases, because a CLI tells one kind of error from another by them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby

from .._base.json import JsonObject
from ._request import ModelRequest

# Anthropic's guide gives 64 characters for a name, but its API takes 128.
_ANTHROPIC_NAME = "^[a-zA-Z0-9_-]{1,128}$"
_OPENAI_NAME = "^[a-zA-Z0-9_-]{1,64}$"
_PROPERTY_KEY = "^[a-zA-Z0-9_.-]{1,64}$"
_CALL_ID = "^[a-zA-Z0-9_-]+$"
_COMBINATORS = ("oneOf", "allOf", "anyOf")


def first_fault(request: ModelRequest) -> str | None:
    """The message with which the real API would reject this request, if it would."""
    if request._is_gemini:  # None of its rules is checked.
        return None
    if request._is_anthropic:
        faults = _anthropic(request.body)
    elif request.path.partition("?")[0].endswith("/responses"):
        faults = _responses(request.body)
    else:
        faults = _chat(request.body)
    try:
        return next(faults, None)
    except (AttributeError, KeyError, TypeError) as error:
        return f"A field of the request is missing or has the wrong type: {error!r}"


def _anthropic(body: JsonObject) -> Iterator[str]:
    yield from _anthropic_tools(body.get("tools") or [])
    if isinstance(body.get("system"), list):
        yield from _blank_text("system", body["system"])
    messages = body.get("messages")
    if not messages:
        yield "messages: at least one message is required"
        return
    for index, message in enumerate(messages):
        is_prefill = index == len(messages) - 1 and message["role"] == "assistant"
        if not message["content"] and not is_prefill and message["role"] != "system":
            yield (
                f"messages.{index}: all messages must have non-empty content except for the "
                "optional final assistant message"
            )
        yield from _anthropic_blocks(f"messages.{index}", _blocks_of(message))
    yield from _anthropic_pairs(messages)


def _anthropic_tools(tools: list[JsonObject]) -> Iterator[str]:
    for index, tool in enumerate(tools):
        if tool.get("type") not in (None, "custom"):  # One of Anthropic's own.
            continue
        where = f"tools.{index}.custom"
        if not re.fullmatch(_ANTHROPIC_NAME, tool["name"]):
            yield f"{where}.name: String should match pattern '{_ANTHROPIC_NAME}'"
        if (schema := tool.get("input_schema")) is None:
            continue
        where += ".input_schema"
        if schema.get("type") != "object":
            yield f"{where}.type: Input should be 'object'"
        if any(keyword in schema for keyword in _COMBINATORS):
            yield f"{where}: input_schema does not support oneOf, allOf, or anyOf at the top level"
        if not all(re.fullmatch(_PROPERTY_KEY, key) for key in schema.get("properties") or ()):
            yield f"{where}.properties: Property keys should match pattern '{_PROPERTY_KEY}'"
    names = [tool["name"] for tool in tools if "name" in tool]
    if len(set(names)) < len(names):
        yield "tools: Tool names must be unique."


def _anthropic_blocks(message: str, blocks: list[JsonObject]) -> Iterator[str]:
    yield from _blank_text(message, blocks)
    for index, block in enumerate(blocks):
        where = f"{message}.content.{index}"
        if block["type"] == "tool_use" and not re.fullmatch(_CALL_ID, block["id"]):
            yield f"{where}.tool_use.id: String should match pattern '{_CALL_ID}'"
        if block["type"] == "tool_result":
            if block.get("is_error") and not block.get("content"):
                yield f"{where}.tool_result: content cannot be empty if `is_error` is true"
            parts = block["content"] if isinstance(block.get("content"), list) else []
            if any(part.get("text") == "" for part in parts):
                yield f"{where}: text content blocks must be non-empty"


def _blank_text(where: str, blocks: list[JsonObject]) -> Iterator[str]:
    for text in (block["text"] for block in blocks if block["type"] == "text"):
        if not text:
            yield f"{where}: text content blocks must be non-empty"
        elif text.isspace():
            yield f"{where}: text content blocks must contain non-whitespace text"


def _anthropic_pairs(messages: list[JsonObject]) -> Iterator[str]:
    """Each call has one result, at the start of the next turn, and each result has a call."""
    seen: set[str] = set()
    waiting: list[str] = []
    spoken = (message for message in messages if message["role"] != "system")
    # The API joins messages of one role that follow each other into one turn.
    for _, turn in groupby(spoken, key=lambda message: message["role"]):
        calls = []
        for message in turn:
            for block in _blocks_of(message):
                if block["type"] == "tool_result":
                    if block["tool_use_id"] not in waiting:
                        yield (
                            "messages: unexpected `tool_use_id` found in `tool_result` blocks: "
                            f"{block['tool_use_id']}. Each needs a call in the previous message."
                        )
                        return
                    waiting.remove(block["tool_use_id"])
                elif waiting:
                    yield _without_results(waiting)
                elif block["type"] == "tool_use":
                    if block["id"] in seen:
                        yield "messages: `tool_use` ids must be unique"
                    seen.add(block["id"])
                    calls.append(block["id"])
        if waiting:
            break
        waiting = calls
    if waiting:
        yield _without_results(waiting)


def _without_results(calls: list[str]) -> str:
    return (
        "messages: `tool_use` ids were found without `tool_result` blocks immediately after: "
        f"{', '.join(calls)}."
    )


def _blocks_of(message: JsonObject) -> list[JsonObject]:
    content = message["content"] or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _chat(body: JsonObject) -> Iterator[str]:
    for index, tool in enumerate(body.get("tools") or []):
        if tool["type"] == "function":
            yield from _openai_function(f"tools[{index}].function", tool["function"])
    if not body.get("messages"):
        yield "Invalid 'messages': empty array."
        return
    waiting: list[str] = []
    for index, message in enumerate(body["messages"]):
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                yield (
                    f"Invalid 'messages[{index}]': messages with role 'tool' must be a response "
                    "to a preceding message with 'tool_calls'."
                )
                return
            waiting.remove(message["tool_call_id"])
        elif waiting:
            break
        else:
            waiting = [call["id"] for call in message.get("tool_calls") or ()]
        if message.get("tool_calls") == []:
            yield f"Invalid 'messages[{index}].tool_calls': empty array."
        if message.get("content") in (None, []) and not message.get("tool_calls"):
            yield f"Invalid 'messages[{index}].content': expected a string or a non-empty array."
    if waiting:
        yield (
            "An assistant message with 'tool_calls' must be followed by tool messages responding "
            f"to each 'tool_call_id'. These have none: {', '.join(waiting)}"
        )


def _responses(body: JsonObject) -> Iterator[str]:
    for index, tool in enumerate(body.get("tools") or []):
        if tool["type"] == "function":
            yield from _openai_function(f"tools[{index}]", tool)
    # The calls of an earlier response are kept by the API, and are not in the request.
    continues = body.get("previous_response_id") or body.get("conversation")
    items = body.get("input")
    if not items and not continues and not body.get("prompt"):
        yield "Missing required parameter: 'input'."
    if not isinstance(items, list):
        return
    calls = [item["call_id"] for item in items if item.get("type") == "function_call"]
    outputs = [item["call_id"] for item in items if item.get("type") == "function_call_output"]
    for call in calls:
        if call not in outputs:
            yield f"No tool output found for function call {call}."
    for output in outputs:
        if output not in calls and not continues:
            yield f"No tool call found for function call output with call_id {output}."


def _openai_function(where: str, function: JsonObject) -> Iterator[str]:
    if not re.fullmatch(_OPENAI_NAME, function["name"]):
        yield f"Invalid '{where}.name': string does not match pattern '{_OPENAI_NAME}'."
    schema = function.get("parameters")
    if schema and (schema.get("type") != "object" or any(key in schema for key in _COMBINATORS)):
        yield (
            f"Invalid schema for function '{function['name']}': schema must have type 'object' "
            "and not have 'oneOf', 'anyOf' or 'allOf' at the top level."
        )
