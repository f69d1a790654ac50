"""What holds across backends: refusals, and a session that names none."""

import ast
from pathlib import Path
from typing import get_args

import pytest

import claude_agent
from claude_agent import (
    Client,
    CredentialPool,
    FileMemoryStore,
    HookMatcher,
    Memory,
    Options,
    OptionsValidationError,
    Pool,
    Provider,
    Skill,
    ToolsPreset,
    UnsupportedCapabilityError,
    query,
    sync,
)
from claude_agent.stores import InMemorySessionStore
from tests.support.backends import Wired
from tests.support.fake_cli_memory import MemoryCLI

PACKAGE = Path(claude_agent.__file__).parent
BACKENDS = get_args(Options.model_fields["backend"].annotation)
LOCAL = {"api": "openai-chat", "base_url": "http://localhost:1/v1/", "model": "m"}


def outside_the_backends():
    for path in PACKAGE.rglob("*.py"):
        if "_backends" not in path.parts:
            nodes = ast.walk(ast.parse(path.read_text()))
            yield from ((path.relative_to(PACKAGE), node) for node in nodes)


def test_nothing_outside_the_backends_tests_a_backends_name():
    found = [
        f"{path}:{node.lineno}"
        for path, node in outside_the_backends()
        if isinstance(node, ast.Compare | ast.MatchValue)
        and any(getattr(part, "value", None) in BACKENDS for part in ast.walk(node))
    ]
    assert found == []


def test_session_and_handles_name_no_backend():
    found = [
        f"{path}:{node.lineno}"
        for path, node in outside_the_backends()
        if path.parts[0] in ("_session", "_features", "_api", "sync.py")
        and path.name != "providers.py"  # Its "gemini" is the format of an API.
        and (
            (isinstance(node, ast.Constant) and node.value in BACKENDS)
            or (isinstance(node, ast.ImportFrom) and {*str(node.module).split(".")} & {*BACKENDS})
        )
    ]
    assert found == []


def test_the_core_holds_none_of_claudes_wire_strings():
    wire = {
        "control_request", "control_response", "hook_callback", "callback_id", "hookSpecificOutput",
        "updatedInput", "permissionDecision", "mcp_response", "serverName", "claudecode/toolUseId",
        "ANTHROPIC_API_KEY", "local_bash", "costBasis", "tool_result_meta",
    }  # fmt: skip
    found = [
        f"{path}:{node.lineno}"
        for path, node in outside_the_backends()
        if path.parts[0] in ("_session", "_features", "_api", "_protocol")
        and isinstance(node, ast.Constant)
        and node.value in wire
    ]
    assert found == []


@pytest.mark.parametrize(
    ("fields", "feature"),
    [
        ({"sandbox": {"enabled": True}}, "sandbox"),
        ({"tools": ["Read", "WebFetch"]}, "tools.WebFetch"),
        ({"hooks": {"PreCompact": [HookMatcher(hooks=[lambda _: None])]}}, "PreCompact"),
        ({"permission_mode": "plan"}, "permission_mode.plan"),
        ({"disallowed_tools": ["Read(*.{pem,key})"]}, "Read(*.{pem,key})"),
        ({"disallowed_tools": ["Edit(../a)"]}, "Edit(../a)"),
        ({"disallowed_tools": ["mcp__a__b(c)"]}, "mcp__a__b(c)"),
        ({"mcp_servers": {"a": {"type": "ws", "url": "ws://a"}}}, "external_mcp_servers.ws"),
        ({"max_retries": 4}, "max_retries.4"),
        ({"thinking": {"type": "enabled", "budget_tokens": 2000}}, "thinking_settings"),
        ({"continue_conversation": True, "persist_session": False}, "resume.unsaved"),
        ({"setting_sources": []}, "setting_sources.none"),
        ({"continue_conversation": True, "fork_session": True}, "fork_session.continue"),
    ],
)
def test_pi_refuses_by_name(fields, feature):
    with pytest.raises(UnsupportedCapabilityError) as refusal:
        Wired("pi", **fields)
    assert refusal.value.feature == feature
    assert "Upgrade" not in str(refusal.value)


def test_claude_refuses_a_provider_of_another_kind():
    with pytest.raises(UnsupportedCapabilityError, match=r"provider\.openai-chat"):
        Wired("claude", provider=Provider(**LOCAL))


def test_provider_hides_its_key():
    provider = Provider(**LOCAL, api_key="hush-hush\r\n")
    assert (provider.api_key, provider.base_url) == ("hush-hush", "http://localhost:1/v1")
    assert "hush" not in f"{provider} {provider!r} {Options(provider=provider)!r}"


@pytest.mark.parametrize(
    "wrong",
    [
        {"api": "openai"},
        {"base_url": "localhost:1"},
        {"base_url": "https://me:hush@example.com"},
        {"api_key": "hush\nX-Other: 1"},
        {"model": " "},
    ],
)
def test_provider_refuses_bad_input(wrong):
    with pytest.raises(OptionsValidationError) as failure:
        Provider(**LOCAL | wrong)
    assert [issue.path for issue in failure.value.issues] == list(wrong)
    assert "hush" not in str(failure.value)


@pytest.mark.parametrize(
    ("fields", "option"),
    [
        ({"output_type": int}, "output_type"),
        ({"memory": Memory(store=FileMemoryStore("absent.json"), read=True)}, "memory"),
        (
            {"mcp_servers": {"a": {"command": "true", "tools": {"deny": ["b"]}}}},
            "mcp_servers.a.tools",
        ),
    ],
)
async def test_refusal_names_the_option_that_the_user_set(fields, option):
    output_type = fields.pop("output_type", None)
    options = Options(backend="puku", **fields)
    with pytest.raises(UnsupportedCapabilityError) as refusal:
        await query("Hi", options, output_type=output_type, transport=MemoryCLI(None)).result()
    assert refusal.value.feature == option


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"output_format": {"type": "objet"}}, "output_format"),
        ({"output_format": {"type": "json_schema"}}, "output_format"),
        (
            {"require_approval": ["WebSearch(rm:*)"], "session_store": InMemorySessionStore()},
            "require_approval",
        ),
        ({"backend": "pi", "credentials": CredentialPool(["key"])}, "credentials"),
        ({"managed_settings": {"model": "m"}}, "managed_settings.model"),
        ({"tools": [ToolsPreset(), "Read"]}, "tools"),
        ({"skills": [Skill(name="a", description="d", prompt=text) for text in "xy"]}, "skills"),
    ],
)
def test_fault_that_can_be_known_is_raised_when_the_options_are_built(fields, path):
    with pytest.raises(OptionsValidationError) as failure:
        Options(**fields)
    assert [issue.path for issue in failure.value.issues] == [path]


def test_handles_are_built_with_no_event_loop():
    options = Options(session_store=InMemorySessionStore(), require_approval=["Bash"])
    assert Client(options).options is sync.Client(options).options is options
    assert Pool(options).warm == 0
