"""What becomes of work in the background when a turn ends, or is stopped."""

from itertools import takewhile

import anyio
import pytest

from claude_agent import (
    Agent,
    Approve,
    Budget,
    Client,
    CredentialPool,
    PermissionResultAllow,
    Pool,
    ProcessError,
    ResultMessage,
    query,
    resume_approval,
)
from claude_agent._session import exchange
from claude_agent.stores import InMemorySessionStore
from claude_agent.testing import HttpError, Pause, ScriptedModel, Stop, ToolCall, Usage
from tests.support.costs import PRICED, costing
from tests.support.faults import eventually
from tests.support.surface import bash, say, sent

UNTIL_GO = "until [ -e go ]; do sleep 0.05; done; touch built"
SERVER = bash("sleep 600", description="Serve", run_in_background=True)
BASH = {"allowed_tools": ["Bash"]}


async def one_by_one(*prompts):
    for prompt in prompts:
        yield prompt


def subagent(prompt, background=True):
    task = {"description": "Work", "prompt": prompt, "subagent_type": "general-purpose"}
    return ToolCall("Agent", task | {"run_in_background": background})


def is_wake(request):
    """Whether all that is new since the model's last reply is that a task has ended."""
    news = str(list(takewhile(lambda each: each["role"] != "assistant", request.messages[::-1])))
    return "task-notification" in news and "'Next'" not in news


@pytest.mark.since("2.1.104")
@pytest.mark.parametrize("is_series", [False, True])
async def test_query_waits_for_a_background_command(model, every_cli, is_series):
    model.add(bash(UNTIL_GO, run_in_background=True), "Building.", "Built.")
    results = []
    prompt = one_by_one("Build") if is_series else "Build"
    turn = query(prompt, model.options(**BASH))
    async for message in turn:
        if getattr(message, "text", None) == "Building.":
            (model.cwd / "go").touch()
        results += [message] if isinstance(message, ResultMessage) else []
    assert (results[-1].result, results[-1].errors, results[-1].success) == ("Built.", [], True)
    assert (model.cwd / "built").exists()


async def test_pool_waits_for_a_command_that_the_cli_moved_to_the_background(model):
    def building(request):
        (model.cwd / "go").touch()
        return "Building."

    model.add(bash(UNTIL_GO, timeout=200), building, "Built.")
    async with Pool(model.options(**BASH), size=1) as pool:
        assert (await pool.query("Build").result()).result == "Built."
    assert (model.cwd / "built").exists()


async def test_command_of_one_prompt_does_not_hold_up_the_next_in_a_series(model):
    model.add(bash(UNTIL_GO, run_in_background=True), "Started.", bash("touch go"))
    model.default = "OK"
    assert (await query(one_by_one("Start", "Use it"), model.options(**BASH)).result()).success
    assert (model.cwd / "built").exists()


@pytest.mark.since("2.1.104")
@pytest.mark.parametrize("waits", [None, False])
async def test_command_that_outlasts_the_wait_is_named(model, every_cli, monkeypatch, waits):
    monkeypatch.setattr(exchange, "_COMMAND_LIMIT", 0.2 if waits is None else 600)
    model.add(SERVER, "Serving.")
    result = await query("Go", model.options(wait_for_background_agents=waits, **BASH)).result()
    assert (result.success, result.result, len(model.requests)) == (True, "Serving.", 2)
    assert result.errors == ["The background task 'Serve' had not finished, and was stopped."]


async def test_turn_timeout_ends_the_wait_for_a_command_and_is_no_failure(model):
    model.add(SERVER, "Serving.")
    result = await query("Go", model.options(turn_timeout=8, **BASH)).result()
    assert result.success
    assert "'Serve'" in result.errors[0]


async def test_interrupt_ends_the_wait_for_a_command(model):
    model.add(bash("sleep 600", run_in_background=True), "Serving.")
    async with query("Go", model.options(**BASH)) as turn:
        await anext(turn.text())
        await turn.interrupt()
        assert (await turn.result()).termination_reason == "interrupted"
    assert len(model.requests) == 2


async def test_turn_that_ends_at_a_limit_names_the_command_that_it_stops(model):
    model.add(SERVER, bash("true"))
    result = await query("Go", model.options(max_turns=2, **BASH)).result()
    assert result.termination_reason == "turn_limit"
    assert "'Serve'" in result.errors[-1]


async def test_change_of_key_names_the_command_that_ends_with_the_process(model):
    model.add(SERVER, HttpError(429, retry_after=50))
    model.default = "Serving."
    keys = CredentialPool(["first-key", "second-key"])
    options = model.options(provider=model.provider(), credentials=keys, **BASH)
    result = await query("Go", options).result()
    assert result.success
    assert ["'Serve'" in error for error in result.errors] == [True]


async def test_caller_hears_of_the_command_that_a_called_agent_left(model):
    with ScriptedModel([SERVER, "Serving."], strict=True) as inner:
        options = inner.options(wait_for_background_agents=False, **BASH)
        worker = Agent("worker", tools=["Bash"], options=options).as_tool()
        request = await sent(model, ToolCall("worker", {"task": "Serve"}), tools=[worker])
    assert "'Serve' had not finished" in request.tool_results[0].text


async def test_answer_stands_when_the_budget_refuses_a_wake(model):
    model.add(bash(UNTIL_GO, run_in_background=True), ["Building.", Usage(100_000, 0)])
    turn = query("Go", model.options(budget=Budget(usd=0.05), **BASH))
    await anext(turn.text())
    (model.cwd / "go").touch()
    result = await turn.result()
    assert (result.result, len(model.requests)) == ("Building.", 2)


async def test_only_a_session_that_goes_on_can_schedule_a_later_turn(model):
    def offered():
        return {tool["name"] for tool in model.requests[-1].body["tools"]} & scheduling

    scheduling = {"CronCreate", "ScheduleWakeup"}
    env = {"ENABLE_TOOL_SEARCH": "false"}
    await sent(model, env=env)
    assert offered() == set()
    await sent(model, env=env, allowed_tools=["CronCreate"])
    assert offered() == {"CronCreate"}
    async with Client(model.options(env=env)) as client:
        await say(client)
    assert offered() == scheduling


class TwoUsers:
    """Ada's subagent works in the background, while Bo's turn does `bo_does` and then waits."""

    def __init__(self, bo_does=None):
        self.ada, self.bo, self.wake, self.bo_does = Pause(), Pause(), Pause(), bo_does
        self.wakes = 0

    def __call__(self, request):
        if request.prompt == "Ada's work":
            return "Done." if request.tool_results else [self.ada, bash("touch done")]
        if request.prompt == "Bo's work":
            return [self.bo, "Never."]
        if is_wake(request):
            self.wakes += 1
            return [self.wake, "Told."]
        if request.prompt == "Ada":
            return "Started." if request.tool_results else subagent("Ada's work")
        if request.prompt == "Bo":
            return [self.bo, "Never."] if request.tool_results or not self.bo_does else self.bo_does
        return "Next."


async def result_of_wake(feed):
    async for message in feed:
        if isinstance(message, ResultMessage) and message.origin:
            return message
    raise AssertionError("The CLI never woke.")


@pytest.mark.parametrize(
    "bo_does",
    [None, subagent("Bo's work", background=False), bash("sleep 600", run_in_background=True)],
    ids=["reply", "subagent", "command"],
)
@pytest.mark.parametrize("stop", ["interrupt", "aclose"])
async def test_stop_spares_the_subagent_of_another_turn(model, bo_does, stop):
    model.default = users = TwoUsers(bo_does)
    users.wake.release()
    async with Client(model.options(**BASH)) as client:
        feed = client.receive_messages()
        await say(client, "Ada")
        turn = await client.query("Bo")
        await users.ada.reached()
        await users.bo.reached()
        await getattr(turn, stop)()
        assert (await say(client, "Next")).result == "Next."
        users.ada.release()
        assert (await result_of_wake(feed)).result == "Told."
    assert (model.cwd / "done").exists()
    assert users.wakes == 1


async def test_stop_of_a_prompt_that_waits_behind_a_wake_spares_the_wake(model):
    model.default = users = TwoUsers()
    users.ada.release()
    async with Client(model.options(**BASH)) as client:
        feed = client.receive_messages()
        await say(client, "Ada")
        await users.wake.reached()
        turn = await client.query("Bo")
        await anyio.wait_all_tasks_blocked()
        await turn.interrupt()
        assert (await turn.result()).termination_reason == "interrupted"
        users.wake.release()
        assert (await result_of_wake(feed)).result == "Told."
    assert not any(request.prompt == "Bo" for request in model.requests)


async def test_stop_of_a_turn_with_a_background_subagent_wakes_nobody(model):
    model.default = users = TwoUsers(subagent("Bo's work"))
    async with Client(model.options(**BASH)) as client:
        await say(client, "Ada")
        turn = await client.query("Bo")
        async for event in turn.events():
            if event.type == "tool_finished":
                await turn.interrupt()
        assert (await say(client, "Next")).result == "Next."
    assert users.wakes == 0


async def test_series_keeps_its_last_result_if_its_command_never_ends(model, monkeypatch):
    monkeypatch.setattr(exchange, "_COMMAND_LIMIT", 0.2)
    model.add(SERVER, "Serving.")
    turn = query(one_by_one("Go"), model.options(**BASH))
    [result] = [message async for message in turn if isinstance(message, ResultMessage)]
    assert result.cost_usd > 0
    assert "'Serve'" in (await turn.result()).errors[0]


async def test_crash_in_the_wait_for_a_command_keeps_the_answer(model):
    model.add(bash(f"{UNTIL_GO}; kill -9 $PPID", run_in_background=True), "Serving.")
    async with query("Go", model.options(can_use_tool=lambda *_: PermissionResultAllow())) as turn:
        with pytest.raises(ProcessError) as raised:
            turns = (await turn._session()).turns
            await eventually(lambda: turns.exchange and turns.exchange.phase.name == "COMMANDS")
            (model.cwd / "go").touch()
            await turn.result()
    assert raised.value.result.result == "Serving."


async def test_held_call_can_be_decided_while_its_client_has_a_server_running(model):
    model.add(SERVER, ToolCall("Write", {"file_path": "a", "content": "a"}), "Done.")
    options = model.options(
        require_approval=["Write"], session_store=InMemorySessionStore(), **BASH
    )
    async with Client(options) as client:
        held = await say(client)
        assert (await resume_approval(held.pending, Approve(), options).result()).result == "Done."


async def test_approved_command_that_takes_long_is_not_silence(model):
    model.add(bash("sleep 4; touch deployed"), "Done.")
    options = model.options(require_approval=["Bash"], session_store=InMemorySessionStore())
    held = await query("Deploy", options).result()
    await resume_approval(held.pending, Approve(), options.replace(idle_timeout=3)).result()
    assert (model.cwd / "deployed").exists()


async def test_wake_while_a_turn_is_being_checked_is_part_of_its_cost(model):
    async def until_woken(result):
        (model.cwd / "go").touch()
        async for message in client.receive_messages():
            if isinstance(message, ResultMessage):
                return

    model.add(costing(3, bash(UNTIL_GO, run_in_background=True)))
    model.add(costing(3, "Building."), costing(3, "Built."))
    async with Client(model.options(model=PRICED, check=until_woken, **BASH)) as client:
        result = await say(client)
    assert (result.result, result.cost_usd) == ("Building.", pytest.approx(0.09))


async def test_stream_that_stalls_after_a_held_call_is_silence(model):
    model.add([bash("touch a"), bash("touch b"), Stop("stall")])
    store = InMemorySessionStore()
    options = model.options(require_approval=["Bash"], session_store=store, idle_timeout=2)
    with pytest.raises(TimeoutError, match="silent"):
        await query("Go", options).result()


async def test_denial_is_still_listed_after_the_wait_for_a_command(model):
    denied = ToolCall("Write", {"file_path": "a", "content": "a"})
    model.add(denied, bash("sleep 0.3", run_in_background=True))
    model.default = "OK"
    result = await query("Go", model.options(**BASH)).result()
    assert [denial.tool_name for denial in result.permission_denials] == ["Write"]


async def test_held_call_can_be_interrupted_when_its_process_has_a_lost_task_to_tell_of(model):
    asked = anyio.Event()

    async def person(name, given, context):
        asked.set()
        await anyio.sleep_forever()

    model.add(SERVER, ToolCall("Write", {"file_path": "a", "content": "a"}))
    store = InMemorySessionStore()
    options = model.options(require_approval=["Write"], session_store=store, **BASH)
    async with Client(options) as client:
        held = await say(client)
    asking = options.replace(can_use_tool=person, ask_every_tool=True)
    async with resume_approval(held.pending, Approve(), asking) as turn:
        await asked.wait()
        await turn.interrupt()
        assert (await turn.result()).termination_reason == "interrupted"
    assert (len(model.requests), (model.cwd / "a").exists()) == (2, False)
