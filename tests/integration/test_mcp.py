"""Servers of the `mcp` package, in this process and outside it."""

import json
import socket
from contextlib import asynccontextmanager

import anyio
import uvicorn
from mcp import types
from mcp.server import Server

from claude_agent import Client, Image, tool
from claude_agent.testing import ToolCall
from tests.support.clis import both_loops
from tests.support.mcp import IS_VERSION_1, MCPServer, text_part
from tests.support.surface import DESK, PNG, save, say, sent


def relay(name, **arguments):
    """A script that calls one tool, and then says what it returned."""
    return lambda r: r.tool_results[0].text if r.tool_results else ToolCall(name, arguments)


def cave():
    tools = [types.Tool(name="echo", inputSchema={"type": "object"})]

    async def list_tools(*_):
        return types.ListToolsResult(tools=tools)

    async def echo(name, arguments):
        return types.CallToolResult(content=[text_part(arguments["word"] * 2)])

    if not IS_VERSION_1:
        return Server(
            "cave", on_list_tools=list_tools, on_call_tool=lambda _, p: echo(p.name, p.arguments)
        )
    server = Server("cave")
    server.list_tools()(list_tools)
    server.call_tool()(echo)
    return server


async def test_low_level_server(model):
    server = cave()
    model.default = relay("echo", word="ho")
    options = model.options(tools=[], mcp_servers={"cave": server}, allowed_tools=["mcp__cave"])
    async with Client(options) as client:
        assert (await say(client)).result == "hoho"
        await client.toggle_mcp_server("cave", False)
        await client.toggle_mcp_server("cave", True)
        assert (await say(client)).result == "hoho"


@both_loops
async def test_lifespan_and_cancellation(model):
    story, waiting, cancelled = [], anyio.Event(), anyio.Event()

    @asynccontextmanager
    async def lifespan(server):
        story.append("opened")
        yield
        await anyio.lowlevel.checkpoint()
        story.append("closed")

    server = MCPServer("slow", lifespan=lifespan)

    @server.tool()
    async def wait() -> None:
        waiting.set()
        try:
            await anyio.sleep_forever()
        finally:
            cancelled.set()

    model.add(ToolCall("wait"))
    options = model.options(tools=[], mcp_servers={"slow": server}, allowed_tools=["mcp__slow"])
    async with Client(options) as client:
        turn = await client.query("Go")
        await waiting.wait()
        await turn.interrupt()
        await cancelled.wait()
        assert story == ["opened"]
    assert story == ["opened", "closed"]


async def test_stdio_server_from_a_file(model):
    config = {"mcpServers": {"desk": DESK | {"env": {"BADGE": "b-17"}}}}
    path = save(model.home / "servers.json", "\ufeff" + json.dumps(config))
    request = await sent(model, ToolCall("whoami"), mcp_servers=path, allowed_tools=["mcp__desk"])
    assert json.loads(request.tool_results[0].text)["badge"] == "b-17"


async def test_http_and_sse_servers(model):
    server, badges = MCPServer("shop"), set()

    @server.tool()
    def stock() -> str:
        return "7 pears"

    streaming, events = server.streamable_http_app(), server.sse_app()

    async def app(scope, receive, send):
        badges.add(dict(scope["headers"]).get(b"x-badge"))
        await (streaming if scope["path"] == "/mcp" else events)(scope, receive, send)

    config = uvicorn.Config(app, lifespan="off", ws="none", log_config=None)
    web = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        servers = {
            "a": {"type": "http", "url": f"{url}/mcp", "headers": {"X-Badge": "for-http"}},
            "b": {"type": "sse", "url": f"{url}/sse", "headers": {"X-Badge": "for-sse"}},
        }
        calls = [ToolCall("mcp__a__stock"), ToolCall("mcp__b__stock")]
        async with server.session_manager.run(), anyio.create_task_group() as tasks:
            tasks.start_soon(web.serve, [listener])
            allowed = ["mcp__a", "mcp__b"]
            request = await sent(model, calls, tools=[], mcp_servers=servers, allowed_tools=allowed)
            web.should_exit = True

    assert ["7 pears" in result.text for result in request.tool_results] == [True, True]
    assert badges == {b"for-http", b"for-sse"}


async def test_tool_returns_an_image(model):
    @tool
    def chart():
        return ["Sales:", Image(PNG)]

    request = await sent(model, ToolCall("chart"), tools=[chart])
    assert "Sales:" in request.tool_results[0].text
    assert "image/png" in request
