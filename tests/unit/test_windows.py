"""Starting and ending a process in the way of Windows. Only there is the job itself tested."""

import asyncio
import os
import sys
from contextlib import suppress

import anyio
import psutil
import pytest

from claude_agent import CLIConnectionError, Launch
from claude_agent._process import windows
from claude_agent._process.stderr import Stderr
from claude_agent._process.subprocess_transport import ProcessTransport

PARENT = """
import subprocess, sys
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"])
sys.stdout.write(str(child.pid))
sys.stdout.flush()
child.wait()
"""


def python(code):
    return Launch(argv=[sys.executable, "-c", code], env=dict(os.environ))


async def test_loop_that_cannot_start_a_process_is_named(monkeypatch):
    async def unable(*args, **kwargs):
        raise NotImplementedError

    monkeypatch.setattr(asyncio.get_running_loop(), "subprocess_exec", unable)
    with pytest.raises(CLIConnectionError, match=r"SelectorEventLoop.*ProactorEventLoop"):
        await windows.start(python(""), Stderr(None), None)


async def test_ending_the_child_closes_its_job(monkeypatch):
    closed = []
    monkeypatch.setattr(windows, "put_in_job", lambda pid: lambda: closed.append(pid))
    async with anyio.create_task_group() as tasks:
        code = "import os; os.write(1, b'up'); input()"
        child = await windows.start(python(code), Stderr(None), tasks)
        assert (await child.receive(), closed) == (b"up", [])
        child.terminate()
        assert await child.wait() != 0
        await child.aclose()
    assert len(closed) == 1


async def test_closing_ends_the_whole_tree_on_this_platform():
    async with anyio.create_task_group() as tasks:
        transport = ProcessTransport(tasks)
        await transport.connect(python(PARENT))
        grandchild = psutil.Process(int(await transport.receive()))
        await transport.aclose()
    with anyio.fail_after(30), suppress(psutil.NoSuchProcess):
        while grandchild.status() != psutil.STATUS_ZOMBIE:
            await anyio.sleep(0.05)
