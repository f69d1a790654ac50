"""What a dialect tells the session, besides messages.

Requests, in both directions, take the subtypes and fields of Claude Code's control protocol.
Other dialects translate to and from those.
"""

from __future__ import annotations

from dataclasses import dataclass

from .._base.errors import ClaudeAgentError
from .._base.json import JsonObject
from .._types.messages import Message


@dataclass(slots=True)
class Ready:
    """The CLI can take a prompt. `info` has its `commands`, `models`, `agents` and `account`."""

    info: JsonObject


@dataclass(slots=True)
class Started:
    """The CLI has taken up a prompt. Messages are that prompt's, up to the next result."""

    prompt_id: str


@dataclass(slots=True)
class Dropped:
    """A prompt was interrupted before it started, and will get no result."""

    prompt_id: str


@dataclass(slots=True)
class Unasked:
    """A message that is known to answer no prompt."""

    message: Message


@dataclass(slots=True)
class Idle:
    """No turn is running or about to, and no subagent is at work."""


@dataclass(slots=True)
class Delegated:
    """The running turn has begun work that may go on after its result, until `Idle`."""


@dataclass(slots=True)
class Doomed:
    """The running turn cannot succeed, though the CLI would go on trying."""

    error: ClaudeAgentError


@dataclass(slots=True)
class Reply:
    """The answer to one of our requests."""

    request_id: str
    body: JsonObject
    error: str | None = None
    code: str | None = None
    unsupported: bool = False


@dataclass(slots=True)
class Request:
    """`can_use_tool`, `hook_callback`, `mcp_message`, `elicitation` or `request_user_dialog`."""

    request_id: str
    subtype: str
    body: JsonObject


@dataclass(slots=True)
class Withdrawn:
    """The CLI no longer wants an answer to its request."""

    request_id: str


@dataclass(slots=True)
class Transcribed:
    """Entries that the CLI has written to one of the session's files."""

    path: str
    entries: list[JsonObject]


Event = (
    Message
    | Ready
    | Started
    | Dropped
    | Unasked
    | Idle
    | Delegated
    | Doomed
    | Reply
    | Request
    | Withdrawn
    | Transcribed
)
