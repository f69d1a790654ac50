"""What opencode and Gemini CLI do alike. They start slowly, so each test checks several things."""

import base64
import sys

import anyio
import pytest

from claude_agent import (
    AssistantMessage,
    AuthenticationError,
    Client,
    Image,
    PermissionResultAllow,
    PermissionResultDeny,
    Prices,
    StreamEvent,
    ThinkingBlock,
    ToolResultBlock,
    ToolUseBlock,
    UserMessage,
    create_sdk_mcp_server,
    query,
    tool,
)
from claude_agent.testing import HttpError, Pause, Thinking, ToolCall, Usage

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("backend", ["opencode", "gemini"])]

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
ECHO_SERVER = """
import json, sys
tool = {"name": "echo", "inputSchema": {"type": "object", "properties": {}}}
for line in sys.stdin:
    asked = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "far", "version": "1"}},
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": "echoed"}]},
    }.get(asked.get("method"), {})
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""


@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def blocks(messages, kind):
    spoken = (m for m in messages if isinstance(m, AssistantMessage | UserMessage))
    return [block for message in spoken for block in message.content if isinstance(block, kind)]


def priced(model, **more):
    prices = {"one": Prices(input=10, output=100), "two": Prices(input=1, output=1)}
    fields = dict(model.options().provider) | {"model": "one", "prices": prices} | more
    return type(model.options().provider)(**fields)


async def test_a_conversation_and_its_resumption(model):
    key = "{env:HOME}$HOME"
    provider = priced(model, headers={"x-team": "a, b {env:HOME}"}, api_key=key)
    options = model.options(
        provider=provider, include_partial_messages=True, system_prompt="Be {env:HOME} brief."
    )
    model.add([Thinking("Let me see."), "Hello there.", Usage(1000, 100, cache_read=500)])
    async with Client(options) as client:
        turn = await client.query(["/init is no command here", Image(PNG)])
        messages = [message async for message in turn]
        first, [request] = await turn.result(), model.requests
        assert (first.result, first.num_turns) == ("Hello there.", 1)
        assert [block.thinking for block in blocks(messages, ThinkingBlock)] == ["Let me see."]
        assert sum(isinstance(message, StreamEvent) for message in messages) > 4
        assert (first.tokens.input, first.tokens.output, first.tokens.cache_read) == (
            1000,
            100,
            500,
        )
        assert first.cost_usd == pytest.approx(0.025)
        assert "/init is no command here" in request and "image/png" in request
        assert request.system.startswith("Be {env:HOME} brief.")
        assert request.headers["x-team"] == "a, b {env:HOME}" and key in request.headers.values()

        await client.set_model("two")
        model.add(HttpError(401, "Invalid API key"))
        with pytest.raises(AuthenticationError, match="Invalid API key"):
            (await (await client.query("Again")).result()).raise_for_status()
        assert model.requests[-1].model == "two"

        unknown = await (await client.command("/nonsense")).result()
        assert unknown.errors == ["Unknown command: /nonsense"]
        assert "init" in [command.name for command in await client.supported_commands()]

    model.add(["Still here.", Usage(100, 10)])
    turn = query("Are you there?", options.replace(resume=first.session_id))
    messages = [message async for message in turn]
    resumed = await turn.result()
    assert (resumed.session_id, resumed.cost_usd) == (first.session_id, pytest.approx(0.002))
    assert "Hello there." in model.requests[-1] and "Hello there." not in repr(messages)
    assert model.requests[-1].model == "one"


async def test_tools_and_permission(model):
    asked, paid = [], []

    @tool
    def pay(amount: int) -> str:
        """Pay."""
        paid.append(amount)
        return "paid"

    def decide(name, input, context):
        asked.append((name, dict(input)))
        if name == "mcp__bank__pay":
            return PermissionResultAllow(updated_input={"amount": 1})
        match input.get("command"):
            case "touch denied":
                return PermissionResultDeny(message="No.")
            case "touch raised":
                raise RuntimeError
            case "touch changed":
                input["command"] = "touch other"
                return PermissionResultAllow(updated_input=input)
        return PermissionResultAllow()

    note = str(model.cwd / "note.txt")
    refused = ["denied", "raised", "changed"]
    model.add(
        [
            ToolCall("add", {"a": 2, "b": 3}, id="sum"),
            ToolCall("add", {"a": 4, "b": 4}, id="twice"),
        ],
        ToolCall("Write", {"file_path": note, "content": "one"}),
        ToolCall("Edit", {"file_path": note, "old_string": "one", "new_string": "two"}),
        ToolCall("Read", {"file_path": note}),
        *(ToolCall("Bash", {"command": f"touch {name}"}) for name in refused),
        ToolCall("Bash", {"command": "mkdir granted"}),
        ToolCall("mcp__bank__pay", {"amount": 100}),
        ToolCall("mcp__far__echo"),
        "Done.",
    )
    options = model.options(
        tools=["Bash", "Read", "Write", "Edit", add],
        mcp_servers={
            "bank": create_sdk_mcp_server("bank", tools=[pay, add]),
            "far": {"command": sys.executable, "args": ["-c", ECHO_SERVER]},
        },
        allowed_tools=["Bash(mkdir:*)"],
        disallowed_tools=["mcp__bank__add"],
        can_use_tool=decide,
    )
    turn = query("Work.", options)
    messages = [message async for message in turn]
    result = await turn.result()

    assert (result.result, result.num_turns) == ("Done.", 11)
    assert len(model.requests[0].tools) == 7
    calls = {call.id: call for call in blocks(messages, ToolUseBlock)}
    results = {each.tool_use_id: each for each in blocks(messages, ToolResultBlock)}
    assert calls.keys() == results.keys()
    assert (calls["sum"].name, calls["sum"].input) == ("mcp__local__add", {"a": 2, "b": 3})
    assert [results[id].content[0]["text"] for id in ("sum", "twice")] == ["5", "8"]
    assert [each.is_error for each in model.requests[1].tool_results] in ([False] * 2, [None] * 2)
    assert asked[:2] == [
        ("Write", {"file_path": note, "content": "one"}),
        ("Edit", {"file_path": note, "old_string": "one", "new_string": "two"}),
    ]
    assert [name for name, _ in asked[2:]] == [*["Bash"] * 3, "mcp__bank__pay", "mcp__far__echo"]
    assert sorted(path.name for path in model.cwd.iterdir()) == ["granted", "note.txt"]
    assert (model.cwd / "note.txt").read_text() == "two"
    assert len(result.permission_denials) == sum(each.is_error for each in results.values()) == 3
    assert paid == [1] and "echoed" in model.requests[-1]


async def test_an_interrupt_at_each_point_leaves_the_session_usable(model):
    reached, cancelled = {}, []

    async def hang(point):
        reached[point].set()
        try:
            await anyio.sleep_forever()
        finally:
            cancelled.append(point)

    @tool
    async def slow() -> str:
        """Take for ever."""
        await hang("tool")

    async def never(name, input, context):
        await hang("permission")

    async def interrupted(client, wait):
        turn = await client.query("Go.")
        await wait()
        await client.interrupt()
        assert (await turn.result()).termination_reason == "interrupted"

    reached.update(tool=anyio.Event(), permission=anyio.Event())
    pause = Pause()
    model.add(["Half ", pause, "more"], ToolCall("slow"), ToolCall("Bash", {"command": "touch x"}))
    async with Client(model.options(tools=["Bash", slow], can_use_tool=never)) as client:
        for wait in (pause.reached, reached["tool"].wait, reached["permission"].wait):
            await interrupted(client, wait)
        assert len(model.requests) == 3 and cancelled == ["tool", "permission"]

        model.default = [Pause(), "Never said."]
        await interrupted(client, lambda: anyio.sleep(0))
        model.default = "Fine."
        assert (await (await client.query("And now?")).result()).result == "Fine."
    assert not (model.cwd / "x").exists()
