"""How a turn ended."""

from collections.abc import Awaitable, Callable, Iterable
from enum import StrEnum
from typing import Any, Generic, cast

from pydantic import Field
from typing_extensions import TypeVar

from .._base.api_errors import api_error
from .._base.errors import (
    AbortError,
    APIError,
    ApprovalError,
    BudgetExceededError,
    ClaudeAgentError,
)
from .._base.models import CamelReceived, Received
from .approval import PendingApproval
from .messages import Message

OutputT = TypeVar("OutputT", default=Any)

API_FAILURES = ("api_error", "prompt_too_long", "blocking_limit", "model_error", "image_error")
"""The values of `terminal_reason` which say that a request to the model failed."""


class TerminationReason(StrEnum):
    """Why a turn ended. Each member is equal to its string."""

    COMPLETED = "completed"
    INTERRUPTED = "interrupted"
    TURN_LIMIT = "turn_limit"
    BUDGET_EXHAUSTED = "budget_exhausted"
    AWAITING_APPROVAL = "awaiting_approval"
    BLOCKED = "blocked"
    ERROR = "error"
    CHECK_FAILED = "check_failed"
    REPEATED_TOOL_FAILURE = "repeated_tool_failure"
    PLAN_READY = "plan_ready"


SUCCESSES = (TerminationReason.COMPLETED, TerminationReason.PLAN_READY)
"""In plan mode, a plan is what was asked for."""


class ModelUsage(CamelReceived):
    """The tokens and the cost of one model."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cost_usd: float = Field(default=0.0, alias="costUSD")


class Tokens(Received):
    """Counts of tokens. `input` leaves out those that were read from the cache or written to it."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @classmethod
    def _of(cls, usages: Iterable[ModelUsage]) -> "Tokens":
        total = cls()
        for usage in usages:
            total.input += usage.input_tokens
            total.output += usage.output_tokens
            total.cache_read += usage.cache_read_input_tokens
            total.cache_write += usage.cache_creation_input_tokens
        return total

    def _plus(self, other: "Tokens", times: int = 1) -> "Tokens":
        return Tokens(**{name: count + times * getattr(other, name) for name, count in self})


class PermissionDenial(Received):
    """A tool call that was denied."""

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
    plan: str | None = None
    """What the model proposes to do, when the turn is `plan_ready`."""
    cost_usd: float = 0.0
    """What this turn cost. A model whose price the CLI does not know adds nothing to it."""
    tokens: Tokens = Field(default_factory=Tokens)
    """`input`, `output`, `cache_read` and `cache_write`, for the same work as `cost_usd`."""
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
        return self.termination_reason in SUCCESSES

    def raise_for_status(self) -> None:
        """Raise the error that fits `termination_reason`, unless the turn is a success."""
        if not self.success:
            raise self._error()

    @property
    def _known_cost(self) -> float | None:
        """`None` if the turn used tokens, and none of them has a price."""
        return None if not self.cost_usd and self.tokens != Tokens() else self.cost_usd

    @property
    def _api_failed(self) -> bool:
        return self.is_error and self.terminal_reason in API_FAILURES

    @property
    def _only_files_a_notice(self) -> bool:
        """Whether the CLI has noted the end of a task, and will tell the model in a later turn."""
        return bool(self.origin) and not self.num_turns

    @property
    def _gave_up_on_output(self) -> bool:
        return self.subtype == "error_max_structured_output_retries"

    def _blame_api(self, error: APIError) -> None:
        self.termination_reason, self.is_error = TerminationReason.ERROR, True
        self.terminal_reason, self.api_error_status = "api_error", error.status

    def _add_spending(self, other: "ResultMessage[Any]") -> None:
        """Count the work behind another result as part of this one."""
        self.cost_usd += other.cost_usd
        self.tokens = self.tokens._plus(other.tokens)

    def _follow_on_from(self, earlier: "ResultMessage[Any]") -> None:
        """Take in an earlier result of the same turn, since the caller may read only the last."""
        self._add_spending(earlier)
        others = (
            each for each in earlier.permission_denials if each not in self.permission_denials
        )
        self.permission_denials = [*others, *self.permission_denials]

    def _error(self) -> ClaudeAgentError:
        error = self._choose_error()
        error.result = self
        return error

    def _choose_error(self) -> ClaudeAgentError:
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
            case TerminationReason.CHECK_FAILED:
                return ResultError(f"The work did not pass its check: {detail}", result=self)
        if self._api_failed:
            return api_error(self.api_error_status, detail, refused=self.stop_reason == "refusal")
        return ResultError(f"The turn failed: {detail}", result=self)


Check = Callable[[ResultMessage], str | Awaitable[str | None] | None]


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
