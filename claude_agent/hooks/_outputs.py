"""What a hook may return.

An event with fields of its own has a class named `<Event>Output`; the rest take `HookOutput`.
"""

from typing import Any, Literal

from pydantic import Field, StrictBool

from .._base.models import CamelGiven
from .._types.permissions import PermissionResult


class HookOutput(CamelGiven):
    """The fields that every event takes."""

    continue_: StrictBool | None = Field(
        default=None, validation_alias="continue", serialization_alias="continue"
    )
    """False ends the turn. A tool call that was about to run does not."""
    stop_reason: str | None = None
    decision: Literal["approve", "block"] | None = None
    reason: str | None = None
    """Why it was blocked."""
    system_message: str | None = None
    suppress_output: StrictBool | None = None
    terminal_sequence: str | None = None


class _ContextOutput(HookOutput):
    additional_context: str | None = None
    """Text for the model to read."""


class _DecisionOutput(HookOutput):
    permission_decision: Literal["allow", "deny", "ask", "defer"] | None = None
    permission_decision_reason: str | None = None


class _ElicitationOutput(HookOutput):
    action: Literal["accept", "decline", "cancel"] | None = None
    content: dict[str, Any] | None = None


class _WatchOutput(HookOutput):
    watch_paths: list[str] | None = None


class PreToolUseOutput(_DecisionOutput, _ContextOutput):
    updated_input: dict[str, Any] | None = None


class PreSkillShellCommandOutput(_DecisionOutput):
    updated_input: dict[str, Any] | None = None


class PreModelSwitchOutput(_DecisionOutput):
    pass


class PostToolUseOutput(_ContextOutput):
    updated_tool_output: Any = None
    """What the model reads in place of the tool's own result: text, or a value of its shape."""
    updated_mcp_tool_output: Any = Field(default=None, alias="updatedMCPToolOutput")
    classifier_context: str | None = None
    """Text for the model that judges calls in the `auto` mode."""


class PermissionRequestOutput(HookOutput):
    permission: PermissionResult | None = None
    """The answer. With none, the question goes on to `can_use_tool`."""


class PermissionDeniedOutput(HookOutput):
    retry: StrictBool | None = None


class UserPromptSubmitOutput(_ContextOutput):
    session_title: str | None = None
    suppress_original_prompt: StrictBool | None = None


class UserPromptExpansionOutput(_ContextOutput):
    suppress_original_prompt: StrictBool | None = None


class SessionStartOutput(_ContextOutput, _WatchOutput):
    session_title: str | None = None
    initial_user_message: str | None = None
    reload_skills: StrictBool | None = None


class MessageDisplayOutput(HookOutput):
    display_content: str | None = None


class WorktreeCreateOutput(HookOutput):
    worktree_path: str


class ElicitationOutput(_ElicitationOutput):
    pass


class ElicitationResultOutput(_ElicitationOutput):
    pass


class CwdChangedOutput(_WatchOutput):
    pass


class FileChangedOutput(_WatchOutput):
    pass


class PostToolUseFailureOutput(_ContextOutput):
    pass


class PostToolBatchOutput(_ContextOutput):
    pass


class PostModelSwitchOutput(_ContextOutput):
    pass


class NotificationOutput(_ContextOutput):
    pass


class SetupOutput(_ContextOutput):
    pass


class StopOutput(_ContextOutput):
    pass


class SubagentStartOutput(_ContextOutput):
    pass


class SubagentStopOutput(_ContextOutput):
    pass
