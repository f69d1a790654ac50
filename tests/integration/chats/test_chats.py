"""`Chats` on one worker, with the real CLI."""

import contextvars
from dataclasses import dataclass

import anyio
import pytest

from claude_agent import (
    AbortError,
    ApprovalError,
    Approve,
    ChatHistory,
    ChatNotFoundError,
    ChatQueueFullError,
    Chats,
    ChatsClosedError,
    OptionsValidationError,
    PermissionResultAllow,
    Policy,
    Reject,
    Respond,
    ToolContext,
    tool,
)
from claude_agent.events import EventsExpiredError
from claude_agent.stores import InMemorySessionStore, SQLiteSessionStore
from claude_agent.testing import HttpError, Pause, Text, ToolCall
from tests.support.chats import append_to, asked, said, say, text_of, turn_of, until
from tests.support.clis import both_loops, cli
from tests.support.faults import collector_off, eventually

FORM = {
    "questions": [
        {
            "question": question,
            "header": "Pick",
            "multiSelect": several,
            "options": [{"label": label, "description": label} for label in ("A", "B")],
        }
        for question, several in (("Which one?", False), ("Which ones?", True))
    ]
}


@both_loops
async def test_prompts_are_answered_in_order_and_the_chat_is_listed(model):
    model.default = lambda request: f"You said {request.prompt}"
    async with Chats(model.options()) as chats:
        ids = [await chats.send("ada/é 1", prompt) for prompt in ("one", "two")]
        second = await turn_of(chats, "ada/é 1", ids[1])
        first = await turn_of(chats, "ada/é 1", ids[0])

        assert (text_of(first), text_of(second)) == ("You said one", "You said two")
        assert (first[0].prompt, first[0].prompt_id) == ("one", ids[0])
        assert [e.id for e in first + second] == list(range(1, len(first + second) + 1))
        history = await chats.history("ada/é 1")
        assert said(history) == [
            ("user", "one"),
            ("assistant", "You said one"),
            ("user", "two"),
            ("assistant", "You said two"),
        ]
        assert history.last_event_id == second[-1].id
        assert ChatHistory.model_validate_json(history.model_dump_json()) == history
        (info,) = await chats.list("ada/")
        assert (info.title, info.status) == ("one", "idle")
        assert info.cost_usd == pytest.approx(first[-1].cost_usd + second[-1].cost_usd)
        assert info.cost_usd > 0 and await chats.list("bob/") == []


async def test_reload_in_mid_turn_has_no_gap_or_repeat_and_the_queue_is_bounded(model):
    model.add([Text("Once ", "upon "), pause := Pause(), Text("a time")], "Second")
    async with Chats(model.options(), max_queued=1) as chats:
        running = await chats.send("c", "Tell")
        await until(chats.follow("c"), "text")
        queued = await chats.send("c", "Next")
        with pytest.raises(ChatQueueFullError):
            await chats.send("c", "Too many")

        history = await chats.history("c")
        assert (history.status, history.running_prompt_id) == ("running", running)
        assert [(b.prompt_id, b.text) for b in history.queued] == [(queued, "Next")]
        pause.release()
        rest = [e async for e in chats.follow("c", history.last_event_id, prompt_id=running)]
        assert history.bubbles[-1].text + text_of(rest) == "Once upon a time"
        assert text_of(await turn_of(chats, "c", queued)) == "Second"


async def test_approvals_are_answered_once_even_if_the_calls_share_an_id(model):
    call = ToolCall("Bash", append_to("log").input, id="call_0")
    model.add(call, call, call, "Done")
    async with Chats(model.options()) as chats:
        prompt_id = await chats.send("c", "Go")
        events, earlier = chats.follow("c"), None
        for answer in (Approve(), Reject("No."), Respond("Pretend.")):
            request = (await until(events, "approval_asked"))[-1]
            history = await chats.history("c")
            assert (history.requests, history.status) == ([request], "waiting")
            if earlier is not None:
                with pytest.raises(ApprovalError, match="not open"):
                    await chats.answer("c", earlier.request_id, Approve())
            assert await chats.answer("c", request.request_id, answer) == prompt_id
            with pytest.raises(ApprovalError, match="not open"):
                await chats.answer("c", request.request_id, Approve())
            earlier = request
        await until(events, "turn_finished")

        assert (model.cwd / "log").read_text() == "ran\n"
        *calls, _ = (await chats.history("c")).bubbles[1].parts
        assert [c.outcome for c in calls] == ["allowed", "denied", "answered"]
        assert "No." in calls[1].result and "Pretend." in calls[2].result


@pytest.mark.parametrize("durable", [(), ("AskUserQuestion",)], ids=["live", "durable"])
async def test_form_is_one_request(model, durable):
    store = InMemorySessionStore()
    model.add(ToolCall("AskUserQuestion", FORM), "Thanks")
    async with Chats(model.options(session_store=store, require_approval=durable)) as chats:
        form = await asked(chats, "c", await chats.send("c", "Ask me"))
        assert [q.multi_select for q in form.questions] == [False, True]
        for wrong in (Approve(), {"Which one?": "A"}, {"Which one?": 1, "Which ones?": "A"}):
            with pytest.raises(OptionsValidationError, match="answer"):
                await chats.answer("c", form.request_id, wrong)
        answers = {"Which one?": "B", "Which ones?": ["A", "B"]}
        events = await turn_of(chats, "c", await chats.answer("c", form.request_id, answers))

    assert text_of(events) == "Thanks"
    assert [e.outcome for e in events if e.type == "answered"] == ["answered"]
    (result,) = model.requests[-1].tool_results
    assert '"Which one?"="B"' in result.text and '"Which ones?"="A, B"' in result.text


@dataclass
class User:
    name: str


async def test_durable_approval_outlives_a_restart_with_its_context(model):
    refunded = []

    @tool
    def refund(ctx: ToolContext[User]) -> str:
        """Refund."""
        refunded.append(ctx.value)
        return "Refunded."

    store = InMemorySessionStore()
    options = model.options(tools=[refund], require_approval=["refund"], session_store=store)
    model.add(["Wait.", ToolCall("refund")], "Done.", ToolCall("refund"), "Fine.")
    async with Chats(options, context_type=User) as chats:
        events = await say(chats, "c", "Refund", context=User("ada"))
        assert events[-1].termination_reason == "awaiting_approval"

    async with Chats(options, context_type=User) as chats:
        (request,) = (await chats.history("c")).requests
        assert request == events[-2] and (await chats.list())[0].status == "waiting"
        resumed = await chats.answer("c", request.request_id, Approve())
        with pytest.raises(ApprovalError):
            await chats.answer("c", request.request_id, Approve())
        assert text_of(await turn_of(chats, "c", resumed)) == "Done."
        _, reply = (await chats.history("c")).bubbles
        assert [part.type for part in reply.parts] == ["text", "tool_call", "text"]
        assert (reply.parts[1].result, reply.ending.termination_reason) == (
            "Refunded.",
            "completed",
        )

        overtaken = (await say(chats, "c", "Again"))[-2]
        events = await say(chats, "c", "Never mind")
        assert (events[1].request_id, events[1].outcome) == (overtaken.request_id, "withdrawn")
        with pytest.raises(ApprovalError):
            await chats.answer("c", overtaken.request_id, Approve())
    assert refunded == [User("ada")]


async def test_own_callback_decides_and_nobody_is_asked(model):
    model.add(append_to("log"), "Done")
    async with Chats(model.options(can_use_tool=lambda *_: PermissionResultAllow())) as chats:
        types = {event.type for event in await say(chats, "c", "Go")}
    assert types == {"turn_started", "tool_started", "tool_finished", "text", "turn_finished"}
    assert (model.cwd / "log").exists()


async def test_stop_withdraws_a_request_and_so_does_silence(model):
    model.add(append_to("log"), append_to("log"))
    async with Chats(model.options(), answer_timeout=3) as chats:
        prompt_id = await chats.send("c", "Go")
        request = await asked(chats, "c", prompt_id)
        await chats.interrupt("c")
        assert (await chats.list())[0].status == "idle"
        with pytest.raises(ApprovalError):
            await chats.answer("c", request.request_id, Approve())

        for events in (await turn_of(chats, "c", prompt_id), await say(chats, "c", "Again")):
            assert [e.outcome for e in events if e.type == "answered"] == ["withdrawn"]
            assert events[-1].termination_reason == "interrupted"
    assert not (model.cwd / "log").exists()


@pytest.mark.parametrize("in_background", [False, True])
async def test_silence_stops_the_turn_when_a_subagent_asks(model, in_background):
    task = {"description": "Log", "prompt": "Write the log", "run_in_background": in_background}

    def reply(request):
        return append_to("log") if request.prompt == "Write the log" else "Carrying on"

    model.add(ToolCall("Agent", task))
    model.default = reply
    async with Chats(model.options(), answer_timeout=0.2) as chats:
        events = await say(chats, "c", "Delegate")
    assert [event.outcome for event in events if event.type == "answered"] == ["withdrawn"]
    assert events[-1].termination_reason == "interrupted"
    assert not (model.cwd / "log").exists()


async def test_steering_reaches_the_model_and_the_history(model):
    pause = Pause()
    model.add(["First", pause], "Second")
    async with Chats(model.options()) as chats:
        await chats.send("c", "Go")
        events = chats.follow("c")
        await until(events, "text")
        await chats.steer("c", "In French")
        await until(events, "steered")
        pause.release()
        await until(events, "turn_finished")
        assert "In French" in model.requests[-1]
        texts = [text for _, text in said(await chats.history("c"))]
        assert texts == ["Go", "First", "In French", "Second"]
        with pytest.raises(AbortError, match="send"):
            await chats.steer("c", "Too late")


async def test_one_cli_serves_many_chats_and_a_waiting_prompt_can_be_stopped(model):
    processes = []

    async def spawn(launch):
        assert all(process.returncode is not None for process in processes)
        if "--version" in launch.argv:
            return launch
        processes.append(await anyio.open_process(launch.argv, cwd=launch.cwd, env=launch.env))
        return processes[-1]

    model.add([pause := Pause(), "A1"], "B1", "A2")
    async with Chats(model.options(spawn=spawn, cli_path=cli()), max_live=1) as chats:
        await chats.send("a", "Remember the heron")
        await pause.reached()
        stopped = await chats.send("b", "Never sent")
        assert (await chats.history("b")).status == "queued"
        await chats.interrupt("b")
        assert (await turn_of(chats, "b", stopped))[-1].termination_reason == "interrupted"
        pause.release()
        assert text_of(await say(chats, "b", "Hello")) == "B1"
        assert text_of(await say(chats, "a", "Which bird?")) == "A2"

    assert len(processes) == 3 and all(process.returncode is not None for process in processes)
    assert "heron" in model.requests[2] and "heron" not in model.requests[1]
    assert "Never sent" not in model.requests[1]


async def test_idle_chat_is_let_go_and_its_events_expire_but_not_its_history(model):
    store = InMemorySessionStore()
    model.add("One", "Two")
    async with Chats(model.options(), store=store, max_idle=0.1, keep_events=0.1) as chats:
        prompt_id = await chats.send("c", "Hello")
        last = (await turn_of(chats, "c", prompt_id))[-1]
        while await store.read_chat_log("c", "events", after=0, limit=1):
            await anyio.sleep(0.05)
        for late in (chats.follow("c", 1), chats.follow("c", prompt_id=prompt_id)):
            with pytest.raises(EventsExpiredError) as caught:
                await anext(late)
            assert caught.value.oldest_id == last.id + 1
        assert said(await chats.history("c")) == [("user", "Hello"), ("assistant", "One")]
        await chats.send("c", "Again")
        assert text_of(await until(chats.follow("c", last.id), "turn_finished")) == "Two"


async def test_options_follow_the_context_and_no_variable_of_the_sender_leaks(model):
    secret, seen = contextvars.ContextVar("secret", default=None), []

    async def options(chat_id, context):
        seen.append((chat_id, context, secret.get()))
        return model.options(system_prompt=f"Serve {context['role']}.")

    model.default = "Yes"
    async with Chats(options) as chats:
        secret.set("the sender's")
        for role in ("admin", "admin", "guest"):
            await say(chats, "c", "Hello", context={"role": role})
        failed = (await say(chats, "c", "Hello", context={}))[-1]

    assert seen == [("c", {"role": "admin"}, None), ("c", {"role": "guest"}, None), ("c", {}, None)]
    assert "Serve guest." in model.requests[2].system
    assert (failed.termination_reason, failed.error_type) == ("error", "KeyError")


async def test_failures_end_the_turn_and_leave_no_void_text(model):
    model.add(["Void", HttpError(529, mid_stream=True)], "Whole")
    model.default = lambda request: HttpError(400) if request.prompt == "Two" else "Back"
    async with Chats(model.options()) as chats:
        assert "retracted" in [event.type for event in await say(chats, "c", "One")]
        assert (await say(chats, "c", "Two"))[-1].error_type == "APIError"
        await say(chats, "c", "Three")
        history = await chats.history("c")
    assert [text for _, text in said(history)] == ["One", "Whole", "Two", "", "Three", "Back"]


async def test_delete_stops_the_turn_and_leaves_nothing(model):
    store = InMemorySessionStore()
    model.add(["Secret", Pause()], "Fresh")
    async with Chats(model.options(), store=store) as chats:
        await chats.send("c", "The heron")
        events = chats.follow("c")
        await until(events, "text")
        await chats.delete("c")
        await chats.delete("c")

        assert await chats.list() == await store.list_sessions() == []
        assert not list(model.home.rglob("projects/**/*.jsonl"))
        with pytest.raises(ChatNotFoundError):
            await chats.history("c")
        assert text_of(await say(chats, "c", "Hello")) == "Fresh"
        assert "heron" not in model.requests[-1]
        with pytest.raises(ChatNotFoundError):
            await anext(events)


@both_loops
async def test_closing_drains_and_then_stops_and_leaves_the_queue_to_others(model):
    store, quick, slow = InMemorySessionStore(), Pause(), Pause()
    replies = {"quick": [quick, "Done"], "slow": [slow, "Never"], "next": "Taken up"}
    model.default = lambda request: replies[request.prompt]
    async with Chats(model.options(), store=store, drain=5) as chats:
        for name in ("quick", "slow"):
            await chats.send(name, name)
        left = await chats.send("quick", "next")
        await quick.reached()
        await slow.reached()
        events = chats.follow("slow")
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(chats.aclose)
            await anyio.wait_all_tasks_blocked()
            with pytest.raises(ChatsClosedError):
                await chats.send("new", "Hello")
            quick.release()
        assert (await until(events, "turn_finished"))[-1].error_type == "AbortError"
        with pytest.raises(ChatsClosedError):
            await anext(events)

    assert len(model.requests) == 2
    async with Chats(model.options(), store=store) as chats:
        await turn_of(chats, "quick", left)
        texts = [text for _, text in said(await chats.history("quick"))]
        assert texts == ["quick", "Done", "next", "Taken up"]


async def test_with_no_store_closing_runs_what_was_accepted(model):
    model.default = "Yes"
    async with Chats(model.options(), max_live=1, drain=120) as chats:
        for chat_id, prompt in (("a", "1"), ("a", "2"), ("b", "3")):
            await chats.send(chat_id, prompt)
    assert [request.prompt for request in model.requests] == ["1", "2", "3"]


@both_loops
async def test_closing_does_not_wait_for_a_person_who_cannot_answer(model):
    model.add(append_to("log"), append_to("log"))
    async with Chats(model.options(), drain=3600) as chats:
        request = await asked(chats, "c", await chats.send("c", "Write twice"))
        events = chats.follow("c", request.id)
        await chats.answer("c", request.request_id, Approve())
    rest = await until(events, "turn_finished")
    assert [event.outcome for event in rest if event.type == "answered"] == ["allowed", "withdrawn"]
    assert rest[-1].termination_reason == "interrupted"
    assert (model.cwd / "log").read_text() == "ran\n"


async def test_closing_waits_for_an_answer_through_another_worker(model, monkeypatch):
    monkeypatch.setattr("claude_agent._api.chats.worker._ANSWER_LIMIT", 0)
    model.add(append_to("log"), "Done")
    store = SQLiteSessionStore(model.home / "chats.db")
    async with Chats(model.options(), store=store, drain=3600) as closing:
        request = await asked(closing, "c", await closing.send("c", "Write"))
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(closing.aclose)
            async with Chats(model.options(), store=store) as other:
                prompt_id = await other.answer("c", request.request_id, Approve())
                assert text_of(await turn_of(other, "c", prompt_id)) == "Done"


async def test_stop_while_the_cli_starts_runs_nothing(model):
    launched = anyio.Event()

    async def spawn(launch):
        if "--version" not in launch.argv:
            launched.set()
        return launch

    options = model.options(
        require_approval=["Bash"], session_store=InMemorySessionStore(), spawn=spawn, cli_path=cli()
    )
    model.add(append_to("log"), "Fine")
    async with Chats(options) as chats:

        async def stop(prompt_id):
            await launched.wait()
            await chats.interrupt("c")
            assert (await turn_of(chats, "c", prompt_id))[-1].termination_reason == "interrupted"

        await stop(await chats.send("c", "Never sent"))
        request = (await say(chats, "c", "Go"))[-2]
        launched = anyio.Event()
        await stop(await chats.answer("c", request.request_id, Approve()))
        assert text_of(await say(chats, "c", "Leave it")) == "Fine"
    assert [request.prompt for request in model.requests] == ["Go", "Leave it"]
    assert not (model.cwd / "log").exists()


async def test_policy_that_asks_waits_for_a_person_in_the_same_turn(model):
    model.add(ToolCall("Bash", {"command": "touch asked"}), "Done")
    async with Chats(model.options(policy=Policy(ask=["Bash(touch:*)"]))) as chats:
        prompt_id = await chats.send("c", "Go")
        request = await asked(chats, "c", prompt_id)
        assert await chats.answer("c", request.request_id, Approve()) == prompt_id
        assert text_of(await turn_of(chats, "c", prompt_id)) == "Done"
    assert (model.cwd / "asked").exists()


async def test_policy_with_no_rules_asks_about_every_call(model):
    (model.cwd / "note").write_text("heron")
    model.add(ToolCall("Read", {"file_path": str(model.cwd / "note")}), "Done")
    async with Chats(model.options(policy=Policy())) as chats:
        request = await asked(chats, "c", await chats.send("c", "Go"))
        await turn_of(chats, "c", await chats.answer("c", request.request_id, Reject("No.")))
    assert request.tool_name == "Read" and "heron" not in model.requests[-1]


@pytest.mark.parametrize("durable", [(), ("Bash",)], ids=["live", "durable"])
async def test_history_has_the_input_that_a_person_changed_a_call_to(model, durable):
    model.add(append_to("proposed"), "Done")
    options = model.options(session_store=InMemorySessionStore(), require_approval=durable)
    async with Chats(options) as chats:
        request = await asked(chats, "c", await chats.send("c", "Go"))
        changed = Approve(updated_input=append_to("changed").input)
        await turn_of(chats, "c", await chats.answer("c", request.request_id, changed))
        call, _ = (await chats.history("c")).bubbles[1].parts
    assert call.tool_input == changed.updated_input
    assert [path.name for path in model.cwd.iterdir()] == ["changed"]
    assert ("A person changed" in model.requests[-1]) == bool(durable)


async def test_chats_that_have_been_let_go_leave_nothing_in_the_worker(model):
    model.default = "Yes"
    async with Chats(model.options(), max_idle=0) as chats:
        with collector_off():
            await say(chats, "c", "Hello")
            await eventually(lambda: not chats._worker._links)


async def test_steer_that_comes_too_late_for_its_turn_is_the_next_prompt(model):
    entered, fail = anyio.Event(), anyio.Event()

    async def options(chat_id, context):
        if not entered.is_set():
            entered.set()
            await fail.wait()
            raise RuntimeError("No options yet.")
        return model.options()

    model.add("Heard")
    async with Chats(options) as chats:
        await chats.send("c", "Go")
        await entered.wait()
        await chats.steer("c", "In French")
        fail.set()
        await until(events := chats.follow("c"), "turn_finished")
        second = await until(events, "turn_finished")
    assert (second[0].prompt, text_of(second)) == ("In French", "Heard")
