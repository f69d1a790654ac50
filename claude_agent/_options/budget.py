"""`Budget`: a sum of money that any number of runs, in any threads, draw on."""

from __future__ import annotations

import math
import threading
import uuid

from .._base.errors import BudgetExceededError, invalid
from .._records.spending import BudgetStore, StoredTotal

_PLACES = 9
"""Sums are rounded to this, so that ten dimes use up a dollar."""
_UNITS = 1_000_000_000
"""A store counts in whole units, of which a dollar has this many."""


class Budget:
    """One limit on spending, for all the runs in this process that have it as `Options.budget`.

    Once it is used up, no run asks the model for another reply. A reply's cost is known only
    when it has come, so the total can pass the limit by one reply for each run then under way.

    With `store` and `key`, what is spent is kept in the store. The limit then holds for all the
    budgets with that key, across processes and restarts.
    """

    def __init__(
        self, usd: float, *, store: BudgetStore | None = None, key: str | None = None
    ) -> None:
        if isinstance(usd, bool) or not isinstance(usd, int | float) or not 0 < usd < math.inf:
            raise invalid("usd", f"expected a finite number of dollars above 0, not {usd!r}")
        self._usd = float(usd)
        self._spent = 0.0
        self._lock = threading.Lock()
        self._stored: StoredTotal | None = None
        if store is not None or key is not None:
            self._stored = StoredTotal(store, key)

    @property
    def usd(self) -> float:
        """The limit."""
        return self._usd

    @property
    def spent_usd(self) -> float:
        """What has been spent, also by runs that have failed or are still going.

        What other processes have spent is as of the last run's last check, or the last `refresh`.
        """
        if self._stored is not None:
            return self._stored.known / _UNITS
        return round(self._spent, _PLACES)

    @property
    def remaining_usd(self) -> float:
        return max(0.0, round(self._usd - self.spent_usd, _PLACES))

    async def refresh(self) -> None:
        """Bring `spent_usd` up to date with its store, if any. Raises `SessionStoreError`."""
        if self._stored is not None:
            await self._stored.settle()

    def __repr__(self) -> str:
        return f"<Budget: ${self.spent_usd:g} of ${self._usd:g} spent>"

    def _charge(self, usd: float, charge_id: str | None = None) -> None:
        """A store is told at the next `refresh`."""
        if self._stored is not None:
            self._stored.add(charge_id or uuid.uuid4().hex, round(usd * _UNITS))
            return
        with self._lock:
            self._spent += usd

    @property
    def _has_unsent_charges(self) -> bool:
        return any(part._stored and part._stored.has_unsent for part in self._parts())

    def _check(self) -> None:
        if not self.remaining_usd:
            remedy = "a higher limit or a new key" if self._stored else "a new Budget"
            raise BudgetExceededError(
                f"The budget of ${self._usd:g} is used up: ${self.spent_usd:g} has been spent. "
                f"Give further runs {remedy}."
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

    async def refresh(self) -> None:
        for part in self._all:
            await part.refresh()

    def _charge(self, usd: float, charge_id: str | None = None) -> None:
        charge_id = charge_id or uuid.uuid4().hex  # Two parts may have the same key in a store.
        for part in self._all:
            part._charge(usd, charge_id)

    def _check(self) -> None:
        for part in self._all:
            part._check()

    def _parts(self) -> set[Budget]:
        return self._all
