"""Durable approvals on pi: the tests that hold on Claude Code, and what is pi's own."""

# ruff: noqa: F401, F811
import anyio
import pytest

from claude_agent import (
    ApprovalError,
    Approve,
    Client,
    HookMatcher,
    Policy,
    Reject,
    query,
    resume_approval,
    tool,
)
from claude_agent.hooks import PostToolUseOutput
from claude_agent.stores import History
from claude_agent.testing import ToolCall
from tests.integration import test_approvals as shared
from tests.integration.test_approvals import (
    hold,
    options,
    runs,
    store,
    test_approved_call_runs_once,
    test_client_that_connected_before_the_decision_is_out_of_date,
    test_hook_can_still_deny_an_approved_call,
    test_pattern_holds_every_tool_but_not_the_typed_answer,
    test_the_four_decisions_in_one_turn,
    test_what_runs_is_what_the_person_saw,
    touch,
)
from tests.support.pi import once

pytestmark = once


async def test_calls_with_one_id_are_decided_one_by_one(model, options, store):
    model.strict = False  # Anthropic's API is not among those that repeat an id.
    await shared.test_calls_with_one_id_are_decided_one_by_one(model, options, store)


@pytest.mark.parametrize("api", ["anthropic", "openai-chat", "openai-responses"])
async def test_the_model_reads_one_result_for_each_call_and_nothing_else(model, store, api):
    redact = HookMatcher(hooks=[lambda _: PostToolUseOutput(updated_tool_output="[seen]")])
    options = model.options(
        provider=model.provider(api),
        session_store=store,
        policy=Policy(allow=["Bash"], ask=["Bash(touch:*)"]),
        hooks={"PostToolUse": [redact]},
    )
    lines = ("echo first", "touch held", "echo last > last")
    model.add([ToolCall("Bash", {"command": line}) for line in lines], "Done", "Yes")
    turn = query("Go", options)
    events = [event.type async for event in turn.events()]
    pending = (await turn.result()).pending
    assert pending.tool_input == {"command": "touch held"} and "approval_asked" in events
    assert (runs(model), len(model.requests)) == ({}, 1)

    turn = resume_approval(pending, Approve(), options)
    events = [event.type async for event in turn.events()]
    assert ((await turn.result()).result, runs(model)) == ("Done", {"held": 0})
    assert events.count("tool_finished") == 1
    results = sorted(result.text[:17] for result in model.requests[1].tool_results)
    assert results == ["This call has not", "[seen]", "[seen]"]

    await query("Did it run?", options.replace(resume=pending.session_id)).result()
    assert "needs a person's approval" not in model.requests[2]
    assert "No result provided" not in model.requests[2]
    assert len(await History(store).get_session_tree(pending.session_id)) == 1


async def test_only_resume_approval_runs_a_held_call(model, options, store):
    pending = await hold(model, options)
    stored = options.replace(require_approval=[], resume=pending.session_id)
    for attempt in (stored.replace(session_store=None), stored.replace(fork_session=True)):
        assert (await query("Next", attempt).result()).result == "OK"
    with pytest.raises(ApprovalError, match="did not take up"):
        await resume_approval(pending, Approve(), options.replace(tools=["Read"])).result()
    assert (runs(model), await pending.status(store)) == ({}, "failed")


async def test_an_interrupt_stops_the_approved_call_and_asks_the_model_nothing(model, options):
    began = anyio.Event()

    @tool
    async def wait() -> str:
        began.set()
        await anyio.sleep_forever()

    options = options.replace(tools=[wait], require_approval=["wait"])
    turn = resume_approval(await hold(model, options, ToolCall("wait")), Approve(), options)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(turn.result)
        await began.wait()
        await turn.interrupt()
    assert ((await turn.result()).termination_reason, len(model.requests)) == ("interrupted", 1)


async def test_a_steer_drops_the_call_that_was_about_to_be_held(model, options):
    async def steer(name, arguments):
        await turn.steer("Leave it")
        await client.get_context_usage()  # pi has now queued the steer.
        return True

    model.add(touch("a"), "Left")
    async with Client(options.replace(require_approval=[steer])) as client:
        turn = await client.query("Go")
        result = await turn.result()
    assert (result.result, result.pending, runs(model)) == ("Left", None, {})
    assert "Leave it" in model.requests[1]
