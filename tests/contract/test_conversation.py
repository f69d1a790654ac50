"""What the model is sent, and what the caller is given."""

import json
import re

import pytest
from pydantic import BaseModel, field_validator

from claude_agent import (
    AssistantMessage,
    Client,
    Image,
    JsonSchemaValidationError,
    Prices,
    UnsupportedCapabilityError,
    UserMessage,
    query,
    tool,
)
from claude_agent.testing import Pause, ScriptedModel, Thinking, ToolCall, Usage
from tests.contract.marks import shows
from tests.support.faults import echo, png
from tests.support.programs import key_of
from tests.support.surface import bash, say


@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@shows("python_tools model", optional="system_prompt append_system_prompt get_context_usage")
async def test_messages_usage_and_cost(model, program):
    model.add(
        [Thinking("Easy."), "Adding.", ToolCall("add", {"a": 2, "b": 3}), Usage(1000, 100)],
        ["It is 5.", Usage(1000, 100)],
        ["A square.", Usage(1000, 100)],
    )
    prompts = program.taking(system_prompt="Be exact.", append_system_prompt="Be brief.")
    options = model.options(tools=["Read", add], **program.priced(), **prompts)
    async with Client(options) as client:
        *messages, first = [message async for message in await client.query("2 + 3?")]
        second = await say(client, ["What is this?", Image(png(2))])
        if program.has("get_context_usage"):
            assert (await client.get_context_usage()).max_tokens > 0

    said = [message for message in messages if isinstance(message, AssistantMessage)]
    (call,) = (use for message in said for use in message.tool_uses)
    (heard,) = (r for m in messages if isinstance(m, UserMessage) for r in m.tool_results)
    assert "".join(message.thinking for message in said) == "Easy."
    assert "".join(message.text for message in said) == "Adding.It is 5."
    assert (call.name, call.input) == ("mcp__local__add", {"a": 2, "b": 3})
    assert (heard.tool_use_id, heard.text) == (call.id, "5")
    assert (first.success, first.result, first.num_turns) == (True, "It is 5.", 2)
    counted = 1 if program.does("counts only the tokens of a turn's last request") else 2
    tokens = (first.usage["input_tokens"], first.usage["output_tokens"])
    assert tokens == (1000 * counted, 100 * counted)
    costs = (first.cost_usd, second.cost_usd, second.total_cost_usd)
    assert costs == pytest.approx((0.009, 0.0045, 0.0135))
    assert second.model_usage["claude-sonnet-4-6"].output_tokens == 100 * (counted + 1)
    assert {message.session_id for message in messages} == {client.session_id}
    request = model.requests[-1]
    assert request.model == "claude-sonnet-4-6"
    assert sorted(request.tools) == sorted(map(program.spelling, ["Read", "mcp__local__add"]))
    places = [request.system.index(text) for text in prompts.values()]
    assert places == sorted(places)
    assert "image/png" in request


@shows("interrupt set_model include_partial_messages", optional="steer")
async def test_steer_follow_up_interrupt_and_set_model(model, program):
    steered, interrupted = Pause(), Pause()
    model.add([steered, bash("echo hi")], echo, echo, ["Once ", interrupted])
    model.default = "One by one."
    options = model.options(include_partial_messages=True)
    if program.does("knows only the models that have prices"):
        prices = {"claude-haiku-4-5": Prices(input=1, output=5)}
        options = options.replace(provider=program.provider(prices=prices))
    async with Client(options) as client:
        turn, follow_up = await client.query("Go"), await client.query("And then")
        await steered.reached()
        if program.has("steer"):
            await turn.steer("Turn left")
            await client.control_request("get_usage")  # By its reply, the steer has been read.
        else:
            with pytest.raises(UnsupportedCapabilityError, match="'steer'"):
                await turn.steer("Turn left")
        steered.release()
        assert (await turn.result()).success
        assert ("Turn left" in model.requests[1]) == program.has("steer")
        assert (await follow_up.result()).result == "re: And then"

        turn = await client.query("Tell a story")
        await interrupted.reached()
        await turn.interrupt()
        assert (await turn.result()).termination_reason == "interrupted"

        for name in ("claude-haiku-4-5", None):
            await client.set_model(name)
            turn = await client.query("Count")
            assert [text async for text in turn.text()] == ["One ", "by ", "one."]
            assert model.requests[-1].model == (name or model.requests[0].model)

        await say(client, "/compact")
        assert model.requests[-1].prompt.strip(" \u200b") == "/compact"


@shows("provider", optional="provider.headers provider.prices max_output_tokens")
async def test_provider(model, program):
    key = "!false $HOME"  # It must arrive as it is.
    given = {"api_key": key, "model": "mine:high"}
    if program.has("provider.headers"):
        given["headers"] = {"x-team": "!blue $HOME"}
    if program.has("provider.prices"):
        given["prices"] = Prices(input=7, output=11)
    limit = program.taking(max_output_tokens=1234)
    with ScriptedModel([["From elsewhere.", Usage(1000, 100)]], strict=True) as other:
        options = model.options(provider=program.provider(other, **given), **limit)
        result = await query("Hi", options).result()

    (request,) = other.requests
    assert (result.result, model.requests) == ("From elsewhere.", [])
    assert (request.model, key_of(request)) == ("mine:high", key)
    assert request.headers.items() >= given.get("headers", {}).items()
    assert result.cost_usd == pytest.approx(0.0081 if "prices" in given else 0)
    assert not limit or re.search(r'"max\w*[tT]okens": 1234\b', json.dumps(request.body))
    files = (path for path in model.home.rglob("*") if path.is_file())
    assert [path for path in files if key.encode() in path.read_bytes()] == []


def settings_in(request):
    """Each plain value of a request's body, by its key, whatever the format nests it in."""
    body = {key: value for key, value in request.body.items() if not isinstance(value, list)}
    return set(re.findall(r'"(\w+)": "(\w+)"', json.dumps(body)))


@shows("effort")
async def test_effort(model):
    model.default = "OK"
    for effort in ("low", "high"):
        await query("Hi", model.options(effort=effort)).result()
        sent = {value for key, value in settings_in(model.requests[-1]) if "effort" in key}
        assert sent == {effort}


@shows("thinking")
async def test_thinking_is_turned_off(model, program):
    model.default = "OK"
    await query("Hi", model.options(thinking={"type": "disabled"}, **program.priced())).result()
    assert settings_in(model.requests[0]) & {("type", "disabled"), ("effort", "none")}


@shows("setting_sources")
async def test_the_projects_instructions_are_read_only_if_it_is_named(model):
    for name in ("CLAUDE.md", "AGENTS.md", "GEMINI.md"):
        (model.cwd / name).write_text("Always mention herons.")
    model.default = "OK"
    await query("Hi", model.options()).result()
    await query("Hi", model.options(setting_sources=["user", "project"])).result()
    assert ["mention herons" in request for request in model.requests] == [False, True]


class Tree(BaseModel):
    size: tuple[int, int]
    children: list["Tree"] = []

    @field_validator("size")
    @classmethod
    def _positive(cls, size):
        assert min(size) > 0, "must be positive"
        return size


@shows("output_format")
async def test_structured_output(model):
    def giving(*size):
        return ToolCall("StructuredOutput", {"size": [1, 1], "children": [{"size": size}]})

    async with Client(model.options(output_retries=2), output_type=Tree) as client:
        model.add("No tool.", giving(0, 1), giving(2, 3))
        model.default = "Done."
        result = await say(client)
        assert result.output.children == [Tree(size=(2, 3))]
        assert Tree.model_validate_json(result.result) == result.output
        assert "must be positive" in model.requests[2]

        for model.default in (giving(0, 1), giving("a", "b"), "Never."):
            model.requests.clear()
            with pytest.raises(JsonSchemaValidationError):
                await say(client, "Again")
            assert len(model.requests) <= 4
