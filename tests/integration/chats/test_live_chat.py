"""A prompt to a chat whose CLI is idle on the same worker. One write stores it and begins it."""

from functools import partial

import anyio
import pytest

from claude_agent import Chats, SessionStoreError
from claude_agent._api.chats import link
from claude_agent._records import lease
from claude_agent.stores import InMemorySessionStore
from claude_agent.testing import Pause
from tests.support.chats import said, say, text_of, turn_of, until

NOTED = {"get_chat", "put_chat", "add_chat_events", "read_chat_log"}


class Store(InMemorySessionStore):
    """Notes calls, and gives each write that begins a turn to `on_begin`, if that is set."""

    def __init__(self):
        super().__init__()
        self.calls, self.on_begin = [], None

    def __getattribute__(self, name):
        if name in NOTED:
            self.calls.append(name)
        return super().__getattribute__(name)

    async def put_chat(self, chat, **named):
        write = partial(super().put_chat, chat, **named)
        if self.on_begin and any(event["type"] == "turn_started" for event in named["events"]):
            return await self.on_begin(write)
        return await write()


async def warm_up(chats):
    last = (await say(chats, "c", "First"))[-1]
    await anyio.wait_all_tasks_blocked()
    return last


async def test_first_token_takes_two_writes_to_the_chat_and_no_read_of_it(model, monkeypatch):
    monkeypatch.setattr(lease, "SECONDS", 600)  # No renewal comes in between, and no poll.
    monkeypatch.setattr(link, "_POLL", 600)
    model.add("One", ["Two", pause := Pause()])
    async with Chats(model.options(), store=(store := Store())) as chats:
        await warm_up(chats)
        store.calls.clear()
        await until(chats.follow("c", prompt_id=await chats.send("c", "Second")), "text")
        assert store.calls == ["put_chat", "add_chat_events"]
        pause.release()


@pytest.mark.parametrize("fate", ["lost", "reply lost", "late", "too late"])
async def test_prompt_whose_write_goes_wrong_runs_once_or_never(model, fate):
    writes = []

    async def go_wrong(write):
        writes.append(write)
        if fate == "reply lost":
            await write()
        raise ConnectionError("The store has gone.")

    model.default = "Yes"
    async with Chats(model.options(), store=(store := Store())) as chats:
        await warm_up(chats)
        store.on_begin = go_wrong
        with pytest.raises(SessionStoreError):
            await chats.send("c", "Doubtful")
        store.on_begin = None
        is_stored = fate == "reply lost" or (fate == "late" and await writes[0]())
        assert text_of(await say(chats, "c", "Last")) == "Yes"
        assert not await writes[0]()
        prompts = [text for role, text in said(await chats.history("c")) if role == "user"]
    assert prompts == (["First", "Doubtful", "Last"] if is_stored else ["First", "Last"])
    assert [request.prompt for request in model.requests] == prompts


@pytest.mark.parametrize("is_live", [True, False], ids=["live", "new"])
async def test_turn_that_begins_as_the_worker_closes_is_ended(model, is_live):
    async def close_meanwhile(write):
        chats._worker.close(0)
        await anyio.wait_all_tasks_blocked()
        return await write()

    model.default = lambda request: "Yes" if request.prompt == "First" else [Pause(), "Never"]
    async with Chats(model.options(), store=(store := Store())) as chats:
        if is_live:
            await warm_up(chats)
        store.on_begin = close_meanwhile
        ending = (await turn_of(chats, "c", await chats.send("c", "Second")))[-1]
    assert ending.error_type == "AbortError"
    assert (await store.get_chat("c")).state["owner"] is None


async def test_session_is_the_chats_own_until_its_cli_ends_and_its_loss_is_noticed(model):
    model.default = "Yes"
    async with Chats(model.options(), store=(store := Store())) as chats:
        session_id = (await warm_up(chats)).session_id
        assert not await store.acquire_lease(session_id, "another", 0)
    assert await store.acquire_lease(session_id, "another", 0)

    async with Chats(model.options(), store=store) as chats:
        await warm_up(chats)
        await store.delete(session_id)
        assert (await say(chats, "c", "Never sent"))[-1].error_type == "SessionConflictError"
    assert len(model.requests) == 2
