"""What each control method does to the real CLI, and what each version refuses."""

import json
import shlex

import pytest

from claude_agent import (
    AgentDefinition,
    APIError,
    Client,
    CompactBoundaryMessage,
    ControlError,
    OptionsValidationError,
    PermissionResultDeny,
    TaskNotificationMessage,
    TaskStartedMessage,
    UnsupportedCapabilityError,
    create_sdk_mcp_server,
    tool,
)
from claude_agent.testing import HttpError, Pause, ToolCall
from tests.support.clis import at_least, cli
from tests.support.surface import DESK, FOREGROUND, bash, delegate, read, save, say, write


@tool
def kept() -> str:
    return "still here"


@tool
def added() -> str:
    return "new here"


async def test_set_permission_mode(model):
    model.add(write(model.cwd / "before"), "OK", write(model.cwd / "after"), "OK")
    async with Client(model.options()) as client:
        await say(client)
        await client.set_permission_mode("acceptEdits")
        await say(client)
        with pytest.raises(OptionsValidationError, match="did you mean 'acceptEdits'"):
            await client.set_permission_mode("acceptedits")
        with pytest.raises(OptionsValidationError, match="allow_dangerously_skip_permissions"):
            await client.set_permission_mode("bypassPermissions")
    assert [path.name for path in model.cwd.iterdir()] == ["after"]


async def test_set_max_thinking_tokens(model):
    model.default = "OK"
    async with Client(model.options(model="claude-sonnet-4-5")) as client:
        for tokens in (2048, 0):
            await client.set_max_thinking_tokens(tokens)
            await say(client)
        assert model.requests[0].body["thinking"]["budget_tokens"] == 2048
        assert model.requests[1].body["thinking"] == {"type": "disabled"}

        for name, why in (("opus", "always chooses"), ("claude-sonnet-4-6", "only if Options")):
            await client.set_model(name)
            with pytest.raises(ControlError, match=why):
                await client.set_max_thinking_tokens(2048)


async def test_rewind_files(model):
    draft = model.cwd / "draft"
    model.add(write(draft, "one\n"), "OK", write(draft, "two\n"), "OK")
    options = model.options(enable_file_checkpointing=True, permission_mode="acceptEdits")
    async with Client(options) as client:
        await say(client)
        await (turn := await client.query("Again")).result()

        preview = await client.rewind_files(turn.prompt_id, dry_run=True)
        assert (preview.files_changed, draft.read_text()) == ([str(draft)], "two\n")
        assert (await client.rewind_files(turn.prompt_id)).can_rewind
        assert draft.read_text() == "one\n"


@pytest.mark.since("2.0.65")
async def test_rewind_names_the_files_that_keep_a_subagents_edits(model, every_cli):
    shared, theirs, late = (model.cwd / name for name in ("shared", "theirs", "late"))
    shared.write_text("old")
    edits = [read(shared), write(shared, "sub"), write(theirs), write(late, "sub")]
    model.add(read(shared), write(shared), delegate("general-purpose"), *edits, "Done.")
    model.add(read(late), write(late), "OK", write(shared, "again"), "OK")
    options = model.options(
        enable_file_checkpointing=True, permission_mode="acceptEdits", env=FOREGROUND
    )
    async with Client(options) as client:
        await (first := await client.query("Go")).result()
        await (second := await client.query("Thanks")).result()
        assert (await client.rewind_files(second.prompt_id)).can_rewind
        rewound = await client.rewind_files(first.prompt_id)

    assert (shared.read_text(), theirs.exists(), late.read_text()) == ("old", True, "sub")
    assert (rewound.can_rewind, rewound.files_not_rewound) == (False, [str(theirs), str(late)])
    assert str(theirs) in rewound.error


async def test_rewind_knows_of_subagents_in_the_background_and_within_others(model):
    path = model.cwd / "theirs"

    def script(request):
        if request.tool_results or request.prompt not in ("Go", "Outer", "Inner"):
            return "Done."
        if request.prompt == "Inner":
            return write(path)
        job = {"description": "A job", "subagent_type": "general-purpose"}
        if request.prompt == "Go":
            return ToolCall("Agent", job | {"prompt": "Outer", "run_in_background": True})
        return ToolCall("Agent", job | {"prompt": "Inner", "run_in_background": False})

    model.default = script
    options = model.options(enable_file_checkpointing=True, permission_mode="acceptEdits")
    async with Client(options) as client:
        await (turn := await client.query("Go")).result()
        async for message in client.receive_messages():
            if getattr(message, "origin", None):
                break
        assert path.exists()
        rewound = await client.rewind_files(turn.prompt_id, dry_run=True)
    assert rewound.files_not_rewound == [str(path)]


async def test_set_mcp_servers(model):
    model.add("OK", [ToolCall("kept"), ToolCall("mcp__new__added")], "OK")
    old = {"old": create_sdk_mcp_server("old", tools=[added])}
    options = model.options(tools=[kept], mcp_servers=old, allowed_tools=["mcp__new"])
    async with Client(options) as client:
        await say(client)
        new = {"new": create_sdk_mcp_server("new", tools=[added]), "desk": DESK}
        change = await client.set_mcp_servers(new)
        await say(client)
        servers = {server.name for server in await client.mcp_server_status()}

    assert (sorted(change.added), change.removed) == (["desk", "new"], ["old"])
    assert "mcp__new__added" in model.requests[1]
    assert servers == {"local", "new", "desk"}
    assert {result.text for result in model.requests[-1].tool_results} == {"still here", "new here"}


async def test_status_reconnect_and_toggle(model):
    model.default = lambda r: r.tool_results[0].text if r.tool_results else ToolCall("whoami")
    options = model.options(tools=[], mcp_servers={"desk": DESK}, allowed_tools=["mcp__desk"])
    async with Client(options) as client:
        first = json.loads((await say(client)).result)
        [status] = await client.mcp_server_status()
        assert (status.name, status.status) == ("desk", "connected")
        assert "whoami" in [listed["name"] for listed in status.tools]

        await client.reconnect_mcp_server("desk")
        assert json.loads((await say(client)).result)["pid"] != first["pid"]

        await client.toggle_mcp_server("desk", False)
        assert "pid" not in (await say(client)).result
        await client.toggle_mcp_server("desk", True)
        assert "pid" in (await say(client)).result

        with pytest.raises(ControlError, match="dsek"):
            await client.reconnect_mcp_server("dsek")


async def test_set_mcp_permission_mode_override(model):
    model.default = lambda r: r.tool_results[0].text if r.tool_results else ToolCall("added")
    options = model.options(
        mcp_servers={"new": create_sdk_mcp_server("new", tools=[added])},
        permission_mode="auto",
        can_use_tool=lambda *_: PermissionResultDeny(message="Asked."),
    )
    async with Client(options) as client:
        await client.set_mcp_permission_mode_override("new", "default")
        assert (await say(client)).result == "Asked."

        await client.set_mcp_permission_mode_override("new", None)
        with pytest.raises(APIError, match="Auto mode could not check"):  # Nobody was asked.
            await say(client)
        with pytest.raises(ControlError):
            await client.set_mcp_permission_mode_override("wen", "default")


async def test_stop_task(model):
    model.add(bash("sleep 600", run_in_background=True))
    model.default = "OK"
    async with Client(model.options(allowed_tools=["Bash"])) as client:
        feed = client.receive_messages()
        turn = await client.query("Go")
        [task] = [message async for message in turn if isinstance(message, TaskStartedMessage)]
        await client.stop_task(task.task_id)
        async for message in feed:
            if isinstance(message, TaskNotificationMessage):
                break
    assert (message.task_id, message.status) == (task.task_id, "stopped")


async def test_what_the_cli_tells_of_itself(model):
    save(model.home / ".claude/commands/moor.md", "---\ndescription: Tie up\n---\nMoor the boat.")
    agents = {"poet": AgentDefinition(description="Writes verse", prompt="You rhyme.")}
    options = model.options(agents=agents, settings={"cleanupPeriodDays": 9})
    async with Client(options) as client:
        commands = {command.name: command for command in await client.supported_commands()}
        assert "Tie up" in commands["moor"].description
        agents = {agent.name: agent.description for agent in await client.supported_agents()}
        assert agents["poet"] == "Writes verse"
        models = {info.value: info for info in await client.supported_models()}
        assert "high" in models["default"].supported_effort_levels
        assert (await client.account_info()).api_key_source == "ANTHROPIC_API_KEY"
        assert (await client.effective_settings()).effective["cleanupPeriodDays"] == 9
        usage = await client.get_context_usage()
        assert 0 < usage.total_tokens < usage.max_tokens

        version = (await client.get_server_info())["claude_code_version"]
        assert (await client.control_request("get_binary_version"))["version"] == version
        with pytest.raises(UnsupportedCapabilityError, match="make_tea"):
            await client.control_request("make_tea")


async def test_command(model):
    model.add("A long tale.")
    model.default = "In short, a tale."
    async with Client(model.options()) as client:
        await say(client)
        messages = [message async for message in await client.command("/compact")]
        await say(client)
    assert any(isinstance(message, CompactBoundaryMessage) for message in messages)
    assert "In short, a tale." in model.requests[-1]


async def test_compaction_that_fails_is_no_success(model, every_cli):
    model.add("A long tale.", "And its end.")
    model.default = HttpError(400)
    async with Client(model.options(max_retries=0)) as client:
        await say(client)
        await say(client)
        failed = await (await client.command("/compact")).result()
        model.default = "In short, a tale."
        done = await (await client.command("/compact briefly")).result()
    assert (failed.termination_reason, done.termination_reason) == ("error", "completed")
    assert "compact" in failed.errors[0]


async def test_steer_joins_the_turn_and_a_prompt_waits(model):
    pause = Pause()
    model.add([pause, ToolCall("kept")], "Steered.", "Followed.")
    async with Client(model.options(tools=[kept])) as client:
        first = await client.query("Sail east")
        await pause.reached()
        second = await client.query("Then anchor")
        await client.steer("Make that west")
        await client.mcp_server_status()  # Once this is answered, the CLI has read the steer.
        pause.release()
        assert [(await turn.result()).result for turn in (first, second)] == [
            "Steered.",
            "Followed.",
        ]

    assert "Make that west" in model.requests[1]
    assert "Then anchor" not in model.requests[1]
    assert model.requests[2].prompt == "Then anchor"


def calls(client, prompt_id):
    """Each capability, the oldest version that has it, and a call that needs it."""
    return [
        ("interrupt", "2.0.0", client.interrupt),
        ("set_model", "2.0.0", lambda: client.set_model("claude-sonnet-4-5")),
        ("set_permission_mode", "2.0.0", lambda: client.set_permission_mode("acceptEdits")),
        ("mcp_status", "2.0.0", client.mcp_server_status),
        ("supported_commands", "2.0.0", client.supported_commands),
        ("supported_models", "2.0.0", client.supported_models),
        ("account_info", "2.0.0", client.account_info),
        ("set_max_thinking_tokens", "2.0.65", lambda: client.set_max_thinking_tokens(2048)),
        ("rewind_files", "2.0.65", lambda: client.rewind_files(prompt_id)),
        ("rewind_files_dry_run", "2.1.104", lambda: client.rewind_files(prompt_id, dry_run=True)),
        ("mcp_reconnect", "2.1.104", lambda: client.reconnect_mcp_server("desk")),
        ("mcp_toggle", "2.1.104", lambda: client.toggle_mcp_server("desk", True)),
        ("mcp_set_servers", "2.1.104", lambda: client.set_mcp_servers({"extra": DESK})),
        ("get_context_usage", "2.1.104", client.get_context_usage),
        ("get_settings", "2.1.104", client.effective_settings),
        ("supported_agents", "2.1.104", client.supported_agents),
        ("stop_task", "2.1.104", lambda: stop_a_task(client)),
        (
            "set_mcp_permission_mode_override",
            "2.1.248",
            lambda: client.set_mcp_permission_mode_override("desk", "default"),
        ),
    ]


async def stop_a_task(client):
    task_id = "none"
    if "stop_task" in client.capabilities:
        turn = await client.query("Sleep")
        [task_id] = [m.task_id async for m in turn if isinstance(m, TaskStartedMessage)]
    await client.stop_task(task_id)


async def test_each_control_works_or_is_refused_by_name(model, every_cli):
    def reply(request):
        sleepy = request.prompt == "Sleep" and not request.tool_results
        return bash("sleep 600", run_in_background=True) if sleepy else "OK"

    model.default = reply
    options = model.options(
        mcp_servers={"desk": DESK},
        allowed_tools=["Bash"],
        enable_file_checkpointing=at_least(every_cli, "2.0.65"),
    )
    async with Client(options) as client:
        await (turn := await client.query("Go")).result()
        for feature, oldest, call in calls(client, turn.prompt_id):
            if at_least(every_cli, oldest):
                assert await call() != [], feature
            else:
                with pytest.raises(UnsupportedCapabilityError) as refusal:
                    await call()
                assert refusal.value.feature == feature
        assert (await say(client, "Last")).result == "OK"

    assert model.requests[-1].model == "claude-sonnet-4-5"
    if at_least(every_cli, "2.0.65"):
        assert model.requests[-1].body["thinking"]["budget_tokens"] == 2048


async def test_newer_unknown_version_is_accepted(model, tmp_path):
    relabel = r"""sed -u -E 's/("claude_code_version":")[0-9.]+/\19.4.0/'"""
    future = save(tmp_path / "claude", f'#!/bin/sh\n{shlex.quote(cli())} "$@" | {relabel}\n')
    future.chmod(0o755)
    model.add("Hello.")
    async with Client(model.options(cli_path=future, title="Later")) as client:
        assert (await say(client)).result == "Hello."
        assert client.capabilities.cli_version == "9.4.0"
        assert (await client.get_context_usage()).total_tokens
