"""One limit across runs, on the real CLI."""

import os
import signal

import anyio
import pytest

from claude_agent import (
    Agent,
    Budget,
    BudgetExceededError,
    Client,
    HookMatcher,
    OptionsValidationError,
    Pool,
    ProcessError,
    UnsupportedCapabilityError,
    query,
    tool,
)
from claude_agent.testing import Pause, ToolCall
from tests.support.clis import at_least
from tests.support.costs import PRICED, costing


@tool
def step() -> str:
    """Take a step."""
    return "taken"


def under(budget, model, /, **fields):
    return model.options(**{"model": PRICED, "tools": [step], "budget": budget} | fields)


async def test_run_stops_at_what_is_left_and_the_next_is_refused(model, every_cli):
    budget = Budget(usd=0.10)
    model.add(costing(3, "Hello."))
    model.default = costing(3, ToolCall("step"))
    if not at_least(every_cli, "2.1.248"):
        with pytest.raises(UnsupportedCapabilityError, match="budget"):
            await query("Hi", model.options(budget=budget)).result()
        return

    async with Client(under(budget, model)) as client:
        await (await client.query("Hi")).result()
        result = await (await client.query("Walk for ever")).result()
        assert result.termination_reason == "budget_exhausted"
        assert result.cost_usd == pytest.approx(0.09)
        with pytest.raises(BudgetExceededError, match=r"\$0.12 has been spent"):
            await (await client.query("More")).result()

    assert (len(model.requests), budget.spent_usd, budget.remaining_usd) == (4, 0.12, 0)


async def test_thirty_pooled_extractions_stop_within_the_overshoot(model):
    budget, at_once = Budget(usd=0.20), 3
    model.default = lambda request: costing(
        3, ToolCall("StructuredOutput", {"value": int(request.prompt)})
    )
    options = under(budget, model, tools=[])
    async with Pool(options, size=2, max_running=at_once, output_type=int) as pool:
        items = await pool.map(map(str, range(30)))

    kept = [item for item in items if item.error is None]
    assert len(items) == 30
    assert [item.output for item in kept] == [item.index for item in kept]
    assert len(kept) == len(model.requests), "every reply that was paid for is kept"
    assert all(isinstance(item.error, BudgetExceededError) for item in items if item.error)
    assert budget.spent_usd == pytest.approx(0.03 * len(kept))
    assert 0.20 <= budget.spent_usd < 0.20 + at_once * 0.03


async def test_worst_overshoot_is_one_reply_for_each_run(model):
    budget, pauses = Budget(usd=0.01), [Pause(), Pause()]
    model.add(*(costing(3, pause, ToolCall("step")) for pause in pauses))
    async with anyio.create_task_group() as tasks:
        for _ in pauses:
            tasks.start_soon(query("Walk", under(budget, model)).result)
        for pause in pauses:
            await pause.reached()
        for pause in pauses:
            pause.release()

    assert (len(model.requests), budget.spent_usd) == (2, 0.06)


@pytest.mark.parametrize("call", [ToolCall("nonesuch"), ToolCall("Write", {"wrong": 1})])
async def test_calls_that_never_run_are_no_way_round(model, call):
    model.default = costing(3, call)
    result = await query("Go", under(Budget(usd=0.02), model, tools=["Write"])).result()
    assert (result.termination_reason, len(model.requests)) == ("budget_exhausted", 1)


@pytest.mark.parametrize("end", ["cancelled", "crashed"])
async def test_run_without_a_result_is_still_charged(model, end):
    budget, pause = Budget(usd=1), Pause()
    model.add(costing(6, ToolCall("step")), [pause, "Never."])
    async with Client(under(budget, model)) as client:
        turn = await client.query("Walk")
        await pause.reached()
        assert budget.spent_usd == 0.06
        if end == "crashed":
            os.kill((await client.get_server_info())["pid"], signal.SIGKILL)
            with pytest.raises(ProcessError):
                await turn.result()

    assert budget.spent_usd == pytest.approx(0.06, abs=0.001)


async def test_resumed_or_cleared_session_is_charged_only_for_what_is_new(model):
    model.add(costing(30, "Dear."), *[costing(3, ToolCall("step")), costing(3, "Cheap.")] * 2)
    first = await query("Hi", under(None, model)).result()
    budget = Budget(usd=0.20)
    async with Client(under(budget, model, resume=first.session_id)) as client:
        assert (await (await client.query("Again")).result()).success
        assert budget.spent_usd == 0.06
        await (await client.command("/clear")).result()
        await (await client.query("Afresh")).result()
    assert budget.spent_usd == 0.12


@pytest.mark.parametrize("background", [False, True])
async def test_subagents_are_charged_and_stopped(model, background):
    budget = Budget(usd=0.10)
    task = {"description": "Walk", "prompt": "Walk", "subagent_type": "general-purpose"}
    model.add(costing(3, ToolCall("Agent", task | {"run_in_background": background})))
    model.default = costing(3, ToolCall("step"))
    result = await query("Delegate", under(budget, model, tools=["Agent", step])).result()

    assert result.termination_reason == "budget_exhausted"
    assert budget.spent_usd == pytest.approx(0.03 * len(model.requests))
    assert budget.spent_usd < 0.10 + 2 * 0.03


async def test_model_with_no_price_is_refused(model):
    with pytest.raises(OptionsValidationError, match="no price for the model 'mystery-9'"):
        await query("Hi", under(Budget(usd=1), model, model="mystery-9")).result()
    assert model.requests == []


async def test_model_with_no_price_that_comes_in_later_gets_one_reply(model):
    model.default = ToolCall("step")
    async with Client(under(Budget(usd=1), model)) as client:
        await client.set_model("mystery-9")
        with pytest.raises(OptionsValidationError, match="mystery-9"):
            await (await client.query("Walk")).result()
    assert len([request for request in model.requests if request.tools]) == 1


async def test_called_agent_waits_for_the_cost_of_the_reply_that_called_it(model):
    budget, end_of_reply = Budget(usd=0.03), Pause()

    async def let_the_reply_end(launch):
        end_of_reply.release()
        while not (await client.get_usage())["session"]["total_cost_usd"]:
            await anyio.lowlevel.checkpoint()
        return launch

    helper = Agent("helper", options=model.options(model=PRICED, spawn=let_the_reply_end))
    model.add(costing(3, ToolCall("helper", {"task": "Help"}), end_of_reply))
    async with Client(under(budget, model, tools=[helper.as_tool()])) as client:
        result = await (await client.query("Go")).result()
    assert (result.termination_reason, len(model.requests)) == ("budget_exhausted", 1)


async def test_subagent_waits_for_the_cost_of_the_reply_that_starts_it(model):
    task = {"description": "Help", "prompt": "Help", "subagent_type": "general-purpose"}
    call = ToolCall("Agent", task | {"run_in_background": False})
    model.add(costing(3, call, end_of_reply := Pause()))
    hooks = {"PreToolUse": [HookMatcher(hooks=[lambda call: end_of_reply.release()])]}
    result = await query(
        "Go", under(Budget(usd=0.03), model, tools=["Agent"], hooks=hooks)
    ).result()
    assert (result.termination_reason, len(model.requests)) == ("budget_exhausted", 1)
