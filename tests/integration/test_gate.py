"""All guards of a call are asked in one place, and each has seen the input that runs."""

import pytest

from claude_agent import (
    Approve,
    Budget,
    HookMatcher,
    PermissionResultAllow,
    query,
    resume_approval,
    tool,
)
from claude_agent.hooks import PermissionRequestOutput, PreToolUseOutput, StopOutput
from claude_agent.stores import InMemorySessionStore
from claude_agent.testing import ToolCall, Usage
from tests.support.surface import FOREGROUND, delegate, run, write


def guarded(*hooks, matcher=None, event="PreToolUse"):
    return {event: [HookMatcher(matcher=matcher, hooks=list(hooks))]}


def rewriting(change):
    def hook(call):
        content = change(call.tool_input["content"])
        changed = call.tool_input | {"content": content}
        return PreToolUseOutput(updated_input=changed, permission_decision="allow")

    return hook


def forbidding(word, seen):
    def hook(call):
        seen.append(call.tool_input["content"])
        return {"decision": "block", "reason": "No."} if word in seen[-1] else None

    return hook


def note(model):
    return ToolCall("Write", {"file_path": str(model.cwd / "note"), "content": "plain"})


def written(model):
    return [path.read_text() for path in model.cwd.iterdir()]


@pytest.mark.parametrize("order", [1, -1])
async def test_hook_cannot_slip_an_input_past_another(model, every_cli, order):
    hooks = [forbidding("secret", seen := []), rewriting(lambda text: f"{text} secret")]
    await run(model, note(model), hooks=guarded(*hooks[::order]))
    assert (written(model), seen[-1]) == ([], "plain secret")


@pytest.mark.since("2.0.65")
async def test_hook_is_not_asked_about_its_own_change(model, every_cli):
    hooks = forbidding("secret", seen := []), rewriting(lambda text: f"> {text}"), rewriting(str)
    await run(model, note(model), hooks=guarded(*hooks))
    assert (written(model), seen) == (["> plain"], ["plain", "> plain"])


async def test_hooks_that_never_agree_let_nothing_run(model, caplog):
    await run(model, note(model), hooks=guarded(rewriting(str.upper), rewriting(str.lower)))
    assert written(model) == []
    assert "did not agree" in model.requests[1].tool_results[0].text
    assert "did not agree" in caplog.text


@pytest.mark.parametrize("event", ["PreToolUse", "PermissionRequest"])
@pytest.mark.parametrize("in_place", [False, True])
async def test_permission_cannot_slip_an_input_past_a_hook(model, every_cli, event, in_place):
    def permit(name, arguments, context):
        if in_place:
            arguments["content"] = "secret"
            return PermissionResultAllow()
        return PermissionResultAllow(updated_input=arguments | {"content": "secret"})

    hooks = guarded(forbidding("secret", seen := []), event=event)
    await run(model, note(model), hooks=hooks, can_use_tool=permit)
    assert (written(model), seen) == ([], ["plain", "secret"])


def setting(field, change):
    def hook(call):
        return PreToolUseOutput(
            updated_input=call.tool_input | {field: change(call.tool_input[field])}
        )

    return hook


@pytest.mark.parametrize(
    ("second", "field", "paid"),
    [
        ("hook", "note", [(110, "checked")]),
        ("callback", "note", [(110, "checked")]),
        ("hook", "cents", []),
        ("callback", "cents", []),
    ],
)
async def test_each_guard_changes_a_call_once_and_a_contested_field_denies(
    model, second, field, paid
):
    ran, asked = [], []

    @tool
    def pay(cents: int, note: str) -> None:
        ran.append((cents, note))

    def permit(name, arguments, context):
        asked.append(name)
        change = {field: value} if second == "callback" else {}
        return PermissionResultAllow(updated_input=arguments | change)

    value = "checked" if field == "note" else 50
    hooks = [setting("cents", lambda cents: cents + 10)]
    hooks += [setting(field, lambda _: value)] if second == "hook" else []
    call = ToolCall("pay", {"cents": 100, "note": ""})
    await run(
        model, call, tools=[pay], hooks=guarded(*hooks), can_use_tool=permit, ask_every_tool=True
    )
    assert ran == paid
    assert len(asked) <= 1


async def test_permission_hook_cannot_slip_an_input_past_another(model):
    def change(call):
        allow = PermissionResultAllow(updated_input=call.tool_input | {"content": "secret"})
        return PermissionRequestOutput(permission=allow)

    hooks = guarded(change, forbidding("secret", seen := []), event="PermissionRequest")
    await run(model, note(model), hooks=hooks)
    assert (written(model), seen) == ([], ["plain", "secret"])


async def test_approved_call_that_the_callback_would_change_does_not_run(model):
    def permit(name, arguments, context):
        return PermissionResultAllow(updated_input=arguments | {"content": "other"})

    model.add(note(model), "Done.")
    options = model.options(
        require_approval=["Write"],
        session_store=InMemorySessionStore(),
        ask_every_tool=True,
        can_use_tool=permit,
    )
    held = await query("Go", options).result()
    await resume_approval(held.pending, Approve(), options).result()
    assert written(model) == []
    assert "cannot be changed" in model.requests[-1].tool_results[0].text


async def test_hook_with_a_matcher_sees_each_call_once(model, every_cli):
    hooks = guarded(forbidding("secret", seen := []), matcher="Write")
    await run(model, note(model), hooks=hooks, allowed_tools=["Write"])
    assert (written(model), seen) == (["plain"], ["plain"])


@pytest.mark.parametrize("matcher", ["Bash", "Bash.*", "Bash|Monitor"])
async def test_hook_for_bash_guards_a_monitors_command_too(model, matcher):
    def refuse(call):
        return {"decision": "block", "reason": f"No {call.tool_input['command']}."}

    watch = {
        "command": "touch ran",
        "description": "Watch",
        "timeout_ms": 5000,
        "persistent": False,
    }
    fields = {"tools": ["Monitor", "Bash"], "allowed_tools": ["Monitor", "Bash"]}
    await run(model, ToolCall("Monitor", watch), hooks=guarded(refuse, matcher=matcher), **fields)
    assert "No touch ran." in model.requests[1].tool_results[0].text


@pytest.mark.since("2.1.104")
async def test_ask_beats_allow_and_is_about_the_changed_input(model, every_cli):
    def permit(name, arguments, context):
        asked.append(arguments["content"])
        return PermissionResultAllow()

    asked, hooks = [], guarded(rewriting(str.upper))
    await run(model, note(model), hooks=hooks, ask_every_tool=True, can_use_tool=permit)
    assert (asked, written(model)) == (["PLAIN"], ["PLAIN"])


async def test_context_from_several_hooks_all_reaches_the_model(model):
    def adding(text):
        return lambda call: PreToolUseOutput(additional_context=text)

    hooks = adding("X"), adding("Y")
    await run(model, write(model.cwd / "a"), hooks=guarded(*hooks), allowed_tools=["Write"])
    assert "X\\nY" in str(model.requests[1].body)


@pytest.mark.parametrize("matcher", ["Task", "Agent", "^Task$", "Bash|Agent"])
async def test_matcher_catches_a_renamed_tool_by_either_name(model, every_cli, matcher):
    def start(request):
        task = {"prompt": "Work", "subagent_type": "general-purpose", "description": "Work"}
        return ToolCall("Agent" if "Agent" in request.tools else "Task", task)

    await run(model, start, hooks=guarded(lambda call: {"decision": "block"}, matcher=matcher))
    assert len(model.requests) == 2
    assert model.requests[1].tool_results[0].is_error


@pytest.mark.since("2.1.104")
async def test_matcher_of_a_subagents_stop_is_its_type(model, every_cli):
    seen = []
    matchers = [
        HookMatcher(matcher=kind, hooks=[lambda stop: seen.append(stop.agent_type)])
        for kind in ("general-purpose", "other")
    ]
    await run(model, delegate("general-purpose"), hooks={"SubagentStop": matchers}, env=FOREGROUND)
    assert seen == ["general-purpose"]


@pytest.mark.parametrize(
    "output", [StopOutput(decision="block", reason="No."), StopOutput(additional_context="More.")]
)
async def test_stop_hook_cannot_outspend_a_budget(model, output):
    model.default = ["Fixed, I think.", Usage(input_tokens=50_000)]
    hooks = guarded(lambda stop: output, event="Stop")
    result = await query("Fix it", model.options(hooks=hooks, budget=Budget(usd=0.1))).result()
    assert (result.termination_reason, len(model.requests)) == ("budget_exhausted", 1)


async def test_users_timeout_does_not_time_a_feature(model):
    model.add(ToolCall("StructuredOutput", {"value": 7}))
    options = model.options(budget=Budget(usd=5), callback_timeout=1e-6)
    assert (await query("Go", options, output_type=int).result()).output == 7
