"""pig, on the frames that its documentation gives. The real program has not been run."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from claude_agent import (
    APIError,
    AssistantMessage,
    CLIVersionError,
    CompactBoundaryMessage,
    HookMatcher,
    OptionsValidationError,
    UnknownMessage,
    UnsupportedCapabilityError,
    tool,
)
from claude_agent._protocol.controls import Interrupt, Raw, SetModel
from claude_agent._protocol.reports import Dropped, Ready, Reply, Started, Unasked
from tests.support.backends import Wired


@tool
def lookup() -> None:
    """Look."""


def reply(pig, command, **data):
    frame = next(frame for frame in reversed(pig.sent) if frame["type"] == command)
    pig.feed({"id": frame["id"], "type": "response", "success": True, "data": data})


def said(stop, text="", **fields):
    message = {"role": "assistant", "content": [{"type": "text", "text": text}], "model": "m"}
    usage = {"input": 10, "output": 2, "cost": {"total": 0.5}}
    return {
        "type": "message_end",
        "message": message | {"stopReason": stop, "usage": usage} | fields,
    }


def greeted(**fields):
    pig = Wired("pig", allow_unguarded=True, **fields)
    pig.backend.greet()
    reply(pig, "get_state", sessionId="s1", model={"id": "m"})
    reply(pig, "get_commands", commands=[])
    assert not pig.of(Ready)
    reply(pig, "get_available_models", models=[])
    assert pig.of(Ready)
    return pig


def test_refusal_is_not_retried_whatever_its_explanation_says():
    pig = greeted()
    pig.ask()
    reply(pig, "prompt")
    words = "500 such messages would be spam."
    pig.feed(said("error", errorMessage=words, rawStopReason="refusal"))
    pig.feed({"type": "auto_retry_start", "attempt": 1, "errorMessage": words})
    assert pig.sent[-1]["type"] == "abort"

    pig.feed({"type": "agent_settled", "aborted": True})
    with pytest.raises(APIError) as caught:
        pig.of()[0].raise_for_status()
    assert (caught.value.kind, caught.value.status) == ("refusal", None)


def test_running_unguarded_takes_an_opt_in():
    with pytest.raises(UnsupportedCapabilityError, match="allow_unguarded=True"):
        Wired("pig")


@pytest.mark.parametrize(
    ("fields", "feature"),
    [
        ({"can_use_tool": lambda *_: None}, "can_use_tool"),
        ({"hooks": {"PreToolUse": [HookMatcher(hooks=[lambda _: None])]}}, "hooks"),
        ({"disallowed_tools": ["Bash(rm:*)"]}, "disallowed_tools.Bash(rm:*)"),
        ({"permission_mode": "default"}, "permission_mode"),
        ({"allowed_tools": ["Read"]}, "allowed_tools"),
        ({"skills": ["pdf"]}, "skills.names"),
        ({"tools": [lookup]}, "python_tools"),
        ({"output_format": {"type": "object"}}, "output_format"),
    ],
)
def test_guards_and_python_tools_are_refused_even_so(fields, feature):
    with pytest.raises(UnsupportedCapabilityError) as refusal:
        Wired("pig", allow_unguarded=True, **fields)
    assert refusal.value.feature == feature


def test_version_with_the_older_wire_is_refused():
    with pytest.raises(CLIVersionError, match=r"0\.6\.0"):
        Wired("pig", "0.5.9", allow_unguarded=True)


def test_launch_of_an_early_version():
    fields = {"model": "a/b", "tools": ["Read", "Glob"], "resume": "s1", "effort": "low"}
    launch = Wired("pig", "0.6.0", allow_unguarded=True, **fields).launch()
    assert " ".join(launch.argv) == (
        "cli --mode rpc --model a/b --session s1 --no-extensions --tools read,find --thinking low"
    )
    assert (launch.env, launch.files) == ({"KEPT": "1"}, {})


@pytest.mark.parametrize(
    ("fields", "flags"),
    [
        ({}, "--tools bash,read,write,edit --no-approve --no-context-files"),
        ({"disallowed_tools": ["Bash", "Edit"]}, "--tools read,write --no-approve"),
        ({"tools": ["Bash"], "disallowed_tools": ["Bash"]}, "--no-extensions --no-tools --no-a"),
        ({"thinking": {"type": "disabled"}}, "--thinking off"),
        ({"skills": []}, "--no-skills"),
        ({"title": "Audit"}, "--name Audit"),
        ({"resume": "s1", "fork_session": True}, "--fork s1"),
        ({"setting_sources": ["user", "project"]}, "edit --approve"),
    ],
)
def test_documented_flags(fields, flags):
    assert flags in " ".join(Wired("pig", allow_unguarded=True, **fields).launch().argv)


@pytest.mark.parametrize("fields", [{"system_prompt": "x"}, {"tools": []}, {"title": "x"}])
def test_flag_that_an_early_version_would_ignore_is_refused(fields):
    with pytest.raises(UnsupportedCapabilityError, match=r"needs pig 2\.0\.18"):
        Wired("pig", "0.6.0", allow_unguarded=True, **fields)


def test_effort_for_a_model_that_does_not_think_is_refused():
    pig = Wired("pig", allow_unguarded=True, effort="high")
    with pytest.raises(UnsupportedCapabilityError, match="m does not think"):
        pig.backend.on_state({"model": {"id": "m"}, "thinkingLevel": "off"})


def test_only_settling_ends_a_turn():
    pig = greeted()
    pig.ask()
    reply(pig, "prompt", disposition="started")
    pig.feed(
        said("error", errorMessage="400 prompt is too long"),
        {"type": "agent_end", "willRetry": False},
        {"type": "compaction_end", "reason": "overflow", "result": {"tokensBefore": 9}},
        {"type": "brand_new", "detail": 1},
        said("stop", "Hello."),
        {"type": "agent_end"},
    )
    assert not pig.of()
    pig.feed({"type": "agent_settled", "aborted": False})

    (result,) = pig.of()
    assert pig.of(Started) == [Started("p1")]
    assert [message.text for message in pig.of(AssistantMessage)] == ["Hello."]
    assert [(m.trigger, m.pre_tokens) for m in pig.of(CompactBoundaryMessage)] == [("auto", 9)]
    assert [message.type for message in pig.of(UnknownMessage)] == ["brand_new"]
    assert (result.success, result.result, result.session_id) == (True, "Hello.", "s1")
    assert (result.cost_usd, result.usage["input_tokens"], result.num_turns) == (1.0, 20, 1)


def test_run_that_nobody_asked_for_answers_no_prompt():
    pig = greeted()
    pig.feed(said("stop", "By myself."), {"type": "agent_settled"})
    assert (pig.of(), len(pig.of(Unasked))) == ([], 1)


def test_prompt_that_is_swallowed_after_an_interrupt_is_dropped():
    pig = greeted()
    pig.ask()
    pig.backend.control("r1", Interrupt())
    assert [frame["type"] for frame in pig.sent[-2:]] == ["clear_queue", "abort"]
    reply(pig, "prompt", disposition="handled")
    assert pig.of(Dropped) == [Dropped("p1")]


def test_requests():
    pig = greeted()
    pig.backend.control("r1", SetModel("a/b/c"))
    assert pig.sent[-1].items() >= {"provider": "a", "modelId": "b/c"}.items()
    with pytest.raises(OptionsValidationError, match="provider/id"):
        pig.backend.control("r2", SetModel("sonnet"))
    pig.backend.control("r3", Raw("doctor", {"type": "prompt"}))
    assert pig.sent[-1]["type"] == "doctor"
    pig.feed({"id": pig.sent[-1]["id"], "type": "response", "error": "Unknown command: doctor"})
    assert [(r.request_id, r.unsupported) for r in pig.of(Reply)] == [("r3", True)]


def test_a_hooks_dialog_is_cancelled_and_not_left_waiting():
    pig = greeted()
    pig.feed({"type": "extension_ui_request", "id": "u1", "method": "confirm", "title": "Run?"})
    assert pig.sent[-1] == {"type": "extension_ui_response", "id": "u1", "cancelled": True}


KEYS = "message role content usage cost total result attempt method assistantMessageEvent type"
WORDS = "assistant toolResult toolCall image text_delta error"
KINDS = (
    "message_start message_update message_end agent_settled auto_retry_start compaction_end result"
)
values = st.recursive(
    st.none() | st.integers(0, 9) | st.sampled_from(WORDS.split()),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(KEYS.split()), inner),
    max_leaves=8,
)


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(st.sampled_from(KINDS.split()), st.dictionaries(st.sampled_from(KEYS.split()), values))
def test_turn_survives_a_misshapen_frame(kind, fields):
    pig = greeted(include_partial_messages=True, max_retries=1)
    pig.ask()
    reply(pig, "prompt", disposition="started")
    pig.feed(fields | {"type": kind}, {"type": "agent_settled"})
    assert len(pig.of()) == 1
