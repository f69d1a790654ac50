"""Work belongs to the turn that caused it, also in the background and in a later process."""

import contextvars

import anyio
import pytest

from claude_agent import (
    Approve,
    Client,
    TaskNotificationMessage,
    TaskStartedMessage,
    ToolContext,
    create_sdk_mcp_server,
    query,
    resume_approval,
    tool,
)
from claude_agent.stores import InMemorySessionStore
from claude_agent.testing import Pause, ToolCall
from tests.support.surface import FOREGROUND, bash, delegate, on, say

user = contextvars.ContextVar("user", default=None)


@pytest.mark.since("2.1.248")
@pytest.mark.parametrize("second_is_running", [False, True])
async def test_background_work_keeps_its_context(model, every_cli, second_is_running):
    seen, done, in_background, second = {}, anyio.Event(), Pause(), Pause()

    @tool
    async def account(ctx: ToolContext[str], by: str) -> str:
        """The caller's account."""
        seen[by] = ctx.value, user.get()
        second.release()
        if by == "wake":
            done.set()
        return "OK"

    def script(request):
        said = str(request.body["messages"][-2:])
        if request.tool_results:
            return "OK"
        if request.prompt == "SUB":
            return [in_background, ToolCall("account", {"by": "subagent"})]
        if "task-notification" in said:
            return ToolCall("account", {"by": "wake"})
        if request.prompt == "Bo":
            return [second, "OK"]
        task = {"description": "Work", "prompt": "SUB", "subagent_type": "general-purpose"}
        return ToolCall("Agent", task | {"run_in_background": True})

    async def ask(name):
        user.set(name)
        return await client.query(name, context=name)

    model.default = script
    async with Client(model.options(tools=[account, "Agent"])) as client:
        await (await ask("Ada")).result()
        await in_background.reached()
        turn = await ask("Bo")
        await second.reached()
        if not second_is_running:
            second.release()
            await turn.result()
        in_background.release()
        await done.wait()
        events = [event.type async for event in turn.events()]

    assert seen == {"subagent": ("Ada", "Ada"), "wake": ("Ada", "Ada")}
    assert events == ["turn_started", "text", "turn_finished"]


async def test_events_of_a_subagent_name_the_call_that_started_it(model, every_cli):
    @tool
    def whose(ctx: ToolContext[str]) -> str:
        """Whose work this is."""
        return ctx.value

    model.add(delegate("general-purpose"), ToolCall("whose"), "Found.", "Done.")
    servers = {"desk": create_sdk_mcp_server("desk", tools=[whose])}
    options = model.options(mcp_servers=servers, allowed_tools=["mcp__desk"], env=FOREGROUND)
    events = [event async for event in query("Go", options, context="Ada").events()]

    outer, inner = (event for event in events if event.type == "tool_started")
    assert (outer.parent_tool_use_id, inner.parent_tool_use_id) == (None, outer.tool_use_id)
    finished = next(event for event in events if event.type == "tool_finished")
    assert (finished.text, finished.parent_tool_use_id) == ("Ada", outer.tool_use_id)


async def test_held_call_is_asked_in_one_turn_and_answered_in_another(model):
    @tool
    def refund(ctx: ToolContext[str]) -> str:
        """Refund."""
        return f"Approved by {ctx.value}"

    model.add(ToolCall("refund"), "Done.")
    store = InMemorySessionStore()
    options = model.options(tools=[refund], require_approval=["refund"], session_store=store)
    turn = query("Go", options)
    *_, asked, last = [event async for event in turn.events()]
    assert (asked.type, last.termination_reason) == ("approval_asked", "awaiting_approval")

    turn = resume_approval((await turn.result()).pending, Approve(), options, context="Bo")
    _, started, answered, finished, *_ = [event async for event in turn.events()]
    assert (started.tool_name, finished.text) == ("refund", "Approved by Bo")
    assert (answered.request_id, answered.outcome) == (asked.request_id, "allowed")


async def test_form_of_questions_is_one_event(model):
    choices = [{"label": label, "description": label} for label in ("Red", "Blue")]
    form = [{"question": q, "header": "Q", "options": choices, "multiSelect": False} for q in "AB"]
    model.add(ToolCall("AskUserQuestion", {"questions": form}), "Done.")
    turn = query("Go", model.options(on_question=lambda question: "Red"))
    _, _, asked, answered, *_ = [event async for event in turn.events()]

    assert [question.question for question in asked.questions] == ["A", "B"]
    assert (answered.request_id, answered.outcome) == (asked.request_id, "answered")


async def test_wake_by_a_live_task_is_not_the_last_users(model):
    seen, woken = [], anyio.Event()

    async def note(said, context):
        if said.prompt not in ("Ada", "Bo"):
            seen.append(context.value)
            woken.set()

    command = "until [ -e go ]; do sleep 0.05; done; echo news; sleep 600"
    watch = {"command": command, "description": "Watch", "timeout_ms": 600_000, "persistent": False}
    model.add(ToolCall("Monitor", watch))
    model.default = "OK"
    fields = {"tools": ["Monitor", "Bash"], "allowed_tools": ["Monitor", "Bash"]}
    async with Client(model.options(hooks=on("UserPromptSubmit", note), **fields)) as client:
        for name in ("Ada", "Bo"):
            await (await client.query(name, context=name)).result()
        (model.cwd / "go").touch()
        await woken.wait()
    assert seen == ["Ada"]


@pytest.mark.since("2.1.248")
async def test_stop_ends_the_turns_own_background_command_and_no_other(model, every_cli):
    sleep = bash("sleep 600", run_in_background=True)
    model.add(sleep, "Started.", sleep, [pause := Pause()], "Next.")
    async with Client(model.options(allowed_tools=["Bash"])) as client:
        feed = client.receive_messages()
        await say(client)
        async with await client.query("Again"):
            await pause.reached()
        started = []
        while not isinstance(message := await anext(feed), TaskNotificationMessage):
            started += [message.task_id] if isinstance(message, TaskStartedMessage) else []
        assert (message.task_id, message.status) == (started[1], "stopped")
        assert (await say(client)).result == "Next."
    assert len(model.requests) == 5


async def test_wake_for_two_tasks_is_not_the_work_of_a_user_whose_task_is_live(model):
    adas, bos_reply, seen, done = Pause(), Pause(), [], anyio.Event()

    @tool
    async def whose(ctx: ToolContext[str]) -> None:
        """Whose work this is."""
        seen.append(ctx.value)
        done.set()

    def start(prompt):
        task = {"description": "Work", "prompt": prompt, "subagent_type": "general-purpose"}
        return ToolCall("Agent", task | {"run_in_background": True})

    def script(request):
        if "SUB" in (first := str(request.messages[0])):
            return [adas if "SUB of Ada" in first else Pause(), "Done."]
        return next(replies, "OK")

    starts = [start("SUB of Ada"), start("SUB of Ada")], "OK", start("SUB of Bo")
    replies = iter([*starts, [bos_reply, "OK"], ToolCall("whose")])
    model.default = script
    async with Client(model.options(tools=["Agent", whose])) as client:
        feed = client.receive_messages()
        await (await client.query("Ada", context="Ada")).result()
        await client.query("Bo", context="Bo")
        await bos_reply.reached()
        adas.release()
        for _ in range(2):
            while not isinstance(await anext(feed), TaskNotificationMessage):
                pass
        bos_reply.release()
        await done.wait()
    assert seen == ["Ada"]
