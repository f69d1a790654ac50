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
    """Allows, denies or asks about a tool call, or changes its input."""

    updated_input: dict[str, Any] | None = None


class PreSkillShellCommandOutput(_DecisionOutput):
    """Allows, denies or changes a shell command that a skill is about to run."""

    updated_input: dict[str, Any] | None = None


class PreModelSwitchOutput(_DecisionOutput):
    """Allows or denies a change of model."""


class PostToolUseOutput(_ContextOutput):
    """Replaces a tool's output, or adds text for the model after it."""

    updated_tool_output: Any = None
    """What the model reads in place of the tool's own result: text, or a value of its shape."""
    updated_mcp_tool_output: Any = Field(default=None, alias="updatedMCPToolOutput")
    classifier_context: str | None = None
    """Text for the model that judges calls in the `auto` mode."""


class PermissionRequestOutput(HookOutput):
    """Answers a request for permission before `can_use_tool` is asked."""

    permission: PermissionResult | None = None
    """The answer. With none, the question goes on to `can_use_tool`."""


class PermissionDeniedOutput(HookOutput):
    """Says whether the model may retry a call that the `auto` mode denied."""

    retry: StrictBool | None = None


class UserPromptSubmitOutput(_ContextOutput):
    """Blocks a prompt, adds text to it, or sets the session's title."""

    session_title: str | None = None
    suppress_original_prompt: StrictBool | None = None


class UserPromptExpansionOutput(_ContextOutput):
    """Blocks a command that is about to become a prompt, or adds text to it."""

    suppress_original_prompt: StrictBool | None = None


class SessionStartOutput(_ContextOutput, _WatchOutput):
    """Adds text for the model as a session starts, or sets its title."""

    session_title: str | None = None
    initial_user_message: str | None = None
    reload_skills: StrictBool | None = None


class MessageDisplayOutput(HookOutput):
    """Gives other text to display for what the model said."""

    display_content: str | None = None


class WorktreeCreateOutput(HookOutput):
    """Gives the path of the worktree that the hook has made."""

    worktree_path: str


class ElicitationOutput(_ElicitationOutput):
    """Answers an MCP server's request for input."""


class ElicitationResultOutput(_ElicitationOutput):
    """Changes the answer to an MCP server's request for input."""


class CwdChangedOutput(_WatchOutput):
    """Names the paths to watch after the working directory has changed."""


class FileChangedOutput(_WatchOutput):
    """Names the paths to watch after a watched file has changed."""


class PostToolUseFailureOutput(_ContextOutput):
    """Adds text for the model after a tool has failed."""


class PostToolBatchOutput(_ContextOutput):
    """Adds text for the model after all the tool calls of one reply."""


class PostModelSwitchOutput(_ContextOutput):
    """Adds text for the model after a change of model."""


class NotificationOutput(_ContextOutput):
    """What a `Notification` hook may return."""


class SetupOutput(_ContextOutput):
    """What a `Setup` hook may return."""


class StopOutput(_ContextOutput):
    """With `decision="block"`, sends the model back to work, and tells it the `reason`."""


class SubagentStartOutput(_ContextOutput):
    """Adds text for a subagent as it starts."""


class SubagentStopOutput(_ContextOutput):
    """With `decision="block"`, sends a subagent back to work, and tells it the `reason`."""
