"""How long stopping and failing take. The tests assert these effects, but no speeds."""

import subprocess
import time
from contextlib import suppress

import anyio
import psutil

from claude_agent import AuthenticationError, Client, query
from claude_agent.testing import HttpError, Pause, ScriptedModel, Text
from tests.support.faults import (
    alive,
    but_watchdogs,
    command_in,
    endless_command,
    eventually,
    host_command,
)

ROUNDS = 3


async def cancel(model):
    """Cancel query() during a command, until control returns"""
    model.add(endless_command(model.cwd))
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(query("Go", model.options(allowed_tools=["Bash"])).result)
        await command_in(model.cwd)
        began = time.monotonic()
        tasks.cancel_scope.cancel()
    return time.monotonic() - began


async def interrupt(model):
    """interrupt() behind 5,000 unread messages, until the result"""
    model.add([Text(*["word "] * 4999, "last"), Pause()])
    async with Client(model.options(include_partial_messages=True)) as client:
        turn = await client.query("Go")
        async for message in client.receive_messages():  # This takes nothing from the turn.
            if getattr(message, "text", "") == "last":
                break
        began = time.monotonic()
        await turn.interrupt()
        await turn.result()
        return time.monotonic() - began


async def rejected_key(model):
    """HTTP 401, from query() until AuthenticationError"""
    model.default = HttpError(401)
    began = time.monotonic()
    with suppress(AuthenticationError):
        # The limit is for the CLIs that say nothing of their retries.
        await query("Go", model.options(max_retries=3)).result()
        raise AssertionError("The turn did not fail.")
    return time.monotonic() - began


async def host_killed(model):
    """SIGKILL to the host during a command, until the CLI and the command have ended"""
    model.add(endless_command(model.cwd))
    with subprocess.Popen(host_command(model.options(allowed_tools=["Bash"]))) as host:
        try:
            command = await command_in(model.cwd)
            family = psutil.Process(host.pid).children()
            (cli,) = but_watchdogs(family)
        finally:
            host.kill()
    began = time.monotonic()
    await eventually(lambda: not alive(cli, command))
    return time.monotonic() - began


async def reactions():
    print(f"The slowest of {ROUNDS}, in seconds:")
    for case in (cancel, interrupt, rejected_key, host_killed):
        seconds = []
        for _ in range(ROUNDS):
            with ScriptedModel(strict=True) as model, anyio.fail_after(120):
                seconds.append(await case(model))
        print(f"  {max(seconds):5.2f}  {case.__doc__}")
