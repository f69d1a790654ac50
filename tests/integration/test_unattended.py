"""Plans, and loops that only Claude Code can have."""

import json
import re

import pytest
from pydantic import BaseModel

from claude_agent import (
    Client,
    OptionsValidationError,
    PermissionResultAllow,
    Policy,
    Pool,
    compat,
    query,
)
from claude_agent.testing import ToolCall
from tests.support.clis import PINNED

WRITE = ToolCall("Write", {"file_path": "a", "content": "a"})


class Estimate(BaseModel):
    hours: int


def planning(plan, version=PINNED):
    """The CLI tells the model of a file to write its plan in. The oldest takes it as input."""

    def write(request):
        file = re.search(r'/[^ "]*/plans/[\w-]+\.md', json.dumps(request.body))[0]
        return ToolCall("Write", {"file_path": file, "content": plan})

    if version == "2.0.1":
        return [ToolCall("ExitPlanMode", {"plan": plan})]
    return [write, ToolCall("ExitPlanMode")]


async def test_plan_goes_back_to_the_caller_who_can_have_it_carried_out(model, every_cli):
    model.add(*(steps := planning("1. Write a.", every_cli)))
    model.add(ToolCall("Write", {"file_path": str(model.cwd / "a"), "content": "a"}), "OK")
    async with Client(model.options(permission_mode="plan")) as client:
        result = await (await client.query("Plan it")).result()
        assert (result.termination_reason, result.success) == ("plan_ready", True)
        assert result.plan == result.result == "1. Write a."
        assert (result.permission_denials, len(model.requests)) == ([], len(steps))
        await client.set_permission_mode("acceptEdits")
        done = await (await client.query("Do it")).result()
    assert (done.termination_reason, done.plan) == ("completed", None)
    assert (model.cwd / "a").exists()


async def test_policy_lets_the_plan_be_written_and_nothing_else(model):
    model.add(WRITE, *planning("From the file."))
    result = await query(
        "Plan", model.options(permission_mode="plan", policy=Policy.coding())
    ).result()
    assert (result.termination_reason, result.plan) == ("plan_ready", "From the file.")
    assert not (model.cwd / "a").exists()


async def test_plan_with_typed_output_has_both(model):
    model.add(*planning("1. Write a."), ToolCall("StructuredOutput", {"hours": 2}))
    options = model.options(permission_mode="plan")
    result = await query("Plan it", options, output_type=Estimate).result()
    assert (result.termination_reason, result.plan) == ("plan_ready", "1. Write a.")
    assert result.output == Estimate(hours=2)


async def test_check_judges_a_plan(model):
    def has_tests(result):
        return None if "Test" in result.plan else "It has no tests."

    model.add(*planning("1. Write a."), *planning("1. Write a. 2. Test it."))
    result = await query("Plan it", model.options(permission_mode="plan", check=has_tests)).result()
    assert (result.termination_reason, result.plan) == ("plan_ready", "1. Write a. 2. Test it.")


async def test_a_checkpoint_restores_a_plan_but_not_as_the_work(model, tmp_path):
    async def run(mode):
        async with Pool(model.options(permission_mode=mode), size=1) as pool:
            return await pool.map(["Upgrade"], checkpoint=tmp_path / "plans.jsonl")

    model.add(*planning("1. Write a."))
    await run("plan")
    [item] = await run("plan")
    assert item.restored
    assert (item.result.termination_reason, item.result.plan) == ("plan_ready", "1. Write a.")
    with pytest.raises(OptionsValidationError, match="another permission_mode"):
        await run("acceptEdits")


@pytest.mark.since("2.1.248")  # Older ones do not list what a hook has denied.
async def test_result_has_the_denials_of_each_attempt_at_a_check(model, every_cli):
    first, second = (ToolCall("Bash", {"command": f"touch {name}"}) for name in "ab")
    model.add(first, "One.", second, "Two.")
    options = model.options(check=lambda result: None if result.result == "Two." else "Again.")
    result = await query("Go", options.replace(policy=Policy())).result()
    denied = [denial.tool_input["command"] for denial in result.permission_denials]
    assert (result.success, denied) == (True, ["touch a", "touch b"])


async def test_plan_goes_to_a_callback_if_there_is_one(model):
    model.add(*planning("1. Write a."), "Done.")
    options = model.options(permission_mode="plan", can_use_tool=lambda *_: PermissionResultAllow())
    result = await query("Plan it", options).result()
    assert (result.termination_reason, result.result) == ("completed", "Done.")


async def test_model_gets_no_tool_for_questions_that_nobody_would_answer(model):
    model.add("The plan.")
    init, *_ = [message async for message in query("Plan", model.options(permission_mode="plan"))]
    assert {"ExitPlanMode", "AskUserQuestion"} & set(init.data["tools"]) == {"ExitPlanMode"}


async def test_compat_plans_in_text_as_the_official_sdk_does(model):
    model.add(ToolCall("ExitPlanMode"), "The plan.")
    env = dict(model.options().env)
    options = compat.ClaudeAgentOptions(permission_mode="plan", env=env, cwd=model.cwd)
    options = compat._options.translate(options).replace(inherit_env=False)
    assert (await query("Plan it", options).result()).result == "The plan."
    assert "No such tool" in model.requests[1].tool_results[0].text


@pytest.mark.since("2.1.248")
async def test_loop_in_a_subagent_ends_the_turn(model, every_cli):
    task = {"description": "Help", "prompt": "Help", "subagent_type": "general-purpose"}
    model.add(ToolCall("Agent", task | {"run_in_background": False}))
    model.default = ToolCall("Read", {"file_path": str(model.cwd / "missing")})
    result = await query("Go", model.options(max_repeated_failures=3)).result()
    assert (result.termination_reason, len(model.requests)) == ("repeated_tool_failure", 4)


@pytest.mark.since("2.1.248")
@pytest.mark.parametrize("call", [ToolCall("NoSuchTool"), ToolCall("Read", {"wrong": 1}), WRITE])
async def test_calls_that_never_start_count_as_failures(model, every_cli, call):
    model.default = call
    result = await query("Go", model.options(max_repeated_failures=3)).result()
    assert (result.termination_reason, len(model.requests)) == ("repeated_tool_failure", 3)
