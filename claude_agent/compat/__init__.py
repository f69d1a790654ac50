"""The names of `claude_agent_sdk`, over this SDK. See docs/migrating.md for what differs."""

from typing import Any

from .. import __version__
from ._annotations import ANNOTATIONS
from ._client import ClaudeSDKClient, query
from ._errors import (
    CanUseToolShadowedWarning,
    ClaudeSDKError,
    CLIConnectionError,
    CLIJSONDecodeError,
    CLINotFoundError,
    ProcessError,
    ResultError,
)
from ._inputs import (
    AgentDefinition,
    CanUseTool,
    ClaudeAgentOptions,
    HookCallback,
    HookMatcher,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    PermissionRuleValue,
    PermissionUpdate,
    ToolPermissionContext,
)
from ._messages import (
    TERMINAL_TASK_STATUSES,
    AssistantMessage,
    ContentBlock,
    ConversationResetMessage,
    DeferredToolUse,
    HookEventMessage,
    Message,
    MirrorErrorMessage,
    RateLimitEvent,
    RateLimitInfo,
    ResultMessage,
    ServerToolResultBlock,
    ServerToolUseBlock,
    StreamEvent,
    SystemMessage,
    TaskNotificationMessage,
    TaskProgressMessage,
    TaskStartedMessage,
    TaskUpdatedMessage,
    TextBlock,
    ThinkingBlock,
    ToolResultBlock,
    ToolUseBlock,
    UserMessage,
)
from ._tools import SdkMcpTool, ToolAnnotations, create_sdk_mcp_server, tool
from ._transport import Transport

__all__ = [
    "TERMINAL_TASK_STATUSES",
    "AgentDefinition",
    "AssistantMessage",
    "CLIConnectionError",
    "CLIJSONDecodeError",
    "CLINotFoundError",
    "CanUseTool",
    "CanUseToolShadowedWarning",
    "ClaudeAgentOptions",
    "ClaudeSDKClient",
    "ClaudeSDKError",
    "ContentBlock",
    "ConversationResetMessage",
    "DeferredToolUse",
    "HookCallback",
    "HookEventMessage",
    "HookMatcher",
    "Message",
    "MirrorErrorMessage",
    "PermissionResult",
    "PermissionResultAllow",
    "PermissionResultDeny",
    "PermissionRuleValue",
    "PermissionUpdate",
    "ProcessError",
    "RateLimitEvent",
    "RateLimitInfo",
    "ResultError",
    "ResultMessage",
    "SdkMcpTool",
    "ServerToolResultBlock",
    "ServerToolUseBlock",
    "StreamEvent",
    "SystemMessage",
    "TaskNotificationMessage",
    "TaskProgressMessage",
    "TaskStartedMessage",
    "TaskUpdatedMessage",
    "TextBlock",
    "ThinkingBlock",
    "ToolAnnotations",
    "ToolPermissionContext",
    "ToolResultBlock",
    "ToolUseBlock",
    "Transport",
    "UserMessage",
    "__version__",
    "create_sdk_mcp_server",
    "query",
    "tool",
]
__all__.extend(ANNOTATIONS)


def __getattr__(name: str) -> Any:
    if name not in ANNOTATIONS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return ANNOTATIONS[name]
