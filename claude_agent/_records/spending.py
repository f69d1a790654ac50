"""What a store must do to keep a `Budget`: one total for each key, which only ever rises."""

import threading
from typing import Any, Protocol, runtime_checkable

from .._base.errors import invalid
from .retrying import Retrying
from .store import SessionStore, check_key

CHARGES_KEPT = 86_400
"""Seconds for which a store must know a charge that is sent again."""


@runtime_checkable
class BudgetStore(SessionStore, Protocol):
    """A store that can also keep what budgets have spent. `check_store` tests one."""

    async def charge_budget(self, key: str, charge_id: str, amount: int) -> int:
        """Add to a total atomically, and return it. Amounts are in billionths of a dollar.

        A `charge_id` that this key has seen in the last day adds nothing. An `amount` of 0 only
        reads, and an unknown key has the total 0.
        """

    async def delete_budget(self, key: str) -> None:
        """Forget a total and its charges."""


class StoredTotal:
    """One total in a store, as this process knows it. Any threads and loops may share this.

    A charge is noted at once, where there is no waiting for a store, and is sent by the next
    `settle`. It stays noted until the store has confirmed it, so an outage loses none.
    """

    def __init__(self, store: object, key: Any) -> None:
        if store is None or key is None:
            raise invalid("store" if store is None else "key", "store and key go together")
        if not isinstance(store, BudgetStore):
            raise invalid(
                "store",
                f"{type(store).__name__} is not a BudgetStore, so it cannot keep a budget; use the "
                "store for SQLite, PostgreSQL, Redis or memory",
            )
        self._store = store
        self._key = check_key(key, "key")
        self._total = 0
        self._unsent: dict[str, int] = {}
        self._lock = threading.Lock()

    @property
    def known(self) -> int:
        with self._lock:
            return self._total + sum(self._unsent.values())

    @property
    def has_unsent(self) -> bool:
        return bool(self._unsent)

    def add(self, charge_id: str, amount: int) -> None:
        if amount:
            with self._lock:
                self._unsent[charge_id] = amount

    async def settle(self) -> None:
        """Send the charges and read the total. Two callers may send the same, which is harmless."""
        while True:
            with self._lock:
                before = self._total
                charge_id, amount = next(iter(self._unsent.items()), ("read", 0))
            charge = self._store.charge_budget
            total = await Retrying(self._store).call(charge, self._key, charge_id, amount)
            with self._lock:
                self._unsent.pop(charge_id, None)
                # A total falls when it is deleted. But if another caller has had a reply in the
                # meantime, a lower total only means that this reply is the older.
                self._total = total if self._total == before else max(total, self._total)
                if not self._unsent:
                    return
