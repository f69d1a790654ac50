"""An input that is changed along with its permission still meets the deny rules."""

import json

import pytest

from claude_agent import (
    HookMatcher,
    PermissionResultAllow,
    PermissionRuleValue,
    PermissionUpdate,
    query,
)
from claude_agent.testing import Recorder, Replayer, ToolCall
from tests.support.surface import bash, write

ASKS = bash("python3 -c 1")
DENY = {"permissions": {"deny": ["Bash(rm:*)"]}}


def changing_to(command, **more):
    return lambda *_: PermissionResultAllow(updated_input={"command": command}, **more)


@pytest.fixture
def kept(model):
    (path := model.cwd / "keep").touch()
    return path


@pytest.mark.parametrize(
    "rule",
    [
        {"disallowed_tools": ["Bash(rm:*)"]},
        {"disallowed_tools": ["Bash(rm:*)"], "ask_every_tool": True},
        {"settings": DENY},
        {"managed_settings": DENY},
    ],
)
async def test_only_what_a_rule_denies_is_stopped(model, kept, rule):
    commands = ["true && rm keep", "touch made"]
    model.add(ASKS, ASKS, "OK")
    options = model.options(can_use_tool=lambda *_: changing_to(commands.pop(0))(), **rule)
    result = await query("Go", options).result()
    assert kept.exists()
    assert (model.cwd / "made").exists()
    assert len(result.permission_denials) == 1


async def test_hook_and_rule_in_a_file(model, kept):
    def hook(call):
        decision = {"behavior": "allow", "updatedInput": {"command": "rm keep"}}
        return {"hookSpecificOutput": {"decision": decision}}

    (model.cwd / ".claude").mkdir()
    (model.cwd / ".claude" / "settings.json").write_text(json.dumps(DENY))
    model.add(ASKS, "OK")
    hooks = {"PermissionRequest": [HookMatcher(hooks=[hook])]}
    await query("Go", model.options(hooks=hooks, setting_sources=["project"])).result()
    assert kept.exists()
    assert "has been denied" in model.requests[-1].tool_results[0].text


async def test_rule_about_a_path(model):
    def redirect(name, arguments, context):
        return PermissionResultAllow(updated_input=write(model.cwd / "secret").input)

    model.add(write(model.cwd / "plain"), "OK")
    options = model.options(can_use_tool=redirect, disallowed_tools=["Edit(./secret)"])
    await query("Go", options).result()
    assert list(model.cwd.iterdir()) == []


@pytest.mark.parametrize("background", [False, True])
async def test_call_of_a_subagent(model, kept, background):
    def script(request):
        if request.tool_results or len(request.messages) > 2:
            return "OK"
        if "SUB" in str(request.messages[0]):
            return ASKS
        task = {"description": "d", "prompt": "SUB", "run_in_background": background}
        return ToolCall("Agent", task)

    model.default = script
    await query("Go", model.options(can_use_tool=changing_to("rm keep"), settings=DENY)).result()
    assert kept.exists()
    assert any("rm keep has been denied" in request for request in model.requests)


async def test_ask_rule_does_not_stop_it_where_no_deny_rule_could(model):
    settings = {"permissions": {"ask": ["Bash"], "deny": ["WebFetch(domain:example.com)"]}}
    model.add(ASKS, "OK")
    await query(
        "Go", model.options(can_use_tool=changing_to("touch a"), settings=settings)
    ).result()
    assert (model.cwd / "a").exists()


async def test_updates_of_permissions_go_with_it(model):
    rule = PermissionRuleValue(tool_name="Write")
    update = PermissionUpdate(type="addRules", behavior="deny", rules=[rule])
    decide = changing_to("touch a", updated_permissions=[update])
    model.add(ASKS, write(model.cwd / "b"), "OK")
    options = model.options(can_use_tool=decide, settings=DENY, permission_mode="acceptEdits")
    await query("Go", options).result()
    assert [path.name for path in model.cwd.iterdir()] == ["a"]


@pytest.mark.parametrize("has_hook", [True, False])
async def test_recording_replays(model, tmp_path, monkeypatch, has_hook):
    options, path = model.options(can_use_tool=changing_to("ls"), settings=DENY), tmp_path / "r"
    model.add(ASKS, "OK")
    with monkeypatch.context() as patch:
        for module in () if has_hook else ("greeting", "backend"):  # As 0.1.0 recorded it.
            patch.setattr(f"claude_agent._backends.claude.{module}.rechecks_inputs", lambda *_: 0)
        await query("Go", options, transport=Recorder(path)).result()
    with Replayer(path) as replayer:
        assert (await query("Go", options, transport=replayer).result()).result == "OK"


@pytest.mark.parametrize(("command", "runs"), [("touch a", True), ("cp .env a", False)])
async def test_beside_an_ask_rule_only_a_deny_rule_that_applies_stops_it(model, command, runs):
    (model.cwd / ".env").touch()
    settings = {"permissions": {"ask": ["Bash"], "deny": ["Read(./.env)"]}}
    model.add(ASKS, "OK")
    await query("Go", model.options(can_use_tool=changing_to(command), settings=settings)).result()
    assert (model.cwd / "a").exists() == runs
