"""What the built-in stores that keep budgets share: the async methods, over blocking ones."""

from __future__ import annotations

from abc import abstractmethod

from .._base.errors import invalid
from .._records.store import check_key, check_name
from ._base import BlockingStore

BUDGETS_FORMAT = 1
"""The format of the tables and keys of budgets. Like those of chats, they come with first use."""


class BlockingBudgets(BlockingStore):
    async def charge_budget(self, key: str, charge_id: str, amount: int) -> int:
        if type(amount) is not int or amount < 0:
            raise invalid("amount", "expected a whole number, 0 or more")
        if amount == 0:
            return await self._run(self._spent, check_key(key, "key"))
        charge = check_key(key, "key"), check_name(charge_id, "charge_id"), amount
        return await self._run(self._charge, *charge)

    async def delete_budget(self, key: str) -> None:
        await self._run(self._delete_budget, check_key(key, "key"))

    @abstractmethod
    def _spent(self, key: str) -> int: ...
    @abstractmethod
    def _charge(self, key: str, charge_id: str, amount: int) -> int: ...
    @abstractmethod
    def _delete_budget(self, key: str) -> None: ...
