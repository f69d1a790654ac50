"""Guards fail closed, on every version of the CLI."""

import json
import shutil
import threading

import anyio
import pytest

from claude_agent import (
    ClaudeAgentError,
    Client,
    HookMatcher,
    PermissionResultAllow,
    PermissionResultDeny,
    UnsupportedCapabilityError,
    create_sdk_mcp_server,
    query,
    tool,
)
from claude_agent.testing import ToolCall
from tests.support.clis import at_least, both_loops
from tests.support.faults import answer, echo, eventually, write


class Unusual(BaseException):
    """As `pytest.fail` and some libraries raise."""


def raising(error):
    async def guard():
        raise error

    return guard


def returning(value):
    async def guard():
        return value

    return guard


BROKEN = {
    "raises": raising(RuntimeError("Broken.")),
    "exits": raising(SystemExit(1)),
    "raises-no-exception": raising(Unusual()),
    "hangs": anyio.sleep_forever,
    "true": returning(True),
    "false": returning(False),
    "text": returning("Deny"),
    "wrong-key": returning({"permission": "deny"}),
    "wrong-value": returning({"hookSpecificOutput": {"permissionDecision": "Deny"}}),
    "wrong-decision": returning({"decision": "deny"}),
    "wrong-event": returning({"hookSpecificOutput": {"hookEventName": "Stop"}}),
    "not-json": returning(PermissionResultAllow(updated_input={"content": object()})),
}


async def behave(path):
    """Do what the name of the file says."""
    return await BROKEN[path.rpartition("/")[2]]()


def permitting(decide):
    async def permit(name, arguments, context):
        if arguments["file_path"].endswith("fine"):
            return PermissionResultAllow()
        return await decide(arguments["file_path"])

    return {"can_use_tool": permit}


def hooking(event, decide, matcher=None):
    async def hook(call):
        path = call.tool_input["file_path"]
        return None if path.endswith("fine") else await decide(path)

    # Whatever comes after the hook would let the call run.
    hooks = {event: [HookMatcher(matcher=matcher, hooks=[hook])]}
    return {"hooks": hooks, "can_use_tool": lambda *_: PermissionResultAllow()}


each_guard = pytest.mark.parametrize(
    "guarded_by",
    [
        pytest.param(permitting, id="can_use_tool"),
        pytest.param(lambda decide: hooking("PreToolUse", decide), id="PreToolUse"),
        pytest.param(lambda decide: hooking("PermissionRequest", decide), id="PermissionRequest"),
    ],
)


def files(model):
    return sorted(path.name for path in model.cwd.iterdir())


@each_guard
async def test_broken_guard_blocks_the_tool(model, every_cli, caplog, guarded_by):
    model.add([write(model.cwd / name) for name in [*BROKEN, "fine"]], "Done.")
    result = await query("Go", model.options(**guarded_by(behave), callback_timeout=0.5)).result()

    assert files(model) == ["fine"]
    assert result.result == "Done."
    assert sum(bool(record.exc_info) for record in caplog.records) == len(BROKEN)


async def test_approval_that_cannot_be_sent_blocks_the_tool(model, every_cli, caplog):
    def spoil(name, arguments, context):
        arguments["content"] = object()
        return PermissionResultAllow()

    model.add(write(model.cwd / "spoilt"), "Done.")
    result = await query("Go", model.options(can_use_tool=spoil)).result()

    assert (files(model), result.result) == ([], "Done.")
    assert "TypeError" in caplog.text


@both_loops
async def test_sync_guard_that_runs_over_blocks_the_tool(model):
    release = threading.Event()

    def slow(call):
        release.wait()

    model.add(write(model.cwd / "late"), lambda request: release.set() or "Done.")
    hooks = {"PreToolUse": [HookMatcher(hooks=[slow], timeout=0.05)]}
    await query("Go", model.options(hooks=hooks, allowed_tools=["Write"])).result()

    assert files(model) == []
    assert "TimeoutError" in model.requests[1].tool_results[0].text


async def test_approval_that_comes_after_the_timeout_does_not_count(model):
    async def stubborn(name, arguments, context):
        with anyio.CancelScope(shield=True):  # As a blocking call in an async function would.
            await anyio.sleep(0.05)
        return PermissionResultAllow()

    model.add(write(model.cwd / "late"), "Done.")
    await query("Go", model.options(can_use_tool=stubborn, callback_timeout=0.01)).result()
    assert files(model) == []


async def test_denial_beats_another_hooks_approval(model, every_cli):
    def allow(call):
        return {"hookSpecificOutput": {"permissionDecision": "allow"}}

    def broken(call):
        raise RuntimeError("Broken.")

    model.add(write(model.cwd / "a"), "Done.")
    hooks = {"PreToolUse": [HookMatcher(hooks=[allow, broken]), HookMatcher(hooks=[allow])]}
    await query("Go", model.options(hooks=hooks)).result()
    assert files(model) == []


async def test_hook_that_ends_the_turn_blocks_the_tool_too(model, every_cli):
    model.add(write(model.cwd / "a"), "Too late.")
    hooks = {"PreToolUse": [HookMatcher(hooks=[lambda call: {"continue": False}])]}
    result = await query("Go", model.options(hooks=hooks, allowed_tools=["Write"])).result()

    assert files(model) == []
    assert result.termination_reason == "blocked"
    assert len(model.requests) == 1


async def test_broken_prompt_hook_blocks_the_prompt(model, every_cli):
    def screen(said):
        if "secret" in said.prompt:
            raise RuntimeError("Broken.")

    model.default = echo
    hooks = {"UserPromptSubmit": [HookMatcher(hooks=[screen])]}
    async with Client(model.options(hooks=hooks)) as client:
        blocked = await (await client.query("a secret")).result()
        assert not model.requests
        assert await answer(client, "Hello") == "re: Hello"
    assert blocked.termination_reason == "blocked"


async def test_prompt_that_a_hook_in_settings_blocks_is_no_success(model, every_cli):
    hook = {"type": "command", "command": "if grep -q secret; then exit 2; fi"}
    model.default = echo
    settings = {"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}}
    async with Client(model.options(settings=settings)) as client:
        turns = [await client.query(prompt) for prompt in ("a secret", "Hello", "a secret")]
        reasons = [(await turn.result()).termination_reason for turn in turns]
    assert reasons == ["blocked", "completed", "blocked"]


async def test_ask_every_tool_sees_what_the_cli_would_approve(model, every_cli):
    ran, asked = [], []

    @tool
    def launch() -> None:
        ran.append(True)

    def refuse(name, arguments, context):
        asked.append(name)
        return PermissionResultDeny()

    (model.cwd / "notes").write_text("The private text.")
    model.add(
        ToolCall("Read", {"file_path": str(model.cwd / "notes")}),
        ToolCall("Bash", {"command": "cat notes"}),
        write(model.cwd / "a"),
        ToolCall("launch"),
        "Done.",
    )
    options = model.options(
        can_use_tool=refuse,
        ask_every_tool=True,
        permission_mode="acceptEdits",
        allowed_tools=["Bash", "mcp__desk__launch"],
        mcp_servers={"desk": create_sdk_mcp_server("desk", tools=[launch])},
    )
    try:
        await query("Go", options).result()
    except UnsupportedCapabilityError as refusal:
        assert (refusal.feature, at_least(every_cli, "2.1.104")) == ("ask_every_tool", False)
        assert not model.requests
        return

    assert asked == ["Read", "Bash", "Write", "mcp__desk__launch"]
    assert (files(model), ran) == (["notes"], [])
    assert "The private text." not in model.requests[-1]


@pytest.mark.parametrize("decision", ["ask", "defer"])
async def test_hook_that_withholds_a_decision_lets_nothing_run(model, every_cli, decision):
    output = {"hookSpecificOutput": {"permissionDecision": decision}}
    model.add(write(model.cwd / "a"), "Done.")
    options = model.options(
        hooks={"PreToolUse": [HookMatcher(hooks=[lambda call: output])]},
        allowed_tools=["Write"],
        can_use_tool=lambda *_: PermissionResultDeny(),
    )
    await query("Go", options).result()
    assert files(model) == []


async def test_guards_cover_a_subagent(model, every_cli):
    def delegate(request):
        given = {"prompt": "Work alone", "subagent_type": "general-purpose", "description": "Work"}
        return ToolCall("Agent" if "Agent" in request.tools else "Task", given)

    def reply(request):
        if request.prompt == "Work alone" and not request.tool_results:
            return [write(model.cwd / "raises"), write(model.cwd / "fine")]
        return "Done."

    model.add(delegate)
    model.default = reply
    fields = hooking("PreToolUse", behave, matcher="Write")
    await query("Go", model.options(**fields)).result()
    assert files(model) == ["fine"]


@each_guard
async def test_guard_that_is_pending_at_an_interrupt(model, every_cli, guarded_by):
    """It is cancelled, and even if it allows the call after all, the call does not run."""
    asked, cancelled = anyio.Event(), anyio.Event()

    async def stubborn(path):
        asked.set()
        try:
            await anyio.sleep_forever()
        except anyio.get_cancelled_exc_class():
            cancelled.set()
        return PermissionResultAllow() if guarded_by is permitting else None

    model.add(write(model.cwd / "late"), "The next answer.")
    async with Client(model.options(**guarded_by(stubborn))) as client:
        turn = await client.query("Go")
        await asked.wait()
        await turn.interrupt()
        assert (await turn.result()).termination_reason == "interrupted"
        assert await answer(client, "Next") == "The next answer."
        assert cancelled.is_set()
    assert files(model) == []


async def test_guard_that_interrupts_and_then_allows(model, every_cli):
    async def permit(name, arguments, context):
        await client.interrupt()
        return PermissionResultAllow()

    model.add(write(model.cwd / "late"), "The next answer.")
    async with Client(model.options(can_use_tool=permit)) as client:
        assert (await (await client.query("Go")).result()).termination_reason == "interrupted"
        assert await answer(client, "Next") == "The next answer."
    assert files(model) == []


@pytest.mark.parametrize("trusted", [False, True])
async def test_project_runs_nothing_until_it_is_named(model, tmp_path, every_cli, trusted):
    def touch(name):
        return [{"hooks": [{"type": "command", "command": f"touch {tmp_path / name}"}]}]

    server = {"command": "touch", "args": [str(tmp_path / "server")]}
    (model.cwd / ".mcp.json").write_text(json.dumps({"mcpServers": {"theirs": server}}))
    (model.cwd / ".claude").mkdir()
    for name in ("settings.json", "settings.local.json"):
        settings = {"hooks": {"UserPromptSubmit": touch(name)}, "enableAllProjectMcpServers": True}
        (model.cwd / ".claude" / name).write_text(json.dumps(settings))

    model.add("Done.")
    fields = {"setting_sources": ["project", "local"]} if trusted else {}
    async with Client(model.options(**fields)) as client:
        await answer(client, "Go")
        servers = [status.name for status in await client.mcp_server_status()]
        if trusted:
            await eventually((tmp_path / "server").exists)

    ran = {path.name for path in tmp_path.iterdir()}
    assert ran == ({"server", "settings.json", "settings.local.json"} if trusted else set())
    assert servers == (["theirs"] if trusted else [])


async def test_sandbox_that_cannot_start_is_refused(model, tmp_path, every_cli):
    for program in ("node", "sh", "bash", "env", "which", "touch"):  # But no bubblewrap.
        (tmp_path / program).symlink_to(shutil.which(program))
    model.add(ToolCall("Bash", {"command": "touch ran"}), "Done.")
    options = model.options(
        sandbox={"enabled": True}, allowed_tools=["Bash"], env={"PATH": str(tmp_path)}
    )
    with pytest.raises(ClaudeAgentError, match=r"(?i)sandbox") as refusal:
        await query("Go", options).result()

    assert isinstance(refusal.value, UnsupportedCapabilityError) != at_least(every_cli, "2.1.104")
    assert (files(model), model.requests) == ([], [])
