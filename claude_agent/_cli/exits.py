"""The exit codes. Scripts rely on them, so none may change its meaning."""

from __future__ import annotations

from enum import IntEnum

from .._base.errors import (
    AuthenticationError,
    BudgetExceededError,
    OptionsValidationError,
    SessionNotFoundError,
    TimeoutError,
)
from .._types.capabilities import UnsupportedCapabilityError
from .._types.result import TerminationReason


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    LIMIT = 3
    BLOCKED = 4
    NO_LOGIN = 5
    INTERRUPTED = 130
    PIPE_CLOSED = 141


def exit_for(outcome: TerminationReason | Exception) -> Exit:
    match outcome:
        case TerminationReason.COMPLETED | TerminationReason.PLAN_READY:
            return Exit.DONE
        case OptionsValidationError() | SessionNotFoundError() | UnsupportedCapabilityError():
            return Exit.BAD_INPUT
        case TerminationReason.TURN_LIMIT | TerminationReason.BUDGET_EXHAUSTED:
            return Exit.LIMIT
        case BudgetExceededError() | TimeoutError():
            return Exit.LIMIT
        case TerminationReason.BLOCKED | TerminationReason.AWAITING_APPROVAL:
            return Exit.BLOCKED
        case AuthenticationError():
            return Exit.NO_LOGIN
        case TerminationReason.INTERRUPTED:
            return Exit.INTERRUPTED
    return Exit.FAILED
