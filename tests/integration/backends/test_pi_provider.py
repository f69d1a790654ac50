"""Headers, prices and the limit on output, on pi."""

import pytest

from claude_agent import Budget, Client, ControlError, Prices, query
from claude_agent.testing import ToolCall, Usage
from tests.support.pi import configure

A_DOLLAR = Usage(input_tokens=1000, output_tokens=0)
PRICES = Prices(input=1000, output=2000)


@pytest.mark.parametrize("api", ["anthropic", "openai-chat", "openai-responses", "gemini"])
async def test_headers_prices_and_output_limit_in_each_format(model, api):
    given = {"headers": {"X-Team": "!echo $HOME"}, "prices": PRICES}
    provider = model.provider(api).model_copy(update=given)
    model.add([A_DOLLAR, "Hi"])
    result = await query("Hi", model.options(provider=provider, max_output_tokens=777)).result()

    [request] = model.requests
    assert request.headers["x-team"] == "!echo $HOME"
    body = request.body | request.body.get("generationConfig", {})
    assert [value for key, value in body.items() if key.startswith("max")] == [777]
    assert result.cost_usd == pytest.approx(1)


async def test_given_prices_hold_an_unknown_model_to_a_budget(model):
    prices = {"mystery": PRICES, "free": Prices(input=0, output=0)}
    provider = model.provider().model_copy(update={"model": "free", "prices": prices})
    model.default = [A_DOLLAR, ToolCall("Bash", {"command": "true"})]
    async with Client(model.options(provider=provider, budget=Budget(usd=1.5))) as client:
        with pytest.raises(ControlError, match="no known price"):
            await client.set_model("other")
        await client.set_model("mystery")
        await client.control_request("new_session")
        result = await (await client.query("Go")).result()
    assert (result.termination_reason, len(model.requests)) == ("budget_exhausted", 2)


async def test_genai_prices_knows_a_model_that_pi_does_not(model):
    provider = model.provider("openai-chat").model_copy(update={"model": "deepseek-chat"})
    model.add("Hi")
    result = await query("Hi", model.options(provider=provider, max_budget_usd=1)).result()
    assert result.success and result.cost_usd > 0


async def test_output_limit_holds_for_the_users_own_models(model):
    configure(model)
    model.default = "OK"
    options = model.options(max_output_tokens=777).replace(provider=None, model="mine/one")
    async with Client(options) as client:
        await (await client.query("Hi")).result()
        await client.set_model("mine/two")
        await (await client.query("Hi")).result()
    assert [(r.body["model"], r.body["max_tokens"]) for r in model.requests] == [
        ("one", 777),
        ("two", 777),
    ]
