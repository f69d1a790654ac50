"""Each piece works on the real pi, or is refused by name."""

import pytest

from claude_agent import (
    Agent,
    Budget,
    CredentialPool,
    FileMemoryStore,
    Memory,
    UnsupportedCapabilityError,
    query,
    tool,
)
from claude_agent.testing import HttpError, ToolCall
from tests.support.costs import costing
from tests.support.pi import use_pi


@pytest.fixture(autouse=True)
def pi(monkeypatch):
    use_pi(monkeypatch)


@tool
def step() -> str:
    """Take a step."""
    return "taken"


async def test_agents_share_a_budget(model):
    budget, options = Budget(usd=0.10), model.options(backend="pi")
    model.add(costing(3, ToolCall("walker", {"task": "Walk"})))
    model.default = costing(3, ToolCall("step"))
    walker = Agent("walker", tools=[step], options=options)
    lead = Agent("lead", instructions="Lead.", tools=[walker.as_tool()], options=options)
    result = await lead.run("Go", budget=budget)

    assert result.termination_reason == "budget_exhausted"
    assert (len(model.requests), budget.spent_usd) == (4, 0.12)
    assert result.cost_usd == pytest.approx(0.12)


async def test_memory_is_written_once_across_a_change_of_key(model, tmp_path):
    store = FileMemoryStore(tmp_path / "memory.json")
    await store.write("drink", "Takes tea.")
    note = ToolCall("memory_write", {"name": "city", "text": "Lyon"})
    model.add(note, HttpError(429, retry_after=30), "Noted.")
    keys = ["placeholder-first", "placeholder-second"]
    options = model.options(
        backend="pi", memory=Memory(store=store, write=True), credentials=CredentialPool(keys)
    )
    result = await query("I live in Lyon", options).result()

    assert result.result == "Noted."
    assert [r.headers["x-api-key"] for r in model.requests] == [keys[0], keys[0], keys[1]]
    assert "Takes tea." in model.requests[-1].system
    assert "Saved." in model.requests[-1]
    assert await store.load() == {"drink": "Takes tea.", "city": "Lyon"}


async def test_model_with_no_price_is_refused(model):
    provider = model.provider().model_copy(update={"model": "mystery-9"})
    options = model.options(backend="pi", provider=provider, budget=Budget(usd=1))
    with pytest.raises(UnsupportedCapabilityError, match="no price for mystery-9"):
        await query("Hi", options).result()
    assert model.requests == []
