"""`Chats` with no CLI: what it refuses, and how it bears a store that misbehaves.

Here a turn fails as it starts, because the function for its options raises.
"""

import itertools
import random
from dataclasses import dataclass, replace

import anyio
import pytest
from pydantic import BaseModel, SecretStr

from claude_agent import (
    Approve,
    ChatNotFoundError,
    Chats,
    ChatsClosedError,
    Options,
    OptionsValidationError,
    SessionStoreError,
)
from claude_agent._api.chats import link
from claude_agent._api.chats.link import Link
from claude_agent._api.chats.state import Edit, Job, LostChatError
from claude_agent._records import lease
from claude_agent.stores import InMemorySessionStore, LocalFsSessionStore, check_store
from tests.support.chats import say, turn_of
from tests.support.clis import both_loops
from tests.support.databases import new_address, open_store

KINDS = ["memory", "sqlite", "postgres", "redis"]


async def no_options(chat_id, context):
    raise SessionStoreError(f"no options for {context!r}")


@pytest.fixture(params=KINDS)
async def store(request, tmp_path):
    async with open_store(request.param, new_address(request.param, tmp_path)) as store:
        yield store


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"store": LocalFsSessionStore("unused")}, "LocalFsSessionStore is not a ChatStore"),
        ({"options": Options(resume="abc")}, "options.resume"),
        ({"options": Options(continue_conversation=True)}, "options.continue_conversation"),
        (
            {
                "options": Options(session_store=InMemorySessionStore()),
                "store": InMemorySessionStore(),
            },
            "options.session_store",
        ),
        ({"options": lambda chat_id: None}, "chat_id and context"),
        ({"context_type": anyio.Event}, "context_type"),
        ({"max_live": 0}, "max_live"),
        ({"max_idle": float("nan")}, "max_idle"),
        ({"drain": -1}, "drain"),
    ],
)
def test_bad_arguments_are_refused_by_name(arguments, complaint):
    with pytest.raises(OptionsValidationError, match=complaint):
        Chats(**arguments)


async def test_bad_calls_are_refused_and_leave_nothing():
    chats = Chats(no_options)
    with pytest.raises(ChatsClosedError):
        await chats.send("c", "Hello")
    async with chats:
        for chat_id in ("", "a\0", "a\n", "\ud800", "x" * 401, 7):
            with pytest.raises(OptionsValidationError, match="chat_id"):
                await chats.send(chat_id, "Hello")
        for prompt in (" ", None, "x" * (16 << 20)):
            with pytest.raises(OptionsValidationError, match="prompt"):
                await chats.send("c", prompt)
        for call in (
            chats.history,
            chats.interrupt,
            lambda chat_id: chats.steer(chat_id, "More"),
            lambda chat_id: chats.answer(chat_id, "r", Approve()),
            lambda chat_id: anext(chats.follow(chat_id)),
        ):
            with pytest.raises(ChatNotFoundError):
                await call("c")
        assert await chats.list() == []

        last = (await say(chats, "c", "Hello"))[-1]
        for wrong in ({"after": last.id + 1}, {"after": -1}, {"after": "1"}, {"prompt_id": "x"}):
            with pytest.raises(OptionsValidationError, match=next(iter(wrong))):
                await anext(chats.follow("c", **wrong))


@dataclass
class User:
    name: str


class Login(BaseModel):
    token: SecretStr


@pytest.mark.parametrize(
    ("context_type", "context"),
    [
        (None, User("hunter2")),
        (None, {1: "hunter2"}),
        (None, ("hunter2",)),
        (User, "hunter2"),
        (Login, Login(token="hunter2")),
    ],
)
async def test_context_that_would_arrive_changed_is_refused(context_type, context):
    async with Chats(no_options, context_type=context_type) as chats:
        with pytest.raises(OptionsValidationError, match="context_type") as caught:
            await chats.send("c", "Hello", context=context)
    assert "hunter2" not in str(caught.value)


async def test_any_id_and_any_text_stay_as_they_are(store):
    ids = [
        "a",
        "A",
        "a/../b",
        "a%",
        "a_",
        "é \U0001f600",
        "'; DROP TABLE x; --",
        "\U0001f600" * 400,
    ]
    async with Chats(no_options, store=store) as chats:
        for chat_id in ids:
            await say(chats, chat_id, f"\0{chat_id}")
        assert [info.chat_id for info in await chats.list()] == ids[::-1]
        assert [info.chat_id for info in await chats.list("a%")] == ["a%"]
        for chat_id in ids:
            assert (await chats.history(chat_id)).bubbles[0].text == f"\0{chat_id}"


async def ask_all_at_once(workers, count):
    """Send to one chat from each worker. Each prompt must have one turn, in its sender's order."""

    async def send(number, chats):
        for n in range(count):
            prompt_id = await chats.send("c", f"{number} {n}")
        await turn_of(chats, "c", prompt_id)

    async with anyio.create_task_group() as tasks:
        for number, chats in enumerate(workers):
            tasks.start_soon(send, number, chats)
    history = await workers[0].history("c")
    prompts = [bubble.text.split() for bubble in history.bubbles[::2]]
    for number in range(len(workers)):
        assert [int(n) for by, n in prompts if by == str(number)] == list(range(count))
    events = workers[-1].follow("c")
    read = [await anext(events) for _ in range(history.last_event_id)]
    expected = zip(itertools.count(1), ["turn_started", "turn_finished"] * len(prompts))
    assert [(event.id, event.type) for event in read] == list(expected)


@both_loops
async def test_workers_that_race_lose_and_repeat_nothing(store):
    one, other = (Chats(no_options, store=store, max_queued=99) for _ in range(2))
    async with one, other:
        await ask_all_at_once([one, other], 15)


@pytest.mark.parametrize("seed", range(3))
async def test_lost_replies_and_lost_announcements_change_nothing(seed, monkeypatch):
    dice, failed = random.Random(seed), set()

    class Flaky(InMemorySessionStore):
        async def put_chat(self, chat, **named):
            is_written = await super().put_chat(chat, **named)
            if chat.revision not in failed and dice.random() < 0.3:
                failed.add(chat.revision)
                raise ConnectionError("The reply was lost.")
            return is_written

        async def watch_chats(self, notify):
            await super().watch_chats(lambda *told: dice.random() < 0.5 and notify(*told))

    monkeypatch.setattr(link, "_POLL", 0.1)
    store = Flaky()
    one, other = (Chats(no_options, store=store, max_queued=99) for _ in range(2))
    async with one, other:
        await ask_all_at_once([one, other], 6)
    assert failed


async def test_owner_that_was_taken_over_can_add_nothing(store, monkeypatch):
    monkeypatch.setattr(lease, "SECONDS", 0)
    stalled, job = Link(store, "c"), Job(blocks=[{"type": "text", "text": "Hello"}])
    await stalled.change(lambda edit: edit.enqueue(job, 1), create=True)
    await stalled.change(lambda edit: (edit.claim("stalled"), edit.begin_turn()))
    monkeypatch.undo()

    async with Chats(no_options, store=store) as chats:
        started, cut = await turn_of(chats, "c", job.prompt_id)
        assert (started.prompt, cut.error_type) == ("Hello", "SessionConflictError")
        with pytest.raises(LostChatError):
            await stalled.add_events("stalled", [{"id": 3, "type": "text", "text": "Late"}])
        with pytest.raises(LostChatError):
            await stalled.change_patiently(lambda edit: edit.renew("stalled"))
        assert (await chats.history("c")).last_event_id == 2


async def test_deletion_that_a_dead_worker_began_is_finished(monkeypatch):
    store = InMemorySessionStore()
    async with Chats(no_options, store=store) as chats:
        await say(chats, "c", "Hello")
    monkeypatch.setattr(lease, "SECONDS", 0)
    await Link(store, "c").change(Edit.mark_deleted)
    async with Chats(no_options, store=store) as chats:
        assert await chats.list() == []
        while await store.get_chat("c"):
            await anyio.sleep(0.01)


async def test_chat_from_a_newer_release_is_refused_and_holds_up_no_other():
    store = InMemorySessionStore()
    await Link(store, "new").change(lambda edit: edit.enqueue(Job(), 1), create=True)
    old = await store.get_chat("new")
    await store.put_chat(replace(old, state={"version": 2}), replaces=old.revision)
    async with Chats(no_options, store=store, max_live=1) as chats:
        with pytest.raises(SessionStoreError, match=r"has format 2.*Upgrade"):
            await chats.history("new")
        assert len(await say(chats, "c", "Hello")) == 2


async def test_check_store_names_what_a_store_of_chats_gets_wrong():
    class Naive(InMemorySessionStore):
        async def add_chat_events(self, chat_id, revision, events):
            chat = await self.get_chat(chat_id)
            return await super().add_chat_events(chat_id, chat.revision if chat else "", events)

        async def charge_budget(self, key, charge_id, amount):
            return await super().charge_budget(key, f"n{next(count)}", amount)

    count = itertools.count()
    with pytest.raises(AssertionError, match=r"(?s)present revision.*counts once"):
        await check_store(Naive())


async def test_workers_that_race_on_a_database_whose_default_is_serializable(tmp_path):
    import psycopg

    address = new_address("postgres", tmp_path)
    given = psycopg.conninfo.conninfo_to_dict(address).get("options", "")
    strict = f"{given} -c default_transaction_isolation=serializable"
    async with open_store("postgres", psycopg.conninfo.make_conninfo(address, options=strict)) as s:
        one, other = (Chats(no_options, store=s, max_queued=99) for _ in range(2))
        async with one, other:
            await ask_all_at_once([one, other], 15)
