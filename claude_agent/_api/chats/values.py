"""What `Chats` returns and raises. The values are fit to send as JSON."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..._base.errors import ClaudeAgentError, SessionNotFoundError
from ..._base.exports import public
from ...events import ApprovalAskedEvent, QuestionAskedEvent, TurnFinishedEvent

Status = Literal["idle", "queued", "running", "waiting"]


class _Value(BaseModel):
    model_config = ConfigDict(defer_build=True)


@public
class ChatInfo(_Value):
    """One line of a list of chats."""

    chat_id: str
    title: str
    """The beginning of its first prompt."""
    created: datetime
    modified: datetime
    """When a prompt was last sent, or a turn last ended."""
    cost_usd: float
    """What its finished turns have cost."""
    status: Status
    """`queued`: a prompt waits for a worker. `waiting`: a request waits for a person."""


@public
class ChatText(_Value):
    """Text in a bubble, or the model's thinking."""

    type: Literal["text", "thinking"] = "text"
    text: str
    message_id: str | None = None
    parent_tool_use_id: str | None = None


@public
class ChatToolCall(_Value):
    """A call in a bubble, with its result."""

    type: Literal["tool_call"] = "tool_call"
    tool_use_id: str
    tool_name: str
    tool_input: dict[str, Any]
    parent_tool_use_id: str | None = None
    result: str | None = None
    """`None` while it runs or waits, and if its turn ended first."""
    is_error: bool = False
    request_id: str | None = None
    """Set if a person was asked about it."""
    outcome: Literal["allowed", "denied", "answered", "withdrawn"] | None = None
    """What became of that request, once it is closed."""


@public
class ChatBubble(_Value):
    """What one side has said, before the other spoke again."""

    role: Literal["user", "assistant"]
    prompt_id: str
    """The prompt that it is, steers or answers."""
    parts: list[ChatText | ChatToolCall] = Field(default_factory=list)
    ending: TurnFinishedEvent | None = None
    """On the last bubble of a turn that has ended: how it ended, and what it cost."""

    @property
    def text(self) -> str:
        """Its text, without thinking, calls or what subagents said."""
        own = (part for part in self.parts if part.parent_tool_use_id is None)
        return "\n\n".join(p.text for p in own if isinstance(p, ChatText) and p.type == "text")


@public
class ChatHistory(ChatInfo):
    """A chat as it stood at one event, which may be in mid-turn."""

    bubbles: list[ChatBubble]
    requests: list[ApprovalAskedEvent | QuestionAskedEvent]
    """Those that wait for `Chats.answer`."""
    queued: list[ChatBubble]
    """The prompts whose turns have yet to start."""
    running_prompt_id: str | None
    """The prompt whose turn has started and has not finished."""
    last_event_id: int
    """Give this to `Chats.follow` as `after`, for all that has happened since."""


@public
class ChatNotFoundError(SessionNotFoundError):
    """No chat has that id, or it has been deleted."""


@public
class ChatQueueFullError(ClaudeAgentError):
    """A chat has as many prompts waiting as it may. The new one was not accepted."""


@public
class ChatsClosedError(ClaudeAgentError):
    """This worker's `Chats` is not open, or is closing. Another worker can take the call."""


def not_found(chat_id: str) -> ChatNotFoundError:
    return ChatNotFoundError(f"There is no chat {chat_id!r}. Chats.send begins one.")


def closed() -> ChatsClosedError:
    return ChatsClosedError("These chats are closed or closing. Use them within `async with`.")
