"""`claude_agent.compat`: its names, its options, and messages that no scripted turn brings."""

import inspect
import json
from dataclasses import dataclass
from decimal import Decimal
from functools import reduce
from pathlib import Path
from typing import Annotated, NotRequired, TypedDict

import pytest
from pydantic import TypeAdapter

from claude_agent import (
    Options,
    OptionsValidationError,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
    compat,
)
from claude_agent._backends.claude import decode
from claude_agent.compat import ClaudeAgentOptions, HookMatcher, types
from claude_agent.compat._options import translate
from claude_agent.compat._prompts import contents
from claude_agent.compat._restate import restate
from claude_agent.hooks import HookContext, StopInput
from tests.support.compat import SAMPLES


def test_pydantic_carries_a_message_whole():
    usage = {"haiku": {"inputTokens": 3, "aKeyOfALaterCli": 1}}
    result = compat.ResultMessage("success", 1, 1, False, 1, "id", model_usage=usage)
    adapter = TypeAdapter(compat.Message)
    assert adapter.validate_json(adapter.dump_json(result)) == result


def test_every_official_name_is_here_with_the_same_parameters():
    """names.json lists those of claude-agent-sdk 0.2.205."""
    official = json.loads((SAMPLES / "names.json").read_text())

    def parameters(name):
        found = reduce(getattr, name.split("."), compat)
        if official[name] is None:
            return None
        return " ".join(p for p in inspect.signature(found).parameters if p != "self")

    assert {name: parameters(name) for name in official} == official
    assert {name for name in official if "." not in name} <= set(compat.__all__)
    assert types.ResultMessage is compat.ResultMessage
    assert types.ThinkingConfigEnabled(type="enabled") == {"type": "enabled"}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, {"setting_sources": ("user", "project", "local"), "interpret_prompts": True}),
        ({"setting_sources": [], "tools": []}, {"setting_sources": (), "tools": ()}),
        ({"tools": ["Read", "mcp__a__b"]}, {"tools": ("Read",)}),
        ({"max_turns": 0, "model": ""}, {"max_turns": None}),
        ({"max_thinking_tokens": 0}, {"extra_args": {"max-thinking-tokens": "0"}}),
        (
            {"max_thinking_tokens": 5, "thinking": {"type": "adaptive"}, "effort": "low"},
            {"extra_args": {"thinking": "adaptive", "effort": "low"}},
        ),
        (
            {"disallowed_tools": ["Read, Edit", "Bash(echo a,b)"]},
            {"disallowed_tools": ("Read", "Edit", "Bash(echo a,b)")},
        ),
        (
            {"disallowed_tools": ["Read,Bash(a, b) Edit", "Bash(echo :) or (a)"]},
            {"disallowed_tools": ("Read", "Bash(a, b)", "Edit", "Bash(echo :) or (a)")},
        ),
        ({"permission_mode": "bypassPermissions"}, {"allow_dangerously_skip_permissions": True}),
        (
            {"extra_args": {"allow-dangerously-skip-permissions": None}},
            {"allow_dangerously_skip_permissions": True},
        ),
        ({"permission_mode": "manual"}, {"permission_mode": "default"}),
        (
            {"max_turns": "3", "max_budget_usd": Decimal("1.5")},
            {"max_turns": 3, "max_budget_usd": 1.5},
        ),
        ({"env": {"A": Path("b")}}, {"env": {"A": "b"}}),
        ({"fork_session": True}, {"fork_session": False}),
        ({"fork_session": True, "resume": "a"}, {"fork_session": True}),
        ({"system_prompt": {"type": "custom", "prompt": "Hi"}}, {"system_prompt": "Hi"}),
        ({"task_budget": {"total": 50_000}}, {"task_budget": 50_000}),
        ({"skills": "all"}, {"skills": None, "allowed_tools": ("Skill",)}),
        (
            {"skills": ["pdf"], "allowed_tools": ["Read"]},
            {"allowed_tools": ("Read", "Skill(pdf)"), "setting_sources": ("user", "project")},
        ),
        ({"client_app": "a/1"}, {"env": {"CLAUDE_AGENT_SDK_CLIENT_APP": "a/1"}}),
        ({"resume_drops_turn": "id"}, {"extra_args": {"resume-drops-turn": "id"}}),
        (
            {"settings": '{"sandbox": {"a": 1}}', "sandbox": {"enabled": True}},
            {"settings": {"sandbox": {"a": 1, "enabled": True}}},
        ),
        ({"hooks": {"Stop": [HookMatcher()]}}, {"hooks": {}}),
    ],
)
def test_options_keep_their_meaning(given, expected):
    options = translate(ClaudeAgentOptions(**given))
    assert {name: getattr(options, name) for name in expected} == expected


@pytest.mark.parametrize(
    "given",
    [
        {"user": "nobody"},
        {"debug_stderr": object()},
        {"load_timeout_ms": 5},
        {"ask_when_auto_mode_cannot_check": True},
        {"system_prompt": {"type": "preset", "preset": "claude_code", "snapshot": True}},
        {"hooks": {"Stop": [HookMatcher(hooks=[print], on_failure="stop")]}},
        {"permission_mode": "acceptedits"},
        {"max_turns": "many"},
        {"mcp_servers": "{not JSON"},
        {"mcp_servers": {"a": {"command": "x", "disabledTools": ["rm"]}}},
    ],
    ids=lambda given: next(iter(given)),
)
def test_what_cannot_be_honoured_is_refused_by_name(given):
    with pytest.raises(OptionsValidationError, match=next(iter(given))):
        compat.query(prompt="Hello", options=ClaudeAgentOptions(**given))


def test_an_agent_may_have_slots():
    @dataclass(slots=True)
    class Agent(compat.AgentDefinition):
        pass

    options = translate(ClaudeAgentOptions(agents={"a": Agent("Helps", "Help.", maxTurns=2)}))
    assert (options.agents["a"].prompt, options.agents["a"].max_turns) == ("Help.", 2)


@dataclass
class Signed(compat.PermissionResultAllow):
    by: str = "me"


@pytest.mark.parametrize(
    ("decision", "expected"),
    [
        (Signed(updated_input={"a": 1}), PermissionResultAllow(updated_input={"a": 1})),
        (
            compat.PermissionResultDeny(message=None, interrupt=1),
            PermissionResultDeny(message="", interrupt=True),
        ),
    ],
)
async def test_a_decision_is_read_by_its_known_fields(decision, expected):
    options = translate(ClaudeAgentOptions(can_use_tool=lambda *_: decision))
    assert await options.can_use_tool("Bash", {}, ToolPermissionContext()) == expected


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ({"async": True, "asyncTimeout": 5}, None),
        ({"async_": True}, None),
        ({"async_": False, "asyncTimeout": 5, "decision": "block"}, {"decision": "block"}),
    ],
)
async def test_a_hooks_output_counts_unless_it_is_async(output, expected):
    given = HookMatcher(hooks=[lambda *_: output], timeout=0)
    (matcher,) = translate(ClaudeAgentOptions(hooks={"Stop": [given]})).hooks["Stop"]
    assert matcher.timeout is None
    assert await matcher.hooks[0](StopInput(), HookContext()) == expected


async def test_every_hook_is_given_a_transcript_path():
    given = HookMatcher(hooks=[lambda data, *_: {"reason": data["transcript_path"]}])
    (matcher,) = translate(ClaudeAgentOptions(hooks={"Stop": [given]})).hooks["Stop"]
    assert await matcher.hooks[0](StopInput(), HookContext()) == {"reason": ""}
    assert await matcher.hooks[0](StopInput(transcript_path="a"), HookContext()) == {"reason": "a"}


def test_no_restriction_is_lost_where_two_sandboxes_meet(tmp_path):
    files = {"denyRead": ["/a"], "allowRead": ["/b/c"], "allowWrite": ["d"], "disabled": True}
    network = {"deniedDomains": ["a.test"], "httpProxyPort": 1}
    path = tmp_path.resolve() / "settings.json"
    path.write_text(json.dumps({"sandbox": {"filesystem": files, "network": network}}))
    given = {"filesystem": {"denyRead": ["/b"]}, "network": {"allowedDomains": []}, "enabled": None}
    settings = translate(ClaudeAgentOptions(settings=str(path), sandbox=given)).settings
    assert json.loads(json.dumps(settings["sandbox"])) == {
        "filesystem": {
            "denyRead": ["/a", "/b"],
            "allowWrite": [str(path.parent / "d")],
            "denyWrite": [str(path)],
        },
        "network": {"deniedDomains": ["a.test"], "allowedDomains": []},
    }


class Place(TypedDict, total=False):
    city: Annotated[str, "Its name"]
    near: "list[Place]"


class Trip(TypedDict):
    stops: list[Place] | None
    days: NotRequired[Annotated[int, "How long"]]


def listed(name, schema):
    async def handler(arguments):
        return {"content": []}

    server = compat.create_sdk_mcp_server("s", tools=[compat.tool(name, "", schema)(handler)])
    return server["instance"].tools[0]


def test_a_tools_schema_may_be_a_typed_dict_and_have_descriptions():
    trip = listed("plan", Trip).input_schema
    assert trip["required"] == ["stops"]
    assert trip["properties"]["days"]["description"] == "How long"
    assert trip["$defs"]["Place"]["properties"]["city"]["description"] == "Its name"
    assert "required" not in trip["$defs"]["Place"]

    tool = listed("maps.find", {"city": Annotated[str, "Its name"], "near": Place})
    assert tool.input_schema["properties"]["city"]["description"] == "Its name"
    assert tool.name == "maps_find"


def test_our_own_options_are_not_mistaken_for_theirs():
    with pytest.raises(OptionsValidationError, match="expected ClaudeAgentOptions"):
        compat.query(prompt="Hello", options=Options())


def test_the_repr_of_options_shows_no_secret():
    assert "secret" not in repr(ClaudeAgentOptions(env={"KEY": "secret"}))


@pytest.mark.parametrize(
    "message",
    ["text", {"type": "user"}, {"type": "user", "message": {"content": "a"}, "uuid": "b"}],
)
async def test_a_message_that_cannot_be_sent_whole_is_refused(message):
    async def stream():
        yield message

    source = stream()
    with pytest.raises(OptionsValidationError, match="prompt"):
        await anext(contents(source))
    await source.aclose()


def test_rarer_messages():
    def read(**frame):
        return restate(decode.message(frame))

    info = {"status": "rejected", "resetsAt": 5, "overageStatus": "allowed"}
    limit = read(type="rate_limit_event", rate_limit_info=info, uuid="u", session_id="s")
    assert limit == compat.RateLimitEvent(
        compat.RateLimitInfo("rejected", resets_at=5, overage_status="allowed", raw=info), "u", "s"
    )
    hook = read(type="system", subtype="hook_started", hook_event="Stop")
    assert (type(hook), hook.hook_event_name) == (compat.HookEventMessage, "Stop")
    assert read(type="conversation_reset", new_conversation_id="n").new_conversation_id == "n"
    assert read(type="novel") is None

    blocks = [{"type": "novel"}, {"type": "thinking", "thinking": "Hm", "signature": "s"}]
    said = read(type="assistant", message={"content": blocks, "model": "m"})
    assert said == compat.AssistantMessage([compat.ThinkingBlock("Hm", "s")], "m")
