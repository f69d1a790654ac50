"""pi's events as our messages. Nothing here fails."""

from __future__ import annotations

import re
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ..._base.json import JsonObject, listing, mapping
from ..._types import messages as m
from ..._types.init_message import InitMessage
from ..._types.result import ModelUsage, TerminationReason, Tokens

_STATUS = re.compile(r"(?:[\w .-]{0,80}\()?([45]\d\d)\b")
_STOPS = {"stop": "end_turn", "toolUse": "tool_use", "length": "max_tokens"}
_REFUSALS = ("refusal", "sensitive", "content_filter", "incomplete.content_filter")
"""The APIs' own stop reasons for a refusal. pi's reason for each is `error`."""
_TOKENS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cacheRead": "cache_read_input_tokens",
    "cacheWrite": "cache_creation_input_tokens",
}
_STREAMED = {
    "text": ("text", "text_delta", "text"),
    "thinking": ("thinking", "thinking_delta", "thinking"),
    "toolcall": ("tool_use", "input_json_delta", "partial_json"),
}
_LIMITS = {
    "error_max_turns": TerminationReason.TURN_LIMIT,
    "error_max_budget_usd": TerminationReason.BUDGET_EXHAUSTED,
}
_MESSAGES: dict[str, type[m.Message]] = {
    "assistant": m.AssistantMessage,
    "user": m.UserMessage,
    "init": InitMessage,
    "api_retry": m.APIRetryMessage,
    "compact_boundary": m.CompactBoundaryMessage,
}


def message(fields: JsonObject) -> m.Message:
    """Takes what a function below has returned, or an event of pi's that we do not know."""
    kind = fields.get("subtype" if fields.get("type") == "system" else "type")
    return _MESSAGES.get(str(kind), m.UnknownMessage)._from_wire(fields)


def status_in(error: object) -> int | None:
    """The HTTP status of a failure, which pi gives only in words."""
    if found := _STATUS.match(str(error)):
        return int(found[1])
    return 401 if str(error).startswith("No API key") else None


def is_shown(reply: JsonObject) -> bool:
    """pi also makes a reply of each failed request, and of each that was stopped at once."""
    return bool(reply.get("content")) and reply.get("stopReason") != "error"


def assistant(message: JsonObject, message_id: str) -> JsonObject:
    stop = str(message.get("stopReason"))
    return {
        "type": "assistant",
        "content": blocks(message),
        "model": message.get("model"),
        "message_id": message_id,
        "stop_reason": _STOPS.get(stop, stop),
        "usage": _tokens(message.get("usage")),
    }


def tool_result(message: JsonObject) -> JsonObject:
    block = {
        "type": "tool_result",
        "tool_use_id": message.get("toolCallId"),
        "content": blocks(message),
        "is_error": message.get("isError") is True,
    }
    return {"type": "user", "content": [block], "tool_use_result": message.get("details")}


def stream_events(update: JsonObject) -> Iterator[JsonObject]:
    kind, _, phase = str(update.get("type")).partition("_")
    if kind not in _STREAMED:
        return
    block, delta, field = _STREAMED[kind]
    at = {"index": update.get("contentIndex")}
    if phase == "start":
        call: JsonObject = {"id": update.get("id"), "name": update.get("toolName"), "input": {}}
        empty = call if kind == "toolcall" else {field: ""}
        yield {"type": "content_block_start", **at, "content_block": {"type": block, **empty}}
    elif phase == "delta":
        added = {"type": delta, field: update.get("delta")}
        yield {"type": "content_block_delta", **at, "delta": added}
    elif phase == "end":
        yield {"type": "content_block_stop", **at}


def retry(frame: JsonObject) -> JsonObject:
    return {
        "type": "system",
        "subtype": "api_retry",
        "attempt": frame.get("attempt"),
        "max_retries": frame.get("maxAttempts"),
        "retry_delay_ms": frame.get("delayMs"),
        "error_status": status_in(frame.get("errorMessage")),
        "error": frame.get("errorMessage"),
    }


def compaction(frame: JsonObject) -> JsonObject:
    trigger = "manual" if frame.get("reason") == "manual" else "auto"
    facts = {"trigger": trigger, "pre_tokens": mapping(frame.get("result")).get("tokensBefore")}
    return {"type": "system", "subtype": "compact_boundary", "compact_metadata": facts}


class Tally:
    """Builds each run's result, of which pi sends none."""

    def __init__(self) -> None:
        self.model = ""
        self._totals: dict[str, Counter[str]] = {}
        self.begin()

    def begin(self) -> None:
        self.ending: JsonObject = {}
        """The `reason` and `detail`, if the run was cut short on purpose."""
        self.denials: list[JsonObject] = []
        self.output: object = None
        self._began = time.monotonic()
        self._usage = Counter(dict.fromkeys(_TOKENS.values(), 0))
        self._cost = 0.0
        self._replies = 0
        self._last: JsonObject = {}

    @property
    def total_cost(self) -> float:
        return sum(total["cost_usd"] for total in self._totals.values())

    @property
    def refused(self) -> bool:
        """Whether the last reply was a refusal."""
        return self._last.get("rawStopReason") in _REFUSALS

    def spend(self, usage: object) -> None:
        tokens, cost = _tokens(usage), _number(mapping(mapping(usage).get("cost")).get("total"))
        self._usage.update(tokens)
        self._cost += cost
        self._totals.setdefault(self.model, Counter()).update(tokens | {"cost_usd": cost})

    def reply(self, message: JsonObject) -> None:
        self.model = str(message.get("model") or self.model)
        self.spend(message.get("usage"))
        self._replies += message.get("stopReason") not in ("error", "aborted")
        self._last = message

    def result(self, *, aborted: bool = False, error: str | None = None) -> JsonObject:
        """The result of the run that has ended. `error` is for one that pi would not begin."""
        stop = str(self._last.get("stopReason"))
        said = (str(block.get("text", "")) for block in blocks(self._last))
        frame: JsonObject = {
            "type": "result",
            "subtype": "success",
            "uuid": str(uuid.uuid4()),
            "result": "".join(said),
            "structured_output": self.output,
            "stop_reason": _STOPS.get(stop),
            "num_turns": self._replies,
            "duration_ms": round((time.monotonic() - self._began) * 1000),
            "usage": dict(self._usage),
            "cost_usd": self._cost,
            "tokens": Tokens._of([ModelUsage._from_wire(dict(self._usage))]),
            "total_cost_usd": self.total_cost,
            "model_usage": {name: dict(total) for name, total in self._totals.items()},
            "permission_denials": self.denials,
        }
        return frame | self._ending(stop, aborted=aborted, error=error)

    def _ending(self, stop: str, *, aborted: bool, error: str | None) -> JsonObject:
        """The fields of a result that say how the run ended."""
        failed = {"subtype": "error_during_execution", "is_error": True, "result": None}
        reason = str(self.ending.get("reason", ""))
        fields: JsonObject
        if reason.startswith("error"):
            ended = _LIMITS.get(reason, TerminationReason.ERROR)
            fields = failed | {"subtype": reason}
        elif reason == "hook_stopped":
            ended = TerminationReason.BLOCKED
            fields = {"terminal_reason": reason, "result": self.ending.get("detail")}
        elif reason or aborted or stop == "aborted":
            ended = TerminationReason.INTERRUPTED
            fields = failed | {"terminal_reason": reason or "aborted_streaming"}
        elif error is not None and status_in(error) is None:
            ended, fields = TerminationReason.ERROR, failed | {"errors": [error]}
        elif error is not None or stop == "error":
            error = error or str(self._last.get("errorMessage"))
            ended = TerminationReason.ERROR
            fields = {"terminal_reason": "api_error", "api_error_status": status_in(error)}
            fields |= {"is_error": True, "result": error}
            if self.refused:  # The text is then the model's explanation, and holds no status.
                fields |= {"stop_reason": "refusal", "api_error_status": None}
        else:
            ended, fields = TerminationReason.COMPLETED, {"terminal_reason": "completed"}
        return fields | {"termination_reason": ended}


def _number(value: object) -> Any:
    return value if isinstance(value, int | float) else 0


def _tokens(usage: object) -> JsonObject:
    return {ours: _number(mapping(usage).get(theirs)) for theirs, ours in _TOKENS.items()}


def blocks(message: JsonObject) -> list[JsonObject]:
    return [_block(mapping(block)) for block in listing(message.get("content"))]


def _block(block: JsonObject) -> JsonObject:
    match block.get("type"):
        case "toolCall":
            rest = {key: value for key, value in block.items() if key != "arguments"}
            return rest | {"type": "tool_use", "input": block.get("arguments")}
        case "thinking":
            return block | {"signature": block.get("thinkingSignature", "")}
        case "image":
            source = {"media_type": block.get("mimeType"), "data": block.get("data")}
            return {"type": "image", "source": {"type": "base64", **source}}
    return block
