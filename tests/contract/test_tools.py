"""Python tools, MCP servers and skills."""

import json
import re

from mcp.server import MCPServer
from pydantic import BaseModel

from claude_agent import Client, ElicitationResult, query, tool
from claude_agent.testing import ToolCall
from tests.contract.features import FEATURES
from tests.contract.marks import shows
from tests.support.surface import DESK, save, say


@shows(using="python_tools allowed_tools output_format")
async def test_wrong_arguments_are_not_bent_to_fit(model):
    paid = []

    @tool
    def pay(cents: int, to: str) -> None:
        paid.append((cents, to))

    class Receipt(BaseModel):
        cents: int

    given = [(None, "Ada"), (1.7, "Ada"), (1, None), (2, "007")]
    calls = [ToolCall("pay", {"cents": cents, "to": to}) for cents, to in given]
    model.add([*calls, ToolCall("Write", {"file_path": str(model.cwd / "a"), "content": None})])
    model.add(*(ToolCall("StructuredOutput", {"cents": cents}) for cents in (None, 2)), "Done.")
    options = model.options(tools=[pay, "Write"], allowed_tools=["Write"])
    result = await query("Go", options, output_type=Receipt).result()

    assert (paid, list(model.cwd.iterdir()), result.output.cents) == ([(2, "007")], [], 2)


@shows("mcp_servers tools")
async def test_tool_names_are_spelt_as_the_api_takes_them(model, program):
    server = MCPServer("desk")
    server.tool(name="orders.find")(lambda: "Found.")
    model.add(ToolCall("mcp__desk__orders_find"), "Done.")
    allowed = program.taking(allowed_tools=["mcp__desk"])
    await query("Go", model.options(tools=[], mcp_servers={"desk": server}, **allowed)).result()

    name = program.spelling("mcp__desk__orders_find")
    if program.does("speaks to an API that takes a dot in a tool's name"):
        name = name.replace("_find", ".find")
    assert model.requests[0].tools == [name]
    assert "Found." in model.requests[1].tool_results[0].text


@shows("external_mcp_servers", optional="on_elicitation mcp_status")
async def test_external_server(model, program):
    def fill(request):
        return ElicitationResult(action="accept", content={"name": f"Ada, for {request.message}"})

    async def call(name):
        model.add(ToolCall(f"mcp__desk__{name}"), "Done.")
        await say(client)
        return json.loads(re.search(r"\{.*\}", model.requests[-1].tool_results[0].text)[0])

    options = model.options(
        env={"SHADE": "dark"},
        mcp_servers={"desk": DESK | {"env": {"BADGE": "${SHADE} blue"}}},
        **program.taking(allowed_tools=["mcp__desk"], on_elicitation=fill),
    )
    async with Client(options) as client:
        is_literal = program.does("leaves a variable in a server's config as it is")
        assert (await call("whoami"))["badge"] == ("${SHADE} blue" if is_literal else "dark blue")
        if program.has("on_elicitation"):
            assert (await call("ask_name"))["content"] == {"name": "Ada, for Name?"}
        if program.has("mcp_status"):
            status = {each.name: each.status for each in await client.mcp_server_status()}
            assert status == {"desk": "connected"}


@shows("skills")
async def test_skill_is_offered_and_not_loaded_until_it_is_chosen(model):
    model.add("OK")
    await query("Go", model.options(**FEATURES["skills"].options)).result()
    (request,) = model.requests
    assert "knots" in request and "Knots." in request
    assert "bowline" not in request


@shows("strict_mcp_config")
async def test_the_users_own_servers_are_left_out(model):
    started = model.cwd / "started"
    server = {"command": "touch", "args": [str(started)]}
    for file in (".claude.json", ".pi/agent/mcp.json", ".gemini/settings.json"):
        save(model.home / file, json.dumps({"mcpServers": {"own": server}}))
    toml = f"[mcp_servers.own]\ncommand = 'touch'\nargs = ['{started}']\n"
    save(model.home / ".codex/config.toml", toml)
    model.add("OK")
    await query("Go", model.options(strict_mcp_config=True)).result()
    assert not started.exists()
