"""The main job, on the real CLI, under asyncio and trio."""

import pytest
from mcp.server import MCPServer

from claude_agent import (
    AssistantMessage,
    Client,
    HookMatcher,
    PermissionResultAllow,
    PermissionResultDeny,
    ResultMessage,
    StreamEvent,
    create_sdk_mcp_server,
    query,
    tool,
)
from claude_agent.testing import Pause, Text, ToolCall
from tests.support.clis import both_loops

pytestmark = both_loops


def write(path, content="from the model"):
    return ToolCall("Write", {"file_path": str(path), "content": content})


async def test_one_shot_answer(model):
    model.add("Four.")
    messages = [message async for message in query("What is 2 + 2?", model.options())]

    assert [m.text for m in messages if isinstance(m, AssistantMessage)] == ["Four."]
    assert isinstance(result := messages[-1], ResultMessage)
    assert (result.result, result.success) == ("Four.", True)
    assert result.cost_usd == pytest.approx(result.total_cost_usd)
    assert result.cost_usd > 0
    assert model.requests[0].prompt == "What is 2 + 2?"


async def test_conversation_remembers(model):
    model.add("Noted.", lambda request: "Ada." if "My name is Ada" in request else "No idea.")
    async with Client(model.options()) as client:
        first = await (await client.query("My name is Ada")).result()
        await client.query("Who am I?")
        *_, second = [message async for message in client.receive_response()]

    assert second.result == "Ada."
    assert second.session_id == first.session_id == client.session_id
    assert second.total_cost_usd == pytest.approx(first.cost_usd + second.cost_usd)


async def test_deltas_are_streamed(model):
    model.add(Text("One ", "two ", "three"), Text("One ", "two ", "three"), Text("One ", "two"))
    options = model.options(include_partial_messages=True)

    assert [text async for text in query("Count", options).text()] == ["One ", "two ", "three"]
    events = [m async for m in query("Count", options) if isinstance(m, StreamEvent)]
    assert "".join(event.text for event in events) == "One two three"
    assert [text async for text in query("Count", model.options()).text()] == ["One two"]


async def test_python_tool(model):
    @tool
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    model.add(ToolCall("add", {"a": 20, "b": 22}), lambda request: request.tool_results[0].text)
    result = await query("Add", model.options(tools=[add])).result()

    assert result.result == "42"
    assert model.requests[0].tools == ["mcp__local__add"]


async def test_tool_with_a_dict_argument(model):
    @tool("greet", "Greet someone", {"name": str})
    async def greet(args):
        return {"content": [{"type": "text", "text": f"Hello, {args['name']}"}]}

    model.add(ToolCall("greet", {"name": "Ada"}), lambda request: request.tool_results[0].text)
    options = model.options(
        mcp_servers={"desk": create_sdk_mcp_server("desk", tools=[greet])},
        allowed_tools=["mcp__desk__greet"],
    )
    assert (await query("Greet", options).result()).result == "Hello, Ada"


async def test_server_of_the_mcp_package(model):
    server = MCPServer("shop")

    @server.tool()
    def stock(item: str) -> str:
        return f"7 {item}s"

    model.add(ToolCall("stock", {"item": "pear"}), "Seven.")
    options = model.options(
        tools=[], mcp_servers={"shop": server}, allowed_tools=["mcp__shop__stock"]
    )
    await query("How many?", options).result()

    assert "7 pears" in model.requests[1].tool_results[0].text


async def test_write_is_allowed_edited_and_denied(model):
    def decide(name, arguments, context):
        if arguments["file_path"].endswith("denied"):
            return PermissionResultDeny(message="Not that one.")
        if arguments["file_path"].endswith("edited"):
            return PermissionResultAllow(updated_input=arguments | {"content": "from the host"})
        return PermissionResultAllow()

    model.add(*(write(model.cwd / name) for name in ("allowed", "edited", "denied")), "Done.")
    await query("Write", model.options(can_use_tool=decide)).result()

    files = {path.name: path.read_text() for path in model.cwd.iterdir()}
    assert files == {"allowed": "from the model", "edited": "from the host"}
    assert "Not that one." in model.requests[-1].tool_results[0].text


async def test_hook_blocks_a_tool(model):
    async def protect(call):
        if call.tool_input["file_path"].endswith(".secret"):
            return {"decision": "block", "reason": "Protected."}
        return None

    model.add(write(model.cwd / "a.secret"), write(model.cwd / "b.txt"), "Done.")
    hooks = {"PreToolUse": [HookMatcher(matcher="Write", hooks=[protect])]}
    await query("Write", model.options(hooks=hooks, allowed_tools=["Write"])).result()

    assert [path.name for path in model.cwd.iterdir()] == ["b.txt"]
    assert "Protected." in model.requests[1].tool_results[0].text


async def test_interrupt_then_the_next_answer(model):
    pause = Pause()
    model.add(["Once upon", pause, "a time"], "The second answer.")
    async with Client(model.options()) as client:
        story = await client.query("Tell a story")
        await pause.reached()
        await client.interrupt()
        answer = await (await client.query("Something else")).result()

        assert answer.result == "The second answer."
        assert (await story.result()).termination_reason == "interrupted"


async def test_set_model_reaches_the_next_request(model):
    model.default = "Yes."
    async with Client(model.options(model="claude-sonnet-4-6")) as client:
        await (await client.query("One")).result()
        await client.set_model("claude-haiku-4-5")
        await (await client.query("Two")).result()

    assert model.requests[0].model == "claude-sonnet-4-6"
    assert model.requests[-1].model == "claude-haiku-4-5"
