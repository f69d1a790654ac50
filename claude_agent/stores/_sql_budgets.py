"""Budgets in SQLite and PostgreSQL."""

from __future__ import annotations

from .._records.spending import CHARGES_KEPT
from ._budgets import BUDGETS_FORMAT, BlockingBudgets
from ._sql import Part, SqlStore

_BUDGETS = Part(
    "budgets",
    BUDGETS_FORMAT,
    """
CREATE TABLE claude_agent_budgets (budget TEXT PRIMARY KEY, spent BIGINT NOT NULL);
CREATE TABLE claude_agent_charges (
    budget TEXT NOT NULL,
    charge_id TEXT NOT NULL,
    charged DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (budget, charge_id)
);
CREATE INDEX claude_agent_charges_oldest ON claude_agent_charges (budget, charged)
""",
)
_SPENT = "SELECT spent FROM claude_agent_budgets WHERE budget = ?"


class SqlBudgets(SqlStore, BlockingBudgets):
    def _spent(self, key: str) -> int:
        with self._connection(_BUDGETS) as execute:
            return sum(spent for (spent,) in execute(_SPENT, key).fetchall())

    def _charge(self, key: str, charge_id: str, amount: int) -> int:
        with self._connection(_BUDGETS) as execute:
            execute(self._begin_writing)
            is_new = execute(
                f"INSERT INTO claude_agent_charges VALUES (?, ?, {self._clock})"
                " ON CONFLICT DO NOTHING",
                *(key, charge_id),
            ).rowcount
            execute(
                "INSERT INTO claude_agent_budgets VALUES (?, ?) ON CONFLICT (budget)"
                " DO UPDATE SET spent = claude_agent_budgets.spent + excluded.spent",
                *(key, amount if is_new else 0),
            )
            execute(
                f"DELETE FROM claude_agent_charges WHERE budget = ?"
                f" AND charged < {self._clock} - ?",
                *(key, CHARGES_KEPT),
            )
            ((spent,),) = execute(_SPENT, key).fetchall()
            execute("COMMIT")
        return int(spent)

    def _delete_budget(self, key: str) -> None:
        with self._connection(_BUDGETS) as execute:
            execute(self._begin_writing)
            for table in ("budgets", "charges"):
                execute(f"DELETE FROM claude_agent_{table} WHERE budget = ?", key)
            execute("COMMIT")
