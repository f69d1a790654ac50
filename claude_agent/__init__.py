"""Drive an agent CLI from Python. Start with `query`, `Client`, `Options` and `tool`."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._api.query import query
from ._api.turn import Turn
from ._base.errors import (
    AbortError,
    APIError,
    ApprovalError,
    AuthenticationError,
    BudgetExceededError,
    ClaudeAgentError,
    CLIConnectionError,
    CLINotFoundError,
    CLIVersionError,
    ControlError,
    JSONDecodeError,
    JsonSchemaValidationError,
    MessageParseError,
    OptionsValidationError,
    ProcessError,
    ProtocolError,
    RateLimitError,
    SessionConflictError,
    SessionNotFoundError,
    SessionStoreError,
    TimeoutError,
    ToolError,
)
from ._base.exports import publish, register_moved_modules
from ._base.version import __version__ as __version__
from ._options.budget import Budget
from ._options.credentials import CredentialPool
from ._options.memory import Memory, MemoryStore
from ._options.options import Options
from ._options.policy import Policy
from ._options.prices import Prices
from ._options.provider import Provider
from ._options.skills import Skill
from ._options.values import (
    AgentDefinition,
    SandboxFilesystemConfig,
    SandboxNetworkConfig,
    SandboxRipgrepConfig,
    SandboxSettings,
    SystemPromptPreset,
    ThinkingConfig,
    ToolsPreset,
)
from ._process.transport import Transport
from ._tools.context import ToolContext
from ._tools.server import create_sdk_mcp_server
from ._tools.tool import Tool, tool
from ._types.approval import PendingApproval
from ._types.blocks import (
    ContentBlock,
    ImageContentBlock,
    ServerToolResultBlock,
    ServerToolUseBlock,
    TextBlock,
    ThinkingBlock,
    ToolResultBlock,
    ToolUseBlock,
    UnknownBlock,
)
from ._types.capabilities import Capabilities, UnsupportedCapabilityError
from ._types.hooks import HookMatcher
from ._types.interaction import ElicitationRequest, ElicitationResult, Question, UserDialogRequest
from ._types.launch import Launch
from ._types.messages import (
    APIRetryMessage,
    AssistantMessage,
    AuthStatusMessage,
    CompactBoundaryMessage,
    ConversationResetMessage,
    HookResponseMessage,
    Message,
    RateLimitEvent,
    StatusMessage,
    StreamEvent,
    SystemMessage,
    TaskNotificationMessage,
    TaskProgressMessage,
    TaskStartedMessage,
    TaskUpdatedMessage,
    ToolProgressMessage,
    UnknownMessage,
    UserMessage,
)
from ._types.permissions import (
    PermissionMode,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    PermissionRuleValue,
    PermissionUpdate,
    ToolPermissionContext,
)
from ._types.prompts import Document, Image
from ._types.result import ModelUsage, ResultError, ResultMessage, TerminationReason

if TYPE_CHECKING:
    from ._api.agent import Agent
    from ._api.approvals import resume_approval
    from ._api.batch import Batch, BatchItem, BatchProgress, BatchPrompt
    from ._api.chats.chats import Chats
    from ._api.chats.values import (
        ChatBubble,
        ChatHistory,
        ChatInfo,
        ChatNotFoundError,
        ChatQueueFullError,
        ChatsClosedError,
        ChatText,
        ChatToolCall,
    )
    from ._api.client import Client
    from ._api.pool import Pool
    from ._api.sessions import (
        delete_session,
        fork_session,
        get_session_info,
        get_session_messages,
        get_session_tree,
        get_subagent_messages,
        import_session_to_store,
        list_sessions,
        list_subagents,
        rename_session,
        search_sessions,
        tag_session,
    )
    from ._api.workspace.errors import WorkspaceError
    from ._api.workspace.handle import Workspace
    from ._backends.claude.settings import ResolvedSettings, resolve_settings
    from ._options.memory_file import FileMemoryStore
    from ._types.decisions import Approve, Reject, Respond
    from ._types.history import SessionBranch, SessionInfo, SessionMatch, SessionMessage
    from ._types.init_message import InitMessage
    from ._types.replies import (
        AccountInfo,
        AgentInfo,
        ContextUsage,
        EffectiveSettings,
        McpServerStatus,
        McpSetServersResult,
        ModelInfo,
        RewindFilesResult,
        SlashCommand,
    )


__all__ = [
    "APIError",
    "APIRetryMessage",
    "AbortError",
    "AccountInfo",
    "Agent",
    "AgentDefinition",
    "AgentInfo",
    "ApprovalError",
    "Approve",
    "AssistantMessage",
    "AuthStatusMessage",
    "AuthenticationError",
    "Batch",
    "BatchItem",
    "BatchProgress",
    "BatchPrompt",
    "Budget",
    "BudgetExceededError",
    "CLIConnectionError",
    "CLINotFoundError",
    "CLIVersionError",
    "Capabilities",
    "ChatBubble",
    "ChatHistory",
    "ChatInfo",
    "ChatNotFoundError",
    "ChatQueueFullError",
    "ChatText",
    "ChatToolCall",
    "Chats",
    "ChatsClosedError",
    "ClaudeAgentError",
    "Client",
    "CompactBoundaryMessage",
    "ContentBlock",
    "ContextUsage",
    "ControlError",
    "ConversationResetMessage",
    "CredentialPool",
    "Document",
    "EffectiveSettings",
    "ElicitationRequest",
    "ElicitationResult",
    "FileMemoryStore",
    "HookMatcher",
    "HookResponseMessage",
    "Image",
    "ImageContentBlock",
    "InitMessage",
    "JSONDecodeError",
    "JsonSchemaValidationError",
    "Launch",
    "McpServerStatus",
    "McpSetServersResult",
    "Memory",
    "MemoryStore",
    "Message",
    "MessageParseError",
    "ModelInfo",
    "ModelUsage",
    "Options",
    "OptionsValidationError",
    "PendingApproval",
    "PermissionMode",
    "PermissionResult",
    "PermissionResultAllow",
    "PermissionResultDeny",
    "PermissionRuleValue",
    "PermissionUpdate",
    "Policy",
    "Pool",
    "Prices",
    "ProcessError",
    "ProtocolError",
    "Provider",
    "Question",
    "RateLimitError",
    "RateLimitEvent",
    "Reject",
    "ResolvedSettings",
    "Respond",
    "ResultError",
    "ResultMessage",
    "RewindFilesResult",
    "SandboxFilesystemConfig",
    "SandboxNetworkConfig",
    "SandboxRipgrepConfig",
    "SandboxSettings",
    "ServerToolResultBlock",
    "ServerToolUseBlock",
    "SessionBranch",
    "SessionConflictError",
    "SessionInfo",
    "SessionMatch",
    "SessionMessage",
    "SessionNotFoundError",
    "SessionStoreError",
    "Skill",
    "SlashCommand",
    "StatusMessage",
    "StreamEvent",
    "SystemMessage",
    "SystemPromptPreset",
    "TaskNotificationMessage",
    "TaskProgressMessage",
    "TaskStartedMessage",
    "TaskUpdatedMessage",
    "TerminationReason",
    "TextBlock",
    "ThinkingBlock",
    "ThinkingConfig",
    "TimeoutError",
    "Tool",
    "ToolContext",
    "ToolError",
    "ToolPermissionContext",
    "ToolProgressMessage",
    "ToolResultBlock",
    "ToolUseBlock",
    "ToolsPreset",
    "Transport",
    "Turn",
    "UnknownBlock",
    "UnknownMessage",
    "UnsupportedCapabilityError",
    "UserDialogRequest",
    "UserMessage",
    "Workspace",
    "WorkspaceError",
    "create_sdk_mcp_server",
    "delete_session",
    "fork_session",
    "get_session_info",
    "get_session_messages",
    "get_session_tree",
    "get_subagent_messages",
    "import_session_to_store",
    "list_sessions",
    "list_subagents",
    "query",
    "rename_session",
    "resolve_settings",
    "resume_approval",
    "search_sessions",
    "tag_session",
    "tool",
]

publish(__name__)
register_moved_modules()

# What a plain query does not need loads on first use.
_LAZY = {
    "._api.chats.chats": ["Chats"],
    "._api.chats.values": [
        "ChatBubble",
        "ChatHistory",
        "ChatInfo",
        "ChatNotFoundError",
        "ChatQueueFullError",
        "ChatText",
        "ChatToolCall",
        "ChatsClosedError",
    ],
    "._api.client": ["Client"],
    "._types.replies": [
        "AccountInfo",
        "AgentInfo",
        "ContextUsage",
        "EffectiveSettings",
        "McpServerStatus",
        "McpSetServersResult",
        "ModelInfo",
        "RewindFilesResult",
        "SlashCommand",
    ],
    "._types.init_message": ["InitMessage"],
    "._api.batch": ["Batch", "BatchItem", "BatchProgress", "BatchPrompt"],
    "._api.pool": ["Pool"],
    "._api.workspace.handle": ["Workspace"],
    "._api.workspace.errors": ["WorkspaceError"],
    "._backends.claude.settings": ["resolve_settings", "ResolvedSettings"],
    "._api.agent": ["Agent"],
    "._options.memory_file": ["FileMemoryStore"],
    "._types.history": ["SessionBranch", "SessionInfo", "SessionMatch", "SessionMessage"],
    "._api.sessions": [
        "import_session_to_store",
        "list_sessions",
        "get_session_info",
        "get_session_messages",
        "list_subagents",
        "get_subagent_messages",
        "fork_session",
        "rename_session",
        "tag_session",
        "delete_session",
        "get_session_tree",
        "search_sessions",
    ],
    "._api.approvals": ["resume_approval"],
    "._types.decisions": ["Approve", "Reject", "Respond"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _LAZY.items():
            if name in names:
                return globals().setdefault(name, getattr(import_module(module, __name__), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
