"""The rules for a `ChatStore` and a `BudgetStore`, which `check_store` runs."""

from __future__ import annotations

import math
import uuid
from dataclasses import replace
from typing import Any, Literal, cast

import anyio

from .._base.json import JsonObject
from .._records.chats import ChatStore, StoredChat
from .._records.spending import BudgetStore
from ._trial import Trial, same

_MANY = 1 << 20
"""A limit that reaches past the chats which the store already holds."""


class ChatTrial(Trial):
    """Its ids share a prefix, and have characters that mean something to a database."""

    def __init__(self, store: Any) -> None:
        super().__init__(store)
        self.chats, self.budgets = cast(ChatStore, store), cast(BudgetStore, store)
        self.prefix = f"{self.a} é%_*[?'\\:"
        self.x, self.y, self.z = f"{self.prefix}\U0001f600", f"{self.prefix}A", f"{self.a} éB"

    async def put(self, chat_id: str, modified: float = 1.5, **named: Any) -> StoredChat:
        """Write a chat, whatever its revision is."""
        old = await self.chats.get_chat(chat_id)
        new = StoredChat(chat_id, uuid.uuid4().hex, {}, modified, named.pop("waiting_since", None))
        replaces = old.revision if old else None
        same(await self.chats.put_chat(new, replaces=replaces, **named), True)
        return new

    async def ids(self, chat_id: str, log: Literal["events", "turns"] = "events") -> list[int]:
        entries = await self.chats.read_chat_log(chat_id, log, after=0, limit=_MANY)
        return [entry["id"] for entry in entries]

    def own(self, chat_ids: list[str]) -> list[str]:
        return [chat_id for chat_id in chat_ids if chat_id.startswith(self.a)]

    async def tidy_up(self) -> None:
        for key in (self.x, self.y, self.z):
            if isinstance(self.store, ChatStore) and (chat := await self.chats.get_chat(key)):
                await self.chats.delete_chat(key, chat.revision)
            if isinstance(self.store, BudgetStore):
                await self.budgets.delete_budget(key)


def _entries(*ids: int) -> list[JsonObject]:
    return [{"id": number, "text": f"\0é{number}"} for number in ids]


async def _one_writer(t: ChatTrial) -> None:
    """Of many writes that replace one revision of a chat, one is taken whole, and the rest not."""
    same(await t.chats.get_chat(t.x), None)
    winners: list[StoredChat] = []

    async def write(number: int, replaces: str | None) -> None:
        chat = StoredChat(t.x, uuid.uuid4().hex, {"by": number, "text": "\0é"}, 1e9 + 0.25)
        entries = _entries(number)
        if await t.chats.put_chat(chat, replaces=replaces, events=entries, turns=entries):
            winners.append(chat)

    for first in (10, 20):
        replaces = winners[-1].revision if winners else None
        async with anyio.create_task_group() as tasks:
            for number in range(first, first + 8):
                tasks.start_soon(write, number, replaces)
    same((len(winners), await t.chats.get_chat(t.x)), (2, winners[-1]))
    numbers = [chat.state["by"] for chat in winners]
    same((await t.ids(t.x), await t.ids(t.x, "turns")), (numbers, numbers))
    same(await t.chats.put_chat(replace(winners[0], chat_id=t.y), replaces="other"), False)


async def _event_fence(t: ChatTrial) -> None:
    """Events are added once, and only under a chat's present revision, which stays."""
    same(await t.chats.add_chat_events(t.x, "none", _entries(1)), False)
    old = await t.put(t.x)
    for ids in ((1, 2), (1, 2), (2, 3)):
        same(await t.chats.add_chat_events(t.x, old.revision, _entries(*ids)), True)
    same(await t.chats.get_chat(t.x), old)
    await t.put(t.x)
    same(await t.chats.add_chat_events(t.x, old.revision, _entries(4)), False)
    same(await t.ids(t.x), [1, 2, 3])


async def _logs(t: ChatTrial) -> None:
    """A log is read in order and in pages. Events expire, and turns do not."""
    await t.put(t.x, events=_entries(*range(1, 451)), turns=_entries(9, 450))
    same(await t.chats.read_chat_log(t.x, "events", after=8, limit=3), _entries(9, 10, 11))
    same(await t.chats.read_chat_log(t.x, "turns", after=9, limit=3), _entries(450))
    await t.put(t.x, expire=448)
    same((await t.ids(t.x), await t.ids(t.x, "turns")), ([449, 450], [9, 450]))
    await t.put(t.x, expire=450)
    await t.put(t.x, events=_entries(451))
    same((await t.ids(t.x), await t.ids(t.y)), ([451], []))


async def _chat_listing(t: ChatTrial) -> None:
    """Chats are listed by a prefix, taken letter for letter, the last modified first."""
    y, x, z = [await t.put(chat_id, n) for n, chat_id in enumerate((t.y, t.x, t.z))]
    same(await t.chats.list_chats(t.prefix, limit=9, offset=0), [x, y])
    same(await t.chats.list_chats(t.a, limit=2, offset=0), [z, x])
    same(await t.chats.list_chats(t.a, limit=1, offset=1), [x])
    same(await t.chats.list_chats(f"{t.prefix}a", limit=9, offset=0), [])


async def _waiting(t: ChatTrial) -> None:
    """Chats that wait are found, the one that has waited longest first."""
    for chat_id, since in ((t.x, 2.5), (t.y, 1.5), (t.z, None)):
        chat = await t.put(chat_id, waiting_since=since)
        same(await t.chats.get_chat(chat_id), chat)
    same(t.own(await t.chats.waiting_chats(_MANY)), [t.y, t.x])
    same(len(await t.chats.waiting_chats(1)), 1)
    await t.put(t.y)
    same(t.own(await t.chats.waiting_chats(_MANY)), [t.x])


async def _timers(t: ChatTrial) -> None:
    """A chat's timer runs out, and stays so until a write sets it again."""
    for chat_id, timer in ((t.y, 0), (t.x, 0.05), (t.z, 60)):
        await t.put(chat_id, timer=timer)
    await anyio.sleep(0.1)
    await t.put(t.y)
    same(t.own(await t.chats.overdue_chats(_MANY)), [t.y, t.x])
    chats = [await t.chats.get_chat(chat_id) for chat_id in (t.x, t.y, t.z)]
    same([chat and chat.is_overdue for chat in chats], [True, True, False])
    await t.put(t.x, timer=math.inf)
    await t.put(t.y, timer=60)
    same(t.own(await t.chats.overdue_chats(_MANY)), [])


async def _chat_deletion(t: ChatTrial) -> None:
    """Deleting a chat needs its revision, and removes all that is its own."""
    chat = await t.put(t.x, waiting_since=1.5, timer=0, events=_entries(5), turns=_entries(5))
    await t.chats.delete_chat(t.x, "other")
    same(await t.ids(t.x), [5])
    await t.chats.delete_chat(t.x, chat.revision)
    same(await t.chats.list_chats(t.a, limit=9, offset=0), [])
    same(t.own(await t.chats.waiting_chats(_MANY) + await t.chats.overdue_chats(_MANY)), [])
    await t.put(t.x, events=_entries(1))
    same((await t.ids(t.x), await t.ids(t.x, "turns")), ([1], []))


async def _watching(t: ChatTrial) -> None:
    """A watcher is told when it has begun, and then of each write."""
    told, hear = anyio.create_memory_object_stream[tuple[object, ...]](math.inf)

    def notify(chat_id: str | None, revision: str, is_waiting: bool) -> None:
        if chat_id in (None, t.x):
            told.send_nowait((chat_id, revision, is_waiting))

    with told, hear, anyio.fail_after(30):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(t.chats.watch_chats, notify)
            heard = [await hear.receive()]
            revision = (await t.put(t.x, waiting_since=1.5)).revision
            await t.chats.add_chat_events(t.x, revision, _entries(1))
            await t.chats.delete_chat(t.x, revision)
            heard += [await hear.receive() for _ in range(3)]
            tasks.cancel_scope.cancel()
    same(heard[:2], [(None, "", True), (t.x, revision, True)])
    same([notice[:2] for notice in heard[2:]], [(t.x, revision), (t.x, "")])


async def _charges(t: ChatTrial) -> None:
    """Each charge to a budget counts once, even if it is sent again or beside others."""
    same(await t.budgets.charge_budget(t.x, "read", 0), 0)
    async with anyio.create_task_group() as tasks:
        for number in range(12):
            tasks.start_soon(t.budgets.charge_budget, t.x, f"charge-{number % 4}", 10**15 + 1)
    same(await t.budgets.charge_budget(t.x, "read", 0), 4 * (10**15 + 1))
    same(await t.budgets.charge_budget(t.y, "charge-0", 7), 7)
    await t.budgets.delete_budget(t.x)
    same(await t.budgets.charge_budget(t.x, "charge-0", 1), 1)
    same(await t.budgets.charge_budget(t.y, "charge-0", 7), 7)


BUDGET_RULES = (_charges,)
CHAT_RULES = (
    _one_writer, _event_fence, _logs, _chat_listing, _waiting, _timers, _chat_deletion, _watching,
)  # fmt: skip
