"""A real Temporal dev server on loopback, and workers in processes of their own.

Run as a script, this is such a worker. Each call of its tools is a line in the file `calls`.
"""

import asyncio
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from pathlib import Path

from temporalio.client import Client
from temporalio.worker import Worker

from claude_agent import Options, tool
from claude_agent.stores import PostgresSessionStore
from claude_agent.temporal import AgentActivities, ConversationWorkflow
from tests.support import needs
from tests.support.databases import Server

_SETTINGS = (
    "frontend.enableServerVersionCheck=false",
    "limit.historyCount.suggestContinueAsNew=30",  # So that a few turns reach it.
)


def program():
    cached = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "claude-agent")
    found = shutil.which("temporal", path=cached / "temporal" / "bin") or shutil.which("temporal")
    return needs.found(found, needs.TEMPORAL)


class DevServer(Server):
    ready = "server:"

    def __init__(self, executable):
        super().__init__()
        self.address = f"127.0.0.1:{self.port}"
        self.command = [executable, "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
        self.command += ["--port", str(self.port), "--disable-config-file", "--disable-config-env"]
        for setting in _SETTINGS:
            self.command += ["--dynamic-config-value", setting]
        self.start()


@cache
def dev_server():
    return DevServer(program())


def worker(client, queue, agents, *workflows, **settings):
    return Worker(
        client,
        task_queue=queue,
        workflows=[ConversationWorkflow, *workflows],
        activities=[AgentActivities(agents).run_turn],
        max_heartbeat_throttle_interval=timedelta(seconds=0.2),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        **settings,
    )


@contextmanager
def worker_process(queue, model, dsn, folder):
    """A worker with a home and a working directory of its own, as on another machine."""
    folder.mkdir()
    env = dict(model.options().env) | {"HOME": str(folder), "TMPDIR": str(folder)}
    pairs = [f"{name}={value}" for name, value in env.items()]
    command = [sys.executable, "-m", __name__, dev_server().address, queue, dsn, folder, *pairs]
    root = Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, env=os.environ | {"TMPDIR": str(folder)}) as process:
        try:
            yield process
        finally:
            process.kill()


async def _serve(address, queue, dsn, folder, *pairs):
    @tool
    async def refund(order: str) -> str:
        """Refund an order."""
        with Path(folder).with_name("calls").open("a") as calls:
            print(order, os.getpid(), file=calls)
        if order == "stuck":
            await asyncio.Event().wait()
        return f"Refunded {order}."

    options = Options(
        cwd=folder,
        inherit_env=False,
        env=dict(pair.split("=", 1) for pair in pairs),
        tools=[refund],
        require_approval=["refund"],
        session_store=PostgresSessionStore(dsn),
    )
    client = await Client.connect(address)
    await worker(client, queue, {"support": options}, max_concurrent_activities=2).run()


if __name__ == "__main__":
    asyncio.run(_serve(*sys.argv[1:]))
