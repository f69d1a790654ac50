"""Clients that each meet a seeded series of mishaps, and check every word that they hear."""

import gc
import random
import time
from collections import Counter
from contextlib import suppress

import anyio
import psutil

from claude_agent import (
    CLIConnectionError,
    Client,
    PermissionResultAllow,
    ProcessError,
    tool,
)
from tests.soak.model import options_for_a_model
from tests.support.faults import alive, eventually

MISHAPS = {"none": 62, "cancel": 12, "interrupt": 12, "abandon": 6, "two at once": 5, "kill": 3}
HANG = 120
"""Seconds after which a turn counts as hung."""
GROWTH = 10
"""MiB by which the host may grow after the first quarter."""


@tool
def note(text: str) -> str:
    return text


class Soak:
    def __init__(self, options, turns):
        self.options, self.turns = options, turns
        self.counts, self.faults, self.samples = Counter(), [], []
        self.seen = set()
        self._host = psutil.Process()
        self._done = 0

    async def converse(self, name, turns, dice):
        async def permit(*_):
            await anyio.sleep(0.02)
            return PermissionResultAllow()

        options = self.options.replace(
            tools=[note],
            can_use_tool=permit,
            ask_every_tool=True,
            include_partial_messages=True,
            env={**self.options.env, "SOAK_CLIENT": name},
        )
        async with Client(options) as client:
            for number in range(turns):
                (mishap,) = dice.choices(list(MISHAPS), list(MISHAPS.values()))
                prompt, delay = f"{name}-{number}", dice.choice([0, dice.uniform(0, 0.5)])
                self.counts[f"mishap: {mishap}"] += 1
                try:
                    with anyio.fail_after(HANG):
                        await self._take_turn(client, prompt, mishap, delay)
                except Exception as error:
                    self.faults.append(f"{prompt} ({mishap}): {error!r}")
                    await client.disconnect()
                    await client.connect()
                self._count_turn()

    async def _take_turn(self, client, prompt, mishap, delay):
        turn = await client.query(prompt)
        match mishap:
            case "cancel":
                with anyio.move_on_after(delay) as scope:
                    async with turn:
                        await self._hear(turn, prompt, whole=True)
                self.counts["ended: cancelled"] += scope.cancelled_caught
            case "interrupt":
                await anyio.sleep(delay)
                await turn.interrupt()
                await self._hear(turn, prompt, whole=False)
            case "abandon":
                self.counts["ended: unread"] += 1
            case "two at once":
                async with anyio.create_task_group() as tasks:
                    second = await client.query(f"{prompt}-b")
                    tasks.start_soon(self._hear, second, f"{prompt}-b", True)
                    await self._hear(turn, prompt, whole=True)
            case "kill":
                await anyio.sleep(delay)
                self._cli_of(client).kill()
                try:
                    await self._hear(turn, prompt, whole=True)
                except ProcessError:
                    self.counts["ended: ProcessError"] += 1
                with suppress(ProcessError, CLIConnectionError):  # Until the client has noticed.
                    async for _ in client.receive_messages():
                        pass
                await client.connect()
            case _:
                await self._hear(turn, prompt, whole=True)

    async def _hear(self, turn, prompt, whole):
        expected, heard = f"{prompt} is answered.", ""
        async for text in turn.text():
            heard += text
            assert expected.startswith(heard), f"wrong pairing: {heard!r}"
        result = await turn.result()
        self.counts[f"ended: {result.termination_reason}"] += 1
        assert result.success or (not whole and result.termination_reason == "interrupted"), result
        assert not result.success or heard == expected, f"wrong pairing: {heard!r}"

    def _cli_of(self, client):
        for child in self._host.children():
            with suppress(psutil.Error):
                if child.environ().get("SOAK_CLIENT") == client.options.env["SOAK_CLIENT"]:
                    self.seen.update([child, *child.children(recursive=True)])
                    return child
        raise AssertionError("The client has no CLI.")

    def _count_turn(self):
        self._done += 1
        if self._done % max(1, self.turns // 8) == 0:
            gc.collect()
            self.seen.update(self._host.children(recursive=True))
            self.samples.append((self._host.memory_info().rss / 2**20, len(gc.get_objects())))


async def churn(clients, turns, seed):
    """Print the figures, and return the faults."""
    host, began = psutil.Process(), time.monotonic()
    descriptors, tasks_before = host.num_fds(), len(anyio.get_running_tasks())
    with options_for_a_model() as options:
        soak = Soak(options, turns)
        async with anyio.create_task_group() as tasks:
            for number in range(clients):
                share, dice = len(range(number, turns, clients)), random.Random(f"{seed} {number}")
                tasks.start_soon(soak.converse, f"s{seed}c{number}", share, dice)

    def left():
        return {
            "processes": len({*alive(*soak.seen), *host.children(recursive=True)}),
            "descriptors": max(0, host.num_fds() - descriptors),
            "tasks": len(anyio.get_running_tasks()) - tasks_before,
        }

    seconds = time.monotonic() - began
    with suppress(AssertionError):
        await eventually(lambda: not any(left().values()), 5)
    memory, objects = zip(*soak.samples, strict=True)
    print(f"{clients} clients, {turns} turns, {seconds:.0f} s")
    print(*(f"  {count:5}  {what}" for what, count in sorted(soak.counts.items())), sep="\n")
    print("Host memory in MiB, at each eighth:", *(f"{size:.1f}" for size in memory))
    print("Python objects, at each eighth:", *objects)
    print("Left over:", ", ".join(f"{count} {what}" for what, count in left().items()))

    if (growth := memory[-1] - memory[len(memory) // 4 - 1]) > GROWTH:
        soak.faults.append(f"The host grew by {growth:.1f} MiB.")
    return soak.faults + [f"{count} {what} are left." for what, count in left().items() if count]
