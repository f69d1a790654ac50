"""What is changed in mid-session still holds in the process that takes over."""

import os
import signal

import pytest

from claude_agent import (
    Approve,
    Client,
    CredentialPool,
    PermissionResultAllow,
    PermissionResultDeny,
    PermissionRuleValue,
    PermissionUpdate,
    ProcessError,
    Provider,
    resume_approval,
    tool,
)
from claude_agent.stores import InMemorySessionStore
from claude_agent.testing import HttpError, Pause, ToolCall
from tests.support.surface import DESK, bash, say, write


def rules(kind, behavior, name="Write", **more):
    rule = PermissionRuleValue(tool_name=name)
    return PermissionUpdate(type=kind, behavior=behavior, rules=[rule], **more)


class Person:
    """Allows each Bash call, with the next of these updates. Denies all else."""

    def __init__(self, *updates):
        self.updates, self.asked = list(updates), []

    def __call__(self, name, arguments, context):
        if name == "Bash":
            return PermissionResultAllow(updated_permissions=[self.updates.pop(0)])
        self.asked.append(name)
        return PermissionResultDeny()


async def crash(client, model):
    model.add(pause := Pause())
    turn = await client.query("Wait")
    await pause.reached()
    os.kill((await client.get_server_info())["pid"], signal.SIGKILL)
    with pytest.raises(ProcessError):
        await turn.result()
    await client.connect()


async def update(client, model):
    model.add(bash("python3 -c 1"), "OK")
    await say(client)


async def can_write(client, model, path=None):
    path = path or model.cwd / f"file-{len(model.requests)}"
    model.add(write(path), "OK")
    await say(client)
    return path.exists()


@pytest.mark.parametrize(
    ("change", "mode", "writes", "asks"),
    [
        (rules("addRules", "deny"), "acceptEdits", False, False),
        (rules("addRules", "deny", destination="localSettings"), "acceptEdits", False, False),
        (rules("addRules", "ask"), "acceptEdits", False, True),
        (rules("addRules", "allow"), "default", True, False),
        (PermissionUpdate(type="setMode", mode="default"), "acceptEdits", False, True),
    ],
)
async def test_permission_update_outlives_a_crash(model, change, mode, writes, asks):
    person = Person(change)
    async with Client(model.options(can_use_tool=person, permission_mode=mode)) as client:
        await update(client, model)
        await crash(client, model)
        assert (await can_write(client, model), bool(person.asked)) == (writes, asks)


@pytest.mark.parametrize("removed_first", [True, False])
async def test_rule_that_is_removed_stays_removed(model, removed_first):
    person = Person(rules("addRules", "allow"), rules("removeRules", "allow"))
    async with Client(model.options(can_use_tool=person)) as client:
        await update(client, model)
        for step in (update, crash) if removed_first else (crash, update):
            await step(client, model)
        assert not await can_write(client, model)


async def test_added_directory_outlives_a_crash(model, tmp_path):
    person = Person(PermissionUpdate(type="addDirectories", directories=[str(tmp_path)]))
    async with Client(model.options(can_use_tool=person, permission_mode="acceptEdits")) as client:
        await update(client, model)
        await crash(client, model)
        assert await can_write(client, model, tmp_path / "outside")


async def test_plan_that_the_model_began_outlives_a_crash(model):
    model.add(ToolCall("EnterPlanMode"), "OK")
    options = model.options(permission_mode="acceptEdits", can_use_tool=Person())
    async with Client(options) as client:
        await say(client)
        await crash(client, model)
        assert not await can_write(client, model)


async def test_controls_outlive_a_crash(model):
    options = model.options(mcp_servers={"desk": DESK}, permission_mode="acceptEdits")
    async with Client(options) as client:
        model.default = "OK"
        await say(client)
        await client.toggle_mcp_server("desk", False)
        settings = {"permissions": {"deny": ["Write"]}}
        await client.control_request("apply_flag_settings", {"settings": settings})
        await client.control_request("set_model", {"model": "claude-sonnet-4-5"})
        await client.set_model("claude-haiku-4-5")
        (model.home / ".claude.json").unlink()  # Where the CLI itself notes the toggle.
        await crash(client, model)

        assert [server.status for server in await client.mcp_server_status()] == ["disabled"]
        assert not await can_write(client, model)
    assert model.requests[-1].body["model"] == "claude-haiku-4-5"


async def test_rule_outlives_a_change_of_key(model):
    options = model.options(
        can_use_tool=Person(rules("addRules", "deny")),
        permission_mode="acceptEdits",
        provider=Provider(api="anthropic", base_url=model.url, model="claude-sonnet-4-5"),
        credentials=CredentialPool(["first-key", "second-key"]),
    )
    async with Client(options) as client:
        await update(client, model)
        model.add(HttpError(429, retry_after=30))
        assert not await can_write(client, model)
    assert model.requests[-1].headers["x-api-key"] == "second-key"


async def test_client_that_is_closed_begins_afresh(model):
    options = model.options(can_use_tool=Person(rules("addRules", "allow")))
    async with (client := Client(options)):
        await update(client, model)
    async with client:
        assert not await can_write(client, model)


async def test_server_that_was_turned_on_again_need_not_start_for_a_reconnect(model, tmp_path):
    (switch := tmp_path / "works").touch()
    script = f"exec {DESK['command']} {DESK['args'][0]}"
    desk = {"command": "sh", "args": ["-c", f"test -e {switch} && {script}"]}
    model.default = "OK"
    async with Client(model.options(mcp_servers={"desk": desk})) as client:
        await say(client)
        for enabled in (False, True):
            await client.toggle_mcp_server("desk", enabled)
        switch.unlink()
        await crash(client, model)
        assert await client.get_server_info()


@tool
def refund() -> str:
    """Refund the order."""
    return "Refunded."


def holding(model, **options):
    return model.options(
        tools=["Bash", "Write", refund],
        require_approval=["refund"],
        session_store=InMemorySessionStore(),
        permission_mode="acceptEdits",
        **options,
    )


async def finish_after_two_approvals(client, model, options, *calls):
    """Return whether the turn could write a file after them."""
    model.add(ToolCall("refund"), ToolCall("refund"), write(model.cwd / "file"), *calls, "OK")
    result = await (await client.query("Go")).result()
    await client.disconnect()
    for _ in range(2):
        result = await resume_approval(result.pending, Approve(), options).result()
    assert result.result == "OK"
    return (model.cwd / "file").exists()


async def test_rule_outlives_approvals(model):
    options = holding(model, can_use_tool=Person(rules("addRules", "deny")))
    async with Client(options) as client:
        await update(client, model)
        assert not await finish_after_two_approvals(client, model, options)


async def test_mode_and_model_outlive_approvals(model):
    model.default = "OK"  # The CLI tries a model before it changes to it.
    async with Client(options := holding(model)) as client:
        await client.set_permission_mode("default")
        await client.set_model("claude-haiku-4-5")
        assert not await finish_after_two_approvals(client, model, options)
    assert model.requests[-1].model == "claude-haiku-4-5"


async def test_controls_outlive_approvals_and_no_secret_is_stored(model):
    options = holding(model, mcp_servers={"desk": DESK}, allowed_tools=["mcp__desk"])
    claim, stored = options.session_store.claim, []
    options.session_store.claim = lambda *record: stored.append(record) or claim(*record)
    async with Client(options) as client:
        model.add("OK")
        await say(client)
        await client.toggle_mcp_server("desk", False)
        (model.home / ".claude.json").unlink()  # Where the CLI itself notes the toggle.
        settings = {"permissions": {"deny": ["Write"]}, "env": {"TOKEN": "hush"}}
        await client.control_request("apply_flag_settings", {"settings": settings})
        whoami = ToolCall("mcp__desk__whoami")
        assert not await finish_after_two_approvals(client, model, options, whoami)
    assert model.requests[-1].tool_results[0].is_error
    assert "toggle_server" in str(stored)
    assert "hush" not in str(stored)


@pytest.mark.since("2.0.65")
async def test_rule_may_name_a_python_tool_as_the_user_did(model, every_cli):
    person = Person(rules("addRules", "deny", "refund"))
    async with Client(model.options(tools=["Bash", refund], can_use_tool=person)) as client:
        await update(client, model)
        model.add(ToolCall("mcp__local__refund"), "OK")
        await say(client)
    assert model.requests[-1].tool_results[0].is_error


@pytest.mark.parametrize("efforts", [["low", "nonsense"], ["low", "auto"]])
async def test_commands_outlive_a_crash(model, efforts):
    async def in_use():
        await say(client)
        return model.requests[-1].model, model.requests[-1].body.get("output_config")

    model.default = "OK"
    async with Client(model.options(model="claude-opus-4-6", effort="medium")) as client:
        for command in ("/model claude-sonnet-4-6", *(f"/effort {each}" for each in efforts)):
            await (await client.command(command)).result()
        before = await in_use()
        await crash(client, model)
        assert await in_use() == before
    assert before[0] == "claude-sonnet-4-6"
