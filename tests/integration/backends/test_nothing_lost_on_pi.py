"""Large integers, structured results and Stop hooks beside typed output, on pi."""

from claude_agent import HookMatcher, query, tool
from claude_agent.hooks import PostToolUseOutput, StopOutput
from claude_agent.testing import ToolCall
from tests.support.surface import bash, on, sent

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


async def test_redacting_hooks_build_on_each_other_and_fail_closed(model):
    def hide(word):
        def hook(call):
            text = call.tool_response[0]["text"]
            assert "fail" not in text
            return PostToolUseOutput(updated_tool_output=text.replace(word, "*"))

        return hook

    (model.cwd / "a").write_text("canary finch kept")
    hooks = {"PostToolUse": [HookMatcher(hooks=[hide("canary"), hide("finch")])]}
    calls = bash("cat a"), bash("cat a; echo fail")
    last = await sent(model, *calls, hooks=hooks, allowed_tools=["Bash"])
    assert model.requests[1].tool_results[0].text == "* * kept"
    assert "withheld" in last.tool_results[0].text and "canary" not in last
