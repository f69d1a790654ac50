"""Once the host is killed, the CLI asks the model nothing more and runs no more tools."""

import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
import pytest

from claude_agent.testing import Pause, ToolCall
from tests.support.faults import (
    alive,
    but_watchdogs,
    command_in,
    detached_command,
    endless_command,
    eventually,
    write,
)

HOST = Path(__file__).parents[2] / "support/hanging_host.py"
POINTS = ["tool", "hook", "can_use_tool", "command", "stream"]


@asynccontextmanager
async def running_host(options, point):
    """Gives a function that kills the host. Leaving waits until all of its work has ended."""
    given = options.model_dump_json(exclude_unset=True, warnings=False)
    work = []
    with subprocess.Popen([sys.executable, HOST, point, given]) as host:

        def kill():
            work.extend(but_watchdogs(psutil.Process(host.pid).children(recursive=True)))
            host.kill()
            host.wait()

        try:
            yield kill
        finally:
            host.kill()
    await eventually(lambda: not alive(*work))


async def kill_at(point, model, **fields):
    late, pause = model.cwd / "late", Pause()
    replies = {
        "tool": ToolCall("slow"),
        "command": endless_command(model.cwd),
        "stream": ["Writing.", pause, write(late)],
    }
    model.add(replies.get(point, write(late)), "Too late.")
    allowed = [] if point == "can_use_tool" else ["Bash", "Write", "mcp__desk"]
    async with running_host(model.options(allowed_tools=allowed, **fields), point) as kill:
        if point == "stream":
            await pause.reached()
        elif point == "command":
            await command_in(model.cwd)
        else:
            await eventually((model.cwd / "waiting").exists)
        kill()
        pause.release()

    assert not late.exists()
    assert len(model.requests) == 1


@pytest.mark.parametrize("point", POINTS)
async def test_nothing_starts_after_the_hosts_death(model, point, every_cli):
    await kill_at(point, model)


@pytest.mark.parametrize("point", ["tool", "command", "stream"])
async def test_nothing_starts_while_a_hook_delays_the_exit(model, point, every_cli):
    hook = {"type": "command", "command": "sleep 99", "timeout": 20}
    await kill_at(point, model, settings={"hooks": {"SessionEnd": [{"hooks": [hook]}]}})


async def test_hosts_death_ends_a_detached_process(model):
    model.add(detached_command(model.cwd, "setsid {} &"), [pause := Pause(), "Too late."])
    async with running_host(model.options(allowed_tools=["Bash"]), "stream") as kill:
        await pause.reached()
        server = await command_in(model.cwd)
        kill()
    await eventually(lambda: not alive(server))
