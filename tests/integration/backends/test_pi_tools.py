"""Skills, searches and MCP servers, on pi."""

# ruff: noqa: F401
import json
import shutil
import socket

import anyio
import psutil
import pytest
import uvicorn
from pydantic import BaseModel

from claude_agent import (
    Client,
    ElicitationResult,
    OptionsValidationError,
    Skill,
    UnsupportedCapabilityError,
    query,
)
from claude_agent.testing import ToolCall
from tests.integration.agents.test_skills_and_memory import (
    test_folder_goes_by_the_name_that_the_cli_gives_it,
    test_skills_from_code_and_folders_are_loaded_and_used,
)
from tests.support import needs
from tests.support.faults import eventually
from tests.support.mcp import Context, MCPServer
from tests.support.pi import once
from tests.support.surface import DESK, save

pytestmark = once


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def results(model):
    return [result.text for request in model.requests for result in request.tool_results]


async def test_a_skill_is_found_by_name_guarded_by_rules_and_grants_for_one_turn(model):
    front = (
        "---\nname: {}\ndescription: Does it\nallowed-tools: Bash(touch:*), Read\n---\nRun !`ls`"
    )
    for name in ("mine", "unlisted"):
        save(model.home / ".pi" / "agent" / "skills" / name / "SKILL.md", front.format(name))
    banned = Skill(name="banned", description="No", prompt="Secret steps")
    options = model.options(skills=["mine", banned], disallowed_tools=["Skill(local:banned)"])
    touch = [ToolCall("Bash", {"command": f"touch {name}"}) for name in "abc"]
    loads = [ToolCall("Skill", {"skill": name}) for name in ("local:banned", "mine")]
    model.add([touch[0], *loads, touch[1]], "Done", touch[2], "Done")
    with pytest.warns(UserWarning, match="mine has a shell command"):
        async with Client(options) as client:
            for _ in range(2):
                await (await client.query("Go")).result()

    assert [path.name for path in model.cwd.iterdir()] == ["b"]
    assert "unlisted" not in model.requests[0] and "Secret steps" not in model.requests[-1]
    with pytest.raises(OptionsValidationError, match="no skill named other"):
        await query("Go", options.replace(skills=["other"])).result()


async def test_searches_keep_to_the_rules(model, tmp_path):
    needs.found(shutil.which("rg"), needs.RIPGREP)
    for path in ("src/a.py", "src/-b.txt", ".env", "secret/c.py"):
        save(model.cwd / path, "one\nHeron two\n")
    save(tmp_path / "outside" / "d.py", "Heron\n")
    (model.cwd / "link").symlink_to(tmp_path / "outside")
    searches = [
        ToolCall("Grep", {"pattern": "heron", "-i": True}),
        ToolCall("Grep", {"pattern": "Heron", "glob": "*.py", "output_mode": "content", "-C": 1}),
        ToolCall("Glob", {"pattern": "**/*.py"}),
        ToolCall("Glob", {"pattern": "../**/*.py"}),
        ToolCall("Grep", {"pattern": "--files", "output_mode": "count"}),
        ToolCall("Grep", {"pattern": "Heron", "path": ".env"}),
        ToolCall("Grep", {"pattern": "Heron", "path": "link"}),
        ToolCall("Grep", {"pattern": "("}),
    ]
    model.add(searches, "Done")
    denied = ["Read(./.env)", "Read(./secret/**)"]
    await query("Go", model.options(tools=["Glob", "Grep"], disallowed_tools=denied)).result()

    *found, guarded, outside, malformed = model.requests[1].tool_results
    assert [result.text for result in found] == [
        "src/-b.txt\nsrc/a.py",
        "src/a.py-1-one\nsrc/a.py:2:Heron two",
        "src/a.py",
        "Nothing was found.",
        "Nothing was found.",
    ]
    assert guarded.is_error and outside.is_error and "Heron" not in guarded.text + outside.text
    assert "regex parse error" in malformed.text


async def test_a_search_with_no_ripgrep_is_refused(model, tmp_path):
    (tmp_path / "node").symlink_to(shutil.which("node"))
    options = model.options(tools=["Grep"], env={"PATH": str(tmp_path)})
    with pytest.raises(OptionsValidationError, match="need ripgrep"):
        await query("Go", options).result()


async def test_external_servers_pass_the_gate_and_end_with_the_session(model):
    shop, badges = MCPServer("shop", instructions="Count pears twice."), set()

    @shop.tool()
    def stock() -> str:
        return "7 pears"

    inner = shop.streamable_http_app()

    async def app(scope, receive, send):
        badges.add(dict(scope["headers"]).get(b"x-badge"))
        await inner(scope, receive, send)

    web = uvicorn.Server(uvicorn.Config(app, lifespan="off", ws="none", log_config=None))
    model.add([ToolCall(name) for name in ("whoami", "ask_name", "decide", "stock")], "Done")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        options = model.options(
            tools=[],
            mcp_servers={
                "desk": DESK | {"env": {"BADGE": "${WORD}-${UNSET:-17}"}},
                "shop": {"url": url, "headers": {"X-Badge": "for-http"}},
                "dead": {"command": "/nowhere"},
            },
            env={"WORD": "b"},
            allowed_tools=["mcp__desk__whoami", "mcp__desk__ask_name", "mcp__shop"],
            on_elicitation=lambda ask: ElicitationResult(
                action="accept", content={"name": ask.mcp_server_name}
            ),
        )
        async with shop.session_manager.run(), anyio.create_task_group() as tasks:
            tasks.start_soon(web.serve, [listener])
            with pytest.warns(UserWarning, match="mcp_servers.dead.*did not connect"):
                result = await query("Go", options).result()
            web.should_exit = True

    whoami, name, _, pears = results(model)
    assert (json.loads(whoami)["badge"], json.loads(name)["content"]) == ("b-17", {"name": "desk"})
    assert [denial.tool_name for denial in result.permission_denials] == ["mcp__desk__decide"]
    assert (pears, badges) == ("7 pears", {b"for-http"})
    assert "Count pears twice." in model.requests[1].system
    await eventually(lambda: not is_running(json.loads(whoami)["pid"]))


@pytest.mark.parametrize(
    ("config", "name"), [({"type": "sse"}, "sse"), ({"oauth": {"clientId": "x"}}, "oauth")]
)
async def test_what_pis_client_lacks_is_refused(model, config, name):
    servers = {"a": {"url": model.url, **config}}
    with pytest.raises(UnsupportedCapabilityError, match=f"external_mcp_servers.{name}"):
        await query("Go", model.options(mcp_servers=servers)).result()


@pytest.mark.filterwarnings("ignore:.*deprecated")
async def test_a_server_in_this_process_gets_answers(model):
    class Form(BaseModel):
        name: str

    shop = MCPServer("shop")

    @shop.tool()
    async def check(ctx: Context) -> str:
        await ctx.info("A notification needs no answer")
        await ctx.session.send_ping()
        [root] = (await ctx.session.list_roots()).roots
        return f"{root.uri} {(await ctx.elicit('Name?', Form)).data.name}"

    @shop.tool()
    async def sample(ctx: Context) -> None:
        await ctx.session.create_message([], max_tokens=1)

    model.add([ToolCall("check"), ToolCall("sample")], "Done")
    options = model.options(
        mcp_servers={"shop": shop},
        allowed_tools=["mcp__shop"],
        on_elicitation=lambda _: ElicitationResult(action="accept", content={"name": "Heron"}),
    )
    await query("Go", options).result()
    checked, sampled = model.requests[1].tool_results
    assert checked.text.startswith(f"{model.cwd.as_uri()} Heron") and sampled.is_error
