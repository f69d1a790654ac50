"""What each hook event tells its hooks. The class for an event is named `<Event>Input`."""

from typing import Any

from pydantic import Field

from .._base.models import CallbackContext, Received


class HookContext(CallbackContext):
    """The optional second argument of a hook."""

    tool_use_id: str | None = None


class BaseHookInput(Received):
    hook_event_name: str = ""
    session_id: str = ""
    transcript_path: str = ""
    cwd: str = ""
    permission_mode: str | None = None
    agent_id: str | None = None
    """Set when the event comes from a subagent."""
    agent_type: str | None = None


class _ToolInput(BaseHookInput):
    tool_name: str = ""
    tool_input: dict[str, Any] = Field(default_factory=dict)
    tool_use_id: str | None = None


class _TaskInput(BaseHookInput):
    task_id: str = ""
    task_subject: str = ""
    task_description: str | None = None


class _SwitchInput(BaseHookInput):
    from_model: str = ""
    to_model: str = ""
    source: str = ""


class PreToolUseInput(_ToolInput):
    """A tool is about to run. This is the one event that sees every call."""


class PostToolUseInput(_ToolInput):
    """A tool has run."""

    tool_response: Any = None


class PostToolUseFailureInput(_ToolInput):
    """A tool has failed."""

    error: str = ""
    is_interrupt: bool = False


class PostToolBatchInput(BaseHookInput):
    """Every call of one reply has finished."""

    tool_calls: list[dict[str, Any]] = Field(default_factory=list)


class PreSkillShellCommandInput(_ToolInput):
    """A skill or command is about to run a shell command of its own."""

    command_name: str = ""
    invoked_by: str = ""


class PermissionRequestInput(_ToolInput):
    """A call needs permission. These hooks are asked before `can_use_tool`."""

    permission_suggestions: list[dict[str, Any]] = Field(default_factory=list)


class PermissionDeniedInput(_ToolInput):
    """The `auto` permission mode has refused a call."""

    reason: str = ""


class UserPromptSubmitInput(BaseHookInput):
    """A prompt is about to go to the model."""

    prompt: str = ""


class UserPromptExpansionInput(BaseHookInput):
    """A command is about to be expanded into a prompt."""

    command_name: str = ""
    command_args: str = ""
    expansion_type: str = ""
    prompt: str = ""


class MessageDisplayInput(BaseHookInput):
    """Text from the model is about to be shown."""

    delta: str = ""
    message_id: str = ""
    index: int = 0
    final: bool = False


class NotificationInput(BaseHookInput):
    """The CLI wants the user's attention."""

    message: str = ""
    title: str | None = None
    notification_type: str = ""


class StopInput(BaseHookInput):
    """The model has finished. Blocking makes it go on."""

    stop_hook_active: bool = False
    last_assistant_message: str | None = None


class StopFailureInput(BaseHookInput):
    """The turn has ended on a failure of the API."""

    error: str = ""
    error_details: str | None = None


class InterruptInput(BaseHookInput):
    """The turn was interrupted."""

    source: str = ""
    reason: str = ""


class SessionStartInput(BaseHookInput):
    """The conversation begins again, after `/compact` or `/clear`."""

    source: str = ""


class SessionEndInput(BaseHookInput):
    """The conversation ends, on `/clear`."""

    reason: str = ""


class SetupInput(BaseHookInput):
    """The CLI prepares a project."""

    trigger: str = ""


class SubagentStartInput(BaseHookInput):
    """A subagent starts."""


class SubagentStopInput(StopInput):
    """A subagent has finished. Blocking makes it go on."""

    agent_transcript_path: str = ""


class TeammateIdleInput(BaseHookInput):
    """A member of an agent team has run out of work."""

    teammate_name: str = ""
    team_name: str = ""


class TaskCreatedInput(_TaskInput):
    """An item was added to the task list."""


class TaskCompletedInput(_TaskInput):
    """An item of the task list was marked done."""


class PreCompactInput(BaseHookInput):
    """The conversation is about to be summarised."""

    trigger: str = ""
    custom_instructions: str | None = None


class PostCompactInput(BaseHookInput):
    """The conversation was summarised."""

    trigger: str = ""
    compact_summary: str = ""


class PreModelSwitchInput(_SwitchInput):
    """The model is about to change."""


class PostModelSwitchInput(_SwitchInput):
    """The model has changed."""


class ElicitationInput(BaseHookInput):
    """An MCP server wants input from the user."""

    mcp_server_name: str = ""
    message: str = ""
    mode: str | None = None
    url: str | None = None
    requested_schema: dict[str, Any] | None = None


class ElicitationResultInput(BaseHookInput):
    """The user's answer is about to go to an MCP server."""

    mcp_server_name: str = ""
    action: str = ""
    content: dict[str, Any] | None = None


class ConfigChangeInput(BaseHookInput):
    """A settings file has changed."""

    source: str = ""
    file_path: str | None = None


class InstructionsLoadedInput(BaseHookInput):
    """A file of instructions, such as `CLAUDE.md`, was read."""

    file_path: str = ""
    memory_type: str = ""
    load_reason: str = ""


class CwdChangedInput(BaseHookInput):
    """The working directory has changed."""

    old_cwd: str = ""
    new_cwd: str = ""


class FileChangedInput(BaseHookInput):
    """A watched file has changed."""

    file_path: str = ""
    event: str = ""


class DirectoryAddedInput(BaseHookInput):
    """The agent was given another directory."""

    directory: str = ""
    source: str = ""


class WorktreeCreateInput(BaseHookInput):
    """A worktree is needed. The hook makes it, and returns its path."""

    name: str = ""


class WorktreeRemoveInput(BaseHookInput):
    """A worktree is no longer needed."""

    worktree_path: str = ""
