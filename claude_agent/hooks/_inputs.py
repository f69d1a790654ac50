"""What each hook event tells its hooks. The class for an event is named `<Event>Input`."""

from typing import Any

from pydantic import Field

from .._base.models import CallbackContext, Received


class HookContext(CallbackContext):
    """The optional second argument of a hook."""

    tool_use_id: str | None = None


class BaseHookInput(Received):
    """The fields that the input of every hook has."""

    hook_event_name: str = ""
    session_id: str = ""
    transcript_path: str = ""
    cwd: str = ""
    permission_mode: str | None = None
    agent_id: str | None = None
    """Set when the event comes from a subagent."""
    agent_type: str | None = None
    prompt_id: str | None = None
    """The CLI's own id for the prompt that is being answered."""
    model: str | None = None
    effort: dict[str, Any] | None = None
    """Its `level`, if the model takes one."""
    context_window: dict[str, Any] | None = None
    """Its `context_window_size`, in tokens."""


class _ToolInput(BaseHookInput):
    tool_name: str = ""
    tool_input: dict[str, Any] = Field(default_factory=dict)
    tool_use_id: str | None = None
    mcp_server: dict[str, Any] | None = None
    """For an MCP tool, the `name` of its server and the `source` of that server's config."""


class _TaskInput(BaseHookInput):
    task_id: str = ""
    task_subject: str = ""
    task_description: str | None = None
    teammate_name: str | None = None
    team_name: str | None = None


class _SwitchInput(BaseHookInput):
    from_model: str = ""
    to_model: str = ""
    requested_model: str | None = None
    """The name or alias that was asked for."""
    source: str = ""
    context_tokens: int | None = None
    prompt_cache_warm: bool | None = None
    cache_ttl: str | None = None
    estimated_cache_write_usd: float | None = None
    """About what it costs to put the conversation in the new model's cache."""
    pricing: str | None = None
    """Where the price behind that estimate comes from."""


class PreToolUseInput(_ToolInput):
    """A tool is about to run. This is the one event that sees every call."""


class PostToolUseInput(_ToolInput):
    """A tool has run."""

    tool_response: Any = None
    duration_ms: float | None = None


class PostToolUseFailureInput(_ToolInput):
    """A tool has failed."""

    error: str = ""
    is_interrupt: bool = False
    duration_ms: float | None = None


class PostToolBatchInput(BaseHookInput):
    """Every call of one reply has finished."""

    tool_calls: list[dict[str, Any]] = Field(default_factory=list)


class PreSkillShellCommandInput(_ToolInput):
    """A skill or command is about to run a shell command of its own."""

    command_name: str = ""
    command_source: str | None = None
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
    source: str | None = None
    """Who sent it, which may be the CLI itself."""
    session_title: str | None = None
    attachments: list[dict[str, Any]] = Field(default_factory=list)
    """The `type` and `media_type` of each image and document."""


class UserPromptExpansionInput(BaseHookInput):
    """A command is about to be expanded into a prompt."""

    command_name: str = ""
    command_args: str = ""
    command_source: str | None = None
    expansion_type: str = ""
    prompt: str = ""


class MessageDisplayInput(BaseHookInput):
    """Text from the model is about to be shown."""

    delta: str = ""
    turn_id: str = ""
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
    background_tasks: list[dict[str, Any]] = Field(default_factory=list)
    """The work that is still running."""
    session_crons: list[dict[str, Any]] = Field(default_factory=list)
    """The prompts that are scheduled for later."""


class StopFailureInput(BaseHookInput):
    """The turn has ended on a failure of the API."""

    error: str = ""
    error_details: str | None = None
    last_assistant_message: str | None = None


class InterruptInput(BaseHookInput):
    """The turn was interrupted."""

    source: str = ""
    reason: str = ""
    via: str | None = None


class SessionStartInput(BaseHookInput):
    """A session starts, or its conversation begins again after `/compact` or `/clear`."""

    source: str = ""
    session_title: str | None = None
    seconds_since_last_response: float | None = None
    context_tokens: int | None = None
    prompt_cache_likely_expired: bool | None = None
    estimated_cache_write_usd: float | None = None


class SessionEndInput(BaseHookInput):
    """A session has ended, or its conversation has, on `/clear`."""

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
    elicitation_id: str | None = None
    requested_schema: dict[str, Any] | None = None


class ElicitationResultInput(BaseHookInput):
    """The user's answer is about to go to an MCP server."""

    mcp_server_name: str = ""
    elicitation_id: str | None = None
    mode: str | None = None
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
    globs: list[str] = Field(default_factory=list)
    """The paths that the file says it is for."""
    trigger_file_path: str | None = None
    """The file that the model touched, if that is why this one was read."""
    parent_file_path: str | None = None
    """The file that includes this one, if any does."""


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
