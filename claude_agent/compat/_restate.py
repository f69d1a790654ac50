"""Our messages, restated as those of `claude_agent_sdk`.

Each is chosen by its `type` and `subtype` on the wire, whichever of our classes holds it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import MISSING, fields
from typing import Any, TypeVar

from pydantic.alias_generators import to_snake

from .._base.json import JsonObject, mapping
from .._base.models import Received
from .._types.messages import Message
from . import _messages as theirs

T = TypeVar("T")

_BLOCKS: dict[str, type[theirs.ContentBlock]] = {
    "text": theirs.TextBlock,
    "thinking": theirs.ThinkingBlock,
    "tool_use": theirs.ToolUseBlock,
    "tool_result": theirs.ToolResultBlock,
    "server_tool_use": theirs.ServerToolUseBlock,
    "mcp_tool_use": theirs.ServerToolUseBlock,
}
_NOTICES: dict[str, type[theirs.SystemMessage]] = {
    "task_started": theirs.TaskStartedMessage,
    "task_progress": theirs.TaskProgressMessage,
    "task_updated": theirs.TaskUpdatedMessage,
    "task_notification": theirs.TaskNotificationMessage,
    "mirror_error": theirs.MirrorErrorMessage,
    "hook_started": theirs.HookEventMessage,
    "hook_response": theirs.HookEventMessage,
}


def build(kind: type[T], values: Mapping[str, Any], /, **more: Any) -> T:
    """A dataclass from the values that it has fields for. One that it needs and lacks is `None`."""
    declared: Any = kind
    given = {**values, **more}
    return kind(
        **{
            each.name: given.get(each.name)
            for each in fields(declared)
            if each.name in given or each.default is each.default_factory is MISSING
        }
    )


def wire(received: Received) -> dict[str, Any]:
    """What the CLI sent, under its own names."""
    return received.model_dump(by_alias=True, exclude_unset=True, warnings=False)


def restate(message: Message) -> theirs.Message | None:
    """`None` for a message that has no class there. Blocks that have none are left out too."""
    if message.type == "stream_event":  # There are many of these, and nothing in one is parsed.
        return build(theirs.StreamEvent, vars(message), **(message.model_extra or {}))
    data = wire(message)
    match message.type:
        case "assistant":
            return build(theirs.AssistantMessage, data, content=_blocks(message))
        case "user":
            return build(theirs.UserMessage, data, content=_text(data) or _blocks(message))
        case "result":
            return _result(data, vars(message))
        case "system":
            return _notice(data)
        case "rate_limit_event":
            raw = mapping(data.get("rate_limit_info"))
            info = build(theirs.RateLimitInfo, {to_snake(k): v for k, v in raw.items()}, raw=raw)
            return build(theirs.RateLimitEvent, data, rate_limit_info=info)
        case "conversation_reset":
            return build(theirs.ConversationResetMessage, data)
    return None


def _text(data: JsonObject) -> str | None:
    """Content that came as a string is one block with no `type`."""
    match data.get("content"):
        case [{"text": str(text)} as only] if "type" not in only:
            return text
    return None


def _blocks(message: Message) -> list[theirs.ContentBlock]:
    restated: list[Any] = []
    for block in vars(message)["content"]:
        is_server_result = block.type.endswith("_tool_result")
        if kind := theirs.ServerToolResultBlock if is_server_result else _BLOCKS.get(block.type):
            restated.append(build(kind, wire(block)))
    return restated


def _notice(data: JsonObject) -> theirs.SystemMessage:
    named = {
        "hook_event_name": data.get("hook_event") or data.get("hook_name") or "",
        "status": mapping(data.get("patch")).get("status"),
    }
    return build(
        _NOTICES.get(data.get("subtype", ""), theirs.SystemMessage), named | data, data=data
    )


def _result(data: JsonObject, fields: JsonObject) -> theirs.ResultMessage:
    """A result that the SDK made, as for an interrupt, has numbers that were never on the wire."""
    numbers = {name: int(fields[name]) for name in ("duration_ms", "duration_api_ms", "num_turns")}
    deferred = data.get("deferred_tool_use")
    return build(
        theirs.ResultMessage,
        data | numbers,
        deferred_tool_use=deferred and build(theirs.DeferredToolUse, deferred),
    )
