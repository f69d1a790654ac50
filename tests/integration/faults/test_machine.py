"""The machine's own settings and environment undo nothing that the caller has asked for."""

import re

import pytest

from claude_agent import (
    APIError,
    CredentialPool,
    Options,
    OptionsValidationError,
    Provider,
    query,
)
from claude_agent.stores import InMemorySessionStore
from claude_agent.testing import HttpError, ScriptedModel
from tests.support.settings import save
from tests.support.surface import bash, on, run, sent

NO = on("PreToolUse", lambda call: {"decision": "block"})


def users_settings(model, settings):
    save(model.home / ".claude/settings.json", settings)


def provider(model, key="placeholder-0123456789"):
    return Provider(api="anthropic", base_url=model.url, model="claude-sonnet-4-5", api_key=key)


@pytest.mark.parametrize(
    "switch",
    [
        {"extra_args": {"bare": None}},
        {"env": {"CLAUDE_CODE_SIMPLE": "true"}},
        {"env": {"CLAUDE_AGENT_SDK_MCP_NO_PREFIX": "1"}},
        {"settings": {"env": {"CLAUDE_CODE_SIMPLE": "1"}}},
    ],
)
async def test_switch_that_turns_guards_off_is_refused_only_beside_a_guard(model, switch):
    held = {"session_store": InMemorySessionStore(), "require_approval": ["Bash"]}
    for guard in ({"hooks": NO}, held):
        with pytest.raises(OptionsValidationError, match="no guard would hold"):
            await run(model, **guard, **switch)
    assert (await run(model, **switch))[-1].success


async def test_switch_in_the_users_settings_is_overridden(model):
    users_settings(model, {"env": {"CLAUDE_CODE_SIMPLE": "1"}})
    await run(model, bash("touch ran"), hooks=NO, allowed_tools=["Bash"])
    assert list(model.cwd.iterdir()) == []


SLIPS = [
    '{"permissions": {"deny": ["Bash",]}}',
    '// rules\n{"permissions": {"deny": ["Bash"]}}',
    '{"permissions": {"Deny": ["Bash"]}}',
    '{"permission": {"deny": ["Bash"]}}',
    '{"deny": ["Bash"]}',
    '{"permissions": {"deny": ["Bash"]}, "permissions": {"allow": ["Read"]}}',
    '{"permissions": {"deny": ["Bash"], "deny": ["Write"]}}',
]


@pytest.mark.parametrize("text", SLIPS)
async def test_settings_that_would_lose_a_deny_rule_are_refused(model, text):
    path = save(model.cwd / ".claude/settings.json", text.encode())
    for how in ({"setting_sources": ["project"]}, {"settings": path}):
        with pytest.raises(OptionsValidationError, match=re.escape(str(path))):
            await run(model, **how)
    if text.startswith("{"):
        with pytest.raises(OptionsValidationError, match="settings"):
            Options(settings=text)
    assert model.requests == []


async def test_broken_settings_with_no_guard_are_a_warning(model):
    users_settings(model, b'{"theme": "dark",}')
    with pytest.warns(UserWarning, match=r"settings\.json, line 1"):
        assert (await run(model))[-1].success


async def test_callers_environment_overrides_that_of_the_users_settings(model, every_cli):
    with ScriptedModel(["Mine."], strict=True) as other:
        users_settings(model, {"env": {"ANTHROPIC_BASE_URL": other.url, "PORT": "Oban"}})
        request = await sent(model, bash("echo $PORT"), allowed_tools=["Bash"])
        assert (other.requests, request.tool_results[0].text) == ([], "Oban")


@pytest.mark.parametrize("switch", ["BEDROCK", "ANTHROPIC_AWS", "MANTLE", "ANTHROPIC_GOOGLE_CLOUD"])
async def test_provider_gets_the_request_and_none_of_the_users_credentials(model, switch):
    env = {"ANTHROPIC_CUSTOM_HEADERS": "X-Token: users-own", f"CLAUDE_CODE_USE_{switch}": "1"}
    # Should the switch take effect, the request still stays on this machine.
    for cloud in ("BEDROCK", "BEDROCK_MANTLE", "AWS", "GOOGLE_CLOUD"):
        env[f"ANTHROPIC_{cloud}_BASE_URL"] = f"{model.url}/cloud"
    for cloud in ("BEDROCK", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD"):
        env[f"CLAUDE_CODE_SKIP_{cloud}_AUTH"] = "1"
    users_settings(model, {"apiKeyHelper": "echo users-own", "env": env})
    request = await sent(model, provider=provider(model), max_retries=0)
    assert request.headers["x-api-key"] == "placeholder-0123456789"
    assert "users-own" not in str(request.headers)


async def test_callers_own_headers_reach_a_provider(model):
    env = {"ANTHROPIC_CUSTOM_HEADERS": "X-Team: blue"}
    assert (await sent(model, provider=provider(model), env=env)).headers["x-team"] == "blue"


async def test_key_pool_is_not_sent_beside_the_users_key(model):
    users_settings(model, {"apiKeyHelper": "echo users-own"})
    request = await sent(model, credentials=CredentialPool(["pooled-key"]))
    assert (request.headers["x-api-key"], "users-own" in str(request.headers)) == (
        "pooled-key",
        False,
    )


async def test_key_that_the_api_quotes_is_in_no_error_message_or_store(model):
    key, store, messages = "placeholder-0123456789", InMemorySessionStore(), []
    model.default = HttpError(400, f"The key {key} is disabled.")
    options = model.options(provider=provider(model, key), session_store=store, max_retries=0)
    with pytest.raises(APIError, match="is disabled") as caught:
        async for message in query("Go", options):
            messages.append(message.model_dump_json())
    stored = await store.load(caught.value.result.session_id)
    assert "is disabled" in str(stored)
    assert key not in f"{caught.value} {messages} {stored}"


@pytest.mark.parametrize(("sources", "leaks"), [(["user"], True), ([], False)])
async def test_the_clis_own_notes_go_with_the_users_settings(model, sources, leaks):
    project = re.sub("[^A-Za-z0-9]", "-", str(model.cwd))
    save(model.home / ".claude/projects" / project / "memory/MEMORY.md", b"- A private note")
    assert ("A private note" in await sent(model, setting_sources=sources)) is leaks
