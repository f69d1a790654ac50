"""A worker process for tests to command, stop and kill. It serves chats until its stdin ends."""

import json
import os
import sys
from contextlib import asynccontextmanager

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream

from claude_agent import Approve, Budget, Chats, Options, tool
from tests.support.costs import PRICED
from tests.support.store_host import open_store


def chats_on(fields, store, budget=None):
    """The same on every worker."""

    def note(name):
        with open(os.path.join(fields["cwd"], name), "a") as log:
            log.write("ran\n")

    @tool
    async def refund() -> str:
        """Needs a durable approval, and never returns."""
        note("refund")
        await anyio.sleep_forever()

    @tool
    def free() -> str:
        """Needs no permission."""
        note("free")
        return "Done."

    options = Options(
        **fields,
        tools=["Bash", refund, free],
        require_approval=["refund"],
        session_store=store,
        budget=budget and Budget(budget, store=store, key="shared"),
    )
    return Chats(options, drain=0)


def fields_of(model):
    options = model.options()
    fields = {"cwd": str(options.cwd), "env": dict(options.env), "inherit_env": False}
    return fields | {"model": PRICED}


class Remote:
    def __init__(self, process):
        self.process = process
        self._lines = BufferedByteReceiveStream(process.stdout)

    async def call(self, *command):
        await self.process.stdin.send(json.dumps(command).encode() + b"\n")
        return json.loads(await self._lines.receive_until(b"\n", 1 << 20))


@asynccontextmanager
async def worker(model, kind, address, budget=None):
    fields = fields_of(model)
    command = [sys.executable, "-m", __name__, json.dumps([fields, kind, address, budget])]
    env = os.environ | {"TMPDIR": fields["env"]["TMPDIR"]}  # For whatever a kill leaves behind.
    root = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    async with await anyio.open_process(command, stderr=None, env=env, cwd=root) as process:
        try:
            yield Remote(process)
        finally:
            if process.returncode is None:
                process.kill()


async def serve(fields, kind, address, budget):
    async with open_store(kind, address) as store, chats_on(fields, store, budget) as chats:
        while line := await anyio.to_thread.run_sync(sys.stdin.readline):
            name, chat_id, argument = json.loads(line)
            if name == "send":
                reply = await chats.send(chat_id, argument)
            elif name == "approve":
                reply = await chats.answer(chat_id, argument, Approve())
            else:  # Read the chat from its start, up to the event that has this text in its JSON.
                reply = []
                async for event in chats.follow(chat_id):
                    reply.append(event.model_dump(mode="json"))
                    if argument in event.model_dump_json():
                        break
            print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    anyio.run(serve, *json.loads(sys.argv[1]))
