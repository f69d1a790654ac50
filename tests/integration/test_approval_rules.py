"""`require_approval` with rules, and with a function of the call."""

import pytest

from claude_agent import Approve, OptionsValidationError, query, resume_approval
from claude_agent.stores import InMemorySessionStore
from claude_agent.testing import ToolCall


def bash(command):
    return ToolCall("Bash", {"command": command})


def holding(model, *held):
    store = InMemorySessionStore()
    return model.options(session_store=store, allowed_tools=["Bash"], require_approval=held)


def files(model):
    return sorted(path.name for path in model.cwd.iterdir())


async def test_a_rule_holds_what_it_matches_and_what_it_cannot_understand(model):
    model.add(bash("touch a"), bash("env mkdir b"), bash("$(echo mkdir) c"), "Done.")
    options = holding(model, "Bash(mkdir:*)")
    first = await query("Go", options).result()
    assert (first.pending.tool_input["command"], files(model)) == ("env mkdir b", ["a"])
    # The turn goes on under the rule that it began with.
    without = options.replace(require_approval=[])
    second = await resume_approval(first.pending, Approve(), without).result()
    assert (second.pending.tool_input["command"], files(model)) == ("$(echo mkdir) c", ["a", "b"])


async def test_a_function_picks_the_calls_and_fails_closed(model):
    async def is_risky(tool_name, tool_input):
        return {"touch a": False, "touch b": None, "touch d": True}[tool_input["command"]]

    model.add(*(bash(f"touch {name}") for name in "abcd"), "Done.")
    options = holding(model, is_risky)
    pending = (await query("Go", options).result()).pending
    assert (pending.tool_input["command"], files(model)) == ("touch d", ["a"])
    with pytest.raises(OptionsValidationError, match="the function that the turn began with"):
        await resume_approval(pending, Approve(), options.replace(require_approval=[])).result()
    assert (await resume_approval(pending, Approve(), options).result()).success
    assert files(model) == ["a", "d"]
