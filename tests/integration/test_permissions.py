"""Permission callbacks and updates, questions for the user, tool policy and the sandbox."""

import json
import os
import shutil

import pytest
from mcp.server import MCPServer

from claude_agent import (
    ClaudeAgentError,
    Client,
    ElicitationResult,
    PermissionResultAllow,
    PermissionResultDeny,
    PermissionUpdate,
    ProcessError,
    create_sdk_mcp_server,
    tool,
)
from claude_agent.hooks import PermissionRequestOutput
from claude_agent.testing import ToolCall
from tests.support.needs import needs_sandbox
from tests.support.surface import DESK, bash, on, read, run, save, say, sent, write


def made(model):
    return sorted(path.name for path in model.cwd.iterdir() if not path.name.startswith("."))


async def test_permission_mode(model):
    await run(model, write(model.cwd / "denied"))
    await run(model, write(model.cwd / "accepted"), permission_mode="acceptEdits")
    assert made(model) == ["accepted"]


async def test_bypassing_permissions(model):
    options = {"permission_mode": "bypassPermissions", "allow_dangerously_skip_permissions": True}
    if os.geteuid() == 0:
        with pytest.raises(ProcessError, match="cannot be used with root"):
            await run(model, **options)
    else:
        await run(model, write(model.cwd / "unasked"), **options)
        assert made(model) == ["unasked"]


async def test_permission_updates_stop_the_asking(model):
    asked = []

    def decide(name, arguments, context):
        asked.append((name, {update.type for update in context.permission_suggestions}))
        rules = [{"tool_name": "Bash", "rule_content": "mkdir:*"}]
        update = PermissionUpdate(type="addRules", behavior="allow", rules=rules)
        if name == "Write":
            update = PermissionUpdate(type="setMode", mode="acceptEdits")
        return PermissionResultAllow(updated_permissions=[update])

    script = bash("mkdir a"), bash("mkdir b"), write(model.cwd / "c"), write(model.cwd / "d")
    await run(model, *script, can_use_tool=decide)
    assert made(model) == ["a", "b", "c", "d"]
    assert [name for name, _ in asked] == ["Bash", "Write"]
    assert "setMode" in asked[1][1]
    assert not list(model.cwd.glob(".claude/*"))


async def test_denial_can_end_the_turn(model):
    def stop(*_):
        return PermissionResultDeny(interrupt=True)

    result = (await run(model, write(model.cwd / "file"), can_use_tool=stop))[-1]
    assert (result.termination_reason, len(model.requests), made(model)) == ("interrupted", 1, [])


async def test_ask_every_tool(model):
    @tool
    def mine() -> str:
        return "ran"

    def refuse(name, arguments, context):
        return PermissionResultDeny(message=f"No {name}.")

    calls = [read(save(model.cwd / "file", "text")), ToolCall("mine")]
    options = {"tools": ["Read", mine], "can_use_tool": refuse}
    request = await sent(model, calls, **options)
    assert not any(result.is_error for result in request.tool_results)
    request = await sent(model, calls, ask_every_tool=True, **options)
    assert {result.text for result in request.tool_results} == {"No Read.", "No mcp__local__mine."}


async def test_permission_request_hook_is_asked_first(model):
    def vet(call):
        if call.tool_input["file_path"].endswith("by-hook"):
            return PermissionRequestOutput(permission=PermissionResultAllow())
        return None

    await run(
        model,
        write(model.cwd / "by-hook"),
        write(model.cwd / "by-callback"),
        hooks=on("PermissionRequest", vet, "Write"),
        can_use_tool=lambda *_: PermissionResultDeny(message="The callback says no."),
    )
    assert made(model) == ["by-hook"]
    assert "The callback says no." in model.requests[-1]


async def test_permission_prompt_tool_name(model):
    options = {"mcp_servers": {"desk": DESK}, "permission_prompt_tool_name": "mcp__desk__decide"}
    request = await sent(model, write(model.cwd / "file"), **options)
    assert "The desk refuses Write." in request.tool_results[0].text


async def test_server_tool_policy(model):
    ran = []
    names = ("find_order", "find_secret", "drop_table")
    tools = [tool(name, "A tool", {})(lambda _, name=name: ran.append(name)) for name in names]
    policy = {"allow": ["find_*"], "deny": ["*_secret"]}
    servers = {"db": {"instance": create_sdk_mcp_server("db", tools=tools), "tools": policy}}
    calls = [ToolCall(name) for name in names]
    await run(model, calls, mcp_servers=servers, allowed_tools=["mcp__db__drop_table"])
    assert ran == ["find_order"]


@pytest.mark.parametrize("guard", ["policy", "rule"])
async def test_guard_may_spell_a_tool_as_its_server_does(model, guard):
    ran, server = [], MCPServer("db")
    for name in ("table.read", "table.drop"):
        server.add_tool(lambda name=name: ran.append(name), name=name)
    policy = {"deny": ["table.drop"] if guard == "policy" else []}
    await run(
        model,
        [ToolCall("mcp__db__table_read"), ToolCall("mcp__db__table_drop")],
        tools=[],
        mcp_servers={"db": {"instance": server, "tools": policy}},
        allowed_tools=["mcp__db"],
        disallowed_tools=["mcp__db__table.drop"] if guard == "rule" else [],
    )
    assert ran == ["table.read"]


async def test_on_question(model):
    def question(text, multi):
        options = [{"label": label, "description": label} for label in ("Oak", "Ash", "Elm")]
        return {"question": text, "header": "Wood", "options": options, "multiSelect": multi}

    def answer(asked):
        labels = [option.label for option in asked.options]
        return labels[1:] if asked.multi_select else labels[0]

    questions = [question("For the hull?", False), question("For the deck?", True)]
    request = await sent(
        model, ToolCall("AskUserQuestion", {"questions": questions}), on_question=answer
    )
    assert '"For the hull?"="Oak", "For the deck?"="Ash, Elm"' in request.tool_results[0].text


async def test_on_elicitation(model):
    seen = []

    def fill(request):
        seen.append((request.mcp_server_name, request.message))
        if len(seen) > 3:
            raise RuntimeError("The form broke.")
        return ElicitationResult(action="accept", content={"name": "Ada"})

    def note(event):
        seen.append(event.hook_event_name)

    model.default = lambda r: r.tool_results[0].text if r.tool_results else ToolCall("ask_name")
    options = model.options(tools=[], mcp_servers={"desk": DESK}, allowed_tools=["mcp__desk"])
    hooks = on("Elicitation", note) | on("ElicitationResult", note)
    async with Client(options.replace(on_elicitation=fill, hooks=hooks)) as client:
        assert json.loads((await say(client)).result)["content"] == {"name": "Ada"}
        assert seen == ["Elicitation", ("desk", "Name?"), "ElicitationResult"]
        assert json.loads((await say(client)).result) == {"action": "cancel"}
    async with Client(options) as client:
        assert json.loads((await say(client)).result) == {"action": "decline"}


@needs_sandbox
async def test_sandbox_stops_a_write_outside_its_folder(model):
    outside = model.home / "outside"
    command = f"echo a > inside; echo b > {outside}"
    escape = bash(command, dangerouslyDisableSandbox=True)
    await run(model, bash(command), escape, sandbox={}, allowed_tools=["Bash"])
    assert "Read-only file system" in model.requests[1].tool_results[0].text
    assert (made(model), outside.exists()) == (["inside"], False)

    sandbox = {"filesystem": {"allow_write": [str(model.home)]}}
    await run(model, bash(command), sandbox=sandbox, allowed_tools=["Bash"])
    assert outside.exists()


async def test_sandbox_that_cannot_start_is_refused(model, tmp_path):
    for program in ("node", "sh", "env"):
        if found := shutil.which(program):
            os.symlink(found, tmp_path / program)
    with pytest.raises(ClaudeAgentError, match=r"(?i)sandbox"):
        await run(model, sandbox={}, env={"PATH": str(tmp_path)})
    assert not model.requests
