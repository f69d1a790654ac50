"""What may run: modes, rules, callbacks, hooks and policies."""

import os

from claude_agent import (
    Client,
    HookMatcher,
    PermissionResultAllow,
    PermissionResultDeny,
    PermissionUpdate,
    Policy,
    ProcessError,
    ToolsPreset,
    query,
    tool,
)
from claude_agent.testing import ToolCall
from tests.contract.marks import shows
from tests.support.faults import write
from tests.support.needs import needs_sandbox
from tests.support.surface import bash, on, say


def files(model):
    return sorted(path.name for path in model.cwd.iterdir())


@shows(
    "can_use_tool allowed_tools disallowed_tools permission_mode set_permission_mode add_dirs",
    using="python_tools",
)
async def test_what_is_asked_about_runs_only_if_it_is_allowed(model, program):
    """This much holds even on a program that runs some calls unasked."""
    asked = []

    @tool
    def refund() -> None:
        """Refund an order."""

    def permit(name, given, context):
        asked.append(given.get("command") or given["file_path"])
        if "broken" in asked[-1]:
            raise RuntimeError("The guard broke.")
        return PermissionResultAllow() if "allowed" in asked[-1] else PermissionResultDeny()

    (added := model.cwd.parent / "added").mkdir()
    commands = ["sh -c '> allowed'", "sh -c '> denied'", "sh -c '> broken'"]
    model.add(*map(bash, commands), bash("mkfifo ruled"), write(model.cwd / "edited"))
    model.add(write(added / "beside"), "Done.")
    options = model.options(
        tools=["Bash", "Write", refund],
        can_use_tool=permit,
        allowed_tools=["Bash(mkfifo:*)"],
        disallowed_tools=["refund"],
        permission_mode="acceptEdits",
        add_dirs=[added],
    )
    async with Client(options) as client:
        await say(client)
        assert asked == commands
        await client.set_permission_mode("default")
        model.add(write(model.cwd / "late"), "Done.")
        await say(client)

    assert asked[3:] == [str(model.cwd / "late")]
    assert (files(model), (added / "beside").exists()) == (["allowed", "edited", "ruled"], True)
    assert program.spelling("mcp__local__refund") not in model.requests[0].tools


@shows("can_use_tool set_permission_mode", using="tool_gate")
async def test_default_mode_asks_about_changes_and_about_the_outside(model, program, tmp_path):
    asked = []

    def refuse(name, arguments, context):
        asked.append((name, arguments.get("command") or arguments["file_path"]))
        return PermissionResultDeny(message="Not today.")

    (model.cwd / "notes").write_text("Inside.")
    (outside := tmp_path / "outside").write_text("The private text.")
    (model.cwd / "link").symlink_to(outside)
    free = [ToolCall("Read", {"file_path": str(model.cwd / "notes")}), bash("ls"), bash("echo a")]
    model.add(*free, ToolCall("Read", {"file_path": str(outside)}), bash(f"cat {outside}"))
    model.add(bash("cat link"), bash("touch a"), bash("echo a > b"), write("c"), "Done.")
    async with Client(model.options(can_use_tool=refuse)) as client:
        result = await say(client)
        assert asked == [
            ("Read", str(outside)),
            ("Bash", f"cat {outside}"),
            ("Bash", "cat link"),
            ("Bash", "touch a"),
            ("Bash", "echo a > b"),
            ("Write", str(model.cwd / "c")),
        ]
        assert [denial.tool_name for denial in result.permission_denials] == [n for n, _ in asked]
        assert "Inside." in model.requests[1].tool_results[0].text
        told = "Not today" if program.does("drops the last full stop of a denial") else "Not today."
        assert model.requests[-1].tool_results[0].text == told
        assert "The private text." not in model.requests[-1]

        asked.clear()
        await client.set_permission_mode("acceptEdits")
        model.add(write(model.cwd / "d"), write(model.cwd / ".git/config"), "Done.")
        await say(client)
        await client.set_permission_mode("dontAsk")
        model.add(write(model.cwd / "e"), "Done.")
        await say(client)
    assert asked == [("Write", str(model.cwd / ".git/config"))]
    assert files(model) == ["d", "link", "notes"]


@shows("allowed_tools disallowed_tools", using="tool_gate")
async def test_rules(model):
    (model.cwd / "keep").touch()
    (model.cwd / ".env").write_text("The private text.")
    (model.home / "notes").write_text("The private text.")
    model.add(
        bash("mkdir made && ls"),
        bash("mkdir a; touch b"),
        bash("mkdir $(touch c)"),
        bash("true && rm keep"),
        ToolCall("Read", {"file_path": str(model.cwd / ".env")}),
        bash("cat .env"),
        bash(f"cd {model.home} && cat notes"),
        bash("echo a | tee made/lock"),
        write(model.cwd / "made/.git/config"),
        write(model.cwd / "made/fine.txt"),
        write(model.cwd / "made/../stray.txt"),
        "Done.",
    )
    options = model.options(
        allowed_tools=["Bash(mkdir:*)", "Bash(rm:*)", "Bash(cd:*)", "Bash(tee:*)", "Edit(made/**)"],
        disallowed_tools=["Bash(rm:*)", "Read(./.env)", "Edit(made/lock)", "WebFetch"],
    )
    await query("Go", options).result()

    assert files(model) == [".env", "keep", "made"]
    assert [path.name for path in (model.cwd / "made").iterdir()] == ["fine.txt"]
    assert "The private text." not in model.requests[-1]


@shows("permission_mode add_dirs", using="tool_gate allowed_tools")
async def test_calls_of_one_reply_are_checked_and_run_in_order(model, program, tmp_path):
    (model.home / "added").mkdir()
    calls = [bash(f"ln -s {tmp_path} link"), write(model.cwd / "link/a")]
    calls += [write(model.home / "added/b"), bash(f"cat {model.home}/added/b")]
    model.add(program.in_order(*calls), "Done.")
    options = model.options(
        allowed_tools=["Bash"], permission_mode="acceptEdits", add_dirs=[model.home / "added"]
    )
    await query("Go", options).result()

    assert [heard.is_error for heard in model.requests[1].tool_results] == [
        False,
        True,
        False,
        False,
    ]
    assert not (tmp_path / "a").exists()


@shows("can_use_tool", using="tool_gate")
async def test_permission_callback_edits_remembers_and_interrupts(model, program):
    asked = []

    def permit(name, arguments, context):
        asked.append(name)
        if name == "Bash":
            return PermissionResultDeny(interrupt=True)
        remember = PermissionUpdate(type="setMode", mode="acceptEdits")
        edited = arguments | {"content": "one two"}
        return PermissionResultAllow(updated_input=edited, updated_permissions=[remember])

    path = str(model.cwd / "a")
    edit = ToolCall("Edit", {"file_path": path, "old_string": "two", "new_string": "three"})
    model.add(write(path), ToolCall("Read", {"file_path": path}), edit, bash("./run"), "Too late.")
    result = await query("Go", model.options(can_use_tool=permit)).result()

    assert asked == ["Write", "Bash"]
    end = "\n" if program.does("ends each file with a newline") else ""
    assert (model.cwd / "a").read_text() == f"one three{end}"
    assert (result.termination_reason, len(model.requests)) == ("interrupted", 4)


@shows("hooks UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure PostToolBatch Stop")
async def test_hooks(model):
    seen = []

    def hook(event, matcher=None, **specific):
        def record(said):
            seen.append((event, getattr(said, "tool_name", None)))
            return {"hookSpecificOutput": specific} if specific else None

        return [HookMatcher(matcher=matcher, hooks=[record])]

    def insist(said):
        return None if said.stop_hook_active else {"decision": "block", "reason": "Check again."}

    hooks = {
        "UserPromptSubmit": hook("prompt", additionalContext="It is Tuesday."),
        "PreToolUse": hook(
            "before", "Bash", permissionDecision="allow", updatedInput={"command": "touch b"}
        ),
        "PostToolUse": hook("after", "^Ba", additionalContext="Well done."),
        "PostToolUseFailure": hook("failed"),
        "PostToolBatch": hook("batch"),
        "Stop": [HookMatcher(hooks=[insist])],
    }
    missing = ToolCall("Read", {"file_path": str(model.cwd / "missing")})
    model.add(bash("touch a"), missing, "Done.", "Checked.")
    result = await query("Go", model.options(hooks=hooks)).result()

    first, second = [("before", "Bash"), ("after", "Bash")], [("failed", "Read")]
    assert seen == [("prompt", None), *first, ("batch", None), *second, ("batch", None)]
    assert files(model) == ["b"]
    assert "It is Tuesday." in model.requests[0]
    assert "Well done." in model.requests[1]
    assert "Check again." in model.requests[3]
    assert result.result == "Checked."


@shows("policy", using="python_tools can_use_tool")
async def test_policy(model):
    asked, refunded = [], []

    @tool
    def refund(order: str) -> None:
        """Refund an order."""
        refunded.append(order)

    def person(name, given, context):
        asked.append(given.get("command") or given["order"])
        return PermissionResultAllow() if "command" in given else PermissionResultDeny()

    (model.cwd / "keep").touch()
    model.add(write(model.cwd / "made"), write(model.cwd / "locked"), bash("mkdir folder"))
    model.add(bash("true && rm keep"), bash("touch asked"), ToolCall("refund", {"order": "A12"}))
    model.add("Done.")
    policy = Policy(
        allow=["Edit(./**)", "Bash(mkdir:*)"], ask=["refund"], deny=["Bash(rm:*)", "Edit(./locked)"]
    )
    options = model.options(tools=[ToolsPreset(), refund], policy=policy, can_use_tool=person)
    await query("Go", options).result()

    assert (asked, refunded) == (["touch asked", "A12"], [])
    assert files(model) == ["asked", "folder", "keep", "made"]


@shows("ask_every_tool", optional="PermissionRequest")
async def test_every_call_is_asked_about_and_a_guard_that_raises_denies(model, program):
    asked, requested = [], []

    def permit(name, given, context):
        asked.append(given["command"])
        if "touch" in given["command"]:
            raise RuntimeError("The guard broke.")
        return PermissionResultAllow()

    def note(request):
        requested.append(request.tool_input["command"])

    model.add(bash("echo heron"), bash("touch a"), "Done.")
    hooks = on("PermissionRequest", note) if program.has("PermissionRequest") else {}
    await query("Go", model.options(can_use_tool=permit, ask_every_tool=True, hooks=hooks)).result()

    assert (asked, files(model)) == (["echo heron", "touch a"], [])
    assert requested == (asked if hooks else [])
    assert "heron" in model.requests[1].tool_results[0].text


@shows("allow_dangerously_skip_permissions", using="permission_mode disallowed_tools")
async def test_bypassing_runs_all_but_what_is_denied(model):
    model.add(bash("touch a"), write(model.cwd / "b"), "Done.")
    options = model.options(
        permission_mode="bypassPermissions",
        allow_dangerously_skip_permissions=True,
        disallowed_tools=["Write"],
    )
    try:
        await query("Go", options).result()
    except ProcessError as error:  # A program may refuse that mode to root.
        assert os.geteuid() == 0 and "cannot be used with root" in str(error)
        assert model.requests == []
    else:
        assert files(model) == ["a"]


@needs_sandbox
@shows("sandbox", using="allowed_tools")
async def test_sandbox_stops_a_write_outside_its_folder(model):
    outside = model.home / "outside"
    model.add(bash(f"echo a > inside; echo b > {outside}"), "Done.")
    await query("Go", model.options(sandbox={}, allowed_tools=["Bash"])).result()
    assert "Read-only file system" in model.requests[1].tool_results[0].text
    assert ((model.cwd / "inside").exists(), outside.exists()) == (True, False)
