"""The built-in stores beside other things: many callers, forks, readers and awkward servers."""

import sqlite3
import subprocess
import sys
import threading
import uuid
from contextlib import closing

import anyio
import pytest

from claude_agent import SessionStoreError
from claude_agent.stores import (
    InMemorySessionStore,
    PostgresSessionStore,
    RedisSessionStore,
    SQLiteSessionStore,
    check_store,
)
from tests.support import databases
from tests.support.clis import both_loops

ENTRY = {"type": "user", "uuid": "u1", "message": {"content": "Hello"}}


@both_loops
async def test_waiting_calls_hold_no_thread_and_cancelled_ones_never_run():
    release, begun = threading.Event(), []

    class Hung(InMemorySessionStore):
        def _describe(self, session_id):
            begun.append(session_id)
            release.wait(60)

    store, before = Hung(), threading.active_count()
    try:
        for attempt in range(3):
            async with anyio.create_task_group() as tasks:
                for number in range(50):
                    tasks.start_soon(store.describe, f"s{attempt}-{number}")
                await anyio.wait_all_tasks_blocked()
                assert threading.active_count() <= before + 8
                tasks.cancel_scope.cancel()
    finally:
        release.set()
    await store.describe("last")
    assert len(begun) <= 9


FORK_DURING_A_WRITE = """
import asyncio, os, signal, sys, threading
from claude_agent.stores import SQLiteSessionStore

writing, forking = threading.Event(), threading.Event()
os.register_at_fork(before=forking.set)

class Slow(SQLiteSessionStore):
    def _append(self, batch):
        with self._connection() as execute:
            execute("BEGIN IMMEDIATE")
            writing.set()
            forking.wait()
            execute("COMMIT")

slow, store = Slow(sys.argv[1]), SQLiteSessionStore(sys.argv[1])
asyncio.run(store.append("s", [{"n": 1}], batch_id="1"))
threading.Thread(target=lambda: asyncio.run(slow.append("s", [{}], batch_id="x"))).start()
writing.wait()
if (child := os.fork()) == 0:
    signal.alarm(50)
    assert not any(store._idle.values()) and not any(slow._idle.values())
    asyncio.run(store.append("s", [{"n": 2}], batch_id="2"))
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
assert asyncio.run(store.load("s")) == [{"n": 1}, {"n": 2}]
"""


FORK_DURING_THE_FIRST_CALL = """
import asyncio, os, signal, sys, threading
from claude_agent.stores import SQLiteSessionStore

importing, forking = threading.Event(), threading.Event()
os.register_at_fork(before=forking.set)

def pause_import(event, args):
    if event == "exec" and args[0].co_filename.endswith("_backends/_asyncio.py"):
        importing.set()
        forking.wait()

sys.addaudithook(pause_import)
store = SQLiteSessionStore(sys.argv[1])
threading.Thread(target=lambda: asyncio.run(store.load("s"))).start()
importing.wait()
if (child := os.fork()) == 0:
    signal.alarm(50)
    asyncio.run(store.load("s"))
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
"""


@pytest.mark.parametrize(
    "program", [FORK_DURING_A_WRITE, FORK_DURING_THE_FIRST_CALL], ids=["write", "first call"]
)
def test_forked_child_can_use_sqlite(tmp_path, program):
    command = [sys.executable, "-c", program, tmp_path / "store"]
    subprocess.run(command, check=True, timeout=60)


async def test_outside_reader_and_writer_of_sqlite_block_nothing(tmp_path):
    async with SQLiteSessionStore(path := tmp_path / "store") as store:
        await store.append("s", [ENTRY], batch_id="one")
        with closing(sqlite3.connect(path, isolation_level=None)) as outside:
            outside.execute("BEGIN")
            outside.execute("SELECT * FROM claude_agent_batches").fetchall()
            await store.append("s", [ENTRY], batch_id="two")
            outside.execute("COMMIT")
            outside.execute("BEGIN IMMEDIATE")
            async with SQLiteSessionStore(path) as fresh:
                assert len(await fresh.load("s")) == 2
        assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {0o600}


async def test_full_redis_can_be_read_and_pruned():
    url, empty = databases.redis().new_url(), databases.redis().new_url()
    async with RedisSessionStore(url) as store:
        await store.append("s", [ENTRY], batch_id="b")
        await store.claim("s", "record", {})
    import redis

    with redis.Redis.from_url(url) as server:
        server.config_set("maxmemory", 1)
        try:
            async with RedisSessionStore(url) as store, RedisSessionStore(empty) as unused:
                assert await unused.list_sessions() == []
                assert await store.load("s") == [ENTRY]
                assert [stored.session_id for stored in await store.list_sessions()] == ["s"]
                with pytest.raises(SessionStoreError, match="maxmemory"):
                    await store.append("s", [ENTRY], batch_id="more")
                await store.delete("s")
        finally:
            server.config_set("maxmemory", 0)
        assert server.keys() == [b"claude_agent:format"]


async def test_postgres_with_sql_ascii():
    url, name = databases.postgres().url, f"test_{uuid.uuid4().hex}"
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} ENCODING 'SQL_ASCII' TEMPLATE template0")
    async with PostgresSessionStore(f"{url.rpartition('/')[0]}/{name}") as store:
        await check_store(store)
        await store.append("s", [ENTRY], batch_id="b", directory="/项目")
        assert [stored.directory for stored in await store.list_sessions(["/项目"])] == ["/项目"]
