"""A price is real, or is not given."""

import pytest

from claude_agent import Budget, Client, Prices, Provider, query
from claude_agent.testing import ToolCall, Usage
from tests.support.costs import PRICED, costing
from tests.support.surface import say


def local(model, name="llama3", prices=None, **options):
    provider = Provider(**dict(model.provider()) | {"prices": prices})
    return model.options(provider=provider, model=name, **options)


async def test_local_model_costs_nothing_and_its_tokens_count(model, every_cli):
    model.default = costing(3, "OK")
    async with Client(local(model)) as client:
        turn = await client.query("Go")
        *_, finished = [event async for event in turn.events()]
        free = await turn.result()
        await client.set_model(PRICED)
        paid = await say(client)

    assert free.cost_usd == free.total_cost_usd == free.model_usage["llama3"].cost_usd == 0
    assert (finished.cost_usd, free.tokens.input) == (0, 10_000)
    assert (paid.cost_usd, paid.total_cost_usd) == pytest.approx((0.03, 0.03))


async def test_guess_does_not_come_back_with_a_resumed_total(model):
    model.default = costing(3, "OK")
    first = await query("Go", local(model)).result()
    budget = Budget(usd=1)
    async with Client(local(model, PRICED, resume=first.session_id, budget=budget)) as client:
        await say(client)
        paid = await say(client)
    assert (paid.total_cost_usd, budget.spent_usd) == pytest.approx((0.06, 0.06))


@pytest.mark.since("2.0.65")
async def test_limit_on_a_model_without_a_price_is_warned_of(model, every_cli):
    model.add("OK")
    with pytest.warns(UserWarning, match="max_budget_usd: the CLI does not know .* 'llama3'"):
        assert (await query("Go", local(model, max_budget_usd=1)).result()).success


@pytest.mark.since("2.0.65")
@pytest.mark.parametrize("name", ["llama3", PRICED])
async def test_given_prices_are_used(model, every_cli, name):
    model.add(["OK", Usage(1_000_000, 1000, cache_read=100_000)])
    prices = {name: Prices(input=0.5, output=2, cache_read=0.1)}
    result = await query("Go", local(model, name, prices)).result()
    assert (result.cost_usd, result.total_cost_usd) == pytest.approx((0.512, 0.512))


@pytest.mark.parametrize(
    ("name", "prices"), [("llama3", Prices(input=2.5, output=0)), ("gpt-4o", None)]
)
async def test_budget_holds_at_given_or_listed_prices(model, name, prices):
    model.default = [ToolCall("Bash", {"command": "true"}), Usage(10_000, 0)]
    budget = Budget(usd=0.04)
    result = await query("Go", local(model, name, prices, budget=budget)).result()
    assert result.termination_reason == "budget_exhausted"
    assert (len(model.requests), budget.spent_usd) == (2, pytest.approx(0.05))
