"""All that enters a workflow's history. It is plain data, which Temporal's default converter takes.

Histories are replayed for as long as they are kept, so a new field needs a default.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

ACTIVITY = "claude_agent.run_turn"


@dataclass(frozen=True)
class PendingCall:
    """A tool call that waits for a `Decision`."""

    id: str
    tool_name: str
    tool_input: dict[str, Any]


@dataclass(frozen=True)
class Decision:
    """What to do about the `PendingCall` that has the id `call_id`."""

    call_id: str
    action: Literal["approve", "reject", "respond"]
    text: str = ""
    """The reason to reject, or the result to respond with in place of running the call."""
    updated_input: dict[str, Any] | None = None
    """The arguments to approve in place of the model's."""

    def _fault(self) -> str | None:
        if self.action not in ("approve", "reject", "respond"):
            return "action must be 'approve', 'reject' or 'respond'"
        if self.action == "approve":
            return "text does not go with 'approve'" if self.text else None
        return None if self.updated_input is None else "updated_input goes only with 'approve'"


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


@dataclass(frozen=True)
class TurnOutcome:
    """How a turn ended."""

    session_id: str
    termination_reason: str
    """One of the values of `TerminationReason`."""
    text: str | None = None
    output: Any = None
    """The structured output, as plain JSON."""
    cost_usd: float = 0.0
    """What the attempt that finished the turn cost."""
    pending: PendingCall | None = None


@dataclass(frozen=True)
class Conversation:
    """What `ConversationWorkflow` begins with, and where it stands."""

    agent: str
    session_id: str | None = None
    """A session in the store to go on with. By default, a new one."""
    heartbeat_timeout: float = 30.0
    """Seconds of silence after which a worker is taken for dead, and its turn given to another."""
    turn_timeout: float = 3600.0
    """Seconds for each attempt at a turn."""
    max_attempts: int = 5
    pending: PendingCall | None = None
    cost_usd: float = 0.0
