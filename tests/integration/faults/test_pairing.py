"""Every answer belongs to its prompt. All of it under asyncio and trio."""

import os
from functools import partial
from pathlib import Path

import anyio
import pytest

from claude_agent import (
    AssistantMessage,
    ClaudeAgentError,
    CLIConnectionError,
    Client,
    ProcessError,
    ResultMessage,
    StreamEvent,
    query,
    tool,
)
from claude_agent.testing import Pause, Text, ToolCall
from tests.support.clis import both_loops
from tests.support.faults import answer, echo, eventually, fake_options

pytestmark = both_loops


async def test_next_prompt_after_each_way_to_drop_a_turn(model, every_cli):
    """The first prompt is a plain one, because the CLI loses interrupts only after it."""
    pauses = {}

    def reply(request):
        # Older CLIs join an interrupted prompt to the next.
        prompt = request.prompt.splitlines()[-1]
        return ["Once", pauses[prompt], "upon"] if prompt in pauses else f"re: {prompt}"

    async def begin(name):
        pauses[name] = Pause()
        return await client.query(name)

    model.default = reply
    async with Client(model.options()) as client:
        assert await answer(client, "first") == "re: first"

        turn = await begin("interrupted")
        await pauses["interrupted"].reached()
        await client.interrupt()
        assert await answer(client, "a") == "re: a"
        assert (await turn.result()).termination_reason == "interrupted"

        for steps in (0, 2, 4, 8, 16):  # The interrupt is right behind its prompt.
            turn = await begin(f"overtaken {steps}")
            for _ in range(steps):
                await anyio.lowlevel.checkpoint()
            await turn.interrupt()
            assert (await turn.result()).termination_reason == "interrupted"
            assert await answer(client, f"b{steps}") == f"re: b{steps}"

        async with await begin("closed"):
            await pauses["closed"].reached()
        assert await answer(client, "c") == "re: c"

        if "steer" in client.capabilities:
            async with await begin("steered") as turn:
                await pauses["steered"].reached()
                pauses["the steer"] = Pause()
                await turn.steer("the steer")
            assert await answer(client, "s") == "re: s"

        await begin("never read")
        await client.query("d")
        await pauses["never read"].reached()
        pauses["never read"].release()
        assert (await client.receive_response().result()).result == "re: d"

        running, queued, last = await begin("running"), await begin("queued"), await begin("last")
        await queued.interrupt()
        pauses["running"].release()
        pauses["last"].release()
        assert [(await t.result()).success for t in (running, queued, last)] == [True, False, True]
        assert not any(request.prompt == "queued" for request in model.requests)

        await client.interrupt()  # There is nothing to stop, so nothing may be.
        assert await answer(client, "e") == "re: e"


async def test_interrupt_behind_5000_unread_messages():
    async with Client(fake_options()) as client:
        turn = await client.query("deltas(5000)")
        await anext(turn)
        await turn.interrupt()
        assert await answer(client, "finish('Next.')") == "Next."
        *events, result = [message async for message in turn]

    assert len(events) == 4999
    assert result.termination_reason == "interrupted"


async def test_several_tasks_ask_at_once(model, every_cli):
    model.default = lambda request: Text("re: ", request.prompt)
    heard = {}

    async def ask(prompt):
        heard[prompt] = [message async for message in await client.query(prompt)]

    options = model.options(include_partial_messages=True)
    async with Client(options) as client, anyio.create_task_group() as tasks:
        for number in range(6):
            tasks.start_soon(ask, f"question {number}")

    assert len(heard) == len(model.requests) == 6
    for prompt, messages in heard.items():
        for kind in (StreamEvent, AssistantMessage):
            assert "".join(m.text for m in messages if isinstance(m, kind)) == f"re: {prompt}"
        assert [m.result for m in messages if isinstance(m, ResultMessage)] == [f"re: {prompt}"]


class Background:
    """A model that starts work in the background, which ends when `finish` is called."""

    def __init__(self, kind, folder):
        self._kind, self._flag, self._subagent = kind, folder / "finish", Pause()
        self.follow_up = Pause()

    def finish(self):
        self._flag.touch()
        self._subagent.release()

    def __call__(self, request):
        last = str([m for m in request.messages if m["role"] == "user"][-1])
        if request.prompt == "Work alone":
            return [self._subagent, "The subagent's report."]
        if request.prompt.startswith("question"):
            if request.prompt in last:
                return echo(request)
        elif request.prompt == "Start" and "Start" in last:
            return self._call(request)
        elif request.tool_results and "tool_result" in last:
            return "Started."
        return [self.follow_up, "Nobody asked for this."]

    def _call(self, request):
        if self._kind == "command":
            name = "Bash"
            given = {"command": f"until [ -e {self._flag} ]; do sleep 0.05; done"}
        else:
            name = "Agent" if "Agent" in request.tools else "Task"
            given = {"prompt": "Work alone", "subagent_type": "general-purpose"}
        return ToolCall(name, given | {"description": "Work", "run_in_background": True})


@pytest.mark.parametrize("kind", ["subagent", "command"])
@pytest.mark.since("2.1.104")
async def test_prompt_after_background_work(model, every_cli, kind):
    model.default = work = Background(kind, model.cwd)
    async with Client(model.options(allowed_tools=["Bash"])) as client:
        everything = client.receive_messages()
        first = await client.query("Start")
        if kind == "subagent" and every_cli == "2.1.104":
            # It holds the result back until the subagent is done, and so that turn goes on.
            await anext(first.text())
        else:
            assert (await first.result()).result == "Started."
            assert await answer(client, "question during") == "re: question during"

        work.finish()
        await work.follow_up.reached()
        turn = await client.query("question behind the CLI's own turn")
        await anyio.wait_all_tasks_blocked()
        await client.mcp_server_status()  # By now the CLI has read that prompt.
        work.follow_up.release()
        said = [m.text async for m in turn if isinstance(m, AssistantMessage)]
        assert said == ["re: question behind the CLI's own turn"]
        assert await answer(client, "question after") == "re: question after"

    assert "Nobody asked for this." in [getattr(m, "result", None) async for m in everything]


async def test_cli_that_dies_of_background_work_gives_no_false_answer():
    """2.0.65 writes this result, for no prompt, as soon as a background task has ended."""
    dying = (
        "finish(); sys.stdin.buffer.readline()\n"
        "send(type='result', subtype='error_during_execution', is_error=True, num_turns=0,"
        " errors=['only prompt commands are supported in streaming mode']); os._exit(1)"
    )
    async with Client(fake_options(env={"FAKE_VERSION": "2.0.65"})) as client:
        await answer(client, dying)
        with pytest.raises(ClaudeAgentError, match="background"):
            await answer(client, "Next")


@pytest.mark.since("2.1.104")
async def test_query_waits_for_a_background_subagent(model, every_cli):
    model.default = work = Background("subagent", model.cwd)
    work.follow_up.release()
    turn = query("Start", model.options())
    assert await anext(turn.text()) == "Started."
    work.finish()
    assert (await turn.result()).result == "Nobody asked for this."


async def test_connect_resumes_after_the_cli_is_killed(model, leftovers, every_cli):
    pause = Pause()
    model.add("Noted.", [pause], lambda request: "Ada." if "I am Ada" in request else "No idea.")
    async with Client(model.options()) as client:
        await answer(client, "I am Ada")
        running, queued = await client.query("Think"), await client.query("Wait")
        await pause.reached()
        await written(model, "Noted.")
        leftovers.cli().kill()
        for turn in (running, queued):
            with pytest.raises(ProcessError, match="signal 9"):
                await turn.result()
        with pytest.raises(CLIConnectionError, match="ProcessError"):
            await client.query("Anyone there?")

        await client.connect()
        assert await answer(client, "Who am I?") == "Ada."
    assert len(model.requests) == 3


async def written(model, text):
    """The CLI writes its transcript a moment after each message."""

    def transcripts():  # Unlike rglob, this survives a lock folder that goes in mid-search.
        for folder, _, names in os.walk(model.home):
            yield from (Path(folder, name) for name in names if name.endswith(".jsonl"))

    await eventually(lambda: any(text in path.read_text() for path in transcripts()))


async def test_callback_cannot_wait_for_a_later_turn_of_its_client(model):
    later, refusals = [], []

    @tool
    async def ask_again() -> None:
        later.append(await client.query("Second"))
        try:
            await later[0].result()
        except CLIConnectionError as error:
            refusals.append(str(error))

    model.add(ToolCall("ask_again"), echo, echo)
    async with Client(model.options(tools=[ask_again])) as client:
        assert await answer(client, "First") == "re: First"
        assert (await later[0].result()).result == "re: Second"
    assert "cannot wait for a later turn" in refusals[0]


async def test_client_refuses_another_event_loop(model, anyio_backend):
    model.add([pause := Pause(), "Done."], echo)
    async with Client(model.options()) as client:
        feed, turn = client.receive_messages(), await client.query("First")
        uses = (client.connect, client.disconnect, client.interrupt, turn.result, turn.aclose)
        for use in (*uses, lambda: client.query("Stray"), feed.__anext__):
            with pytest.raises(CLIConnectionError, match="another event loop"):
                await anyio.to_thread.run_sync(partial(anyio.run, use, backend=anyio_backend))
        pause.release()
        await turn.result()
        assert await answer(client, "Second") == "re: Second"
