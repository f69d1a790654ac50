"""A host process for tests to start and kill. It runs one turn with a store or none."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import anyio

import claude_agent
from claude_agent import stores
from claude_agent._records import lease, ledger


@contextmanager
def host(model, kind, address, **job):
    """Yield a process that has loaded. It sets to work when it reads a line; see `outcome`."""
    options = model.options()
    fields = {name: getattr(options, name) for name in options.model_fields_set}
    fields |= job.get("options", {})
    job |= {"options": fields | {"env": dict(options.env)}, "kind": kind, "address": address}
    process = subprocess.Popen(
        [sys.executable, "-P", __file__, json.dumps(job, default=str)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": options.env["TMPDIR"]},  # For whatever a kill leaves behind.
    )
    with process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
        finally:
            process.kill()


def start(process):
    print(file=process.stdin, flush=True)


def outcome(process):
    return json.loads(process.stdout.readline())


def open_store(kind, address):
    return {
        "memory": lambda _: stores.InMemorySessionStore(),
        "files": stores.LocalFsSessionStore,
        "sqlite": stores.SQLiteSessionStore,
        "postgres": stores.PostgresSessionStore,
        "redis": stores.RedisSessionStore,
    }[kind](address)


async def work(kind, address, options, prompt=None, pending=None, die=False, seconds=None):
    options = claude_agent.Options(**options, session_store=kind and open_store(kind, address))
    lease.SECONDS = seconds or lease.SECONDS
    ledger.PERIOD = 0.1
    print("ready", flush=True)
    sys.stdin.readline()
    if pending is None:
        turn = claude_agent.query(prompt, options)
    else:
        pending = claude_agent.PendingApproval(**pending)
        turn = claude_agent.resume_approval(pending, claude_agent.Approve(), options)
    try:
        async for message in turn:
            if isinstance(message, claude_agent.ResultMessage):
                print(message.model_dump_json(), flush=True)
                if die:
                    os.kill(os.getpid(), signal.SIGKILL)
    except (claude_agent.ApprovalError, claude_agent.SessionConflictError) as error:
        print(json.dumps({"error": str(error)}), flush=True)


if __name__ == "__main__":
    anyio.run(lambda: work(**json.loads(sys.argv[1])))
