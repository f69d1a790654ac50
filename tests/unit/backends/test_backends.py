"""What holds across backends: the table in the docs, refusals, and a session that names none."""

import ast
import re
from pathlib import Path
from typing import get_args

import pytest

import claude_agent
from claude_agent import (
    HookMatcher,
    Options,
    OptionsValidationError,
    Provider,
    UnsupportedCapabilityError,
)
from claude_agent._backends import dialect_for
from claude_agent._protocol.backend import HOST_OPTIONS
from tests.support.dialects import Wired

PACKAGE = Path(claude_agent.__file__).parent
BACKENDS = get_args(Options.model_fields["backend"].annotation)
LOCAL = {"api": "openai-chat", "base_url": "http://localhost:1/v1/", "model": "m"}


def test_table_in_the_docs_agrees_with_the_code():
    page = (Path(__file__).parents[3] / "docs/backends.md").read_text()
    table = page.partition("## Features")[2].partition("\n## ")[0]
    header, _, *rows = (
        [cell.strip() for cell in line.strip("|").split("|")]
        for line in table.splitlines()
        if line.startswith("|")
    )
    assert [cell.split()[0] for cell in header[1:]] == list(BACKENDS)
    listed = {name: marks for names, *marks in rows for name in re.findall(r"`(\w+)`", names)}
    known = [dialect_for(backend).capabilities_of(None) for backend in BACKENDS]

    assert listed == {name: ["yes" if name in can else "no" for can in known] for name in listed}
    assert set(Options.model_fields) - HOST_OPTIONS - set(listed) == set()


def test_session_and_handles_name_no_backend():
    paths = [*PACKAGE.glob("_session/*.py"), PACKAGE / "sync.py"]
    found = []
    for path in paths:
        source = re.sub(r"dialect_for\(\w+\.backend\)", "dialect", path.read_text())
        for node in ast.walk(ast.parse(source)):
            if (
                (isinstance(node, ast.Constant) and node.value in BACKENDS)
                or (isinstance(node, ast.Attribute) and node.attr == "backend")
                or (
                    isinstance(node, ast.ImportFrom)
                    and {*str(node.module).split(".")} & {*BACKENDS}
                )
            ):
                found.append(f"{path.name}:{node.lineno}")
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
        ({"mcp_servers": {"a": {"command": "true"}}}, "external_mcp_servers"),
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
