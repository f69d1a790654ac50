"""The session functions of `claude_agent.compat`."""

import uuid

import pytest

from claude_agent import compat, stores
from claude_agent._base.paths import canonical
from tests.official.running import observe, recorded

SESSION = str(uuid.UUID(int=1))
KEY = {"project_key": compat.project_key_for_directory(), "session_id": SESSION}
SAID = [
    {"type": "user", "uuid": "u1", "parentUuid": None, "message": {"content": "Hello"}},
    {"type": "assistant", "uuid": "u2", "parentUuid": "u1", "message": {"content": "Hi"}},
]


def test_they_give_what_those_of_the_official_sdk_gave():
    assert observe("sessions") == recorded("sessions")


async def test_each_entry_of_a_fork_and_each_label_has_a_uuid_of_its_own():
    await (store := compat.InMemorySessionStore()).append(KEY, SAID)
    for title in ("One", "Two"):
        await compat.rename_session_via_store(store, SESSION, title)
    fork = await compat.fork_session_via_store(store, SESSION)
    copied = store.get_entries(KEY | {"session_id": fork.session_id})
    assert len({entry["uuid"] for entry in store.get_entries(KEY) + copied}) == 7
    assert copied[1]["parentUuid"] == copied[0]["uuid"]


async def test_a_summary_of_the_first_release_is_still_read_and_carried_on():
    data = {"created_at": "2026-01-01T00:00:00.000Z", "first_prompt": "First", "tag": ""}
    old = {"session_id": SESSION, "mtime": 5, "data": data}

    class Store(compat.InMemorySessionStore):
        async def list_sessions(self, project_key):
            raise NotImplementedError

        async def list_session_summaries(self, project_key):
            return [compat.fold_session_summary(old, KEY, SAID)]

    (info,) = await compat.list_sessions_from_store(Store())
    assert (info.summary, info.created_at, info.tag) == ("First", 1767225600000, None)


async def test_a_store_of_our_own_kind_works():
    store = stores.InMemorySessionStore()
    await store.append(SESSION, SAID, batch_id="b", directory=canonical("."))
    await compat.tag_session_via_store(store, SESSION, "kept")
    (info,) = await compat.list_sessions_from_store(store)
    fork = await compat.fork_session_via_store(store, SESSION)
    assert (info.summary, info.tag) == ("Hello", "kept")
    assert len(await compat.get_session_messages_from_store(store, fork.session_id)) == 2


async def test_a_stores_own_error_is_raised_but_does_not_spoil_a_listing():
    class Broken(compat.InMemorySessionStore):
        async def load(self, key):
            raise ConnectionError

        async def list_session_summaries(self, project_key):
            raise NotImplementedError

        async def list_sessions(self, project_key):
            return [{"session_id": SESSION, "mtime": 5}]

    with pytest.raises(ConnectionError):
        await compat.get_session_messages_from_store(Broken(), SESSION)
    assert await compat.list_sessions_from_store(Broken()) == [
        compat.SDKSessionInfo(SESSION, "", 5)
    ]
