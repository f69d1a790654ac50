"""Stop means stop: nothing more starts, and no process is left behind."""

import pickle
import subprocess
import sys
from pathlib import Path

import anyio
import psutil

from claude_agent import AssistantMessage, Client, query
from claude_agent._backends import backend_for
from tests.contract.marks import shows
from tests.support.faults import (
    alive,
    command_in,
    detached_command,
    endless_command,
    eventually,
    write,
)
from tests.support.surface import bash, say

HOST = Path(__file__).with_name("host.py")


def start_work(model):
    """The model leaves one process in the background, and then waits for another."""
    model.add(detached_command(model.cwd / "server", "setsid {} &"), endless_command(model.cwd))
    model.default = "Too late."


async def work_of(model, host):
    """Wait until that work is under way. Return every process that the host has caused."""
    await eventually(lambda: model.requests, 120)  # On a busy machine, a start can take long.
    command = await command_in(model.cwd)
    family = host.children(recursive=True)
    assert command in family
    return [*family, await command_in(model.cwd / "server")]


async def calls_in(turn, count):
    """Wait until the model has made this many calls."""
    while count > 0:
        if isinstance(message := await anext(turn), AssistantMessage):
            count -= sum(block.type == "tool_use" for block in message.content)


@shows()
async def test_cancel_leaves_no_process(model, program, leftovers):
    start_work(model)
    earlier = psutil.Process().children(recursive=True)
    turn = query("Go", model.options(**program.taking(allowed_tools=["Bash"])))
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(turn.result)
        work = [each for each in await work_of(model, psutil.Process()) if each not in earlier]
        tasks.cancel_scope.cancel()

    await eventually(lambda: not alive(*work))
    await leftovers.gone()
    assert len(model.requests) == 2


@shows()
async def test_host_loads_one_backend_and_its_death_leaves_no_process(
    model, program, backend, leftovers, tmp_path, monkeypatch
):
    start_work(model)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    options = model.options(**program.taking(allowed_tools=["Bash"]))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, HOST], **pipes) as host:
        try:
            host.stdin.write(pickle.dumps(options))
            host.stdin.close()
            work = await work_of(model, psutil.Process(host.pid))
            after_import, in_a_turn = (host.stdout.readline().decode().split() for _ in range(2))
        finally:
            host.kill()

    await eventually(lambda: not alive(*work))
    await leftovers.gone()
    assert len(model.requests) == 2
    assert (after_import, in_a_turn) == ([], [backend_for(backend).__module__.split(".")[2]])


@shows("interrupt")
async def test_interrupt_keeps_the_rest_of_a_reply_from_running(model, program):
    rest = [write(model.cwd / "late"), bash("touch later")]
    if program.does("runs the calls of a reply side by side"):
        rest = []  # They would have run before the interrupt.
    model.add([*program.in_order(endless_command(model.cwd), *rest[:1]), *rest[1:]])
    async with Client(model.options(**program.taking(allowed_tools=["Bash", "Write"]))) as client:
        turn = await client.query("Go")
        command = await command_in(model.cwd)
        if program.does("can swap calls that arrive together"):
            await calls_in(turn, 3)  # The rest must be waiting when the interrupt comes.
        await turn.interrupt()
        assert (await turn.result()).termination_reason == "interrupted"
        await eventually(lambda: not alive(command))
        assert len(model.requests) == 1

        model.add("Next.")
        assert (await say(client)).result == "Next."
    assert ([path.name for path in model.cwd.iterdir()], len(model.requests)) == (["pid"], 2)
