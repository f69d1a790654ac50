"""Any order of a caller's and a CLI's moves: no wrong pairing, no hang and no leak."""

import math
import os
from contextlib import suppress

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from claude_agent import (
    AbortError,
    AssistantMessage,
    CLIConnectionError,
    Client,
    ProcessError,
    ResultMessage,
)
from tests.support.fake_cli_memory import UNASKED, MemoryCLI

ENDINGS = (AbortError, CLIConnectionError, ProcessError)


class Asked:
    """One prompt, and what became of it."""

    def __init__(self, prompt, turn):
        self.prompt, self.turn = prompt, turn
        self.texts = {prompt}
        self.heard = []
        self.reader = None
        self.disturbed = False
        """Whether anything was done that may keep it from completing."""

    async def read(self, turn, scope):
        with scope, suppress(*ENDINGS):
            async for message in turn:
                self.heard.append(message)

    def check(self):
        named = set()
        for message in self.heard:
            if isinstance(message, AssistantMessage | ResultMessage):
                names = set((getattr(message, "text", None) or message.result or "").split())
                # A late steer can join a turn that the CLI began. That turn then answers it.
                named |= names - {UNASKED} if names & self.texts - {self.prompt} else names
        assert named <= self.texts
        if not self.disturbed:
            assert named == self.texts
            assert self.heard[-1].success


class Machine:
    """Each move takes a number, by which it picks a turn or an amount."""

    def __init__(self, version, tasks):
        self.cli = MemoryCLI(version)
        self.client = Client(transport=self.cli)
        self.asked, self.fed = [], []
        self._tasks = tasks
        self._connected = False

    async def query(self, number, suffix=""):
        if not self._connected:
            await self.client.connect()
            self._connected = True
            self._tasks.start_soon(self._feed, self.client.receive_messages())
        prompt = f"p{len(self.asked)}{suffix}"
        self.asked.append(Asked(prompt, await self.client.query(prompt)))

    async def query_with_background_work(self, number):
        await self.query(number, "&")

    async def read(self, number):
        if (asked := self._pick(number)) and asked.turn and not asked.reader:
            asked.reader = anyio.CancelScope()
            self._tasks.start_soon(asked.read, asked.turn, asked.reader)

    async def cancel_a_reader(self, number):
        if (asked := self._pick(number)) and asked.reader:
            asked.reader.cancel()
            asked.reader = None

    async def abandon(self, number):
        if (asked := self._pick(number)) and not asked.reader:
            asked.turn, asked.disturbed = None, True

    async def steer(self, number):
        if (asked := self._pick(number)) and asked.turn:
            with suppress(*ENDINGS):
                await asked.turn.steer(text := f"{asked.prompt}+{len(asked.texts)}")
                asked.texts.add(text)

    async def interrupt(self, number):
        self._stop(number, lambda turn: turn.interrupt())

    async def close_a_turn(self, number):
        self._stop(number, lambda turn: turn.aclose())

    async def close(self, number):
        self._disturb_all()
        await self.client.disconnect()

    async def crash(self, number):
        if self._connected:
            self._disturb_all()
            self.cli.crash()
            with suppress(*ENDINGS):  # Until the client has noticed.
                async for _ in self.client.receive_messages():
                    pass

    async def let_the_cli_work(self, number):
        self.cli.allow(number + 1)

    async def end_background_work(self, number):
        if self._connected:
            self.cli.end_background_work()

    async def finish(self):
        self.cli.allow(math.inf)
        await self.query(0)
        for asked in self.asked:
            if asked.turn:
                await asked.read(asked.turn, anyio.CancelScope())
        await self.client.disconnect()

    def check(self):
        for asked in self.asked:
            asked.check()
        fed = [id(message) for message in self.fed]
        assert len(fed) == len(set(fed))
        assert {id(m) for a in self.asked if not a.disturbed for m in a.heard} <= set(fed)
        assert self.cli.open == 0

    def _pick(self, number):
        return self.asked[-1 - number % len(self.asked)] if self.asked else None

    def _stop(self, number, stop):
        async def stopping(turn):
            with suppress(*ENDINGS):
                await stop(turn)

        if (asked := self._pick(number)) and asked.turn:
            asked.disturbed = True
            self._tasks.start_soon(stopping, asked.turn)

    def _disturb_all(self):
        self._connected = False
        for asked in self.asked:
            asked.disturbed = True

    async def _feed(self, feed):
        with suppress(*ENDINGS):
            async for message in feed:
                self.fed.append(message)


MOVES = [
    *[Machine.query, Machine.let_the_cli_work] * 3,
    *[Machine.query_with_background_work, Machine.end_background_work] * 2,
    *[Machine.steer, Machine.interrupt] * 2,
    Machine.read,
    Machine.cancel_a_reader,
    Machine.abandon,
    Machine.close_a_turn,
    Machine.close,
    Machine.crash,
]
moves = st.tuples(st.sampled_from(MOVES), st.integers(0, 4), st.sampled_from([0, 1, 2, 3, 5, 20]))


async def play(version, script):
    before = len(anyio.get_running_tasks())
    with anyio.fail_after(9):  # Sooner than the session's own last resorts.
        async with anyio.create_task_group() as tasks:
            machine = Machine(version, tasks)
            for move, number, ticks in script:
                await move(machine, number)
                for _ in range(ticks):
                    await anyio.lowlevel.checkpoint()
            await machine.finish()
        while len(anyio.get_running_tasks()) > before:
            await anyio.lowlevel.checkpoint()
    machine.check()


@pytest.mark.parametrize("loop", ["asyncio", "trio"])
@pytest.mark.parametrize("version", ["2.1.358", "2.1.104"])
@settings(max_examples=int(os.environ.get("EXAMPLES", 40)), derandomize=True, deadline=None)
@given(script=st.lists(moves, min_size=8, max_size=40))
def test_any_order_of_moves(loop, version, script):
    anyio.run(play, version, script, backend=loop)
