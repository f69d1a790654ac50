"""`Budget`: a sum of money that any number of runs, in any threads, draw on."""

from __future__ import annotations

import math
import threading

from .._base.errors import BudgetExceededError, invalid

_PLACES = 9
"""Sums are rounded to this, so that ten dimes use up a dollar."""


class Budget:
    """One limit on spending, for all the runs in this process that have it as `Options.budget`.

    Once it is used up, no run asks the model for another reply. A reply's cost is known only
    when it has come, so the total can pass the limit by one reply for each run then under way.
    """

    def __init__(self, usd: float) -> None:
        if isinstance(usd, bool) or not isinstance(usd, int | float) or not 0 < usd < math.inf:
            raise invalid("usd", f"expected a finite number of dollars above 0, not {usd!r}")
        self._usd = float(usd)
        self._spent = 0.0
        self._lock = threading.Lock()

    @property
    def usd(self) -> float:
        """The limit."""
        return self._usd

    @property
    def spent_usd(self) -> float:
        """What has been spent, also by runs that have failed or are still going."""
        return round(self._spent, _PLACES)

    @property
    def remaining_usd(self) -> float:
        return max(0.0, round(self._usd - self._spent, _PLACES))

    def __repr__(self) -> str:
        return f"<Budget: ${self.spent_usd:g} of ${self._usd:g} spent>"

    def _charge(self, usd: float) -> None:
        with self._lock:
            self._spent += usd

    def _check(self) -> None:
        if not self.remaining_usd:
            raise BudgetExceededError(
                f"The budget of ${self._usd:g} is used up: ${self.spent_usd:g} has been spent. "
                "Give further runs a new Budget."
            )

    def _within(self, outer: Budget | None) -> Budget:
        """The budget for a run that must keep to both this one and `outer`."""
        return self if outer is None else _Joint({*self._parts(), *outer._parts()})

    def _parts(self) -> set[Budget]:
        return {self}


class _Joint(Budget):
    """Several budgets, each charged once."""

    def __init__(self, parts: set[Budget]) -> None:
        super().__init__(min(part.usd for part in parts))
        self._all = parts

    @property
    def remaining_usd(self) -> float:
        return min(part.remaining_usd for part in self._all)

    def _charge(self, usd: float) -> None:
        for part in self._all:
            part._charge(usd)

    def _check(self) -> None:
        for part in self._all:
            part._check()

    def _parts(self) -> set[Budget]:
        return self._all
