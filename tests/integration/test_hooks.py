"""Each hook event that the real CLI can be made to send, and what a hook's answer does."""

import anyio
import pytest

from claude_agent import APIError, Client, HookMatcher, UnsupportedCapabilityError, hooks, tool
from claude_agent.testing import HttpError, Pause, ToolCall
from tests.support.clis import at_least
from tests.support.surface import FOREGROUND, bash, delegate, on, run, save, say, sent, write

# For each event, a field of its input and the value that the test below gives rise to.
PROVOKED = {
    "InstructionsLoaded": ("memory_type", "User"),
    "UserPromptSubmit": ("prompt", "Work"),
    "PreToolUse": ("tool_input", {"command": "false"}),
    "PostToolUseFailure": ("error", "Exit code 1"),
    "PermissionRequest": ("tool_name", "Write"),
    "PostToolUse": ("tool_name", "TaskCreate"),
    "PostToolBatch": ("permission_mode", "default"),
    "TaskCreated": ("task_subject", "Caulk"),
    "TaskCompleted": ("task_id", "1"),
    "SubagentStart": ("agent_type", "general-purpose"),
    "SubagentStop": ("last_assistant_message", "From below."),
    "WorktreeCreate": ("name", "spare"),
    "WorktreeRemove": ("agent_id", None),
    "MessageDisplay": ("delta", "OK"),
    "Stop": ("last_assistant_message", "OK"),
    "UserPromptExpansion": ("command_name", "moor"),
    "PreSkillShellCommand": ("tool_input", {"command": "echo here"}),
    "StopFailure": ("error", "server_error"),
    "PreCompact": ("trigger", "manual"),
    "PostCompact": ("compact_summary", "OK"),
    "SessionStart": ("source", "compact"),
    "Interrupt": ("source", "user"),
    "PreModelSwitch": ("to_model", "claude-haiku-4-5"),
    "PostModelSwitch": ("to_model", "claude-haiku-4-5"),
    "DirectoryAdded": ("source", "register_repo_root"),
    "SessionEnd": ("reason", "clear"),
    "ConfigChange": ("source", "user_settings"),
}


async def test_events_reach_their_hooks_typed(model):
    inputs, came = {}, {event: anyio.Event() for event in PROVOKED}

    async def note(said):
        inputs.setdefault(said.hook_event_name, said)
        came[said.hook_event_name].set()
        if isinstance(said, hooks.WorktreeCreateInput):
            return hooks.WorktreeCreateOutput(worktree_path=str(model.cwd / "spare"))
        return None

    (model.cwd / "spare").mkdir()
    save(model.home / ".claude/CLAUDE.md", "Be kind.")
    save(model.home / ".claude/commands/moor.md", "Moor !`echo here`")
    settings = save(model.home / ".claude/settings.json", "{}")
    matchers = {"SessionStart": "compact", "SessionEnd": "clear"}
    options = model.options(
        hooks={event: [HookMatcher(matcher=matchers.get(event), hooks=[note])] for event in came},
        tools=[
            "Bash",
            "Write",
            "Agent",
            "TaskCreate",
            "TaskUpdate",
            "EnterWorktree",
            "ExitWorktree",
        ],
        allowed_tools=["Bash", "EnterWorktree", "ExitWorktree"],
        env=FOREGROUND | {"CLAUDE_CODE_ENABLE_TASKS": "1"},
        max_retries=0,
    )
    model.default = "OK"
    model.add(
        bash("false"),
        write(model.cwd / "file"),
        ToolCall("TaskCreate", {"subject": "Caulk", "description": "The hull"}),
        ToolCall("TaskUpdate", {"taskId": "1", "status": "completed"}),
        delegate("general-purpose"),
        "From below.",
        ToolCall("EnterWorktree", {"name": "spare"}),
        ToolCall("ExitWorktree", {"action": "remove", "discard_changes": True}),
    )
    async with Client(options) as client:
        await say(client, "Work")
        await (await client.command("/moor")).result()
        model.add(HttpError(500))
        with pytest.raises(APIError):
            await say(client)
        await (await client.command("/compact")).result()
        model.add(pause := Pause())
        await client.query("Wait")
        await pause.reached()
        await client.interrupt()
        await client.set_model("claude-haiku-4-5")
        await client.control_request("register_repo_root", {"directory": str(model.cwd / "spare")})
        await (await client.command("/clear")).result()
        for event in came.values():
            while not event.is_set():  # The CLI begins to watch its settings only after a while.
                settings.write_text(f'{{"env": {{"NOW": "{anyio.current_time()}"}}}}')
                with anyio.move_on_after(3):
                    await event.wait()

    for event, (field, value) in PROVOKED.items():
        assert type(inputs[event]) is getattr(hooks, f"{event}Input")
        assert (event, getattr(inputs[event], field)) == (event, value)
        assert "unparsed" not in inputs[event].model_extra


async def test_outputs_change_what_happens(model):
    @tool
    def lookup(order: str) -> str:
        return f"{order} was paid by card 4111"

    def redact(call, context):
        assert context.tool_use_id == call.tool_use_id
        text = call.tool_response[0]["text"].replace("4111", "****")
        return hooks.PostToolUseOutput(updated_mcp_tool_output=[{"type": "text", "text": text}])

    def insist(stop):
        return None if stop.stop_hook_active else {"decision": "block", "reason": "Sign it."}

    table = (
        on(
            "UserPromptSubmit",
            lambda _: hooks.UserPromptSubmitOutput(additional_context="It rains."),
        )
        | on(
            "PreToolUse", lambda _: hooks.PreToolUseOutput(updated_input={"order": "B7"}), "lookup"
        )
        | on("PostToolUse", redact, "^mcp__")
        | on("Stop", insist)
    )
    script = ToolCall("lookup", {"order": "A1"}), "Paid.", "Paid. Signed."
    result = (await run(model, *script, tools=[lookup], hooks=table))[-1]

    assert "It rains." in model.requests[0]
    assert model.requests[1].tool_results[0].text == "B7 was paid by card ****"
    assert "Sign it." in model.requests[2]
    assert result.result == "Paid. Signed."


async def test_hook_allows_without_asking(model):
    allow = on("PreToolUse", lambda _: hooks.PreToolUseOutput(permission_decision="allow"))
    await sent(model, write(model.cwd / "file"), hooks=allow)
    assert (model.cwd / "file").exists()


async def test_event_that_a_cli_never_sends_is_refused(model, every_cli):
    seen = []
    table = on("PostToolBatch", seen.append)
    if at_least(every_cli, "2.1.248"):
        await run(model, bash("true"), hooks=table)
        assert seen[0].tool_calls[0]["tool_name"] == "Bash"
    else:
        with pytest.raises(UnsupportedCapabilityError, match="PostToolBatch"):
            await run(model, hooks=table)
