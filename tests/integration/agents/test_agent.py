"""Agents that call agents, on the real CLI."""

import json
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest
from pydantic import BaseModel

from claude_agent import Agent, Budget, Client, create_sdk_mcp_server, query, tool
from claude_agent.testing import HttpError, Pause, ToolCall
from tests.support.clis import both_loops
from tests.support.costs import PRICED, costing
from tests.support.faults import Leftovers


class Verdict(BaseModel):
    ship: bool
    reasons: list[str]


@tool
def step() -> str:
    """Take a step."""
    return "taken"


def agent(model, name, budget=None, **fields):
    options = model.options(model=PRICED, budget=budget)
    return Agent(name, instructions=f"You are {name}.", options=options, **fields)


def ask(name):
    return ToolCall(name, {"task": "Look at it"})


@both_loops
async def test_lead_delegates_and_its_cost_is_the_sum(model):
    def script(request):
        if "You are security." in request.system:
            return costing(6, "No holes.")
        if "You are speed." in request.system:
            return costing(12, ToolCall("StructuredOutput", {"value": 40}))
        if not request.tool_results:
            return costing(3, ask("security"), ask("speed"))
        reasons = [result.text.splitlines()[0] for result in request.tool_results]
        return costing(3, ToolCall("StructuredOutput", {"ship": True, "reasons": reasons}))

    model.default = script
    shared, own = Budget(usd=1), Budget(usd=1)
    specialists = agent(model, "security", shared), agent(model, "speed", own, output_type=int)
    tools = [specialist.as_tool() for specialist in specialists]
    result = await agent(model, "lead", shared, tools=tools, output_type=Verdict).run("Ship it?")

    assert result.output == Verdict(ship=True, reasons=["No holes.", "40"])
    assert result.cost_usd == pytest.approx(0.03 + 0.06 + 0.12 + 0.03)
    assert (shared.spent_usd, own.spent_usd) == (0.24, 0.12)


async def test_cost_comes_up_through_every_level_of_any_client(model):
    model.add(costing(3, ask("middle")), costing(6, ask("inner")), costing(12, "Deep."))
    model.default = costing(3, "Done.")
    middle = agent(model, "middle", tools=[agent(model, "inner").as_tool()])
    servers = {"team": create_sdk_mcp_server("team", tools=[middle.as_tool()])}
    options = model.options(model=PRICED, mcp_servers=servers, allowed_tools=["mcp__team__middle"])
    async with Client(options) as client:
        turns = [await client.query("Go"), await client.query("Thanks")]
        costs = [(await turn.result()).cost_usd for turn in turns]
    assert costs == pytest.approx([0.27, 0.03])


async def test_failure_or_silence_is_a_failed_call(model):
    def script(request):
        if "You are broken." in request.system:
            return HttpError(400)
        if "You are silent." in request.system:
            return " "
        if "You are slow." in request.system:
            return ["Half an answer.", ToolCall("step")]
        return "Done." if request.tool_results else [ask("broken"), ask("silent"), ask("slow")]

    model.default = script
    options = model.options(max_turns=1)
    slow = Agent("slow", instructions="You are slow.", tools=[step], options=options)
    tools = [agent(model, "broken").as_tool(), agent(model, "silent").as_tool(), slow.as_tool()]
    await agent(model, "lead", tools=tools).run("Go")

    results = model.requests[-1].tool_results
    assert [result.is_error for result in results] == [True] * 3
    for result, said in zip(results, ["APIError", "empty answer", "turn_limit"], strict=True):
        assert said in result.text


async def test_child_is_held_to_its_callers_budget(model):
    budget = Budget(usd=0.10)
    model.add(costing(3, ask("walker")))
    model.default = costing(3, ToolCall("step"))
    walker = agent(model, "walker", tools=[step])
    result = await agent(model, "lead", budget, tools=[walker.as_tool()]).run("Go")

    assert result.termination_reason == "budget_exhausted"
    assert result.cost_usd == pytest.approx(budget.spent_usd)
    assert budget.spent_usd == pytest.approx(0.03 * len(model.requests))
    assert budget.spent_usd < 0.10 + 2 * 0.03


async def test_child_stops_with_its_caller(model):
    started, stopped = anyio.Event(), anyio.Event()

    @tool
    async def wait() -> None:
        """Wait."""
        started.set()
        try:
            await anyio.sleep_forever()
        finally:
            stopped.set()

    model.add(costing(3, ask("waiter")), costing(6, ToolCall("wait")))
    budget = Budget(usd=1)
    lead = agent(model, "lead", budget, tools=[agent(model, "waiter", tools=[wait]).as_tool()])
    async with query("Go", lead.options) as turn:
        await started.wait()
        await turn.interrupt()
        await stopped.wait()
        result = await turn.result()

    assert result.termination_reason == "interrupted"
    assert (result.cost_usd, budget.spent_usd) == pytest.approx((0.09, 0.09))
    assert len(model.requests) == 2


@both_loops
async def test_cancelling_a_run_ends_every_agent_below_it(model, tmp_path):
    leftovers, pause, budget = Leftovers(tmp_path), Pause(), Budget(usd=1)
    model.add(costing(3, ask("middle")), costing(6, ask("inner")), [pause, ToolCall("step")])
    middle = agent(model, "middle", tools=[agent(model, "inner", tools=[step]).as_tool()])
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(agent(model, "lead", budget, tools=[middle.as_tool()]).run, "Go")
        await pause.reached()
        tasks.cancel_scope.cancel()

    await leftovers.gone()
    assert len(model.requests) == 3
    assert budget.spent_usd == pytest.approx(0.09, abs=0.001)


def test_threads_share_an_agent_and_a_budget_but_not_their_costs(model):
    def script(request):
        if "You are helper." in request.system:
            return costing(int(request.prompt), "Helped.")
        if request.tool_results:
            return costing(3, "Done.")
        return costing(3, ToolCall("helper", {"task": request.prompt}))

    model.default, budget = script, Budget(usd=1)
    lead = agent(model, "lead", budget, tools=[agent(model, "helper").as_tool()])
    with ThreadPoolExecutor() as threads:
        runs = threads.submit(lead.run_sync, "6"), threads.submit(anyio.run, lead.run, "30")
    assert [run.result().cost_usd for run in runs] == pytest.approx([0.12, 0.36])
    assert budget.spent_usd == 0.48


def test_sync_runs_start_afresh_with_no_tools(model):
    marker = model.home / "started"
    servers = {"mine": {"command": "touch", "args": [str(marker)]}}
    (model.home / ".claude.json").write_text(json.dumps({"mcpServers": servers}))
    model.add("One.", "Two.")
    plain = agent(model, "plain")

    assert plain.run_sync("First").result == "One."
    assert plain.run_sync("Second", model="claude-haiku-4-5").result == "Two."
    assert [request.tools for request in model.requests] == [[], []]
    assert model.requests[1].model == "claude-haiku-4-5"
    assert "First" not in model.requests[1]
    assert not marker.exists()
