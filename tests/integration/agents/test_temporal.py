"""Conversations on a real Temporal dev server, with the real CLI."""

import asyncio
import json
import subprocess
import sys
import uuid
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from temporalio.client import (
    Client,
    WorkflowFailureError,
    WorkflowHistory,
    WorkflowUpdateFailedError,
)
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment
from temporalio.worker import Replayer

from claude_agent import Agent, OptionsValidationError, query, tool
from claude_agent.stores import InMemorySessionStore
from claude_agent.temporal import (
    AgentActivities,
    Conversation,
    ConversationWorkflow,
    Decision,
    PendingCall,
    TurnRequest,
)
from claude_agent.temporal._attempt import Attempt
from claude_agent.testing import HttpError, Pause, ToolCall
from tests.support import manual
from tests.support.databases import postgres
from tests.support.faults import eventually
from tests.support.temporal import dev_server, worker, worker_process
from tests.support.temporal_workflow import OneTurn

ROOT = Path(__file__).parents[3]
SAMPLES = ROOT / "tests" / "samples"
ask, decide = ConversationWorkflow.ask, ConversationWorkflow.decide


def new_id():
    return str(uuid.uuid4())


@pytest.fixture
async def temporal():
    return await Client.connect(dev_server().address)


async def begin(temporal, queue, agent="support", **fields):
    conversation = Conversation(agent, **fields)
    return await temporal.start_workflow(
        ConversationWorkflow.run, conversation, id=new_id(), task_queue=queue
    )


def about(outcome, *args, **fields):
    return Decision(outcome.pending.tool_use_id, *args, **fields)


@contextmanager
def refused(kind):
    with pytest.raises(WorkflowUpdateFailedError) as caught:
        yield
    cause = caught.value.cause
    assert getattr(cause.cause or cause, "type", None) == kind


def refunding(model, **fields):
    calls = []

    @tool
    def refund(order: str) -> str:
        """Refund an order."""
        calls.append(order)
        return f"Refunded {order}."

    store = InMemorySessionStore()
    options = model.options(
        tools=[refund], require_approval=["refund"], session_store=store, **fields
    )
    return options, calls


async def test_twenty_conversations_outlive_a_killed_worker(model, temporal, tmp_path):
    """The first worker dies with one turn waiting for the model, and one in an approved call."""
    pause = Pause()

    def script(request):
        if "may have taken effect" in request.prompt:
            return "Recovered."
        if request.tool_results:
            return request.tool_results[0].text.splitlines()[0]
        if request.prompt.startswith("Refund"):
            return ToolCall("refund", {"order": request.prompt.split()[1]})
        if request.prompt == "Take your time" and not pause._reached.is_set():
            return [pause, "Never."]
        return f"Answered: {request.prompt}"

    model.default = script
    queue, dsn, calls = new_id(), postgres().new_url(), tmp_path / "calls"
    chats = [await begin(temporal, queue, heartbeat_timeout=8) for _ in range(20)]
    waiting, stuck, slow, *others = chats

    with worker_process(queue, model, dsn, tmp_path / "first") as first:
        held = await waiting.execute_update(ask, "Refund A12")
        fatal = about(await stuck.execute_update(ask, "Refund stuck"), "approve")
        turns = [stuck.execute_update(decide, fatal)]
        turns.append(slow.execute_update(ask, "Take your time"))
        cut_short = asyncio.gather(*turns)
        await pause.reached()
        await eventually(calls.exists)
        with worker_process(queue, model, dsn, tmp_path / "second") as second:
            rest = [
                asyncio.create_task(chat.execute_update(ask, f"Question {number}"))
                for number, chat in enumerate(others)
            ]
            await asyncio.wait(rest, return_when=asyncio.FIRST_COMPLETED)
            first.kill()
            first.wait()

            approved = await waiting.execute_update(decide, about(held, "approve"))
            answers, recovered = await asyncio.gather(*rest), await cut_short
            for chat in chats:
                await chat.signal(ConversationWorkflow.close)
            ends = await asyncio.gather(*(chat.result() for chat in chats))

    assert approved.result == "Refunded A12."
    assert [answer.result for answer in answers] == [f"Answered: Question {n}" for n in range(17)]
    assert [outcome.success for outcome in recovered] == [True, True]
    assert recovered[0].result == "Recovered."
    assert calls.read_text().splitlines() == [f"stuck {first.pid}", f"A12 {second.pid}"]
    assert len({end.session_id for end in ends}) == 20


async def test_conversation_with_each_kind_of_decision(model, temporal):
    options, calls = refunding(model, env={"SERVICE_TOKEN": "placeholder-secret"})
    call = ToolCall("refund", {"order": "A12"})
    model.add(call, call, call, ToolCall("StructuredOutput", {"value": 7}))
    model.default = HttpError(400, "Bad placeholder-secret")
    agent = Agent("support", output_type=int, options=options)

    async with worker(temporal, queue := new_id(), {"support": lambda request: agent}):
        chat = await begin(temporal, queue)
        first = await chat.execute_update(ask, "Refund A12")
        assert (first.termination_reason, calls) == ("awaiting_approval", [])
        assert (await chat.query(ConversationWorkflow.state)).pending == first.pending
        with refused("ApprovalError"):
            await chat.execute_update(ask, "Never mind")
        with refused("OptionsValidationError"):  # As a caller in another language could send it.
            wrong = {"tool_use_id": first.pending.tool_use_id, "action": "approve", "text": "Fine"}
            await chat.execute_update("decide", wrong)

        second = await chat.execute_update(decide, about(first, "reject", "Too old"))
        with refused("ApprovalError"):
            await chat.execute_update(decide, about(first, "approve"))
        third = await chat.execute_update(decide, about(second, "respond", "Later"))
        changed = about(third, "approve", updated_input={"order": "B7"})
        last = await chat.execute_update(decide, changed)
        assert (last.structured_output, calls) == (7, ["B7"])
        assert "Too old" in model.requests[-1]
        assert "Later" in model.requests[-1]

        with refused("APIError"):
            await chat.execute_update(ask, "Fail")
        await chat.signal(ConversationWorkflow.close)
        end = await chat.result()

    assert end.cost_usd == pytest.approx(sum(o.cost_usd for o in (first, second, third, last)))
    runs = [
        await temporal.get_workflow_handle(chat.id, run_id=run_id).fetch_history()
        for run_id in (chat.first_execution_run_id, None)
    ]
    assert runs[0].events[-1].HasField("workflow_execution_continued_as_new_event_attributes")
    recorded = b"".join(event.SerializeToString() for run in runs for event in run.events)
    assert b"Refund A12" in recorded
    assert b"placeholder" not in recorded


async def test_interrupt_and_cancellation_stop_the_turn(model, temporal):
    started, stopped = asyncio.Queue(), asyncio.Queue()

    @tool
    async def wait() -> None:
        """Wait."""
        started.put_nowait(None)
        try:
            await asyncio.Event().wait()
        finally:
            stopped.put_nowait(None)

    model.default = ToolCall("wait")
    options = model.options(tools=[wait], session_store=InMemorySessionStore())
    async with worker(temporal, queue := new_id(), {"support": options}):
        chat = await begin(temporal, queue)
        stops = lambda: chat.signal(ConversationWorkflow.interrupt), chat.cancel
        for number, stop in enumerate(stops):
            turn = asyncio.create_task(chat.execute_update(ask, f"Prompt {number}"))
            await started.get()
            await stop()
            assert (await turn).termination_reason == "interrupted"
            stopped.get_nowait()
        with pytest.raises(WorkflowFailureError):
            await chat.result()

    assert len(model.requests) == 2
    assert "Prompt 0" in model.requests[1]


async def test_turn_of_a_worker_that_shuts_down_goes_to_another(model, temporal):
    options, calls = refunding(model)
    options, pause = options.replace(require_approval=[]), Pause()
    model.add(ToolCall("refund", {"order": "A12"}), [pause, "Never."], "Done.")
    async with worker(temporal, queue := new_id(), {"support": options}):
        chat = await begin(temporal, queue)
        turn = asyncio.create_task(chat.execute_update(ask, "Refund A12"))
        await pause.reached()
    async with worker(temporal, queue, {"support": options}):
        outcome = await turn

    assert (outcome.result, calls) == ("Done.", ["A12"])
    assert "Refunded A12." in model.requests[-1]


async def test_bad_input_that_was_never_checked_fails_the_workflow(model, temporal):
    async with worker(temporal, queue := new_id(), {"support": refunding(model)[0]}):
        with pytest.raises(WorkflowFailureError) as caught:
            await temporal.execute_workflow(
                "claude_agent.Conversation",
                {"agent": "support", "max_attempts": 0},
                id=new_id(),
                task_queue=queue,
            )
    assert "max_attempts" in caught.value.cause.message


async def test_activity_in_a_workflow_of_ones_own(model, temporal):
    model.add("Hello.")
    async with worker(temporal, queue := new_id(), {"support": refunding(model)[0]}, OneTurn):
        outcome = await temporal.execute_workflow(OneTurn.run, "Hi", id=new_id(), task_queue=queue)
    assert (outcome.success, outcome.result) == (True, "Hello.")


async def run_turn(options, request):
    return await ActivityEnvironment().run(AgentActivities({"a": options}).run_turn, request)


async def test_retry_returns_what_had_finished_and_reruns_nothing(model):
    options, calls = refunding(model)
    model.add(ToolCall("refund", {"order": "A12"}), "Done.")
    asking = TurnRequest("a", new_id(), new_id(), "Refund A12")
    unrecorded = await Attempt(asking, options, None)._play()  # As if it died just after.
    held = await run_turn(options, asking)
    assert held.pending == unrecorded.pending

    deciding = TurnRequest("a", asking.session_id, new_id(), decision=about(held, "approve"))
    done = await run_turn(options, deciding)
    assert (await run_turn(options, deciding), await run_turn(options, asking)) == (done, held)
    with pytest.raises(ApplicationError, match="already been decided") as caught:
        await run_turn(options, replace(deciding, turn_id=new_id()))
    assert caught.value.non_retryable
    assert (done.result, calls, len(model.requests)) == ("Done.", ["A12"], 2)


async def test_retry_goes_on_from_where_a_failed_attempt_got_to(model):
    options, calls = refunding(model, max_retries=0)
    options = options.replace(require_approval=[])
    model.add(ToolCall("refund", {"order": "A12"}))
    model.default = HttpError(503)
    request = TurnRequest("a", new_id(), new_id(), "Please refund")
    with pytest.raises(ApplicationError, match="APIError") as caught:
        await run_turn(options, request)
    assert not caught.value.non_retryable

    model.default = "Done."
    assert (await run_turn(options, request)).result == "Done."
    assert json.dumps(model.requests[-1].messages).count("Please refund") == 1
    assert "Refunded A12." in model.requests[-1]
    assert calls == ["A12"]


async def test_turn_that_ran_out_of_time_is_not_told_to_go_on(model):
    model.default = [Pause(), "Never."]
    options, _ = refunding(model, turn_timeout=0.5)
    with pytest.raises(ApplicationError, match="turn_timeout") as caught:
        await run_turn(options, TurnRequest("a", new_id(), new_id(), "Take your time"))
    assert (caught.value.type, caught.value.non_retryable) == ("TimeoutError", True)


async def test_first_turn_that_only_this_machine_knows_of_is_taken_up(model):
    options, _ = refunding(model)
    model.add("One.", "Two.")
    lost = await query("First", model.options()).result()
    outcome = await run_turn(options, TurnRequest("a", lost.session_id, new_id(), "Second"))
    assert outcome.result == "Two."
    assert "First" in model.requests[1]


async def test_stored_outcome_is_read_and_a_newer_one_refused(model):
    options, _ = refunding(model)
    record = json.loads((SAMPLES / "turn-outcome-v1.json").read_text())
    session_id = record["outcome"]["session_id"]
    old, new = new_id(), new_id()
    await options.session_store.claim(session_id, f"turn/{old}/outcome", record)
    await options.session_store.claim(session_id, f"turn/{new}/outcome", record | {"version": 2})

    outcome = await run_turn(options, TurnRequest("a", session_id, old, "Refund A12"))
    assert outcome.pending == PendingCall("toolu_1", "mcp__local__refund", {"order": "A12"})
    with pytest.raises(ApplicationError, match="StoreError"):
        await run_turn(options, TurnRequest("a", session_id, new, "Refund A12"))
    assert model.requests == []


async def test_recorded_history_still_replays():
    text = (SAMPLES / "temporal-history-v1.json").read_text()
    replayer = Replayer(workflows=[ConversationWorkflow])
    await replayer.replay_workflow(WorkflowHistory.from_json("sample", text))


def test_block_in_the_guide(model):
    model.add(ToolCall("refund", {"order": "A12"}), "It is refunded.")
    servers = {"TEMPORAL_ADDRESS": dev_server().address, "DATABASE_URL": postgres().new_url()}
    done = manual.python(model, manual.paste(model, manual.first_block("temporal.md")), **servers)
    assert (done.returncode, done.stdout) == (0, "It is refunded.\n"), done.stderr


def test_example():
    example = ROOT / "examples" / "temporal_fleet.py"
    command = [sys.executable, example, dev_server().address, postgres().new_url(), "2"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert [line for line in done.stdout.splitlines() if line.startswith("Refunding")] == [
        "Refunding order 0.",
        "Refunding order 1.",
    ]


@pytest.mark.parametrize(
    ("path", "make"),
    [
        ("agent", lambda: Conversation(Agent("support"))),
        ("session_id", lambda: Conversation("a", "ticket-42")),
        ("session_id", lambda: Conversation("a", "5F0C1C2E-7A53-4C0B-9D5E-0A4F3B1D2C6E")),
        ("heartbeat_timeout", lambda: Conversation("a", heartbeat_timeout=float("nan"))),
        ("attempt_timeout", lambda: Conversation("a", attempt_timeout="60")),
        ("action", lambda: Decision("toolu_1", "allow")),
        ("updated_input", lambda: Decision("toolu_1", "reject", updated_input={})),
        ("turn_id", lambda: TurnRequest("a", new_id(), "../up", "Hi")),
        ("prompt", lambda: TurnRequest("a", new_id(), new_id())),
    ],
)
def test_bad_data_is_refused_when_it_is_built(path, make):
    with pytest.raises(OptionsValidationError) as caught:
        make()
    assert [issue.path for issue in caught.value.issues] == [path]


def test_agents_that_no_other_worker_could_take_up_are_refused(model):
    store = InMemorySessionStore()
    for wrong in (model.options(), model.options(session_store=store, resume="abc"), "options"):
        with pytest.raises(OptionsValidationError, match=r"agents\.a"):
            AgentActivities({"a": wrong})
