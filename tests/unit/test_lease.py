"""The lease with no CLI: when its feature holds it, and how the stores keep it."""

import subprocess
import sys
import threading
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import pytest

from claude_agent import (
    AssistantMessage,
    Options,
    OptionsValidationError,
    ResultMessage,
    SessionConflictError,
    SessionStoreError,
    SystemMessage,
    TaskNotificationMessage,
    TaskStartedMessage,
)
from claude_agent._api.assemble import Plan
from claude_agent._features import lease as lease_feature
from claude_agent._features.lease import LeaseFeature
from claude_agent._history.file_lease import FileLease
from claude_agent._protocol.requests import Request
from claude_agent._records import lease
from claude_agent._session.turn import TurnState
from claude_agent.stores import InMemorySessionStore, PostgresSessionStore, check_store
from tests.support.clis import both_loops
from tests.support.databases import DURABLE, new_address, open_store
from tests.support.host import hosting
from tests.unit.test_stores import ENTRY, SAMPLES, restore

ID = "11111111-1111-4111-8111-111111111111"
INIT = SystemMessage(subtype="init", session_id=ID)


class Switched(InMemorySessionStore):
    down = False

    async def _run(self, function, *args):
        if self.down:
            raise ConnectionError("down")
        return await super()._run(function, *args)


@pytest.fixture
def store(monkeypatch):
    monkeypatch.setattr(lease_feature, "_GRACE", 0)
    monkeypatch.setattr(lease_feature, "_SAVE_LIMIT", 0)
    return Switched()


@asynccontextmanager
async def client(store):
    async with hosting(LeaseFeature(store, single=False), Options(session_id=ID)) as host:
        yield host


async def taken_by_another(store):
    while not await store.acquire_lease(ID, "other", 60):
        await anyio.sleep(0.01)


async def take_over(store, host):
    """As if the host had stalled for longer than its lease lasts."""
    while not await store.acquire_lease(ID, "other", 60):
        await store.renew_lease(ID, host.lease.holder, 0)
    host.lease._renewed_at = 0


@both_loops
async def test_wait_ends_at_its_limit_and_leaves_the_session_open(store, monkeypatch):
    monkeypatch.setattr(lease, "WAIT_LIMIT", 0.05)
    async with client(store) as host:
        await taken_by_another(store)
        with pytest.raises(SessionConflictError, match=f"{ID} for the whole 0.05 s"):
            await host.play()
        await store.renew_lease(ID, "other", 0)
        assert (await host.play(ResultMessage())).success
        assert host.failure is None


@both_loops
async def test_turn_that_is_stopped_waits_no_longer(store):
    async with client(store) as host, anyio.create_task_group() as tasks:
        await taken_by_another(store)
        turn = TurnState("Go")
        tasks.start_soon(lambda: host.play(ResultMessage(), turn=turn))
        await anyio.wait_all_tasks_blocked()
        turn.stop()
    assert host.failure is None and await store.renew_lease(ID, "other", 60)


async def test_lease_is_renewed_through_a_long_turn(store, monkeypatch):
    monkeypatch.setattr(lease, "SECONDS", 0.1)
    async with client(store) as host:

        async def exchange():
            first = store._get_lease(ID)
            while store._get_lease(ID) == first:
                await anyio.sleep(0.01)
            return ResultMessage()

        await host.play(exchange)


async def test_lease_is_kept_for_a_background_task_and_the_turn_that_follows(store, monkeypatch):
    async with client(store) as host:

        async def exchange():
            host.tell(INIT, TaskStartedMessage(task_id="t"))
            return ResultMessage()

        await host.play(exchange)
        for reports in ([], [TaskNotificationMessage(task_id="t"), INIT]):
            host.tell(*reports)
            await anyio.wait_all_tasks_blocked()
            assert not await store.acquire_lease(ID, "other", 60)
        host.tell(ResultMessage())
        await taken_by_another(store)


async def test_turn_that_the_cli_begins_after_another_writer_ends_the_session(store):
    async with client(store) as host:
        await taken_by_another(store)
        await store.renew_lease(ID, "other", 0)
        host.tell(INIT)
        while host.failure is None:
            await anyio.sleep(0.01)
        assert isinstance(host.failure, SessionConflictError)


async def test_answer_is_withheld_if_the_lease_was_lost_while_it_was_made(store):
    async with client(store) as host:
        answers = []

        async def ask():
            def callback():
                return take_over(store, host)

            answers.append(await host.feature.around_callback(Request(id="r"), None, callback))

        async def exchange():
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(ask)
                while host.failure is None:
                    await anyio.sleep(0.01)
                await anyio.wait_all_tasks_blocked()
                tasks.cancel_scope.cancel()
            return ResultMessage()

        await host.play(exchange)
        assert answers == [] and "taken over" in str(host.failure)


async def test_store_that_is_down_stops_neither_a_turn_nor_a_callback(store):
    async with client(store) as host:
        while host.lease.is_held:
            await anyio.sleep(0.01)

        async def exchange():
            await host.feature.around_callback(Request(id="r"), None, anyio.lowlevel.checkpoint)
            store.down = False
            while not host.lease.is_held:
                await anyio.sleep(0.01)
            return ResultMessage()

        store.down = True
        assert (await host.play(exchange)).success and host.failure is None


def test_only_sessions_that_can_meet_another_writer_have_the_feature():
    class OlderSubclass(InMemorySessionStore):
        async def append(self, session_id, entries, *, batch_id, subpath="", directory=""): ...

    def has_lease(**fields):
        return any(isinstance(each, LeaseFeature) for each in Plan(Options(**fields)).features())

    assert has_lease(resume=ID) and has_lease(session_store=InMemorySessionStore())
    assert not has_lease() and not has_lease(session_store=OlderSubclass())


async def test_folder_that_cannot_hold_a_lock_stops_nothing(tmp_path, caplog):
    (tmp_path / "file").touch()
    unlocked = FileLease(tmp_path / "file" / "locks", lambda _: None)
    await unlocked.take("../a title")
    assert unlocked.begin_turn() and unlocked.begin_turn()
    await unlocked.release()
    assert "no lock against other writers" in caplog.text


FORK_WITH_THE_LOCK = """
import asyncio, os, pathlib, sys
from claude_agent._history.file_lease import FileLease

lease = FileLease(pathlib.Path(sys.argv[1]), lambda _: None)
asyncio.run(lease.take("s"))
if os.fork() == 0:
    asyncio.run(lease.release())
    print("forked", flush=True)
sys.stdin.read()
"""


async def test_forked_child_neither_releases_nor_keeps_its_parents_lock(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "WAIT_LIMIT", 0)
    command, pipe = [sys.executable, "-c", FORK_WITH_THE_LOCK, tmp_path], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as parent:
        assert parent.stdout.readline() == b"forked\n"
        ours = FileLease(tmp_path, lambda _: None)
        with pytest.raises(SessionConflictError):
            await ours.take("s")
        parent.kill()
        parent.wait()
        await ours.take("s")
        await ours.release()


async def test_suite_names_what_a_store_gets_wrong_about_leases():
    class Unfenced(InMemorySessionStore):
        async def append(self, *args, holder=None, **named):
            await super().append(*args, **named)

        async def renew_lease(self, *args):
            return await self.acquire_lease(*args)

    with pytest.raises(AssertionError, match=r"(?s)until another has taken it.*names a holder"):
        await check_store(Unfenced())


@pytest.mark.parametrize("asked", [("../s", "h", 1), ("s", "", 1), ("s", "h", -1), ("s", "h", "1")])
async def test_bad_arguments_are_refused(store, asked):
    for method in (store.acquire_lease, store.renew_lease):
        with pytest.raises(OptionsValidationError):
            await method(*asked)


@pytest.mark.parametrize("kind", DURABLE)
async def test_lease_of_format_1_is_read_in_an_older_store_and_a_newer_one_refused(kind, tmp_path):
    restore(kind, address := new_address(kind, tmp_path), 1)
    sample = Path(SAMPLES, "lease-1.json").read_text()
    async with open_store(kind, address) as store:
        before = await store.load("sample")
        assert store._swap_lease("sample", None, sample)
        assert await store.renew_lease("sample", "sample-holder", 0)
        assert await store.acquire_lease("sample", "next", 60)
        await store.append("sample", [ENTRY], batch_id="new", holder="next")
        assert await store.load("sample") == [*before, ENTRY]

        store._swap_lease("newer", None, sample.replace('"version":1', '"version":2'))
        with pytest.raises(SessionStoreError, match=r"has format 2.*Upgrade"):
            await store.acquire_lease("newer", "next", 60)


async def test_writer_that_stalls_within_a_transaction_loses_its_lease(tmp_path):
    stalled, awake = threading.Event(), threading.Event()

    class Stalling(dict):
        def get(self, *args):  # The summary is made in the midst of the transaction.
            stalled.set()
            awake.wait(60)
            return super().get(*args)

    async def append():
        with pytest.raises(SessionStoreError):
            await store.append("s", [Stalling(ENTRY)], batch_id="b", holder="first")

    async with PostgresSessionStore(new_address("postgres", tmp_path)) as store:
        await store.acquire_lease("s", "first", 0)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(append)
            await anyio.to_thread.run_sync(stalled.wait)
            assert await store.acquire_lease("s", "second", 60)
            awake.set()
        assert await store.load("s") == []


async def test_series_that_has_no_prompt_yet_blocks_nobody(store):
    async with hosting(LeaseFeature(store, single=True), Options(session_id=ID)) as host:
        assert not await store.acquire_lease(ID, "other", 5)
        host.has_prompt = False
        await host.feature.before_launch(host.options)
        with anyio.fail_after(10):
            while not await store.acquire_lease(ID, "other", 5):
                await anyio.lowlevel.checkpoint()


async def test_task_in_the_foreground_does_not_keep_the_lease(store, monkeypatch):
    async def exchange():
        ids = {"task_id": "slow", "tool_use_id": "t1"}
        call = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {}}
        host.tell(INIT, AssistantMessage(content=[call]), TaskStartedMessage(**ids))
        host.tell(TaskNotificationMessage(**ids))
        return ResultMessage()

    monkeypatch.setattr(lease_feature, "_GRACE", 60)
    async with client(store) as host:
        await host.play(exchange)
        assert not host.feature._is_needed
