"""What a backend tells the session: messages, requests, and the facts in this file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from .._base.errors import ClaudeAgentError
from .._base.json import JsonObject
from .._types.messages import Message
from .requests import Request


@dataclass(repr=False)
class Ready:
    """The CLI can take a prompt. `info` has its `commands`, `models`, `agents` and `account`."""

    info: JsonObject


@dataclass(repr=False)
class Started:
    """The CLI has taken up a prompt. Messages are that prompt's, up to the next result."""

    prompt_id: str


@dataclass(repr=False)
class Dropped:
    """A prompt was interrupted before it started, and will get no result."""

    prompt_id: str


@dataclass(eq=False, repr=False)
class Unasked:
    """A message that is known to answer no prompt."""

    message: Message


@dataclass(repr=False)
class Idle:
    """No turn is running or about to, and no subagent is at work. A command may be."""


@dataclass(repr=False)
class Streaming:
    """More of the model's reply has arrived. It is reported only if `Setup.follows_stream`."""

    stop_reason: str | None = None
    """Set at the end of a reply of the main agent's, on a CLI that has `reply_usage`."""
    usage: JsonObject = field(default_factory=dict)
    """The final counts of that reply."""


@dataclass(repr=False)
class Continuing:
    """A reply was cut short. The CLI is asking the model for the rest, and has asked no gate.

    This follows the message in which it does so.
    """


@dataclass(eq=False, repr=False)
class SubagentStarted:
    """A subagent has begun work that may go on after the turn's result, until `Idle`."""

    task_id: str


@dataclass(repr=False)
class CommandStarted:
    """A command may go on after the turn's result. If so, the CLI tells the model when it ends."""


@dataclass(eq=False, repr=False)
class MustStop:
    """The running turn has to be interrupted, because the CLI would go on and should not."""

    error: ClaudeAgentError | None = None
    """Why the turn cannot succeed. It is raised after the result."""


@dataclass(eq=False, repr=False)
class MustEnd:
    """The process has to be ended by a signal, and the session with it.

    Whatever it were told, even to stop, it would first act on something that it must not.
    """

    error: ClaudeAgentError


@dataclass(eq=False, repr=False)
class Reply:
    """The answer to one of our controls. `Backend.read_reply` makes a value of its body."""

    request_id: str
    body: JsonObject
    error: str | None = None
    code: str | None = None
    unsupported: bool = False


@dataclass(eq=False, repr=False)
class Withdrawn:
    """The CLI no longer wants an answer to its request."""

    request_id: str


@dataclass(eq=False, repr=False)
class Transcribed:
    """Entries that the CLI has written to one of a session's transcripts."""

    session_id: str
    subpath: str
    """Empty for the main transcript. Otherwise, the name of a subagent's."""
    entries: list[JsonObject]
    main_file: str
    """Where the CLI keeps the main transcript."""
    failures: Sequence[JsonObject] = ()
    """Those of the entries that tell of a failure of the API."""


@dataclass(eq=False, repr=False)
class Unpriced:
    """The CLI knows no price for a model in use, so what it says of costs is a guess."""

    model: str


@dataclass(eq=False, repr=False)
class Ruled:
    """How a call's permission was decided. This comes just before the call's result."""

    tool_use_id: str
    allowed: bool


@dataclass(eq=False, repr=False)
class ModeChanged:
    """The permission mode has changed, as it does when the model begins or ends a plan."""

    mode: str


@dataclass(eq=False, repr=False)
class ModelChanged:
    """One of the CLI's commands has changed the model."""

    model: str


@dataclass(eq=False, repr=False)
class EffortChanged:
    """One of the CLI's commands has changed the effort. `None` is the model's default."""

    effort: str | None


Report = (
    Message
    | Request
    | Ready
    | Started
    | Dropped
    | Unasked
    | Idle
    | Streaming
    | Continuing
    | SubagentStarted
    | CommandStarted
    | MustStop
    | MustEnd
    | Reply
    | Withdrawn
    | Transcribed
    | Unpriced
    | Ruled
    | ModeChanged
    | ModelChanged
    | EffortChanged
)
