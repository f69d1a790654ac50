"""A steer that the hooks still have when the CLI would end its turn."""

import anyio
import pytest

from claude_agent import Client, HookMatcher
from claude_agent.stores import InMemorySessionStore
from claude_agent.testing import Pause
from tests.contract.marks import shows
from tests.support.surface import bash, say

STEER = "Leave it"


def slow_to_judge(get_client, output=None):
    """Hooks that answer about the steer only once the CLI has had time to end its turn."""

    async def judge(submitted):
        if submitted.prompt != STEER:
            return None
        for _ in range(30):
            await get_client().get_context_usage()
        return output

    return {"UserPromptSubmit": [HookMatcher(hooks=[judge])]}


@shows(using="steer UserPromptSubmit")
async def test_a_slow_hook_does_not_lose_a_steer(model):
    model.add(["Here ", pause := Pause(), "it is."], "Left")
    async with Client(model.options(hooks=slow_to_judge(lambda: client))) as client:
        turn = await client.query("Go")
        await pause.reached()
        await turn.steer(STEER)
        pause.release()
        assert (await turn.result()).result == "Left"
    assert STEER in model.requests[1]


@shows(using="steer UserPromptSubmit interrupt")
async def test_an_interrupt_does_not_wait_for_a_steers_hook(model):
    has_waited = anyio.Event()

    async def hang(submitted):
        if submitted.prompt == STEER:
            has_waited.set()
            await anyio.sleep_forever()

    model.add(["Here ", pause := Pause(), "it is."], "Next")
    hooks = slow_to_judge(lambda: client)
    hooks["UserPromptSubmit"].append(HookMatcher(hooks=[hang]))
    async with Client(model.options(hooks=hooks)) as client:
        turn = await client.query("Go")
        await pause.reached()
        await turn.steer(STEER)
        pause.release()
        await has_waited.wait()
        await turn.interrupt()
        await turn.result()
        assert (await say(client, "Go on")).result == "Next"
    assert len(model.requests) == 2


@shows(using="steer UserPromptSubmit require_approval")
@pytest.mark.parametrize("before", [[], [bash("true")]], ids=["alone", "after a call"])
@pytest.mark.parametrize("is_blocked", [False, True], ids=["passed", "blocked"])
async def test_a_steer_is_judged_before_a_call_is_left_waiting(model, program, before, is_blocked):
    async def steer_and_hold(name, arguments):
        if is_held := arguments["command"] != "true":
            await turn.steer(STEER)
        return is_held

    model.add([*before, bash("touch held")], "Left")
    options = model.options(
        session_store=InMemorySessionStore(),
        require_approval=[steer_and_hold],
        hooks=slow_to_judge(lambda: client, {"decision": "block"} if is_blocked else None),
    )
    async with Client(options) as client:
        turn = await client.query("Go")
        result = await turn.result()
    assert not (model.cwd / "held").exists()
    if is_blocked and program.does("takes a steer as a prompt before it is judged"):
        assert (result.termination_reason, result.pending) == ("blocked", None)
    elif is_blocked:
        assert result.termination_reason == "awaiting_approval" and result.pending
    else:
        assert (result.result, result.pending) == ("Left", None)
        assert STEER in model.requests[1]
