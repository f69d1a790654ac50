"""Claude Code's frames as messages. Nothing here fails, whatever a frame holds."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal

from pydantic import ValidationError

from ..._base.json import JsonObject, listing, mapping
from ..._base.models import validator_of
from ..._options.provider import Provider, given_prices, prices_of
from ..._protocol.reports import Ruled, Streaming, Transcribed, Unpriced
from ..._types import messages as m
from ..._types.result import API_FAILURES, ModelUsage, ResultMessage, TerminationReason, Tokens

_BY_TYPE: dict[str, type[m.Message]] = {
    "assistant": m.AssistantMessage,
    "user": m.UserMessage,
    "stream_event": m.StreamEvent,
    "tool_progress": m.ToolProgressMessage,
    "auth_status": m.AuthStatusMessage,
    "rate_limit_event": m.RateLimitEvent,
    "conversation_reset": m.ConversationResetMessage,
}
_BY_SUBTYPE: dict[str, type[m.SystemMessage]] = {
    "compact_boundary": m.CompactBoundaryMessage,
    "status": m.StatusMessage,
    "hook_response": m.HookResponseMessage,
    "api_retry": m.APIRetryMessage,
    "task_started": m.TaskStartedMessage,
    "task_progress": m.TaskProgressMessage,
    "task_updated": m.TaskUpdatedMessage,
    "task_notification": m.TaskNotificationMessage,
}
_RARE = {
    "system/hook_started": "HookStartedMessage",
    "system/hook_progress": "HookProgressMessage",
    "system/permission_denied": "PermissionDeniedMessage",
    "system/model_refusal_fallback": "ModelRefusalMessage",
    "system/model_refusal_no_fallback": "ModelRefusalMessage",
    "system/background_tasks_changed": "BackgroundTasksChangedMessage",
    "system/thinking_tokens": "ThinkingTokensMessage",
    "system/informational": "InformationalMessage",
    "system/notification": "NotificationMessage",
    "system/local_command_output": "LocalCommandOutputMessage",
    "system/commands_changed": "CommandsChangedMessage",
    "system/plugin_install": "PluginInstallMessage",
    "system/memory_recall": "MemoryRecallMessage",
    "system/elicitation_complete": "ElicitationCompleteMessage",
    "system/session_writes_lost": "SessionWritesLostMessage",
    "tool_use_summary": "ToolUseSummaryMessage",
    "prompt_suggestion": "PromptSuggestionMessage",
}
"""The classes in `notices`, by name, since most programs never need to load them."""
_REASONS = {
    "error_max_turns": TerminationReason.TURN_LIMIT,
    "error_max_budget_usd": TerminationReason.BUDGET_EXHAUSTED,
    "aborted_streaming": TerminationReason.INTERRUPTED,
    "aborted_tools": TerminationReason.INTERRUPTED,
    "hook_stopped": TerminationReason.BLOCKED,
    "stop_hook_prevented": TerminationReason.BLOCKED,
    "tool_deferred": TerminationReason.AWAITING_APPROVAL,
}
_STATUS = re.compile(r"API Error: (?:[\w ]+\()?(\d{3})")
_SUBAGENT_FILE = re.compile(r".*/([0-9a-f-]{36})/(subagents/.+)\.jsonl")
_NO_LOGIN = re.compile(r"Please run /login|Invalid API key|Not logged in")


def message(frame: JsonObject) -> m.Message:
    """Any message but a result."""
    kind = str(frame.get("type"))
    if kind == "system":
        subtype = str(frame.get("subtype"))
        if subtype in _BY_SUBTYPE:
            return _BY_SUBTYPE[subtype]._from_wire(frame)
        return _notice(f"system/{subtype}", frame, m.SystemMessage)
    if kind in ("assistant", "user") and isinstance(frame.get("message"), dict):
        frame = frame.pop("message") | frame
        if "id" in frame:
            frame["message_id"] = frame.pop("id")
    if kind in _BY_TYPE:
        return _BY_TYPE[kind]._from_wire(frame)
    return _notice(kind, frame, m.UnknownMessage)


def _notice(name: str, frame: JsonObject, plain: type[m.Message]) -> m.Message:
    """A frame that does not fit its class is a `plain` message, which keeps each field as sent."""
    kind = plain
    if name == "system/init":
        from ..._types.init_message import InitMessage

        kind = InitMessage
    elif name in _RARE:
        from ... import notices

        kind = getattr(notices, _RARE[name])
    try:
        notice: m.Message = validator_of(kind)(frame)
    except ValidationError:
        return plain._from_wire(frame)
    return notice


def streaming(frame: JsonObject) -> Streaming:
    """Only the stream tells why a reply stopped and how long it was. Its messages come before."""
    event = mapping(frame.get("event"))
    if event.get("type") != "message_delta" or frame.get("parent_tool_use_id"):
        return Streaming()
    counts = {name: n for name, n in mapping(event.get("usage")).items() if n}
    return Streaming(mapping(event.get("delta")).get("stop_reason"), counts)


def asks_for_the_rest(note: m.UserMessage) -> bool:
    """Whether the CLI is telling the main agent to go on with a reply that was cut short."""
    is_own = getattr(note, "isSynthetic", False) and note.parent_tool_use_id is None
    return bool(is_own and "Resume directly" in note.text)


class Results:
    """Reads results, and works out what each cost from the CLI's running totals.

    The CLI prices a model that it does not know as if it were one of Claude's. Such a guess is
    replaced in every figure, by the model's own prices if those are known, and otherwise by zero.
    """

    def __init__(self, provider: Provider | None = None) -> None:
        self.newly_repriced: list[str] = []
        """The models with another price than the CLI's that the last result was first to name."""
        self._provider = provider
        self._repriced: set[str] = set()
        self._total = 0.0
        self._tokens = Tokens()

    def read(self, frame: JsonObject) -> ResultMessage:
        if "modelUsage" in frame:
            frame["model_usage"] = frame.pop("modelUsage")
        result = ResultMessage._from_wire(frame)
        _name_api_failure(result)
        result.termination_reason = _reason(result)
        if repriced := self._reprice(result.model_usage):
            result.total_cost_usd = _cost_of(result.model_usage)
        self.newly_repriced = [model for model in repriced if model not in self._repriced]
        self._repriced.update(repriced)
        total, tokens = result.total_cost_usd, Tokens._of(result.model_usage.values())
        if "model_usage_since_last_result" in frame:
            # The only right figures after a resume, since the totals carry over.
            recent = _usages(frame["model_usage_since_last_result"])
            self._reprice(recent)
            result.cost_usd, result.tokens = _cost_of(recent), Tokens._of(recent.values())
        elif total >= self._total:
            result.cost_usd = total - self._total
            result.tokens = tokens._plus(self._tokens, times=-1)
        else:  # `/clear` has set the totals back to zero.
            result.cost_usd, result.tokens = total, tokens
        self._total, self._tokens = total, tokens
        return result

    def total_in(self, reply: JsonObject) -> float:
        """The running total in a reply to `get_usage`, counted as a result counts it."""
        usages = _usages(reply["session"].get("model_usage"))
        if self._reprice(usages):
            return _cost_of(usages)
        return float(reply["session"]["total_cost_usd"])

    def unpriced(self, usage_by_model: object) -> Iterator[Unpriced]:
        for model, usage in mapping(usage_by_model).items():
            is_guess = mapping(usage).get("costBasis") == "unknown"
            if is_guess and prices_of(self._provider, model) is None:
                yield Unpriced(model)

    def unlisted(self, info: JsonObject) -> Iterator[Unpriced]:
        """The models that the handshake shows to have no price.

        On a cloud, the CLI calls a model custom even if it knows its price. There only a reply
        tells.
        """
        if mapping(info.get("account")).get("apiProvider", "firstParty") == "firstParty":
            for model in map(mapping, listing(info.get("models"))):
                name, is_custom = (
                    str(model.get("value")),
                    model.get("description") == "Custom model",
                )
                if is_custom and prices_of(self._provider, name) is None:
                    yield Unpriced(name)

    def _reprice(self, usages: dict[str, ModelUsage]) -> list[str]:
        """Replace each cost that is a guess or that the caller prices. Return those models."""
        repriced = []
        for model, usage in usages.items():
            if given_prices(self._provider, model) or self._is_guess(model, usage):
                prices = prices_of(self._provider, model)
                usage.cost_usd = prices._cost_of(Tokens._of([usage])) if prices else 0.0
                repriced.append(model)
        return repriced

    def _is_guess(self, model: str, usage: ModelUsage) -> bool:
        if (basis := getattr(usage, "costBasis", None)) is not None:
            return bool(basis == "unknown")
        # Older versions never say, and none does for the totals that a resume carries over.
        return self._provider is not None and "claude" not in model.lower()


def _usages(by_model: object) -> dict[str, ModelUsage]:
    return {name: ModelUsage._from_wire(mapping(each)) for name, each in mapping(by_model).items()}


def _cost_of(usages: dict[str, ModelUsage]) -> float:
    return sum((usage.cost_usd for usage in usages.values()), 0.0)


Effect = Literal["reply", "compaction"]


def correct_success(result: ResultMessage, due: Effect) -> None:
    """The CLI calls a failed command a success, and also a prompt that a hook has blocked."""
    if not result.success:
        return
    if due == "compaction":
        result.termination_reason, result.is_error = TerminationReason.ERROR, True
        result.errors = [result.result or "The conversation could not be compacted."]
    elif result.usage.get("input_tokens") == result.usage.get("output_tokens") == 0:
        result.termination_reason = TerminationReason.BLOCKED


def _name_api_failure(result: ResultMessage) -> None:
    """Older versions report a failure of the API only in words."""
    text = result.result or ""
    failed = result.is_error and result.api_error_status is not None
    if result.is_error and result.subtype == "success" and result.api_error_status is None:
        if _NO_LOGIN.search(text):
            result.api_error_status = 401
        elif status := _STATUS.search(text):
            result.api_error_status = int(status[1])
        failed = bool(text) and result.stop_reason != "tool_deferred_unavailable"
    if failed and result.terminal_reason not in API_FAILURES:
        result.terminal_reason = "api_error"


def _reason(result: ResultMessage) -> TerminationReason:
    if mapping(getattr(result, "prompt_ending", None)).get("kind") == "blocked_by_hook":
        return TerminationReason.BLOCKED
    for word in (result.subtype, result.terminal_reason, result.stop_reason):
        if word in _REASONS:
            return _REASONS[word]
    if result.is_error:
        return TerminationReason.ERROR
    if result.subtype == "error_during_execution":  # How 2.0.x reports an interrupt.
        return TerminationReason.ERROR if result.errors else TerminationReason.INTERRUPTED
    if result.subtype.startswith("error"):
        return TerminationReason.ERROR
    return TerminationReason.COMPLETED


def transcribed(frame: JsonObject) -> Transcribed:
    path = str(frame.get("filePath"))
    entries = [entry for entry in listing(frame.get("entries")) if isinstance(entry, dict)]
    failures = [entry for entry in entries if entry.get("isApiErrorMessage")]
    posix = path.replace("\\", "/")
    if found := _SUBAGENT_FILE.fullmatch(posix):
        return Transcribed(found[1], found[2], entries, f"{path[: found.end(1)]}.jsonl", failures)
    return Transcribed(posix.rpartition("/")[2].removesuffix(".jsonl"), "", entries, path, failures)


def rulings(frame: JsonObject) -> Iterator[Ruled]:
    """How the permission of each call was decided, as a frame with tool results tells."""
    for note in map(mapping, listing(frame.get("tool_result_meta"))):
        if ruling := mapping(note.get("permission_decision")):
            yield Ruled(str(note.get("id")), allowed=ruling.get("decision") == "accept")
