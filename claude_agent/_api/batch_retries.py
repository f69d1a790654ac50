"""When a batch tries a prompt again, and how long it waits first."""

from __future__ import annotations

import random

from .._base.errors import APIError, ProcessError
from .._options.options import Options
from .._types.result import ResultMessage

_PASSING_KINDS = ("rate_limit", "overloaded", "server", "connection")
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0


def may_pass(error: Exception, result: ResultMessage | None) -> bool:
    """Whether another attempt could end differently. A stop, a limit or a guard's word is final."""
    if isinstance(error, APIError):
        return error.kind in _PASSING_KINDS
    return isinstance(error, ProcessError) and result is None


def can_afford(options: Options, spent_usd: float) -> bool:
    """Whether there is money for another attempt at a prompt that has cost this much so far."""
    if options.budget is not None and not options.budget.remaining_usd:
        return False
    return options.max_budget_usd is None or spent_usd < options.max_budget_usd


def pause_after(attempts: int, error: Exception) -> float:
    """Seconds to wait. The random part keeps prompts that failed together from coming back so."""
    doubled = _FIRST_PAUSE * 2.0 ** min(attempts - 1, 16)
    pause = min(doubled, _LONGEST_PAUSE) * random.uniform(0.75, 1)
    asked_for = error.retry_after if isinstance(error, APIError) else None
    return max(pause, asked_for or 0)
