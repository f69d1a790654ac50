"""The messages of a turn, apart from its result."""

from typing import Any, ClassVar

from pydantic import Field

from .._base.models import CamelReceived, Received
from .blocks import Blocks, TextBlock, ThinkingBlock, ToolResultBlock, ToolUseBlock


class Message(Received):
    """The base of every message."""

    type: str = ""
    uuid: str | None = None
    session_id: str | None = None
    parent_tool_use_id: str | None = None
    """Set when the message comes from a subagent: the call that started it."""


class _Said(Message):
    _shown = ("content", "parent_tool_use_id")
    content: Blocks = Field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.content if isinstance(block, TextBlock))


class UserMessage(_Said):
    """What the model was told in the user's role; mostly tool results."""

    type: str = "user"
    tool_use_result: Any = None

    @property
    def tool_results(self) -> list[ToolResultBlock]:
        return [block for block in self.content if isinstance(block, ToolResultBlock)]


class AssistantMessage(_Said):
    """What the model said. One reply may arrive as several, which share a `message_id`."""

    type: str = "assistant"
    model: str = ""
    message_id: str | None = None
    stop_reason: str | None = None
    usage: dict[str, Any] | None = None
    error: str | None = None
    """Set when the text reports a failure of the API, and is not the model's."""

    @property
    def thinking(self) -> str:
        return "".join(b.thinking for b in self.content if isinstance(b, ThinkingBlock))

    @property
    def tool_uses(self) -> list[ToolUseBlock]:
        return [block for block in self.content if isinstance(block, ToolUseBlock)]


class StreamEvent(Message):
    """One event of the model's stream, under `include_partial_messages`."""

    _shown = ("event_type", "text")
    type: str = "stream_event"
    event: dict[str, Any] = Field(default_factory=dict)

    @property
    def event_type(self) -> str | None:
        return self.event.get("type")

    @property
    def text(self) -> str:
        """The text that this event adds, if any."""
        delta = self.event.get("delta")
        text = delta.get("text") if isinstance(delta, dict) else None
        return text if isinstance(text, str) else ""


class SystemMessage(Message):
    """A notice from the CLI. Subtypes that have no class of their own arrive as this one."""

    _shown: ClassVar[tuple[str, ...]] = ("subtype",)
    type: str = "system"
    subtype: str = ""

    @property
    def data(self) -> dict[str, Any]:
        """Every field that was sent."""
        sent = {name: getattr(self, name) for name in self.model_fields_set & self.__dict__.keys()}
        return sent | (self.model_extra or {})

    @property
    def _opens_turn(self) -> bool:
        return self.subtype == "init"


class CompactBoundaryMessage(SystemMessage):
    """The CLI has compacted the conversation: a summary replaces what came before."""

    _shown = ("trigger", "pre_tokens")
    subtype: str = "compact_boundary"
    compact_metadata: dict[str, Any] = Field(default_factory=dict)

    @property
    def trigger(self) -> str | None:
        """`"manual"` or `"auto"`."""
        return self.compact_metadata.get("trigger")

    @property
    def pre_tokens(self) -> int | None:
        return self.compact_metadata.get("pre_tokens")


class StatusMessage(SystemMessage):
    """What the CLI is busy with, such as compacting."""

    _shown = ("status",)
    subtype: str = "status"
    status: str | None = None


class HookResponseMessage(SystemMessage):
    """What a hook printed or answered."""

    _shown = ("hook_name", "exit_code")
    subtype: str = "hook_response"
    hook_id: str = ""
    hook_name: str = ""
    hook_event: str = ""
    stdout: str = ""
    stderr: str = ""
    exit_code: int | None = None


class APIRetryMessage(SystemMessage):
    """A request to the model failed, and will be sent again."""

    _shown = ("attempt", "error_status", "error")
    subtype: str = "api_retry"
    attempt: int = 0
    max_retries: int = 0
    retry_delay_ms: float = 0
    error_status: int | None = None
    error: str = ""


class TaskMessage(SystemMessage):
    """The base of the messages about a subagent or a background command."""

    _shown: ClassVar[tuple[str, ...]] = ("task_id",)
    task_id: str = ""
    tool_use_id: str | None = None


class TaskStartedMessage(TaskMessage):
    """A subagent or a background command has started."""

    subtype: str = "task_started"
    description: str = ""
    task_type: str | None = None
    parent_task_id: str | None = None


class TaskProgressMessage(TaskMessage):
    """What a running task has done so far."""

    subtype: str = "task_progress"
    description: str = ""
    usage: dict[str, Any] | None = None
    last_tool_name: str | None = None
    summary: str | None = None


class TaskUpdatedMessage(TaskMessage):
    """A task has changed. `patch` holds the fields that are new."""

    subtype: str = "task_updated"
    patch: dict[str, Any] = Field(default_factory=dict)


class TaskNotificationMessage(TaskMessage):
    """A task has ended."""

    _shown = ("task_id", "status")
    subtype: str = "task_notification"
    status: str = ""
    summary: str = ""
    output_file: str | None = None
    usage: dict[str, Any] | None = None


class ToolProgressMessage(Message):
    """A tool call is still running."""

    _shown = ("tool_name", "elapsed_time_seconds")
    type: str = "tool_progress"
    tool_use_id: str = ""
    tool_name: str = ""
    elapsed_time_seconds: float = 0


class AuthStatusMessage(Message):
    """The progress of a login that the CLI is carrying out."""

    _shown = ("is_authenticating", "error")
    type: str = "auth_status"
    is_authenticating: bool = Field(default=False, alias="isAuthenticating")
    output: list[str] = Field(default_factory=list)
    error: str | None = None


class RateLimitInfo(CamelReceived):
    """How much of a subscription's limit is used, and when it resets."""

    status: str = ""
    resets_at: float | None = None
    rate_limit_type: str | None = None
    utilization: float | None = None


class RateLimitEvent(Message):
    """Where a subscription stands against its limits."""

    _shown = ("rate_limit_info",)
    type: str = "rate_limit_event"
    rate_limit_info: RateLimitInfo = Field(default_factory=RateLimitInfo)


class ConversationResetMessage(Message):
    """The conversation was cleared, and goes on under a new session id."""

    _shown = ("session_id",)
    type: str = "conversation_reset"


class UnknownMessage(Message):
    """A message of a rare or new type. Its fields are in `model_extra`."""

    _shown = ("type",)
