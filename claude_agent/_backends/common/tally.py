"""Builds each turn's result, for a CLI that sends none."""

from __future__ import annotations

import time
import uuid
from collections import Counter

from ..._base.json import JsonObject, dumps
from ..._types.result import ResultMessage, TerminationReason, Tokens

_USAGE_FIELDS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cache_read": "cache_read_input_tokens",
    "cache_write": "cache_creation_input_tokens",
}
_LIMITS = {
    "error_max_turns": TerminationReason.TURN_LIMIT,
    "error_max_budget_usd": TerminationReason.BUDGET_EXHAUSTED,
}
_FAILED: JsonObject = {"subtype": "error_during_execution", "is_error": True, "result": None}


def usage_of(tokens: Tokens) -> JsonObject:
    """The `usage` of a message or a result."""
    return {field: getattr(tokens, name) for name, field in _USAGE_FIELDS.items()}


class Tally:
    """The totals of one process, and all that is known of its present turn."""

    def __init__(self) -> None:
        self.model = ""
        self._totals: dict[str, Counter[str]] = {}
        self.begin()

    def begin(self) -> None:
        self.text = ""
        """Of the model's last reply."""
        self.stop_reason: str | None = None
        self.replies = 0
        self.output: object = None
        self.denials: list[JsonObject] = []
        self._began = time.monotonic()
        self._tokens = Tokens()
        self._cost = 0.0

    @property
    def total_cost(self) -> float:
        return sum(total["cost_usd"] for total in self._totals.values())

    def spend(self, tokens: Tokens, cost: float) -> None:
        self._tokens = self._tokens._plus(tokens)
        self._cost += cost
        total = self._totals.setdefault(self.model, Counter())
        total.update(usage_of(tokens) | {"cost_usd": cost})

    def result(self, session_id: str | None, ending: JsonObject) -> ResultMessage:
        """`ending` is what one of the functions below returns."""
        fields: JsonObject = {
            "type": "result",
            "subtype": "success",
            "uuid": str(uuid.uuid4()),
            "session_id": session_id,
            "result": self.text if self.output is None else dumps(self.output),
            "structured_output": self.output,
            "stop_reason": self.stop_reason,
            "num_turns": self.replies,
            "duration_ms": round((time.monotonic() - self._began) * 1000),
            "usage": usage_of(self._tokens),
            "cost_usd": self._cost,
            "tokens": self._tokens,
            "total_cost_usd": self.total_cost,
            "model_usage": {name: dict(total) for name, total in self._totals.items()},
            "permission_denials": self.denials,
        }
        return ResultMessage._from_wire(fields | ending)


# How a turn can end.


def completed() -> JsonObject:
    return {"terminal_reason": "completed", "termination_reason": TerminationReason.COMPLETED}


def cut_short(reason: str = "aborted_streaming", detail: str | None = None) -> JsonObject:
    """Ended on purpose. `reason` is a subtype such as `error_max_turns`, or a `terminal_reason`."""
    if reason.startswith("error"):
        ended = _LIMITS.get(reason, TerminationReason.ERROR)
        return _FAILED | {"subtype": reason, "termination_reason": ended}
    if reason == "hook_stopped":
        ended = TerminationReason.BLOCKED
        return {"terminal_reason": reason, "result": detail, "termination_reason": ended}
    ended = TerminationReason.INTERRUPTED
    return _FAILED | {"terminal_reason": reason, "termination_reason": ended}


def held(call_id: str | None, name: str, input: JsonObject) -> JsonObject:
    return {
        "terminal_reason": "tool_deferred",
        "stop_reason": "tool_deferred",
        "deferred_tool_use": {"id": call_id, "name": name, "input": input},
        "termination_reason": TerminationReason.AWAITING_APPROVAL,
    }


def failed(error: str) -> JsonObject:
    """The CLI would not or could not go on, and the model's API is not to blame."""
    return _FAILED | {"errors": [error], "termination_reason": TerminationReason.ERROR}


def api_failed(error: str, status: int | None) -> JsonObject:
    return {
        "terminal_reason": "api_error",
        "api_error_status": status,
        "is_error": True,
        "result": error,
        "termination_reason": TerminationReason.ERROR,
    }
