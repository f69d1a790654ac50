"""The built-in stores, their stored formats, and the suite that checks any store."""

import json
import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import anyio
import pydantic
import pytest

from claude_agent import OptionsValidationError, PendingApproval, SessionStoreError
from claude_agent.stores import (
    History,
    InMemorySessionStore,
    LocalFsSessionStore,
    PostgresSessionStore,
    RedisSessionStore,
    SQLiteSessionStore,
    check_store,
)
from tests.support.clis import both_loops
from tests.support.databases import DURABLE, new_address, open_store

SAMPLES = Path(__file__).parents[1] / "samples" / "stores"
ENTRY = {"type": "user", "uuid": "u1", "message": {"content": "Hello"}}


@pytest.fixture(params=["memory", *DURABLE])
async def store(request, tmp_path):
    async with open_store(request.param, new_address(request.param, tmp_path)) as store:
        yield store


@both_loops
async def test_conformance(store):
    await check_store(store)
    assert await store.list_sessions() == []


async def test_suite_names_what_a_store_gets_wrong():
    class Naive(InMemorySessionStore):
        async def append(self, session_id, entries, *, batch_id, **named):
            await super().append(session_id, [e for e in entries if "uuid" in e], batch_id=batch_id)

        async def claim(self, session_id, name, value):
            return value

    with pytest.raises(AssertionError, match=r"(?s)without a uuid.*separate.*one wins"):
        await check_store(Naive())
    with pytest.raises(AssertionError, match="object lacks append, claim"):
        await check_store(object())


@pytest.mark.parametrize("name", ["../x", "a/../../x", "/x", "a\\..\\x", "a\0", "a\n", ".."])
async def test_names_that_lead_elsewhere_are_refused(name, tmp_path):
    store = LocalFsSessionStore(tmp_path / "store")
    for attempt in (
        lambda: store.append(name, [ENTRY], batch_id="b"),
        lambda: store.append("s", [ENTRY], batch_id="b", subpath=name),
        lambda: store.load("s", name),
        lambda: store.claim("s", name, {}),
        lambda: store.delete(name),
    ):
        with pytest.raises(OptionsValidationError):
            await attempt()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("kind", DURABLE)
async def test_many_first_users_create_the_schema_once(kind, tmp_path):
    address = new_address(kind, tmp_path)

    async def use(number):
        async with open_store(kind, address) as store:
            await store.append("s", [{"n": number}], batch_id=f"b{number}")

    async with anyio.create_task_group() as tasks:
        for number in range(6):
            tasks.start_soon(use, number)
    async with open_store(kind, address) as store:
        assert sorted(entry["n"] for entry in await store.load("s")) == list(range(6))


async def test_one_store_serves_many_threads_and_loops(store):
    def use(number):
        work = partial(store.append, "s", [{"n": number}], batch_id=f"b{number}")
        anyio.run(work, backend=("asyncio", "trio")[number % 2])

    with ThreadPoolExecutor(12) as threads:
        list(threads.map(use, range(24)))
    assert sorted(entry["n"] for entry in await store.load("s")) == list(range(24))


async def test_lone_surrogate_comes_back_printable(store):
    await store.append("s", [ENTRY | {"message": {"content": "a\ud800\0"}}], batch_id="b")
    (info,) = await History(store).list_sessions()
    (message,) = await History(store).get_session_messages("s")
    assert info.summary == message.text == "a\ufffd\0"


async def test_forked_process_leaves_its_parents_connections_alone(tmp_path, monkeypatch):
    async with SQLiteSessionStore(tmp_path / "store") as store:
        await store.load("s")
        ((parents,),) = store._idle.values()
        with monkeypatch.context() as child:
            child.setattr(os, "getpid", lambda: -1)
            await store.load("s")
            await store.aclose()
        assert parents.execute("SELECT 1").fetchall() == [(1,)]


async def test_torn_write_in_a_folder_costs_nothing(tmp_path):
    store = LocalFsSessionStore(tmp_path)
    await store.append("s", [ENTRY], batch_id="one")
    for file in tmp_path.rglob("*.jsonl"):
        with file.open("ab") as torn:
            torn.write(b'{"batch":"two","entr')
    await store.append("s", [{"type": "tag", "tag": "t"}], batch_id="two")

    assert len(await store.load("s")) == 2
    assert (await History(store).get_session_info("s")).tag == "t"


def restore(kind, address, version):
    """Fill a store from the sample of format 1, and then label it with `version`."""
    if kind == "files":
        shutil.copytree(SAMPLES / "files-1", address)
        Path(address, "format").write_text(f"\ufeff{version}\r\n")
    elif kind == "redis":
        import redis

        with redis.Redis.from_url(address) as client:
            for command in json.loads((SAMPLES / "redis-1.json").read_text()):
                client.execute_command(*command)
            client.set("claude_agent:format", version)
    else:
        script = (SAMPLES / f"{kind}-1.sql").read_text()
        script += f"UPDATE claude_agent_format SET version = {version};"
        if kind == "sqlite":
            with closing(sqlite3.connect(address)) as connection:
                connection.executescript(script)
        else:
            import psycopg

            with psycopg.connect(address) as connection:
                connection.execute(script)


@pytest.mark.parametrize("kind", DURABLE)
async def test_format_1_is_read_and_a_newer_one_refused(kind, tmp_path):
    restore(kind, current := new_address(kind, tmp_path), 1)
    async with open_store(kind, current) as store:
        history = History(store)
        await history.tag_session("sample", "old")
        (info,) = await history.list_sessions("/project")
        assert (info.summary, info.tag) == ("Tidy up", "old")
        assert await history.list_subagents("sample") == ["1"]
        pending = PendingApproval.model_validate_json((SAMPLES / "pending-1.json").read_text())
        assert await history.get_pending_approval("sample") == pending

    restore(kind, newer := new_address(kind, tmp_path), 2)
    async with open_store(kind, newer) as store:
        with pytest.raises(SessionStoreError, match=r"has format 2.*Upgrade"):
            await store.append("s", [ENTRY], batch_id="b")


def test_newer_pending_approval_is_refused():
    sample = json.loads((SAMPLES / "pending-1.json").read_text())
    with pytest.raises(pydantic.ValidationError, match="upgrade claude-agent"):
        PendingApproval(**sample | {"version": 2})


async def test_failures_are_typed_and_keep_the_password(tmp_path):
    (broken := tmp_path / "broken").write_text("This is no database, and no folder. " * 9)
    unreachable = (
        PostgresSessionStore(f"host={tmp_path} password=hunter2"),
        RedisSessionStore(f"unix://:hunter2@{tmp_path}/none"),
        SQLiteSessionStore(broken),
        LocalFsSessionStore(broken),
    )
    for store in unreachable:
        with pytest.raises(SessionStoreError, match=type(store).__name__) as caught:
            await store.load("s")
        assert "hunter2" not in f"{caught.value} {store!r}"
    for kind in (PostgresSessionStore, RedisSessionStore):
        with pytest.raises(OptionsValidationError) as caught:
            kind("mysql://me:hunter2@host")
        assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("mark", "@/?#")
def test_password_that_would_be_read_as_a_host_is_refused(mark):
    for kind, scheme in ((PostgresSessionStore, "postgresql"), (RedisSessionStore, "redis")):
        with pytest.raises(OptionsValidationError, match="percent-encode") as caught:
            kind(f"{scheme}://me:12{mark}hunter2@127.0.0.1/0")
        assert "hunter2" not in str(caught.value)
        kind(f"{scheme}://me:12%{ord(mark):X}hunter2@127.0.0.1/0")
        kind(f"{scheme}://127.0.0.1/0?password=12@hunter2")


@pytest.mark.parametrize(
    "kind", [LocalFsSessionStore, SQLiteSessionStore, PostgresSessionStore, RedisSessionStore]
)
def test_missing_address_is_refused(kind):
    with pytest.raises(OptionsValidationError):
        kind(None)
