"""Our messages, restated as those of `claude_agent_sdk`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import MISSING, fields
from typing import Any, TypeVar

from pydantic.alias_generators import to_snake

from .._base.models import Received
from .._types import blocks
from .._types import messages as ours
from .._types.result import ResultMessage
from . import _messages as theirs

T = TypeVar("T")

_BLOCKS: dict[type, type[theirs.ContentBlock]] = {
    blocks.TextBlock: theirs.TextBlock,
    blocks.ThinkingBlock: theirs.ThinkingBlock,
    blocks.ToolUseBlock: theirs.ToolUseBlock,
    blocks.ToolResultBlock: theirs.ToolResultBlock,
    blocks.ServerToolUseBlock: theirs.ServerToolUseBlock,
    blocks.ServerToolResultBlock: theirs.ServerToolResultBlock,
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


def restate(message: ours.Message) -> theirs.Message | None:
    """`None` for a message that has no class there. Blocks that have none are left out too."""
    if isinstance(message, ours.StreamEvent):
        return build(theirs.StreamEvent, vars(message), **(message.model_extra or {}))
    data = wire(message)
    match message:
        case ours.AssistantMessage():
            return build(theirs.AssistantMessage, data, content=_content(message.content))
        case ours.UserMessage(content=[blocks.TextBlock() as only]) if "type" not in wire(only):
            return build(theirs.UserMessage, data, content=only.text)  # It came as a string.
        case ours.UserMessage():
            return build(theirs.UserMessage, data, content=_content(message.content))
        case ResultMessage():
            return _result(message, data)
        case ours.SystemMessage():
            kind = _NOTICES.get(message.subtype, theirs.SystemMessage)
            patch = message.patch if isinstance(message, ours.TaskUpdatedMessage) else {}
            named = {"hook_event_name": data.get("hook_event", ""), "status": patch.get("status")}
            return build(kind, named | data, data=data)
        case ours.RateLimitEvent():
            raw = wire(message.rate_limit_info)
            info = build(theirs.RateLimitInfo, {to_snake(k): v for k, v in raw.items()}, raw=raw)
            return build(theirs.RateLimitEvent, data, rate_limit_info=info)
        case ours.ConversationResetMessage():
            return build(theirs.ConversationResetMessage, data)
    return None


def _content(content: list[blocks.ContentBlock]) -> list[theirs.ContentBlock]:
    return [build(_BLOCKS[type(b)], wire(b)) for b in content if type(b) in _BLOCKS]


def _result(result: ResultMessage, data: dict[str, Any]) -> theirs.ResultMessage:
    deferred = result.deferred_tool_use
    return build(
        theirs.ResultMessage,
        data,
        duration_ms=int(result.duration_ms),
        duration_api_ms=int(result.duration_api_ms),
        num_turns=result.num_turns,
        deferred_tool_use=deferred and build(theirs.DeferredToolUse, deferred),
    )
