"""A batch that is parsed an entry at a time reads as a short one does."""

import pytest

from claude_agent._base.packed import Packed
from claude_agent._records.retrying import Retrying
from claude_agent.stores import InMemorySessionStore, LocalFsSessionStore
from claude_agent.stores._batch_text import LONG
from tests.support.databases import DURABLE, new_address, open_store

SESSION = "0b0e0a0c-0000-4000-8000-000000000001"
AWKWARD = [{"text": '],"entries":[{}]}\n\\'}, {}, {"nested": [{"a": []}, 1.5, None], "é": "😀"}]
ENTRIES = [*AWKWARD, {"filler": "x" * LONG}, *AWKWARD]


@pytest.mark.parametrize("kind", ["memory", *DURABLE])
async def test_long_batch_is_read_whole(kind, tmp_path):
    async with open_store(kind, new_address(kind, tmp_path)) as store:
        for name, entries in (("a", ENTRIES), ("b", AWKWARD), ("a", ENTRIES)):
            await store.append(SESSION, entries, batch_id=name)
        assert await store.load(SESSION) == ENTRIES + AWKWARD
        assert list(await Retrying(store).load_packed(SESSION)) == ENTRIES + AWKWARD


@pytest.mark.parametrize("lost", [2, 3, 4, 20, 200])
async def test_torn_long_batch_costs_that_batch_alone(tmp_path, lost):
    store = LocalFsSessionStore(tmp_path)
    await store.append(SESSION, ENTRIES, batch_id="torn")
    file = max(tmp_path.rglob("*.jsonl"), key=lambda each: each.stat().st_size)
    file.write_bytes(file.read_bytes()[:-lost])
    await store.append(SESSION, AWKWARD, batch_id="next")
    assert await store.load(SESSION) == AWKWARD


async def test_subclass_that_changes_what_is_loaded_is_not_bypassed():
    class Reversing(InMemorySessionStore):
        async def load(self, *key):
            return (await super().load(*key))[::-1]

    await (store := Reversing()).append(SESSION, AWKWARD, batch_id="a")
    assert await Retrying(store).load_packed(SESSION) == AWKWARD[::-1]


@pytest.mark.parametrize("kind", ["memory", *DURABLE])
async def test_packed_batch_is_stored_as_a_list_is(kind, tmp_path):
    async with open_store(kind, new_address(kind, tmp_path)) as store:
        await Retrying(store).append(SESSION, Packed(ENTRIES).between(1, 6), batch_id="a")
        assert await store.load(SESSION) == ENTRIES[1:6]


async def test_subclass_that_changes_what_is_stored_is_given_a_list():
    given = []

    class Watching(InMemorySessionStore):
        async def append(self, session_id, entries, **where):
            given.append(entries)

    await Retrying(Watching()).append(SESSION, Packed(AWKWARD), batch_id="a")
    assert given == [AWKWARD]


async def test_redis_is_sent_a_long_batch_in_short_pieces(tmp_path):
    entries = [{"filler": "x" * (LONG // 10)}] * 30
    async with open_store("redis", new_address("redis", tmp_path)) as store:
        await store.append(SESSION, entries, batch_id="a")
        pieces = store._redis().lrange(store._key("entries", SESSION, ""), 0, -1)
        assert max(map(len, pieces)) < LONG
        assert await store.load(SESSION) == entries
