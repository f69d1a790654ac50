"""Many chats on two workers, and how soon events arrive. Run it with `scripts/bench chats`.

It starts its own PostgreSQL and Redis, and real CLIs on a scripted model. Prints Markdown, and
exits with 1 if a target is missed.
"""

import argparse
import gc
import json
import os
import random
import re
import sys
import tempfile
import time
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from statistics import median, quantiles

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream

from claude_agent import Chats, Client, Options, ToolContext, tool
from claude_agent.testing import ScriptedModel, ToolCall
from tests.support.clis import cli
from tests.support.databases import new_address, open_store

MAX_LIVE, SENDERS, TICKS = 10, 25, 300
DELAY_TARGETS = {"sqlite": 200, "postgres": 50, "redis": 50}


# A worker, in a process of its own.


@tool
async def tick(ctx: ToolContext[None]) -> str:
    """Report the time, at uneven intervals, by a clock that all processes share."""
    pauses = random.Random(1)
    while True:
        ctx.progress(str(time.monotonic()))
        await anyio.sleep(pauses.uniform(0, 0.04))


async def converse(chats, chat_ids):
    """Send each chat a prompt, and read its turn to the end."""

    async def sender():
        while chat_ids:
            prompt_id = await chats.send(chat_id := chat_ids.pop(), chat_id)
            async for _ in chats.follow(chat_id, prompt_id=prompt_id):
                pass

    async with anyio.create_task_group() as tasks:
        for _ in range(SENDERS):
            tasks.start_soon(sender)
    gc.collect()
    return int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


async def serve(fields, kind, address):
    options = Options(**fields, tools=[tick])
    async with (
        open_store(kind, address) as store,
        Chats(options, store=store, max_live=MAX_LIVE, drain=0) as chats,
    ):
        while line := await anyio.to_thread.run_sync(sys.stdin.readline):
            if chat_ids := json.loads(line):
                reply = await converse(chats, chat_ids)
            else:
                await chats.send("clock", "tick")
                async for event in chats.follow("clock"):
                    if event.type == "tool_progress":
                        break
                reply = None
            print(json.dumps(reply), flush=True)


@asynccontextmanager
async def worker(model, kind, address):
    """Yield a function that has it converse with these chats, or with none, start ticking."""
    fields = {"cwd": str(model.cwd), "env": dict(model.options().env), "inherit_env": False}
    command = [sys.executable, "-m", __spec__.name, "--serve", json.dumps([fields, kind, address])]
    async with await anyio.open_process(command, stderr=None) as process:
        lines = BufferedByteReceiveStream(process.stdout)

        async def call(chat_ids):
            await process.stdin.send(json.dumps(chat_ids).encode() + b"\n")
            return json.loads(await lines.receive_until(b"\n", 1000))

        yield call
        await process.stdin.aclose()
        await process.wait()


# The measurements. Each yields rows of a title, a figure, and the most that it may be.


async def many_chats(model, kind, address, count):
    chat_ids = [f"chat-{number}" for number in range(count)]
    few = max(2, count // 10)
    memory = {}

    async def measure(call, number, stage, some):
        memory[stage, number] = await call(some[number::2])

    async with AsyncExitStack() as stack:
        calls = [await stack.enter_async_context(worker(model, kind, address)) for _ in range(2)]
        for stage, some in ((few, chat_ids[:few]), (count, chat_ids[few:])):
            async with anyio.create_task_group() as tasks:
                for number, call in enumerate(calls):
                    tasks.start_soon(measure, call, number, stage, some)

    async with open_store(kind, address) as store, Chats(model.options(), store=store) as chats:
        lost = 0
        for chat_id in chat_ids:
            bubbles = (await chats.history(chat_id)).bubbles
            lost += [bubble.text for bubble in bubbles] != [chat_id, f"You said {chat_id}"]
    yield f"Chats lost, of {count:,} on two workers", lost, 0
    for stage in (few, count):
        yield f"A worker's memory after {stage:,}, MiB", max(memory[stage, n] for n in (0, 1)), None
    yield "The second over the first", max(memory[count, n] / memory[few, n] for n in (0, 1)), 1.1


async def event_delay(model, kind, address):
    async with worker(model, kind, address) as call, open_store(kind, address) as store:
        await call([])
        async with Chats(model.options(), store=store) as chats:
            delays = []
            async for event in chats.follow("clock", (await chats.history("clock")).last_event_id):
                delays.append(1000 * (time.monotonic() - float(event.text)))
                if len(delays) == TICKS:
                    break
    p95 = quantiles(delays, n=20)[-1]
    yield "An event reaches another worker, p95, ms", p95, DELAY_TARGETS[kind]


async def first_token(model, kind, address, rounds):
    async def sample(send):
        await anyio.sleep(0.05)  # The CLI has work to do after a turn.
        began, took = time.perf_counter(), None
        async for event in await send():
            if event.type == "text" and took is None:
                took = 1000 * (time.perf_counter() - began)
        return took

    async def to_client():
        return (await client.query("Hello")).events()

    async def to_chat():
        return chats.follow("live", prompt_id=await chats.send("live", "Hello"))

    options = model.options(tools=[], include_partial_messages=True)
    async with (
        open_store(kind, address) as store,
        Chats(options, store=store) as chats,
        Client(options) as client,
    ):
        pairs = [(await sample(to_client), await sample(to_chat)) for _ in range(3 + rounds)]
    bare, chat = map(median, zip(*pairs[3:], strict=True))
    yield "First token of a bare `Client`, ms", bare, None
    yield "First token of a live chat, ms", chat, None
    yield "The second over the first", chat / bare, 1.25


def reply(request):
    return ToolCall("tick") if request.prompt == "tick" else f"You said {request.prompt}"


async def measure(arguments, folder):
    missed = False
    print("| Store | Figure | Measured | Target, at most | Met |\n|---|---|---|---|---|")
    for kind in arguments.stores:
        with ScriptedModel(reply) as model:
            parts = [first_token(model, kind, new_address(kind, folder), arguments.rounds)]
            if kind != "memory":
                parts.append(event_delay(model, kind, new_address(kind, folder)))
            if kind != "memory" and arguments.chats:
                parts.append(many_chats(model, kind, new_address(kind, folder), arguments.chats))
            for part in parts:
                async for title, figure, target in part:
                    verdict = ["", ""]
                    if target is not None:
                        missed |= figure > target
                        verdict = [f"{target:g}", "**no**" if figure > target else "yes"]
                    print(f"| {' | '.join([kind, title, f'{figure:.3g}', *verdict])} |", flush=True)
    return missed


def main():
    kinds = ["memory", *DELAY_TARGETS]
    parser = argparse.ArgumentParser("scripts/bench chats", description=__doc__)
    parser.add_argument("--stores", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--chats", type=int, default=1000, help="0 leaves that part out")
    parser.add_argument("--rounds", type=int, default=40, help="samples of the first token")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        return anyio.run(serve, *json.loads(arguments.serve))
    if arguments.rounds < 1 or (arguments.chats and arguments.chats < 4):
        parser.error("--rounds must be at least 1, and --chats 0 or at least 4")
    os.environ["CLAUDE_AGENT_CLI"] = cli()
    hardware = f"{os.cpu_count()} cores. Load average at the start: {os.getloadavg()[0]:.1f}."
    with tempfile.TemporaryDirectory(prefix="bench-chats-") as folder:
        missed = anyio.run(measure, arguments, folder)
    print(f"\n{hardware}")
    return missed


if __name__ == "__main__":
    sys.exit(main())
