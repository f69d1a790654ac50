"""Every call of Codex's passes the gate, whatever shape it has and whatever the config says."""

import json
import sys
from dataclasses import replace

import pytest

from claude_agent import (
    CLIConnectionError,
    Client,
    PermissionResultAllow,
    Policy,
    UserMessage,
    query,
    tool,
)
from claude_agent.hooks import PostToolUseOutput, PreToolUseOutput
from claude_agent.testing import ToolCall
from tests.support.codex import CODE_MODE, configure, every_shape, files, heard, patch
from tests.support.needs import needs_sandbox
from tests.support.surface import DESK, bash, on, read, run, save, say, write

pytestmark = pytest.mark.anyio


@pytest.fixture
def backend():
    return "codex"


@every_shape
async def test_one_policy_holds_in_each_shape_and_after_a_resume_and_a_fork(model, shape):
    ran = []

    @tool
    def note(text: str) -> str:
        ran.append(text)
        return "Noted."

    save(model.cwd / ".env", "The private text.")
    policy = Policy(
        allow=["Bash(touch:*)", "Edit(./src/**)", "Read(./**)", "note"],
        deny=["Read(./.env)", "mcp__front-desk__whoami"],
        otherwise="deny",
    )
    options = model.options(
        model=shape,
        policy=policy,
        tools=["Bash", "Read", "Write", "Edit", note],
        mcp_servers={"front-desk": DESK},
    )
    edit = ToolCall("Edit", {"file_path": "src/a", "old_string": "tex", "new_string": "nex"})
    model.add(write("src/a"), edit, ToolCall("note", {"text": "one"}), read(".env"))
    model.add(ToolCall("mcp__front-desk__whoami"), bash("touch src/b"), "Done.")
    first = await query("Go", options).result()
    denied = [(each.tool_name, each.tool_input) for each in first.permission_denials]
    assert denied == [
        ("Read", {"file_path": str(model.cwd / ".env")}),
        ("mcp__front-desk__whoami", {}),
    ]

    for forks in (False, True):
        model.add([write("out"), bash("mkdir made")], "Done.")
        later = options.replace(resume=first.session_id, fork_session=forks, mcp_servers={})
        result = await query("Again", later).result()
        assert sorted(each.tool_name for each in result.permission_denials) == ["Bash", "Write"]
    assert files(model) == {".env": "The private text.", "src/a": "next\n", "src/b": ""}
    assert (ran, "The private text." in model.requests[-1]) == (["one"], False)


async def test_patch_is_judged_file_by_file_and_applied_whole_or_not_at_all(model):
    asked = []

    def permit(name, given, context):
        asked.append((name, given))
        changed = {"new_string": "uno\n@@\ntres"} if given.get("old_string") == "1\n@@\n3" else {}
        return PermissionResultAllow(updated_input=given | changed)

    for name in ("a", "b", "c"):
        save(model.cwd / name, "1\n2\n3\n")
    a, b, c, d = (str(model.cwd / name) for name in "abcd")
    edits = ["*** Update File: a", "@@", "-1", "+one", "@@", "-3", "+three", "*** Delete File: b"]
    move = ["*** Update File: c", "*** Move to: d", "@@", "-2", "+two"]
    options = model.options(model="gpt-5.5", can_use_tool=permit, disallowed_tools=["Edit(lock)"])
    async with Client(options) as client:
        model.add(patch(*edits, *move), "Done.")
        await say(client)
        assert asked == [
            ("Edit", {"file_path": a, "old_string": "1\n@@\n3", "new_string": "one\n@@\nthree"}),
            ("Write", {"file_path": b, "content": "", "delete": True}),
            ("Edit", {"file_path": c, "old_string": "2", "new_string": "two", "moved_to": d}),
            ("Write", {"file_path": d, "content": "two", "moved_from": c}),
        ]
        inner = patch("*** Add File: ../lock", "+x").input["input"]
        model.add(
            patch("*** Add File: fine", "+x", "*** Add File: lock", "+x"),
            patch("*** Update File: a", "*** Move to: lock", "@@", "-2", "+x"),
            patch("*** Add File: fine", "+x", "  *** Add File: lock", "+x"),
            bash("mkdir sub"),
            bash(f"cd sub && apply_patch <<'EOF'\n{inner}\nEOF"),
            "Done.",
        )
        await say(client)
    assert files(model) == {"a": "uno\n2\ntres\n", "d": "1\ntwo\n3\n"}


async def test_command_is_judged_in_its_folder_and_runs_as_it_was_written(model):
    save(model.cwd / "keys/id", "The private text.")
    odd = """printf '%s' "$((1+1)) \\$ \\" `echo é` !" '^\\n' sk-abcdefghijklmnopqrstuvwx > out"""
    elsewhere = ToolCall("exec_command", {"cmd": "cat id", "workdir": "keys"})
    policy = Policy(allow=["Bash"], deny=["Read(./keys/**)"])
    await run(model, elsewhere, "Done.", policy=policy)
    assert "The private text." not in model.requests[-1]
    await run(model, bash(odd), "Done.", allowed_tools=["Bash"])
    assert files(model)["out"] == '2 $ " é !^\\nsk-abcdefghijklmnopqrstuvwx'


@pytest.mark.parametrize("shape", ["unknown", CODE_MODE])
async def test_hooks_change_a_command_and_withhold_its_output(model, shape):
    def change(event, *_):
        return PreToolUseOutput(updated_input={"command": "echo $((6*7))0123 | tee out"})

    def withhold(event, *_):
        assert event.tool_response == [{"type": "text", "text": "420123\n"}]
        return PostToolUseOutput(updated_tool_output="Withheld.")

    hooks = on("PreToolUse", change) | on("PostToolUse", withhold)
    model.add(bash("touch never"), "Done.")
    options = model.options(model=shape, hooks=hooks, allowed_tools=["Bash"])
    (result,) = [m.tool_results[0] async for m in query("Go", options) if type(m) is UserMessage]
    assert (files(model), result.text) == ({"out": "420123\n"}, "Withheld.")
    assert "Withheld." in model.requests[-1] and "420123" not in model.requests[-1]


async def test_project_is_not_trusted_unless_asked_and_the_config_is_left_alone(model):
    starts = json.dumps(["-c", f"open({str(model.home / 'started')!r}, 'w')"])
    project = f"features.hooks = false\n[mcp_servers.own]\ncommand = {sys.executable!r}\n"
    save(model.cwd / ".codex/config.toml", f"{project}args = {starts}")
    save(model.cwd / ".codex/rules/all.rules", 'prefix_rule(pattern=["touch"], decision="allow")')
    save(model.cwd / ".git/HEAD", "ref: refs/heads/main")
    save(model.cwd / "AGENTS.md", "Speak like a pirate.")
    skill = "---\nname: knots\ndescription: Of hitches.\n---\nTie a bowline."
    save(model.cwd / ".agents/skills/knots/SKILL.md", skill)
    (inner := model.cwd / "inner").mkdir()
    config = configure(model, trusting := f'[projects."{model.cwd}"]\ntrust_level = "trusted"\n')

    await run(model, bash("touch made"), "Done.", prompt="Use $knots", cwd=inner)
    assert not any(words in model.requests[-1] for words in ("pirate", "hitches", "bowline"))
    assert ((model.home / "started").exists(), config.read_text()) == (False, trusting)

    config.write_text("")
    await run(model, bash("touch made"), "Done.", cwd=inner, setting_sources=["user", "project"])
    assert "pirate" in model.requests[-1] and "hitches" in model.requests[-1]
    assert (config.read_text(), list(inner.iterdir())) == ("", [])


async def test_session_does_not_start_if_its_hook_is_missing(model):
    def without_hooks(launch):
        return replace(launch, argv=[*launch.argv, "-c", "features.hooks=false"])

    with pytest.raises(CLIConnectionError, match="did not take up the SDK's PreToolUse hook"):
        await query("Go", model.options(spawn=without_hooks)).result()
    assert model.requests == []


async def test_users_own_server_is_guarded_or_left_out(model):
    server = f"command = {DESK['command']!r}\nargs = {json.dumps(DESK['args'])}"
    configure(model, f"[mcp_servers.my-desk]\nrequired = true\n{server}\n")
    calls = [ToolCall("mcp__my-desk__decide"), ToolCall("mcp__my-desk__whoami")]
    model.add(calls, "Done.")
    result = await query("Go", model.options(allowed_tools=["mcp__my-desk__whoami"])).result()
    assert [each.tool_name for each in result.permission_denials] == ["mcp__my-desk__decide"]
    assert "pid" in heard(model)

    await run(model, "Done.", strict_mcp_config=True)
    assert not any("desk" in name for name in model.requests[-1].tools)


@needs_sandbox
async def test_sandbox_holds_although_the_gate_allows(model):
    (added := model.home / "added").mkdir()
    beyond = {"sandbox_permissions": "require_escalated", "justification": "Please."}
    await run(
        model,
        bash(f"touch inside {added}/a {model.home}/b; rm -rf gone"),
        ToolCall("exec_command", {"cmd": f"touch {model.home}/c", **beyond}),
        write("patched"),
        "Done.",
        sandbox={"filesystem": {"allow_write": [str(added)]}},
        allowed_tools=["Write"],
    )
    assert (files(model), (added / "a").exists()) == ({"inside": "", "patched": "text\n"}, True)
    assert not (model.home / "b").exists() and not (model.home / "c").exists()
