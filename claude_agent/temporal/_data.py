"""All that enters a workflow's history. It is plain data, which Temporal's default converter takes.

Histories are replayed for as long as they are kept, so a new field needs a default, and a check
may never become stricter. Annotations are not deferred: Temporal's sandbox could not resolve them.
"""

import math
import re
from dataclasses import dataclass
from typing import Any, Literal

from .._base.errors import invalid
from .._types.result import SUCCESSES, TerminationReason

ACTIVITY = "claude_agent.run_turn"

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass(frozen=True)
class PendingCall:
    """A tool call that waits for a `Decision`."""

    tool_use_id: str
    tool_name: str
    """As the CLI knows it, so a Python tool is `mcp__local__<name>`."""
    tool_input: dict[str, Any]


@dataclass(frozen=True)
class Decision:
    """What to do about the `PendingCall` that has this `tool_use_id`."""

    tool_use_id: str
    action: Literal["approve", "reject", "respond"]
    text: str = ""
    """The reason to reject, or the result to respond with in place of running the call."""
    updated_input: dict[str, Any] | None = None
    """The arguments to approve in place of the model's."""

    def __post_init__(self) -> None:
        if self.action not in ("approve", "reject", "respond"):
            raise invalid("action", "must be 'approve', 'reject' or 'respond'")
        if self.text and self.action == "approve":
            raise invalid("text", "does not go with 'approve'")
        if self.updated_input is not None and self.action != "approve":
            raise invalid("updated_input", "goes only with 'approve'")


@dataclass(frozen=True)
class TurnRequest:
    """One turn for the activity to run: a `prompt`, or else a `decision`."""

    agent: str
    """The name under which the workers hold the options."""
    session_id: str
    """A UUID. The session is begun if the store does not have it."""
    turn_id: str
    """A UUID. However often a request is made, the turn that has this id finishes once."""
    prompt: str | None = None
    decision: Decision | None = None

    def __post_init__(self) -> None:
        _check_uuid("session_id", self.session_id)
        _check_uuid("turn_id", self.turn_id)
        if (self.prompt is None) == (self.decision is None):
            raise invalid("prompt", "give a prompt or a decision, and not both")


@dataclass(frozen=True)
class TurnOutcome:
    """How a turn ended: the part of its `ResultMessage` that a workflow needs."""

    session_id: str
    termination_reason: TerminationReason
    result: str | None = None
    """The model's final text."""
    structured_output: Any = None
    """The validated output, as plain JSON."""
    cost_usd: float = 0.0
    """What the attempt that finished the turn cost."""
    pending: PendingCall | None = None

    @property
    def success(self) -> bool:
        return self.termination_reason in SUCCESSES


@dataclass(frozen=True)
class Conversation:
    """What `ConversationWorkflow` begins with, and where it stands."""

    agent: str
    session_id: str | None = None
    """A UUID, by default a new one. The session is begun if the store does not have it."""
    heartbeat_timeout: float = 30.0
    """Seconds of silence after which a worker is taken for dead, and its turn given to another."""
    attempt_timeout: float = 3600.0
    """Seconds for each attempt at a turn."""
    max_attempts: int = 5
    pending: PendingCall | None = None
    cost_usd: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.agent, str):
            raise invalid("agent", "expected the name that the workers know the agent by")
        if self.session_id is not None:
            _check_uuid("session_id", self.session_id)
        for name in ("heartbeat_timeout", "attempt_timeout"):
            seconds = getattr(self, name)
            if type(seconds) not in (int, float) or not 0 < seconds < math.inf:
                raise invalid(name, "expected a finite number of seconds above 0")
        if type(self.max_attempts) is not int or self.max_attempts < 1:
            raise invalid("max_attempts", "expected a whole number, 1 or more")


def _check_uuid(name: str, value: object) -> None:
    # Spelt in another way, it would name one session in the store and another in the CLI.
    if not isinstance(value, str) or not _UUID.fullmatch(value):
        raise invalid(name, "expected a UUID as text, in lower case and with its dashes")
