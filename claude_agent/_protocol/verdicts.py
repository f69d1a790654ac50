"""What the gate asks a feature about, and what the feature may answer."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from .._base.json import JsonObject

# What the model is told of a call that no guard has denied, and that still did not run.
UNSETTLED = "The guards did not agree on the input of this call, so it did not run."
STOPPED = "The turn was stopped."


class Checkpoint(Enum):
    """A kind of moment at which the CLI can be made to wait for the gate."""

    TOOL = auto()
    """A tool is about to run."""
    MODEL = auto()
    """The model is about to be asked."""
    STOP = auto()
    """The model has finished its reply, and called no tool."""


class Cause(Enum):
    """Why the model is about to be asked."""

    PROMPT = auto()
    TOOL_RESULTS = auto()
    SUBAGENT = auto()
    """A call that starts a subagent has just passed `before_tool`."""
    STOP_HOOK = auto()
    """A hook of the user's has told the model to go on."""


@dataclass(slots=True)
class ToolUse:
    """One call of a tool, under the name that the CLI knows it by."""

    id: str | None
    """The oldest CLIs leave it out of some requests. The session fills it in where it can."""
    name: str
    input: JsonObject
    agent_id: str | None = None
    """The subagent that makes the call, if one does."""
    parent_id: str | None = None
    """The call that started that subagent."""
    transcript: str = ""
    """The path of the session's transcript, as the CLI sees it."""
    in_skill: bool = False
    """Whether it is a shell command in the text of a skill, and no call of the model's."""
    folder: str = ""
    """The folder that the shell is in. Only the gate is told."""
    mode: str | None = None
    """The permission mode that it is made in. Only the gate is told."""


@dataclass(slots=True)
class Allow:
    """Run the call without asking for permission, unless another guard objects."""

    input: JsonObject | None = None
    """The input that it must run with. No other guard can change it."""
    note: str | None = None
    """Text for the model to read beside the result."""


@dataclass(slots=True)
class Ask:
    """Send the call to `can_use_tool`, even if the CLI would approve it by itself."""


@dataclass(slots=True)
class Hold:
    """End the turn with the call pending, for a later process to decide."""


@dataclass(slots=True)
class Deny:
    """Do not run the call. The model reads the reason."""

    reason: str
    ends_turn: bool = False


@dataclass(slots=True)
class Stop:
    """Do not ask the model again in this turn."""

    reason: str | None = None


Verdict = Allow | Ask | Hold | Deny
