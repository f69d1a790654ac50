"""The rarer messages. This module is loaded when the first of them comes.

Each is a `SystemMessage` or an `UnknownMessage` as well, as it was before it had a class.
"""

from typing import Any

from pydantic import Field

from .._base.json import listing, mapping
from .._types.messages import SystemMessage, UnknownMessage

__all__ = [
    "BackgroundTasksChangedMessage",
    "CommandsChangedMessage",
    "ElicitationCompleteMessage",
    "HookProgressMessage",
    "HookStartedMessage",
    "InformationalMessage",
    "LocalCommandOutputMessage",
    "MemoryRecallMessage",
    "ModelRefusalMessage",
    "NotificationMessage",
    "PermissionDeniedMessage",
    "PluginInstallMessage",
    "PromptSuggestionMessage",
    "SessionWritesLostMessage",
    "ThinkingTokensMessage",
    "ToolUseSummaryMessage",
]


class HookStartedMessage(SystemMessage):
    """A command hook has begun. Its `HookResponseMessage` will have the same `hook_id`."""

    _shown = ("hook_name",)
    subtype: str = "hook_started"
    hook_id: str = ""
    hook_name: str = ""
    hook_event: str = ""


class HookProgressMessage(SystemMessage):
    """What a command hook that is still running has printed."""

    _shown = ("hook_name", "output")
    subtype: str = "hook_progress"
    hook_id: str = ""
    hook_name: str = ""
    hook_event: str = ""
    stdout: str = ""
    stderr: str = ""
    output: str = ""


class PermissionDeniedMessage(SystemMessage):
    """The CLI has denied a call by its own rules, with nobody asked."""

    _shown = ("tool_name", "message")
    subtype: str = "permission_denied"
    tool_name: str = ""
    tool_use_id: str = ""
    message: str = ""
    """What the model is told."""
    agent_id: str | None = None
    decision_reason_type: str | None = None
    decision_reason: str | None = None


class ModelRefusalMessage(SystemMessage):
    """The model has refused a request."""

    _shown = ("original_model", "fallback_model")
    subtype: str = "model_refusal_no_fallback"
    content: str = ""
    original_model: str = ""
    fallback_model: str | None = None
    """The model that takes over, if any. The subtype is then `model_refusal_fallback`."""
    api_refusal_category: str | None = None
    api_refusal_explanation: str | None = None
    request_id: str | None = None
    refused_user_message_uuid: str | None = None
    retracted_message_uuids: list[str] = Field(default_factory=list)
    """Messages that you were given, and that are no longer part of the conversation."""


class BackgroundTasksChangedMessage(SystemMessage):
    """The work in the background has changed."""

    _shown = ("tasks",)
    subtype: str = "background_tasks_changed"
    tasks: list[dict[str, Any]] = Field(default_factory=list)
    """All that is running now, each with its `task_id`, `task_type` and `description`."""


class ThinkingTokensMessage(SystemMessage):
    """About how much the model has thought so far. It is no figure to bill by."""

    _shown = ("estimated_tokens",)
    subtype: str = "thinking_tokens"
    estimated_tokens: int = 0
    estimated_tokens_delta: int = 0


class InformationalMessage(SystemMessage):
    """A line for the user to read, such as why a hook has blocked a prompt."""

    _shown = ("level", "content")
    subtype: str = "informational"
    content: str = ""
    level: str = ""
    tool_use_id: str | None = None
    prevent_continuation: bool = False


class NotificationMessage(SystemMessage):
    """A short text that the CLI's own screen would show for a moment."""

    _shown = ("priority", "text")
    subtype: str = "notification"
    key: str = ""
    text: str = ""
    priority: str = ""


class LocalCommandOutputMessage(SystemMessage):
    """The output of a command that the CLI answers without the model."""

    _shown = ("content",)
    subtype: str = "local_command_output"
    content: str = ""


class CommandsChangedMessage(SystemMessage):
    """The commands on offer are now these."""

    _shown = ("commands",)
    subtype: str = "commands_changed"
    commands: list[dict[str, Any]] = Field(default_factory=list)


class PluginInstallMessage(SystemMessage):
    """A step in the installing of plugins."""

    _shown = ("name", "status")
    subtype: str = "plugin_install"
    status: str = ""
    name: str | None = None
    error: str | None = None


class MemoryRecallMessage(SystemMessage):
    """The CLI has shown the model some of its own memory files."""

    _shown = ("memories",)
    subtype: str = "memory_recall"
    mode: str = ""
    memories: list[dict[str, Any]] = Field(default_factory=list)


class ElicitationCompleteMessage(SystemMessage):
    """The user has finished at the URL that an MCP server sent them to."""

    _shown = ("mcp_server_name",)
    subtype: str = "elicitation_complete"
    mcp_server_name: str = ""
    elicitation_id: str = ""


class SessionWritesLostMessage(SystemMessage):
    """The CLI's disk or quota is full, so part of a transcript or of its config was not saved."""

    _shown = ("error_code", "lost")
    subtype: str = "session_writes_lost"
    error_code: str = ""
    lost: list[str] = Field(default_factory=list)
    transcript_session_ids: list[str] = Field(default_factory=list)


# An `UnknownMessage` promises its fields in `model_extra`, and pydantic takes a declared field out
# of there. So these two read theirs through properties.


class ToolUseSummaryMessage(UnknownMessage):
    """What the last few calls did, in a sentence."""

    _shown = ("summary",)
    type: str = "tool_use_summary"

    @property
    def summary(self) -> str:
        return str(mapping(self.model_extra).get("summary") or "")

    @property
    def preceding_tool_use_ids(self) -> list[str]:
        return list(map(str, listing(mapping(self.model_extra).get("preceding_tool_use_ids"))))


class PromptSuggestionMessage(UnknownMessage):
    """The CLI's guess at the user's next prompt."""

    _shown = ("suggestion",)
    type: str = "prompt_suggestion"

    @property
    def suggestion(self) -> str:
        return str(mapping(self.model_extra).get("suggestion") or "")
