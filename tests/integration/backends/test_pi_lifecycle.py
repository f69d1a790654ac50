"""Stopping and pairing on pi: Claude Code's tests, and those that need a stand-in there."""

# ruff: noqa: F401
import signal
import subprocess

import pytest

from claude_agent import Client, StreamEvent, query
from claude_agent._process import subprocess_transport as process
from claude_agent.testing import Pause, Text
from tests.integration.faults.test_detached import (
    options,
    test_command_ends_when_something_else_kills_the_cli,
    test_interrupt_ends_what_its_own_turn_detached,
)
from tests.integration.faults.test_host_death import (
    POINTS,
    kill_at,
    test_hosts_death_ends_a_detached_process,
)
from tests.integration.faults.test_pairing import (
    test_connect_resumes_after_the_cli_is_killed,
    test_next_prompt_after_each_way_to_drop_a_turn,
    test_several_tasks_ask_at_once,
)
from tests.integration.faults.test_stopping import (
    test_cancel_ends_a_running_command,
    test_close_inside_a_callback,
    test_connect_ask_and_close_in_different_tasks,
    test_interrupt_cancels_a_python_tool,
    test_stopped_query_does_nothing_more,
)
from tests.support.faults import (
    alive,
    answer,
    command_in,
    endless_command,
    eventually,
    host_command,
)
from tests.support.pi import configure, once

pytestmark = once


def pytest_generate_tests(metafunc):
    """The other tests of pi run under asyncio, so one pass under trio is enough by default."""
    loops = ["asyncio", "trio"] if metafunc.config.getoption("--all") else ["trio"]
    metafunc.parametrize("anyio_backend", loops)


@pytest.fixture
def model(model, monkeypatch):
    configure(model)  # With no Provider in them, the options can go to another process as JSON.
    plain = model.options

    def on_pi(settings=None, **fields):  # Those only cause a private file; pi always has some.
        return plain(provider=None, model="mine/one", **fields)

    monkeypatch.setattr(model, "options", on_pi)
    return model


@pytest.mark.parametrize("death", [signal.SIGTERM, signal.SIGKILL], ids=["TERM", "KILL"])
async def test_death_of_the_host(model, leftovers, tmp_path, monkeypatch, anyio_backend, death):
    model.add(endless_command(model.cwd), "Too late.")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    argv = host_command(model.options(allowed_tools=["Bash"]), anyio_backend)
    with subprocess.Popen(argv) as host:
        try:
            command = await command_in(model.cwd)
            family = [command, *(p for p in command.parents() if host.pid == p.ppid())]
            assert len(family) == 2 and leftovers.files()
        finally:
            host.send_signal(death)

    await eventually(lambda: not alive(*family) and not leftovers.files())
    assert len(model.requests) == 1


@pytest.mark.parametrize("point", POINTS)
async def test_nothing_starts_after_the_hosts_death(model, point):
    await kill_at(point, model)


async def test_pi_that_ignores_sigterm_is_killed_with_its_command(model, leftovers, monkeypatch):
    monkeypatch.setattr(process, "_GRACE", 0.1)
    model.add(endless_command(model.cwd))
    async with query("Go", model.options(allowed_tools=["Bash"])):
        command = await command_in(model.cwd)
        leftovers.cli().suspend()
    await leftovers.gone()
    await eventually(lambda: not alive(command))


async def test_interrupt_behind_5000_unread_messages(model):
    model.add([Text(*"x" * 5000), pause := Pause()], "Next.")
    async with Client(model.options(include_partial_messages=True)) as client:
        feed, heard = client.receive_messages(), 0
        turn = await client.query("Go")
        while heard < 5000:
            message = await anext(feed)
            heard += isinstance(message, StreamEvent) and message.text == "x"
        await pause.reached()
        await turn.interrupt()
        assert await answer(client, "Next") == "Next."
        *unread, result = [message async for message in turn]

    assert (len(unread) >= 5000, result.termination_reason) == (True, "interrupted")
