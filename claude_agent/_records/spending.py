"""What a store must do to keep a `Budget`: one total for each key, which only ever rises."""

from typing import Protocol, runtime_checkable

CHARGES_KEPT = 86_400
"""Seconds for which a store must know a charge that is sent again."""


@runtime_checkable
class BudgetStore(Protocol):
    """A store that can also keep what budgets have spent. `check_store` tests one."""

    async def charge_budget(self, key: str, charge_id: str, amount: int) -> int:
        """Add to a total atomically, and return it. Amounts are in billionths of a dollar.

        A `charge_id` that this key has seen in the last day adds nothing. An `amount` of 0 only
        reads, and an unknown key has the total 0.
        """

    async def delete_budget(self, key: str) -> None:
        """Forget a total and its charges."""
