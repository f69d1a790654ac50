"""Stop means stop, and nothing is left behind. All of it under asyncio and trio."""

import gc
import signal
import subprocess
import threading
import tracemalloc
from dataclasses import replace

import anyio
import psutil
import pytest

from claude_agent import (
    AbortError,
    CLIConnectionError,
    Client,
    HookMatcher,
    Options,
    PermissionResultAllow,
    TimeoutError,
    create_sdk_mcp_server,
    query,
    tool,
)
from claude_agent._process import subprocess_transport as process
from claude_agent._session import exchange
from claude_agent.testing import Pause, ToolCall
from tests.support.clis import both_loops
from tests.support.faults import (
    alive,
    answer,
    but_watchdogs,
    command_in,
    echo,
    endless_command,
    eventually,
    fake_options,
    host_command,
    write,
)

pytestmark = both_loops


async def by_break(options, pause, leftovers):
    async for _ in query("Write it", options):
        await pause.reached()
        break
    await leftovers.gone()  # Nothing can be awaited at a `break`, so the end comes just after.


async def by_cancel(options, pause, leftovers):
    turn = query("Write it", options)  # Still held afterwards, as a traceback would hold it.
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(turn.result)
        await pause.reached()
        tasks.cancel_scope.cancel()
    return turn


async def by_timeout_in_the_body(options, pause, leftovers):
    with anyio.move_on_after(None) as timeout:
        async with query("Write it", options) as turn:
            await pause.reached()
            timeout.deadline = anyio.current_time()
            await anyio.sleep_forever()
    return turn


@pytest.mark.parametrize("stop", [by_break, by_cancel, by_timeout_in_the_body])
async def test_stopped_query_does_nothing_more(model, leftovers, capfd, caplog, stop):
    pause = Pause()
    model.add(["Writing.", pause, write(model.cwd / "late")], "Too late.")
    options = model.options(allowed_tools=["Write"], settings={"env": {"A": "a private file"}})

    _held = await stop(options, pause, leftovers)
    pause.release()
    await leftovers.gone()

    assert not (model.cwd / "late").exists()
    assert len(model.requests) == 1
    assert (capfd.readouterr(), caplog.text) == (("", ""), "")


async def test_cancel_ends_a_running_command(model, leftovers, every_cli):
    model.add(endless_command(model.cwd), "Too late.")
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(query("Run it", model.options(allowed_tools=["Bash"])).result)
        command = await command_in(model.cwd)
        tasks.cancel_scope.cancel()

    await leftovers.gone()
    await eventually(lambda: not alive(command))
    assert len(model.requests) == 1


async def test_interrupt_cancels_a_python_tool(model, every_cli):
    running, cancelled = anyio.Event(), anyio.Event()

    @tool
    async def work() -> None:
        running.set()
        try:
            await anyio.sleep_forever()
        finally:
            cancelled.set()

    model.add(ToolCall("work"), "The next answer.")
    server = create_sdk_mcp_server("desk", tools=[work])
    options = model.options(mcp_servers={"desk": server}, allowed_tools=["mcp__desk"])
    async with Client(options) as client:
        async with await client.query("Go"):
            await running.wait()
        assert await answer(client, "Next") == "The next answer."
        assert cancelled.is_set()


async def test_close_ends_a_background_command(model, leftovers, every_cli):
    model.add(endless_command(model.cwd, run_in_background=True), "Started.")
    async with Client(model.options(allowed_tools=["Bash"])) as client:
        await answer(client, "Run it")
        command = await command_in(model.cwd)

    await leftovers.gone()
    await eventually(lambda: not alive(command))


@pytest.mark.parametrize("opening", [lambda o: query("Hi", o).result, lambda o: Client(o).connect])
async def test_cancel_at_each_step_of_starting(leftovers, opening):
    options = fake_options(env={"FAKE_AT_START": "hang()"}, settings={"env": {"A": "a"}})
    for steps in range(0, 24, 4):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(opening(options))
            for _ in range(steps):
                await anyio.sleep(0.001)
            tasks.cancel_scope.cancel()
    await leftovers.gone()


async def test_turn_timeout_stops_the_turn_and_not_the_client():
    async with Client(fake_options(turn_timeout=0.05)) as client:
        turn = await client.query("say('Thinking')")
        with pytest.raises(TimeoutError, match="turn_timeout"):
            await turn.result()
        assert (await client.control_request("ping"))["subtype"] == "ping"


async def test_death_of_the_host(model, tmp_path, monkeypatch, anyio_backend, every_cli):
    # Neither signal lets the loop run again, so one loop for each is enough.
    death = signal.SIGKILL if anyio_backend == "asyncio" else signal.SIGTERM
    model.add(endless_command(model.cwd), "Too late.")
    options = model.options(allowed_tools=["Bash"], settings={"env": {"A": "a private file"}})
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with subprocess.Popen(host_command(options, anyio_backend)) as host:
        try:
            await command_in(model.cwd)
            family = psutil.Process(host.pid).children(recursive=True)
            assert list(tmp_path.glob("claude-agent-*"))
        finally:
            host.send_signal(death)

    # The watchdog comes last, since it waits out the grace period.
    work = but_watchdogs(family)
    await eventually(lambda: not alive(*work) and not list(tmp_path.glob("claude-agent-*")))
    assert len(model.requests) == 1


def test_loop_that_ends_in_mid_turn_leaves_nothing(leftovers, anyio_backend, capfd, caplog):
    client = Client(fake_options(settings={"env": {"A": "a private file"}}))

    async def main():
        await client.connect()
        await anext(await client.query("say('Working')"))

    anyio.run(main, backend=anyio_backend)
    anyio.run(leftovers.gone)
    assert (capfd.readouterr(), caplog.text) == (("", ""), "")


async def test_cli_that_ignores_sigterm_is_killed(leftovers, monkeypatch):
    monkeypatch.setattr(process, "_GRACE", 0.1)
    deaf = "signal.signal(signal.SIGTERM, signal.SIG_IGN); say('Deaf'); hang()"
    async with query(deaf, fake_options()) as turn:
        await anext(turn)
        cli = leftovers.cli()
    await eventually(lambda: not alive(cli))


async def test_cli_that_ignores_an_interrupt_is_ended(leftovers, monkeypatch):
    monkeypatch.setattr(exchange, "_STOP_LIMIT", 0.05)
    async with Client(fake_options()) as client:
        async with await client.query("replies['interrupt'] = 0; say('Deaf')") as turn:
            await anext(turn)
        await leftovers.gone()
        with pytest.raises(CLIConnectionError, match="ignored an interrupt"):
            await client.query("finish()")


async def test_connect_ask_and_close_in_different_tasks(model, leftovers):
    model.default = echo
    client, answers = Client(model.options()), []

    async def ask():
        answers.append(await answer(client, "Hi"))

    for steps in ([client.connect] * 3, [ask], [client.disconnect] * 2, [client.disconnect]):
        async with anyio.create_task_group() as tasks:
            for step in steps:
                tasks.start_soon(step)

    assert answers == ["re: Hi"]
    assert not leftovers.children()
    with pytest.raises(CLIConnectionError, match="closed"):
        await client.query("Hi")


@pytest.mark.parametrize("where", ["can_use_tool", "hook", "tool"])
async def test_close_inside_a_callback(model, leftovers, where):
    async def permit(name, arguments, context):
        await client.disconnect()
        return PermissionResultAllow()

    async def hook(call):
        await client.disconnect()

    @tool
    async def leave() -> str:
        await client.disconnect()
        return "Left."

    fields = {
        "can_use_tool": {"can_use_tool": permit},
        "hook": {"hooks": {"PreToolUse": [HookMatcher(hooks=[hook])]}, "allowed_tools": ["Write"]},
        "tool": {"tools": [leave]},
    }[where]
    model.add(ToolCall("leave") if where == "tool" else write(model.cwd / "late"), "Too late.")
    async with Client(model.options(**fields)) as client:
        with pytest.raises(AbortError):
            await answer(client, "Go")
        await leftovers.gone()

    assert not (model.cwd / "late").exists()
    assert len(model.requests) == 1


async def test_dropped_client_ends_its_cli(leftovers):
    client = Client(fake_options())
    await client.connect()
    assert leftovers.children()
    del client
    await leftovers.gone()


async def test_200_cycles_leave_nothing(leftovers):
    greeting = '{"subtype":"success","request_id":"initialize","response":%s}'
    greeting %= '{"claude_code_version":"2.1.358"}'
    script = f"""echo '{{"type":"control_response","response":{greeting}}}'; read a; read b"""
    options = Options(spawn=lambda launch: replace(launch, argv=["/bin/sh", "-c", script]))

    def threads():
        return [thread for thread in threading.enumerate() if thread.name == "claude_agent"]

    async def cycle(times):
        for _ in range(times):
            async with Client(options):
                pass
        await eventually(lambda: len(anyio.get_running_tasks()) <= tasks and not threads())
        gc.collect()
        return psutil.Process().num_fds(), tracemalloc.get_traced_memory()[0]

    tasks = len(anyio.get_running_tasks())
    await cycle(150)
    tracemalloc.start()
    try:
        descriptors, memory = await cycle(5)
        descriptors_after, memory_after = await cycle(45)
    finally:
        tracemalloc.stop()

    assert descriptors_after <= descriptors
    assert memory_after - memory < 45 * 2000  # One session that was kept would be ten times that.
    assert not leftovers.children()
