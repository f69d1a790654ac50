"""How a turn ended."""

from enum import StrEnum
from typing import Any, Generic, cast

from pydantic import Field
from typing_extensions import TypeVar

from .._base.errors import (
    AbortError,
    APIError,
    ApprovalError,
    BudgetExceededError,
    ClaudeAgentError,
    api_error,
)
from .._base.models import CamelReceived, Received
from .approval import PendingApproval
from .messages import Message

OutputT = TypeVar("OutputT", default=Any)


class TerminationReason(StrEnum):
    COMPLETED = "completed"
    INTERRUPTED = "interrupted"
    TURN_LIMIT = "turn_limit"
    BUDGET_EXHAUSTED = "budget_exhausted"
    AWAITING_APPROVAL = "awaiting_approval"
    BLOCKED = "blocked"
    ERROR = "error"


class ModelUsage(CamelReceived):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cost_usd: float = Field(default=0.0, alias="costUSD")


class PermissionDenial(Received):
    tool_name: str = ""
    tool_use_id: str = ""
    tool_input: dict[str, Any] = Field(default_factory=dict)


class ResultMessage(Message, Generic[OutputT]):
    """The last message of a turn."""

    _shown = ("termination_reason", "result", "cost_usd")
    type: str = "result"
    subtype: str = ""
    termination_reason: TerminationReason = TerminationReason.COMPLETED
    result: str | None = None
    """The model's final text."""
    output: OutputT = Field(default=cast(Any, None))
    """The validated value, under `output_type` or `output_format`, if the turn completed."""
    structured_output: Any = None
    """The same value as plain JSON."""
    pending: PendingApproval | None = None
    """The call to decide with `resume_approval`, when the turn is `awaiting_approval`."""
    cost_usd: float = 0.0
    """What this turn cost."""
    total_cost_usd: float = 0.0
    """The CLI's running total."""
    usage: dict[str, Any] = Field(default_factory=dict)
    model_usage: dict[str, ModelUsage] = Field(default_factory=dict)
    """Running totals for each model."""
    num_turns: int = 0
    duration_ms: float = 0
    duration_api_ms: float = 0
    is_error: bool = False
    errors: list[str] = Field(default_factory=list)
    api_error_status: int | None = None
    stop_reason: str | None = None
    terminal_reason: str | None = None
    permission_denials: list[PermissionDenial] = Field(default_factory=list)
    deferred_tool_use: dict[str, Any] | None = None
    origin: dict[str, Any] | None = None
    """Set when the CLI began the turn by itself."""

    @property
    def success(self) -> bool:
        return self.termination_reason is TerminationReason.COMPLETED

    def raise_for_status(self) -> None:
        """Raise the error that fits `termination_reason`, unless the turn completed."""
        if not self.success:
            raise self._error()

    @property
    def _api_failed(self) -> bool:
        return self.terminal_reason == "api_error"

    @property
    def _gave_up_on_output(self) -> bool:
        return self.subtype == "error_max_structured_output_retries"

    def _blame_api(self, error: APIError) -> None:
        self.termination_reason = TerminationReason.ERROR
        self.terminal_reason, self.api_error_status = "api_error", error.status

    def _error(self) -> ClaudeAgentError:
        detail = "; ".join(self.errors) or self.result or self.subtype
        match self.termination_reason:
            case TerminationReason.INTERRUPTED:
                return AbortError("The turn was interrupted. Send another prompt to go on.")
            case TerminationReason.BUDGET_EXHAUSTED:
                return BudgetExceededError("The turn reached its spending limit. Raise the limit.")
            case TerminationReason.AWAITING_APPROVAL:
                return ApprovalError("A tool call awaits approval. Decide it to go on.")
            case TerminationReason.TURN_LIMIT:
                return ResultError("The turn reached max_turns. Raise the limit.", result=self)
            case TerminationReason.BLOCKED:
                return ResultError(f"A hook ended the turn: {detail}", result=self)
        if self._api_failed:
            return api_error(self.api_error_status, detail)
        return ResultError(f"The turn failed: {detail}", result=self)


class ResultError(ClaudeAgentError):
    """A turn ended without success, for a reason that has no error of its own."""

    def __init__(self, message: str, *, result: ResultMessage) -> None:
        super().__init__(message)
        self.result = result


def interrupted(session_id: str | None = None) -> ResultMessage:
    """The result of a turn that was stopped while the CLI had none to give."""
    return ResultMessage(
        subtype="error_during_execution",
        termination_reason=TerminationReason.INTERRUPTED,
        is_error=True,
        session_id=session_id,
    )
