"""Large integers, structured results and Stop hooks beside typed output, on pi."""

from claude_agent import query, tool
from claude_agent.hooks import StopOutput
from claude_agent.testing import ToolCall
from tests.support.surface import on

LARGE = 1400000000000000123


async def test_large_integers_stay_exact(model):
    @tool
    def following(number: int) -> dict:
        text = {"type": "text", "text": "The next one"}
        return {"content": [text], "structuredContent": {"next": number + 1}}

    model.add(*(ToolCall("following", {"number": number}) for number in (LARGE, str(LARGE))))
    model.add(*(ToolCall("StructuredOutput", {"value": value}) for value in (LARGE, str(LARGE))))
    result = await query("Go", model.options(tools=[following]), output_type=int).result()

    rounded, exact = (request.tool_results[0].text for request in model.requests[1:3])
    assert "as a string" in rounded
    assert "The next one" in exact and str(LARGE + 1) in exact
    assert result.output == LARGE


async def test_block_of_a_stop_hook_is_acted_on_once(model):
    def check(stop):
        return None if stop.stop_hook_active else StopOutput(decision="block", reason="Again.")

    model.add(*(ToolCall("StructuredOutput", {"value": value}) for value in (1, 2)))
    options = model.options(tools=[], hooks=on("Stop", check))
    result = await query("Go", options, output_type=int).result()
    assert (result.output, len(model.requests)) == (2, 2)
