"""A budget that is kept in a store, on the real CLI."""

import pytest

from claude_agent import (
    Agent,
    Budget,
    BudgetExceededError,
    Client,
    OptionsValidationError,
    SessionStoreError,
    query,
)
from claude_agent._records import retrying
from claude_agent.stores import InMemorySessionStore, LocalFsSessionStore
from claude_agent.testing import Pause, ToolCall
from tests.integration.agents.test_budget import under
from tests.support.chat_worker import worker
from tests.support.costs import PRICED, costing
from tests.support.databases import new_address, open_store


async def test_budgets_with_one_key_share_a_limit(model):
    store = InMemorySessionStore()
    one, other = (Budget(usd=0.10, store=store, key="ada") for _ in range(2))
    model.add(costing(6, "Hello."))
    model.default = costing(3, ToolCall("step"))
    async with Client(under(other, model)) as client:
        await query("Hi", under(one, model)).result()
        assert (one.spent_usd, other.spent_usd) == (0.06, 0)
        result = await (await client.query("Walk for ever")).result()
    assert (result.termination_reason, len(model.requests)) == ("budget_exhausted", 3)

    with pytest.raises(BudgetExceededError, match=r"\$0.12 has been spent"):
        await query("More", under(one, model)).result()
    await (another := Budget(usd=0.10, store=store, key="bo")).refresh()
    await store.delete_budget("ada")
    await one.refresh()
    assert another.spent_usd == one.spent_usd == 0


@pytest.mark.parametrize("kind", ["postgres", "redis"])
async def test_turn_of_a_killed_worker_is_not_free(model, kind, tmp_path):
    address = new_address(kind, tmp_path)
    model.add(costing(3, ToolCall("free")), [pause := Pause(), "Never"])
    async with worker(model, kind, address, budget=5) as doomed:
        await doomed.call("send", "c", "Go")
        await pause.reached()
    async with open_store(kind, address) as store:
        await (budget := Budget(usd=5, store=store, key="shared")).refresh()
    assert budget.spent_usd == 0.03


async def test_called_agent_with_the_same_key_is_charged_once(model):
    store = InMemorySessionStore()
    outer, inner = (Budget(usd=5, store=store, key="ada") for _ in range(2))
    helper = Agent(
        "helper", description="Helps.", options=model.options(model=PRICED, budget=inner)
    )
    model.add(
        costing(3, ToolCall("helper", {"task": "Help"})), costing(3, "Helped"), costing(3, "OK")
    )
    await query("Go", under(outer, model, tools=[helper.as_tool()])).result()
    assert outer.spent_usd == 0.09


async def test_store_that_fails_stops_the_spending_and_loses_no_charge(model, monkeypatch):
    class Failing(InMemorySessionStore):
        async def charge_budget(self, key, charge_id, amount):
            if is_down and model.requests:
                raise ConnectionError("It is down.")
            return await super().charge_budget(key, charge_id, amount)

    monkeypatch.setattr(retrying, "PATIENCE", 0.1)
    store, is_down = Failing(), True
    model.add(costing(3, ToolCall("step")), costing(3, "Back"))
    async with Client(under(Budget(usd=5, store=store, key="ada"), model)) as client:
        for _ in range(2):
            with pytest.raises(SessionStoreError, match="It is down"):
                await (await client.query("Walk")).result()
        assert len(model.requests) == 1
        is_down = False
        assert (await (await client.query("Again")).result()).success
        assert await store.charge_budget("ada", "read", 0) == 60_000_000


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"key": "ada"}, "store: store and key"),
        ({"store": InMemorySessionStore()}, "key: store and key"),
        ({"store": InMemorySessionStore(), "key": 7}, "key: expected text"),
        ({"store": LocalFsSessionStore("unused"), "key": "a"}, "is not a BudgetStore"),
    ],
)
def test_bad_arguments_are_refused_by_name(arguments, complaint):
    with pytest.raises(OptionsValidationError, match=complaint):
        Budget(usd=5, **arguments)
