"""Budgets in Redis: a counter, and a sorted set of its recent charges."""

from __future__ import annotations

from .._records.spending import CHARGES_KEPT
from ._budgets import BUDGETS_FORMAT, BlockingBudgets
from ._redis_client import RedisClient

_BUDGETS = "budgets", BUDGETS_FORMAT
# The total is returned as text, since a number in Lua is a float.
_CHARGE = """
local total, charges = unpack(KEYS)
local charge_id, amount, kept = unpack(ARGV)
local now = redis.call('TIME')[1]
if redis.call('ZADD', charges, 'NX', now, charge_id) == 1 then
    redis.call('INCRBY', total, amount)
end
redis.call('ZREMRANGEBYSCORE', charges, 0, now - kept)
redis.call('EXPIRE', charges, kept)
return redis.call('GET', total)
"""


class RedisBudgets(RedisClient, BlockingBudgets):
    def _spent(self, key: str) -> int:
        return int(self._redis(_BUDGETS).get(self._key("budget", key)) or 0)

    def _charge(self, key: str, charge_id: str, amount: int) -> int:
        script = self._redis(_BUDGETS, writes=True).register_script(_CHARGE)
        keys = self._key("budget", key), self._key("charges", key)
        return int(script(keys, (charge_id, amount, CHARGES_KEPT)))

    def _delete_budget(self, key: str) -> None:
        self._redis(_BUDGETS).delete(self._key("budget", key), self._key("charges", key))
