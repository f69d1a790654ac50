"""Past sessions, as they are read back."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from .._base.exports import public
from .messages import _Said


class _Found(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


@public
class SessionInfo(_Found):
    """A saved session, without its messages."""

    session_id: str
    summary: str
    """A line to show: the title, or else the first prompt."""
    last_modified: datetime
    file_size: int
    custom_title: str | None = None
    first_prompt: str | None = None
    """On one line, and cut to 200 characters."""
    git_branch: str | None = None
    cwd: str | None = None
    tag: str | None = None
    created_at: datetime | None = None


@public
class SessionMessage(_Said):
    """One entry of a conversation. Its `type` is `user`, `assistant` or `system`."""

    _shown = ("type", "content")
    message: dict[str, Any] = Field(default_factory=dict)
    """As the model's API has it. For a `system` entry, the entry itself."""
    timestamp: datetime | None = None
    parent_agent_id: str | None = None
    """In the transcript of a nested subagent, the subagent that started it."""


@public
class SessionBranch(_Found):
    """A line of conversation, from where it leaves an earlier one in the list."""

    parent_uuid: str | None
    """The message that it follows. A branch that starts at the beginning has none."""
    messages: list[SessionMessage]


@public
class SessionMatch(_Found):
    """A prompt or an answer that `search_sessions` found."""

    session: SessionInfo
    message: SessionMessage
    excerpt: str
    """The text that was found, with a little on each side."""
