"""A turn's events and its `context`, which are the same on every backend."""

import contextvars
import threading

import anyio
import pytest
from pydantic import TypeAdapter

from claude_agent import (
    Agent,
    Client,
    HookMatcher,
    PermissionResultAllow,
    PermissionResultDeny,
    Pool,
    ToolContext,
    query,
    sync,
    tool,
)
from claude_agent.events import Event
from claude_agent.testing import HttpError, Pause, Text, Thinking, ToolCall
from tests.support.clis import both_loops
from tests.support.surface import write

pytestmark = pytest.mark.parametrize("backend", ["claude", "pi"])


@tool
def refund(ctx: ToolContext[str], order_id: str) -> str:
    """Refund an order."""
    ctx.progress("Asking the bank")
    return f"{order_id} refunded for {ctx.value}"


def refunding(request):
    return (
        request.tool_results[0].text
        if request.tool_results
        else ToolCall("refund", {"order_id": "A12"})
    )


async def read(events):
    return [event async for event in events]


def types(events):
    return [event.type for event in events]


@both_loops
async def test_two_readers_get_the_same_events_and_a_third_starts_from_an_id(model):
    pause, seen = Pause(), {}
    first_reply = [
        Thinking("Hm."),
        Text("One ", "moment."),
        ToolCall("refund", {"order_id": "A12"}),
    ]
    model.add(first_reply, [Text("It is "), pause, Text("done.")])
    turn = query(
        "Refund", model.options(tools=[refund], include_partial_messages=True), context="Ada"
    )

    async def reader(name, events):
        seen[name] = await read(events)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(reader, "first", turn.events())
        await pause.reached()
        tasks.start_soon(reader, "second", turn.events())
        tasks.start_soon(reader, "third", turn.events(after=4))
        pause.release()
        text = "".join([piece async for piece in turn.text()])

    events = seen["first"]
    assert (seen["second"], seen["third"]) == (events, events[4:])
    assert await read(turn.events()) == events
    assert [event.id for event in events] == list(range(1, len(events) + 1))
    assert " ".join(types(events)) == (
        "turn_started thinking text text tool_started tool_progress tool_finished "
        "text text turn_finished"
    )
    started, _, one, moment, call, progress, finished, it_is, _, last = events
    assert (started.prompt, started.prompt_id) == ("Refund", turn.prompt_id)
    assert text == "One moment.It is done." == "".join(e.text for e in events if e.type == "text")
    assert one.message_id == moment.message_id != it_is.message_id
    assert (call.tool_name, call.tool_input) == ("refund", {"order_id": "A12"})
    assert call.tool_use_id == progress.tool_use_id == finished.tool_use_id
    assert (progress.text, finished.text) == ("Asking the bank", "A12 refunded for Ada")
    result = await turn.result()
    assert (last.termination_reason, last.cost_usd) == ("completed", result.cost_usd)
    assert [TypeAdapter(Event).validate_json(e.model_dump_json()) for e in events] == events
    assert "ctx" not in str(model.requests[0].body["tools"])
    assert "Ada" not in model.requests[0]


async def test_whole_blocks_and_typed_output(model):
    model.add(["Here.", ToolCall("StructuredOutput", {"value": 7})])
    events = await read(query("Count", model.options(), output_type=int).events())
    assert types(events) == ["turn_started", "text", "turn_finished"]
    assert (events[1].text, events[2].structured_output) == ("Here.", 7)


async def test_approvals_are_asked_and_answered(model):
    def decide(name, arguments, context):
        allowed = arguments["file_path"].endswith(context.value)
        return PermissionResultAllow() if allowed else PermissionResultDeny()

    model.add(write(model.cwd / "mine"), write(model.cwd / "theirs"), "Done.")
    events = await read(query("Go", model.options(can_use_tool=decide), context="mine").events())

    assert types(events)[1:5] == ["tool_started", "approval_asked", "answered", "tool_finished"]
    asked, answered = ([e for e in events if e.type == t] for t in ("approval_asked", "answered"))
    assert [(e.request_id, e.outcome) for e in answered] == [
        (asked[0].request_id, "allowed"),
        (asked[1].request_id, "denied"),
    ]
    assert asked[0].request_id != asked[1].request_id


async def test_open_approval_is_withdrawn_by_an_interrupt(model):
    async def wait(name, arguments, context):
        await anyio.sleep_forever()

    model.add(write(model.cwd / "a"))
    turn, events = query("Go", model.options(can_use_tool=wait)), []
    async for event in turn.events():
        events.append(event)
        if event.type == "approval_asked":
            await turn.interrupt()
    assert [event.outcome for event in events if event.type == "answered"] == ["withdrawn"]
    assert events[-1].termination_reason == "interrupted"


async def test_failure_is_the_last_event(model):
    model.default = HttpError(500, "Down.")
    *_, last = await read(query("Go", model.options(max_retries=0)).events())
    assert (last.termination_reason, last.error_type) == ("error", "APIError")
    assert "Down." in last.error


async def test_cancelled_reader_stops_a_query_only_if_it_is_the_last(model):
    model.add([Text("Wait"), pause := Pause()])
    turn = query("Go", model.options())

    async def read_until_cancelled(events):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(read, events)
            await pause.reached()
            await anyio.wait_all_tasks_blocked()
            tasks.cancel_scope.cancel()

    one, other = turn.events(), turn.events()
    await read_until_cancelled(one)
    assert "unfinished" in repr(turn)
    await read_until_cancelled(other)
    assert (await read(turn.events()))[-1].type == "turn_finished"


async def test_cancelled_reader_does_not_stop_a_reader_of_messages(model):
    model.add([Text("Wait"), pause := Pause(), Text(" for it")])
    await anext(turn := query("Go", model.options()))
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(read, turn.events())
        await pause.reached()
        tasks.cancel_scope.cancel()
    pause.release()
    assert (await turn.result()).result == "Wait for it"


async def test_turn_of_a_pool_that_has_closed_tells_of_that(model):
    async with Pool(model.options(), size=1) as pool:
        turn = pool.query("Go")
    assert (await read(turn.events()))[-1].error_type == "AbortError"


async def test_each_prompt_has_its_own_context_on_a_shared_client(model):
    seen, answers, user = [], {}, contextvars.ContextVar("user")

    def hook(call, context):
        seen.append((context.value, user.get()))

    async def ask(name):
        user.set(name)
        answers[name] = (await (await client.query("Refund", context=name)).result()).result

    model.default = refunding
    hooks = {event: [HookMatcher(hooks=[hook])] for event in ("UserPromptSubmit", "PostToolUse")}
    options = model.options(tools=[refund], hooks=hooks)
    async with Client(options) as client, anyio.create_task_group() as tasks:
        for name in ("Ada", "Bo", None):
            tasks.start_soon(ask, name)

    assert answers == {name: f"A12 refunded for {name}" for name in ("Ada", "Bo", None)}
    assert len(seen) == 6 and all(value == variable for value, variable in seen)


async def test_each_prompt_has_its_own_context_in_a_warm_pool(model):
    model.default = refunding
    async with Pool(model.options(tools=[refund]), size=2) as pool:
        assert pool.warm == 2
        turns = [pool.query("Refund", context=name) for name in ("Ada", "Bo")]
        assert (await read(turns[0].events()))[-1].result == "A12 refunded for Ada"
        assert (await turns[1].result()).result == "A12 refunded for Bo"


async def test_tool_is_told_its_call_and_session_and_a_called_agent_the_context(model):
    told = []

    @tool("look", "Look.", {"at": str})
    async def look(ctx: ToolContext, arguments):
        told.append((ctx.value, ctx.tool_use_id, ctx.session_id, arguments))
        return "Seen."

    model.add(ToolCall("look", {"at": "a"}), ToolCall("clerk", {"task": "Refund"}))
    model.default = refunding
    clerk = Agent("clerk", tools=[refund], options=model.options())
    result = await Agent("lead", tools=[look, clerk.as_tool()], options=model.options()).run(
        "Go", context="Ada"
    )

    call_id = model.requests[1].tool_results[0].tool_use_id
    assert told == [("Ada", call_id, result.session_id, {"at": "a"})]
    assert result.result == "A12 refunded for Ada"


def test_sync_api(model):
    model.default, seen = refunding, []
    options = model.options(tools=[refund])
    with sync.Client(options) as client:
        turn = client.query("Refund", context="Ada")
        other = threading.Thread(target=lambda: seen.extend(turn.events()))
        other.start()
        events = list(turn.events())
        other.join()
        assert (seen, list(turn.events(after=2))) == (events, events[2:])
    assert events[-1].result == "A12 refunded for Ada"
    assert sync.query("Refund", options, context="Bo").result().result == "A12 refunded for Bo"
    agent = Agent("clerk", options=options)
    assert agent.run_sync("Refund", context="Cy").result == "A12 refunded for Cy"
