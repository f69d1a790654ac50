"""The newer messages, hook fields and fields of a subagent, on the real CLI."""

from contextlib import suppress

import pytest

from claude_agent import (
    AgentDefinition,
    APIError,
    HookResponseMessage,
    InitMessage,
    Options,
    OptionsValidationError,
    UnsupportedCapabilityError,
    notices,
    query,
    tool,
)
from claude_agent.testing import Stop, Thinking, ToolCall, Usage
from tests.support.clis import PINNED
from tests.support.surface import FOREGROUND, bash, delegate, on, run, save


def first(kind, messages):
    return next(message for message in messages if isinstance(message, kind))


async def test_turn_opens_with_what_the_cli_has(model, every_cli):
    init = first(InitMessage, await run(model, model="claude-sonnet-4-5"))
    assert (init.model, init.cwd) == ("claude-sonnet-4-5", str(model.cwd))
    assert (init.permission_mode, init.api_key_source) == ("default", "ANTHROPIC_API_KEY")
    assert "Bash" in init.tools
    assert init.data["tools"] == init.tools


async def test_denial_hook_and_background_task(model):
    command_hook = {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}
    messages = await run(
        model,
        bash("touch a"),
        bash("echo hi", run_in_background=True),
        settings={"hooks": command_hook},
        include_hook_events=True,
    )

    denied = first(notices.PermissionDeniedMessage, messages)
    assert (denied.tool_name, denied.tool_use_id[:6]) == ("Bash", "toolu_")
    started = first(notices.HookStartedMessage, messages)
    assert started.hook_event == "Stop"
    assert started.hook_id == first(HookResponseMessage, messages).hook_id != ""
    [task] = first(notices.BackgroundTasksChangedMessage, messages).tasks
    assert task["task_type"] == "local_bash"


async def test_thinking_a_slow_hook_that_fails_and_a_refusal(model):
    command = {"type": "command", "command": "echo begun; sleep 1.5; exit 1"}
    settings = {"hooks": {"Stop": [{"hooks": [command]}]}}
    thought = [Thinking("hm " * 400), "Done."]
    messages = await run(model, thought, settings=settings, include_hook_events=True)
    assert first(notices.ThinkingTokensMessage, messages).estimated_tokens > 0
    assert first(notices.HookProgressMessage, messages).stdout == "begun\n"
    assert "hook" in first(notices.NotificationMessage, messages).text

    model.default, messages = ["No", Stop("refusal")], []
    with suppress(APIError):
        async for message in query("Go", model.options()):
            messages.append(message)
    assert first(notices.ModelRefusalMessage, messages).original_model == model.requests[0].model


async def test_reason_for_a_blocked_prompt(model):
    hooks = on("UserPromptSubmit", lambda _: {"decision": "block", "reason": "Not today."})
    told = first(notices.InformationalMessage, await run(model, hooks=hooks))
    assert "Not today." in told.content


async def test_hook_is_told_of_the_server_the_time_and_the_prompt(model):
    @tool
    def lookup() -> str:
        return "Paid."

    calls = []
    await run(model, ToolCall("lookup"), tools=[lookup], hooks=on("PostToolUse", calls.append))

    [call] = calls
    assert call.mcp_server["name"] == "local"
    assert call.duration_ms >= 0
    assert call.prompt_id
    assert call.model_extra == {}


def worker(**fields):
    return {"worker": AgentDefinition(description="Works.", prompt="You work.", **fields)}


@pytest.mark.parametrize("omit", [False, True])
async def test_omit_claude_md(model, omit):
    save(model.home / ".claude/CLAUDE.md", "Be kind.")
    await run(model, delegate("worker"), agents=worker(omit_claude_md=omit), env=FOREGROUND)
    assert ["Be kind." in request for request in model.requests] == [True, not omit, True]


@pytest.mark.parametrize("window", [None, 100_000])
async def test_auto_compact_window(model, window):
    compactions = []
    await run(
        model,
        delegate("worker"),
        bash("echo one"),
        bash("echo two"),
        [bash("echo three"), Usage(95_000, 10)],
        agents=worker(auto_compact_window=window),
        hooks=on("PreCompact", compactions.append),
        env=FOREGROUND,
    )
    assert [each.trigger for each in compactions] == (["auto"] if window else [])


@pytest.mark.since("2.0.65")
@pytest.mark.parametrize("field", [{"omit_claude_md": True}, {"auto_compact_window": 100_000}])
async def test_older_cli_refuses_the_field_by_name(model, every_cli, field):
    if every_cli == PINNED:
        assert (await run(model, agents=worker(**field)))[-1].success
    else:
        with pytest.raises(UnsupportedCapabilityError, match=next(iter(field))):
            await run(model, agents=worker(**field))


def test_field_that_would_do_nothing_is_refused_by_name():
    with pytest.raises(OptionsValidationError, match=r"agents\.worker\.omit_claude_md"):
        Options(agents=worker(omit_claude_md=True), agent="worker")
    with pytest.raises(OptionsValidationError, match="observer"):
        worker(observer="other")
