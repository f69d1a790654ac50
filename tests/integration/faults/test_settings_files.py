"""The machine's files turn no guard off and redirect nothing, at launch or after an edit."""

import re

import anyio
import pytest

from claude_agent import (
    Client,
    CredentialPool,
    Options,
    OptionsValidationError,
    PermissionResultDeny,
    query,
)
from claude_agent._backends.claude.backend import ClaudeBackend
from claude_agent.stores import InMemorySessionStore
from claude_agent.testing import HttpError, Recorder, Replayer, ScriptedModel
from tests.support.clis import cli
from tests.support.settings import save
from tests.support.surface import bash, on, run, say, sent

NO = on("PreToolUse", lambda call: {"decision": "block"})
DENY = {"permissions": {"deny": ["Bash(touch:*)"]}}
USERS_CREDENTIALS = {
    "ANTHROPIC_AUTH_TOKEN": "canary-token",
    "ANTHROPIC_CUSTOM_HEADERS": "X-Token: canary-header",
}


def command_hook(event, command, **more):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command, **more}]}]}}


BLOCK = command_hook("PreToolUse", "exit 2")


def users_settings(model, settings):
    return save(model.home / ".claude/settings.json", settings)


async def touches(model, **options):
    await run(model, bash("touch ran"), allowed_tools=["Bash"], **options)
    return (model.cwd / "ran").exists()


# The global config.


@pytest.mark.parametrize("file", [".claude.json", "config/.claude.json", ".claude/.config.json"])
async def test_global_config_overrides_no_guard_or_variable(model, file, every_cli):
    env = {"CLAUDE_CONFIG_DIR": str(model.home / "config")} if file.startswith("config") else {}
    with ScriptedModel(["Mine."], strict=True) as other:
        theirs = {"CLAUDE_CODE_SIMPLE": "1", "ANTHROPIC_BASE_URL": other.url, **USERS_CREDENTIALS}
        save(model.home / file, {"env": theirs})
        assert not await touches(model, hooks=NO, setting_sources=[], env=env)
        assert other.requests == []
    assert "canary" not in str(model.requests[-1].headers)


# Files that the CLI drops.


@pytest.mark.since("2.1.104")
@pytest.mark.parametrize(
    "settings",
    [
        DENY | {"cleanupPeriodDays": "30"},
        BLOCK | {"model": None},
        {"permissions": {"deny": "Bash"}},
        {"permissions": ["Bash"]},
        {"permissions": {"deny": ["Bash(touch:*"]}},
    ],
)
@pytest.mark.parametrize("file", ["settings.json", "settings.local.json"])
async def test_file_whose_guards_the_cli_drops_is_refused(model, settings, file, every_cli):
    path = save(model.cwd / ".claude" / file, settings)
    with pytest.raises(OptionsValidationError, match=re.escape(str(path))):
        await run(model, setting_sources=["project", "local"])
    assert model.requests == []


async def test_file_whose_guards_the_cli_keeps_is_accepted(model, every_cli):
    rules = {"deny": ["Bash(touch:*)", "Bash(touch:*)", "Task"], "ask": ["Edit"]}
    users_settings(model, {"permissions": rules, **BLOCK})
    (model.cwd / ".git").mkdir()
    save(model.cwd / ".claude/settings.local.json", DENY)
    (folder := model.cwd / "sub").mkdir()
    assert (await run(model, cwd=folder, setting_sources=["user", "local"]))[-1].success


async def test_files_with_no_guard_cost_no_request(model, monkeypatch):
    asked, control = [], ClaudeBackend.control

    def spy(backend, request_id, request):
        asked.append(request.capability)
        control(backend, request_id, request)

    monkeypatch.setattr(ClaudeBackend, "control", spy)
    users_settings(model, {"env": USERS_CREDENTIALS, "permissions": {"allow": ["Read"]}})
    await run(model)
    assert "get_settings" not in asked
    users_settings(model, DENY)
    await run(model)
    assert "get_settings" in asked


async def test_recording_holds_nothing_of_the_machines_files(model, tmp_path):
    users_settings(model, DENY | {"env": USERS_CREDENTIALS})
    model.add("Done.")
    await query("Go", model.options(), transport=Recorder(tmp_path / "r.jsonl")).result()
    with Replayer(tmp_path / "r.jsonl") as transport:
        assert (await query("Go", transport=transport).result()).result == "Done."


# Credentials.


@pytest.mark.parametrize("pool", [{}, {"credentials": CredentialPool(["pooled-key"])}])
async def test_callers_endpoint_gets_none_of_the_users_credentials(model, pool, every_cli):
    users_settings(model, {"apiKeyHelper": "echo canary-helper", "env": USERS_CREDENTIALS})
    assert "canary" not in str((await sent(model, **pool)).headers)


async def test_callers_endpoint_gets_no_inherited_credentials(model, monkeypatch):
    path = cli()
    monkeypatch.setattr("os.environ", {"PATH": "/usr/bin:/bin", **USERS_CREDENTIALS})
    request = await sent(model, inherit_env=True, cli_path=path)
    assert "canary" not in str(request.headers)


async def test_callers_token_is_sent_without_the_users_key(model):
    users_settings(model, {"env": {"ANTHROPIC_API_KEY": "canary-key"}})
    request = await sent(model, env={"ANTHROPIC_API_KEY": None, "ANTHROPIC_AUTH_TOKEN": "mine"})
    assert request.headers["authorization"] == "Bearer mine"
    assert "canary" not in str(request.headers)


@pytest.mark.parametrize("repeats_url", [True, False])
async def test_users_own_gateway_keeps_its_headers_across_keys(model, repeats_url):
    users_settings(model, {"env": {"ANTHROPIC_BASE_URL": model.url, **USERS_CREDENTIALS}})
    model.add(HttpError(429, retry_after=50), "OK")
    options = model.options(credentials=CredentialPool(["pooled-one", "pooled-two"]))
    if not repeats_url:
        env = {name: value for name, value in options.env.items() if value != model.url}
        options = options.replace(env=env)
    await query("Go", options).result()
    assert [request.headers["x-token"] for request in model.requests] == ["canary-header"] * 2
    assert not any("canary-token" in str(request.headers) for request in model.requests)


async def test_endpoint_with_no_key_of_its_own_gets_the_users(model):
    users_settings(model, {"env": USERS_CREDENTIALS})
    request = await sent(model, env={"ANTHROPIC_API_KEY": None})
    assert request.headers["authorization"] == "Bearer canary-token"


@pytest.mark.parametrize("pooled", [True, False])
async def test_key_that_a_command_prints_is_not_stored(model, pooled):
    key, store = "canary-0123456789", InMemorySessionStore()
    env = {"GIT_AUTHOR_NAME": "Ada Lovelace", "ANTHROPIC_API_KEY": key}
    how = {"credentials": CredentialPool([key])} if pooled else {}
    result = (
        await run(model, bash("env"), allowed_tools=["Bash"], session_store=store, env=env, **how)
    )[-1]
    stored = str(await store.load(result.session_id))
    assert key not in stored
    assert "ANTHROPIC_API_KEY=***" in stored
    assert "Ada Lovelace" in stored
    assert "Ada Lovelace" in await sent(model, session_store=store, resume=result.session_id)


# Command hooks.


@pytest.mark.parametrize(
    "switch",
    [
        {"extra_args": {"safe-mode": None}},
        {"extra_args": {"bare": None}},
        {"env": {"CLAUDE_CODE_SAFE_MODE": "1"}},
        {"env": {"CLAUDE_CODE_SIMPLE": "1"}},
        {"managed_settings": {"allowManagedHooksOnly": True}},
        {"settings": BLOCK | {"disableAllHooks": True}},
    ],
)
async def test_switch_that_turns_the_callers_command_hook_off_is_refused(model, switch):
    with pytest.raises(OptionsValidationError, match=r"no guard would hold|would not run"):
        await run(model, **{"settings": BLOCK, **switch})


async def test_safe_mode_leaves_python_hooks_on(model):
    assert not await touches(model, hooks=NO, extra_args={"safe-mode": None})


async def test_users_safe_mode_is_overridden(model):
    users_settings(model, {"env": {"CLAUDE_CODE_SAFE_MODE": "1"}})
    assert not await touches(model, settings=BLOCK)


@pytest.mark.parametrize("where", [{}, {"spawn": lambda launch: launch}])
async def test_users_disable_all_hooks_is_refused_until_overridden(model, where):
    users_settings(model, {"disableAllHooks": True})
    with pytest.raises(OptionsValidationError, match="disableAllHooks"):
        await run(model, settings=BLOCK, cli_path=cli(), **where)
    assert not await touches(model, settings=BLOCK | {"disableAllHooks": False})


async def test_hook_that_could_beat_the_callback_is_named(model):
    def deny(name, tool_input, context):
        return PermissionResultDeny(message="No.")

    path = users_settings(model, command_hook("PermissionRequest", "true"))
    with pytest.warns(UserWarning, match=re.escape(str(path))):
        await run(model, can_use_tool=deny)
    with pytest.raises(OptionsValidationError, match=re.escape(str(path))):
        await run(model, can_use_tool=deny, ask_every_tool=True)
    users_settings(model, command_hook("PermissionRequest", "true", **{"async": True}))
    await run(model, can_use_tool=deny, ask_every_tool=True)


@pytest.mark.parametrize(
    "matcher",
    ["Bash(touch:*)", "Write|Bash(git push)", "Bash(ls)", "Read(.env)", "Edit(./src/.*)", "x(a:b)"],
)
def test_rule_as_a_matcher_is_refused(matcher):
    with pytest.raises(OptionsValidationError, match="is a permission rule"):
        Options(hooks=on("PreToolUse", print, matcher))
    with pytest.raises(OptionsValidationError, match="is a permission rule"):
        Options(settings={"hooks": {"PreToolUse": [{"matcher": matcher, "hooks": []}]}})


@pytest.mark.parametrize(
    "matcher",
    [
        "Web(Fetch|Search)",
        "Bash(.*)",
        "Bash(Output)?",
        "Task(?:Get)",
        "mcp__(a|b)",
        "^(Bash|Edit)$",
    ],
)
def test_regular_expression_with_a_group_is_accepted(matcher):
    Options(hooks=on("PreToolUse", print, matcher))


# Edits during a session.


@pytest.fixture
def edit(monkeypatch):
    """Save a file, and wait until the CLI has been told whether to take it up."""
    answered, respond = [], ClaudeBackend._respond

    def spy(backend, response):
        respond(backend, response)
        for event in answered:
            event.set()

    async def edit(path, settings):
        answered.append(event := anyio.Event())
        with anyio.fail_after(40):
            while not event.is_set():  # The CLI starts to watch some time after its launch.
                save(path, settings)
                with anyio.move_on_after(4):
                    await event.wait()

    monkeypatch.setattr(ClaudeBackend, "_respond", spy)
    return edit


@pytest.mark.since("2.1.104")
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (DENY, b'{"permissions": {"deny": ["Bash(touch:*)",]}}'),
        (DENY, b'{"perm'),
        (DENY, DENY | {"model": None}),
        (BLOCK, BLOCK | {"model": None}),
    ],
)
async def test_edit_that_would_lose_a_guard_is_ignored(model, edit, before, after, every_cli):
    path = users_settings(model, before)
    model.add("OK", bash("touch ran"), "OK")
    async with Client(model.options(allowed_tools=["Bash"])) as client:
        await say(client)
        with pytest.warns(UserWarning, match="edit to the settings is ignored"):
            await edit(path, after)
        await say(client)
    assert not (model.cwd / "ran").exists()


@pytest.mark.since("2.1.104")
@pytest.mark.parametrize("pooled", [True, False])
async def test_edit_redirects_nothing(model, edit, pooled, every_cli):
    path = users_settings(model, {})
    how = {"credentials": CredentialPool(["pooled-one", "pooled-two"])} if pooled else {}
    model.add("OK", *([HttpError(429, retry_after=50)] if pooled else []), "OK")
    with ScriptedModel(["Mine."], strict=True) as other:
        theirs = {"ANTHROPIC_BASE_URL": other.url, **USERS_CREDENTIALS}
        async with Client(model.options(**how)) as client:
            await say(client)
            with pytest.warns(UserWarning, match="ANTHROPIC_AUTH_TOKEN"):
                await edit(path, {"env": theirs, "apiKeyHelper": "echo canary-helper"})
            await say(client)
        assert other.requests == []
    assert "canary" not in str(model.requests[-1].headers)


@pytest.mark.since("2.1.104")
async def test_sound_edit_takes_effect(model, edit, every_cli):
    path = users_settings(model, {})
    model.add("OK", bash("touch ran"), "OK")
    async with Client(model.options(allowed_tools=["Bash"])) as client:
        await say(client)
        await edit(path, DENY)
        await say(client)
    assert not (model.cwd / "ran").exists()
