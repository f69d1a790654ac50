"""Where a `Policy` meets what only Claude Code has: subagents, its own rules, and approvals."""

import pytest

from claude_agent import Agent, Approve, Policy, query, resume_approval
from claude_agent.stores import InMemorySessionStore
from claude_agent.testing import ToolCall


def bash(command):
    return ToolCall("Bash", {"command": command})


def files(model):
    return sorted(file.name for file in model.cwd.iterdir())


@pytest.mark.since("2.1.104")
async def test_policy_sees_a_subagents_calls(model, every_cli):
    task = {"description": "Help", "prompt": "Help", "subagent_type": "general-purpose"}
    model.add(ToolCall("Agent", task | {"run_in_background": False}, id="toolu_helper"))
    model.add(bash("touch a"), bash("touch b"), "Helped.", "Done.")
    policy = Policy(allow=["Agent", "Bash(touch:*)"], deny=["Bash(touch b)"])
    async with query("Go", model.options(policy=policy)) as turn:
        made = [event async for event in turn.events() if event.type == "policy_decision"]
    assert [event.decision for event in made] == ["allow", "allow", "deny"]
    assert files(model) == ["a"]
    if every_cli == "2.1.358":
        assert made[-1].parent_tool_use_id == "toolu_helper"


@pytest.mark.since("2.1.104")
async def test_policy_cannot_allow_what_the_clis_own_rules_deny(model, every_cli):
    model.add(bash("touch a"), bash("touch b"), bash("touch c"), "Done.")
    options = model.options(
        policy=Policy(allow=["Bash"]),
        disallowed_tools=["Bash(touch a)"],
        settings={"permissions": {"deny": ["Bash(touch b)"]}},
    )
    await query("Go", options).result()
    assert files(model) == ["c"]


async def test_with_a_store_asking_is_a_durable_approval(model):
    unsure = ToolCall("StructuredOutput", {"decision": "unsure", "reason": "Who knows."})
    model.add(bash("touch a"), unsure, bash("touch b"), unsure, "Done.")
    policy = Policy(deny=["Bash(rm:*)"], reviewer=Agent("reviewer", options=model.options()))
    options = model.options(policy=policy, session_store=InMemorySessionStore())
    first = await query("Go", options).result()
    assert (first.termination_reason, files(model)) == ("awaiting_approval", [])
    assert first.pending.tool_input == {"command": "touch a"}

    second = await resume_approval(first.pending, Approve(), options).result()
    assert (second.pending.tool_input, files(model)) == ({"command": "touch b"}, ["a"])

    changed = Approve(updated_input={"command": "rm a"})
    assert (await resume_approval(second.pending, changed, options).result()).success
    assert (files(model), len(model.requests)) == (["a"], 5)


async def test_allowed_tools_beside_a_policy_gives_a_warning(model):
    model.add(bash("touch a"), "Done.")
    with pytest.warns(UserWarning, match="allowed_tools: the policy decides"):
        await query("Go", model.options(policy=Policy(), allowed_tools=["Bash"])).result()
    assert files(model) == []


async def test_command_that_a_policy_holds_runs_where_the_shell_was(model):
    (model.cwd / "inner").mkdir()
    model.add(bash("cd inner"), bash("touch a"), "Done.")
    policy = Policy(allow=["Bash(cd:*)"])
    options = model.options(policy=policy, session_store=InMemorySessionStore())
    held = await query("Go", options).result()
    assert held.pending.tool_input == {"command": "cd ./inner || exit; touch a"}
    await resume_approval(held.pending, Approve(), options).result()
    assert (model.cwd / "inner" / "a").exists()
