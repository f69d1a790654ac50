"""Typed output beside Stop hooks, interrupts, odd names and large integers."""

import anyio
import pytest
from pydantic import BaseModel, Field

from claude_agent import Client, query
from claude_agent.hooks import StopOutput
from claude_agent.testing import ToolCall
from tests.support.surface import on

LARGE = 1400000000000000123
BLOCK = StopOutput(decision="block", reason="The tests still fail.")


def answer(value):
    return ToolCall("StructuredOutput", {"value": value})


@pytest.mark.since("2.0.65")
async def test_block_of_a_stop_hook_sends_the_model_back_to_work(model, every_cli):
    mended = [answer(2)]

    def script(request):
        return mended.pop() if mended and "still fail" in request else "Done."

    model.add(answer(1))
    model.default = script
    hooks = on("Stop", lambda stop: None if stop.stop_hook_active else BLOCK)
    result = await query("Fix", model.options(tools=[], hooks=hooks), output_type=int).result()
    assert (result.success, result.output) == (True, 2)
    assert result.cost_usd == pytest.approx(result.total_cost_usd)


@pytest.mark.parametrize(("max_turns", "reason"), [(None, "blocked"), (3, "turn_limit")])
async def test_stop_hook_that_never_agrees(model, max_turns, reason):
    model.default = answer(1)
    options = model.options(tools=[], hooks=on("Stop", lambda stop: BLOCK), max_turns=max_turns)
    result = await query("Fix", options, output_type=int).result()
    assert (result.termination_reason, result.output) == (reason, None)
    assert len(model.requests) <= (max_turns or 9)


@pytest.mark.parametrize("event", ["PreToolUse", "PostToolUse", "PostToolBatch", "Stop"])
async def test_interrupt_around_the_answer_is_no_error(model, event):
    reached = anyio.Event()

    async def wait(hook_input):
        reached.set()
        await anyio.sleep_forever()

    model.add(answer(1))
    async with Client(model.options(hooks=on(event, wait)), output_type=int) as client:
        turn = await client.query("Go")
        await reached.wait()
        await turn.interrupt()
        result = await turn.result()
    assert (result.termination_reason, result.output) in [("interrupted", None), ("completed", 1)]


async def test_name_that_the_api_rejects_is_moved_off_the_top(model):
    class Row(BaseModel):
        first: str = Field(alias="First Name")

    model.add(answer({"First Name": "Ada"}))
    result = await query("Go", model.options(tools=[]), output_type=Row).result()
    assert (result.output.first, result.structured_output) == ("Ada", {"First Name": "Ada"})


@pytest.mark.since("2.0.65")
async def test_large_integer_is_asked_for_as_a_string(model, every_cli):
    model.add(answer([LARGE]), answer([str(LARGE)]))
    model.default = "Done."
    result = await query("Go", model.options(tools=[]), output_type=list[int]).result()
    assert result.output == result.structured_output == [LARGE]
    assert any("as a string" in request for request in model.requests)
