"""Turns that must not be run again, and payloads that must not block a conversation."""

import asyncio
import uuid
from contextlib import contextmanager

import pytest
from temporalio.client import Client, WorkflowUpdateFailedError
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

from claude_agent import Agent, HookMatcher, tool
from claude_agent.stores import InMemorySessionStore
from claude_agent.temporal import (
    AgentActivities,
    Conversation,
    ConversationWorkflow,
    Decision,
    TurnRequest,
)
from claude_agent.testing import HttpError, Pause, Stop, Thinking, ToolCall
from tests.support.temporal import dev_server, worker

ask, decide = ConversationWorkflow.ask, ConversationWorkflow.decide
REFUND = ToolCall("refund")


@tool
def refund() -> str:
    """Refund the order."""
    return "Refunded."


class Store(InMemorySessionStore):
    """Holds what a worker that died would have stored."""

    keeps_outcomes = True
    is_first_lost = None
    """Picks the entry from which on the transcript is not stored."""
    losing = False

    async def claim(self, session_id, name, record):
        if name.startswith("turn/") and name.endswith("/outcome") and not self.keeps_outcomes:
            return record
        return await super().claim(session_id, name, record)

    async def append(self, session_id, entries, **fields):
        kept = []
        for entry in entries:
            self.losing |= bool(self.is_first_lost and self.is_first_lost(entry))
            if not self.losing:
                kept.append(entry)
        if kept:
            await super().append(session_id, kept, **fields)

    @contextmanager
    def dying(self, at=None):
        self.keeps_outcomes, self.is_first_lost = False, at
        yield
        self.keeps_outcomes, self.is_first_lost, self.losing = True, None, False


def new_id():
    return str(uuid.uuid4())


@pytest.fixture
def store():
    return Store()


@pytest.fixture
def options(model, store):
    return model.options(tools=[refund], session_store=store, max_retries=0)


@pytest.fixture
def turn():
    return TurnRequest("a", new_id(), new_id(), "Please refund")


async def run(agent, request):
    return await ActivityEnvironment().run(AgentActivities({"a": agent}).run_turn, request)


async def test_retry_waits_for_an_attempt_that_is_still_running(model, options, store, turn):
    waiting, acquire = asyncio.Event(), store.acquire_lease

    async def acquire_lease(*args):
        if not (is_taken := await acquire(*args)):
            waiting.set()
        return is_taken

    store.acquire_lease = acquire_lease
    model.add([pause := Pause(), "Done."])
    first = asyncio.create_task(run(options, turn))
    await pause.reached()
    retry = asyncio.create_task(run(options, turn))
    await waiting.wait()
    pause.release()

    assert [outcome.result for outcome in await asyncio.gather(first, retry)] == ["Done."] * 2
    assert len(model.requests) == 1


def hooks(event, output):
    return {"hooks": {event: [HookMatcher(hooks=[lambda *_: output])]}}


@pytest.mark.parametrize(
    ("script", "fields", "reason"),
    [
        ([REFUND, [Thinking("Hmm"), "Done."]], {}, "completed"),
        (["Done."], hooks("Stop", {}), "completed"),
        ([REFUND], {"max_turns": 1}, "turn_limit"),
        ([REFUND], hooks("PostToolUse", {"continue": False}), "blocked"),
    ],
)
async def test_turn_that_had_ended_is_not_run_again(
    model, store, options, turn, script, fields, reason
):
    model.add(*script)
    options = options.replace(**fields)
    with store.dying():
        lost = await run(options, turn)
    outcome = await run(options, turn)
    assert (outcome.termination_reason, outcome.result) == (reason, lost.result)
    assert len(model.requests) == len(script)


async def test_continued_answer_is_recovered_whole(model, store, options, turn):
    model.add(["One, ", Stop("max_tokens")], "two.")
    with store.dying():
        await run(options, turn)
    assert (await run(options, turn)).result == "One, two."


@pytest.mark.parametrize(("output_type", "output"), [(int, 7), (dict[str, int], {"value": 7})])
async def test_typed_output_is_recovered(model, store, options, turn, output_type, output):
    model.add(ToolCall("StructuredOutput", {"value": 7}))
    agent = Agent("a", output_type=output_type, options=options)
    with store.dying():
        await run(agent, turn)
    assert ((await run(agent, turn)).structured_output, len(model.requests)) == (output, 1)


@pytest.mark.parametrize("verdict", [("approve",), ("reject", "No"), ("respond", "Later")])
async def test_decided_turn_is_recovered(model, store, options, turn, verdict):
    model.add(REFUND, "Done.")
    options = options.replace(require_approval=["refund"])
    decision = Decision((await run(options, turn)).pending.tool_use_id, *verdict)
    deciding = TurnRequest("a", turn.session_id, new_id(), decision=decision)
    with store.dying():
        await run(options, deciding)
    assert ((await run(options, deciding)).result, len(model.requests)) == ("Done.", 2)


async def test_turn_that_a_retry_finished_is_recovered(model, store, options, turn):
    model.default = HttpError(503)
    with pytest.raises(ApplicationError):
        await run(options, turn)
    model.add("Done.")
    with store.dying():
        await run(options, turn)
    assert (await run(options, turn)).result == "Done."


IN_SETTINGS = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}


@pytest.mark.parametrize("fields", [hooks("Stop", {}), {"settings": IN_SETTINGS}])
async def test_answer_that_a_stop_hook_has_not_passed_is_not_final(
    model, store, options, turn, fields
):
    model.add("Unchecked.", "Checked.")
    options = options.replace(**fields)
    with store.dying(at=lambda entry: entry.get("subtype") == "stop_hook_summary"):
        await run(options, turn)
    assert (await run(options, turn)).result == "Checked."


async def test_answer_that_a_stop_hook_sent_back_is_not_final(model, store, options, turn):
    model.add("Draft.", "Lost.", "Final.")
    outputs = iter([{"decision": "block", "reason": "Try harder."}, {}, {}])
    options = options.replace(hooks={"Stop": [HookMatcher(hooks=[lambda *_: next(outputs)])]})
    with store.dying(at=lambda entry: "Lost." in str(entry.get("message"))):
        await run(options, turn)
    assert (await run(options, turn)).result == "Final."


async def test_turn_that_left_work_in_the_background_goes_on(model, store, options, turn):
    model.add(ToolCall("Bash", {"command": "true", "run_in_background": True}))
    model.default = "Waiting."
    options = options.replace(tools=["Bash"], allowed_tools=["Bash"])
    with store.dying():
        await run(options, turn)
    model.default = "Checked."
    assert (await run(options, turn)).result == "Checked."


async def test_answer_to_a_later_prompt_is_not_taken(model, store, options, turn):
    model.add("First.", "Second.", "First, again.")
    with store.dying():
        await run(options, turn)
    await run(options, TurnRequest("a", turn.session_id, new_id(), "Something else"))
    assert (await run(options, turn)).result == "First, again."


async def test_refusal_is_final_and_stays_so(model, options, turn):
    model.default = ["Sure", Stop("refusal")]
    for _ in range(2):  # The second is the retry after a worker that died before it could report.
        with pytest.raises(ApplicationError, match="refused") as caught:
            await run(options, turn)
        assert (caught.value.type, caught.value.non_retryable) == ("APIError", True)
    assert not any("nobody asked you to stop" in request for request in model.requests)


async def test_payload_that_is_too_big_fails_only_its_own_update(model, options):
    big = "é " * 300_000
    model.add(REFUND, "Done.", "x" * 2_200_000)
    temporal = await Client.connect(dev_server().address)
    agents = {"a": options.replace(require_approval=["refund"])}
    async with worker(temporal, queue := new_id(), agents), asyncio.timeout(120):
        chat = await temporal.start_workflow(
            ConversationWorkflow.run,
            Conversation("a", max_attempts=1),
            id=new_id(),
            task_queue=queue,
        )

        async def failure(update, argument):
            with pytest.raises(WorkflowUpdateFailedError) as caught:
                await chat.execute_update(update, argument)
            return caught.value.cause

        assert (await failure(ask, big)).type == "UnprocessedUpdate"
        await failure(ask, "x" * (2**21 - 250))  # It fits once, but not twice in one message.
        call = (await chat.execute_update(ask, "Refund")).pending.tool_use_id
        for decision in (
            Decision(call, "respond", big),
            Decision(call, "approve", updated_input={"note": big}),
        ):
            await failure(decide, decision)
        assert (await chat.execute_update(decide, Decision(call, "approve"))).result == "Done."

        await failure(ask, "Say a lot")
        model.default = "Fine."
        assert (await chat.execute_update(ask, "Say little")).success


async def test_large_prompt_that_fits_gets_through(model, options):
    model.default = "Read."
    temporal = await Client.connect(dev_server().address)
    async with worker(temporal, queue := new_id(), {"a": options}), asyncio.timeout(120):
        chat = await temporal.start_workflow(
            ConversationWorkflow.run, Conversation("a"), id=new_id(), task_queue=queue
        )
        assert (await chat.execute_update(ask, "é" * 333_300)).result == "Read."
