"""The stored formats of chats and budgets, and how they come to a store that has only sessions."""

import json
import sqlite3
from contextlib import closing

import anyio
import pytest

from claude_agent import Approve, Chats, SessionStoreError
from claude_agent.stores import History, check_store
from tests.support.chats import said, turn_of
from tests.support.databases import new_address, open_store
from tests.unit.test_chats import no_options
from tests.unit.test_stores import SAMPLES, restore

pytestmark = pytest.mark.parametrize("kind", ["sqlite", "postgres", "redis"])


def run(kind, address, script):
    if kind == "redis":
        import redis

        with redis.Redis.from_url(address) as client:
            for command in json.loads(script):
                client.execute_command(*command)
    elif kind == "sqlite":
        with closing(sqlite3.connect(address)) as connection:
            connection.executescript(script)
    else:
        import psycopg

        with psycopg.connect(address) as connection:
            connection.execute(script)


def with_chats(kind, folder):
    restore(kind, address := new_address(kind, folder), 1)
    (sample,) = SAMPLES.glob(f"{kind}-chats-1.*")
    run(kind, address, sample.read_text())
    return address


async def test_store_of_format_1_gains_chats_and_budgets_and_keeps_its_sessions(kind, tmp_path):
    restore(kind, address := new_address(kind, tmp_path), 1)

    async def use(number):
        async with open_store(kind, address) as store:
            await store.charge_budget("key", f"charge-{number}", 1)
            await store.waiting_chats(1)

    async with anyio.create_task_group() as tasks:
        for number in range(6):
            tasks.start_soon(use, number)
    async with open_store(kind, address) as store:
        await check_store(store)
        assert await store.charge_budget("key", "read", 0) == 6
        (info,) = await History(store).list_sessions("/project")
        assert info.summary == "Tidy up"


async def test_chats_of_format_1_are_read_and_go_on(kind, tmp_path):
    async with open_store(kind, with_chats(kind, tmp_path)) as store:
        assert await store.charge_budget("ada", "read", 0) == 250_000_000
        cut = await store.get_chat("ada/cut")
        await store.put_chat(cut, replaces=cut.revision, timer=0)  # Whatever the clock says.
        async with Chats(no_options, store=store) as chats:
            held = await chats.history("ada/held")
            texts = [text for _, text in said(held)]
            assert (texts, held.cost_usd) == (["Hello", "Hello, Ada.", "Refund A12", ""], 0.0016)
            (request,) = held.requests
            assert request.tool_input == {"order_id": "A12"}
            resumed = await chats.answer("ada/held", request.request_id, Approve())
            assert "{'user': 'ada'}" in (await turn_of(chats, "ada/held", resumed))[-1].error

            queued = cut.state["queue"][0]["prompt_id"]
            assert (await turn_of(chats, "ada/cut", queued))[0].prompt == "And then?"
            reply = (await chats.history("ada/cut")).bubbles[1]
            assert (reply.text, reply.parts[1].outcome) == ("One moment.", "withdrawn")
            assert {info.title for info in await chats.list("ada/")} == {"Hello", "Tidy up"}


async def test_newer_format_is_refused_and_sessions_still_open(kind, tmp_path):
    address = with_chats(kind, tmp_path)
    for part in ("chats", "budgets"):
        in_redis = json.dumps([["SET", f"claude_agent:format:{part}", 2]])
        in_sql = f"UPDATE claude_agent_{part}_format SET version = 2"
        run(kind, address, in_redis if kind == "redis" else in_sql)
    async with open_store(kind, address) as store:
        with pytest.raises(SessionStoreError, match=r"its chats, has format 2.*Upgrade"):
            await Chats(store=store).__aenter__()
        with pytest.raises(SessionStoreError, match=r"its budgets, has format 2.*Upgrade"):
            await store.charge_budget("ada", "more", 1)
        assert await store.load("sample")
