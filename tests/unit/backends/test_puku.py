"""puku-cli, on the frames that are published for it. The real program has not been run."""

import json
from pathlib import Path

import pytest

from claude_agent import (
    AgentDefinition,
    HookMatcher,
    PermissionResultAllow,
    SandboxSettings,
    SystemPromptPreset,
    UnknownMessage,
    UnsupportedCapabilityError,
    create_sdk_mcp_server,
)
from claude_agent._protocol.reports import Ready, Reply, Started, SubagentStarted
from claude_agent._protocol.requests import PermissionAsked, Request
from tests.support.backends import Wired


def init(**fields):
    return {"type": "system", "subtype": "init", "session_id": "s1", **fields}


def test_turn_needs_no_initialize():
    puku = Wired("puku")
    puku.backend.greet()
    assert (puku.sent, len(puku.of(Ready))) == ([], 1)
    puku.ask()
    puku.feed(
        init(puku_cli_version="1.8.48"),
        {"type": "system", "subtype": "task_started", "task_id": "t", "task_type": "local_agent"},
        {"type": "result", "result": "The subagent's."},
        {"type": "result", "subtype": "success", "result": "Mine.", "total_cost_usd": 0.25},
    )
    assert (puku.of(Started), puku.of(SubagentStarted)) == ([Started("p1")], [])
    assert [(result.result, result.cost_usd) for result in puku.of()] == [("Mine.", 0.25)]
    assert [message.result for message in puku.of(UnknownMessage)] == ["The subagent's."]
    assert puku.backend.capabilities.cli_version == "1.8.48"


def test_launch():
    launch = Wired(
        "puku",
        system_prompt="A private prompt.",
        allowed_tools=["Bash(a=b:*)"],
        permission_mode="bypassPermissions",
        allow_dangerously_skip_permissions=True,
    ).launch()
    flags = {"--print", "--allow-god-mode", "--allowed-tools=Bash(a=b:*)", "--max-turns=1000000"}
    assert flags <= set(launch.argv)
    assert "private" not in " ".join(launch.argv)
    assert "A private prompt." in launch.files.values()
    limits = [flag for flag in Wired("puku", max_turns=2).launch().argv if "max-turns" in flag]
    assert limits == ["--max-turns=2"]


def test_documented_flags():
    launch = Wired(
        "puku",
        system_prompt=SystemPromptPreset(append="Cite."),
        append_system_prompt="Be brief.",
        max_thinking_tokens=4000,
        betas=["one", "two"],
        debug=True,
        agents={"a": AgentDefinition(description="d", prompt="p", disallowed_tools=["Bash"])},
        agent="a",
        sandbox=SandboxSettings(network={"allowed_domains": ["example.com"]}),
        managed_settings={"model": "fast"},
    ).launch()
    flags = dict(argument.partition("=")[::2] for argument in launch.argv)
    assert flags["--append-system-prompt"] == "Cite.\n\nBe brief."
    assert not {"--system-prompt", "--system-prompt-file", "--settings"} & flags.keys()
    assert [flags[f"--{name}"] for name in ("max-thinking-tokens", "betas", "debug", "agent")] == [
        "4000", "one,two", "", "a",
    ]  # fmt: skip
    assert json.loads(flags["--agents"]) == {
        "a": {"description": "d", "prompt": "p", "disallowedTools": ["Bash"]}
    }
    sandbox = json.loads(launch.files[Path(flags["--sandbox-config"])])
    assert (sandbox["enabled"], sandbox["network"]) == (True, {"allowedDomains": ["example.com"]})
    assert json.loads(launch.files[Path(flags["--managed-settings"])]) == {"model": "fast"}


@pytest.mark.parametrize(
    "fields", [{"max_turns": 2}, {"mcp_servers": [{"x": {"command": "x", "env": {"KEY": "k"}}}]}]
)
def test_undocumented_or_secret_part_of_a_subagent_is_refused(fields):
    with pytest.raises(UnsupportedCapabilityError) as refusal:
        Wired("puku", agents={"a": AgentDefinition(description="d", prompt="p", **fields)})
    assert refusal.value.feature == f"agents.a.{next(iter(fields))}"


@pytest.mark.parametrize(
    "asked",
    [
        {"subtype": "can_use_tool", "tool_name": "Bash", "input": {"command": "ls"}},
        {"subtype": "permission_request", "tool_name": "Bash", "tool_input": {"command": "ls"}},
    ],
)
def test_both_forms_of_request(asked):
    puku = Wired("puku")
    puku.feed({"type": "control_request", "request_id": "c1", "request": asked})
    (request,) = puku.of(Request)
    assert (type(request), request.call.input) == (PermissionAsked, {"command": "ls"})
    puku.backend.answer(request, PermissionResultAllow())
    assert puku.sent[-1]["request_id"] == puku.sent[-1]["response"]["request_id"] == "c1"


def test_both_forms_of_reply():
    puku = Wired("puku")
    puku.feed(
        {"type": "control_response", "request_id": "1", "response": {"subtype": "success"}},
        {"type": "control_response", "response": {"subtype": "success", "request_id": "2"}},
    )
    assert [reply.request_id for reply in puku.of(Reply)] == ["1", "2"]


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ({}, ["interrupt", "set_model"]),
        ({"controlMethods": ["rewind_files"]}, ["interrupt", "set_model", "rewind_files"]),
        ({"features": {"rewind_files": True, "set_model": False}}, ["rewind_files"]),
    ],
)
def test_features_map_is_the_whole_truth(declared, expected):
    puku = Wired("puku")
    puku.feed(init(**declared))
    can = puku.backend.capabilities
    names = ["interrupt", "set_model", "rewind_files", "no_such_request"]
    assert [name for name in names if can._permits(name)] == expected


def test_option_that_the_map_leaves_out_is_refused():
    puku = Wired("puku", include_partial_messages=True)
    puku.feed(init(features={"partial_messages": True}))
    with pytest.raises(UnsupportedCapabilityError, match="include_partial_messages"):
        puku.feed(init(features={"interrupt": True}))


@pytest.mark.parametrize(
    ("fields", "feature"),
    [
        ({"hooks": {"PreToolUse": [HookMatcher(hooks=[lambda _: None])]}}, "hooks"),
        ({"mcp_servers": {"desk": create_sdk_mcp_server("desk")}}, "python_tools"),
        ({"output_format": {"type": "object"}}, "output_format"),
    ],
)
def test_what_would_travel_in_initialize_is_refused(fields, feature):
    with pytest.raises(UnsupportedCapabilityError) as refusal:
        Wired("puku", **fields)
    assert refusal.value.feature == feature
