"""The behaviour that the SDK relies on in a store, as checks that anyone can run."""

from __future__ import annotations

import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import anyio

from .._base.errors import SessionConflictError
from .._base.json import JsonObject
from .._history.summary import summarize
from .._records.chats import ChatStore, has_chats
from .._records.spending import BudgetStore
from .._records.store import LeasingStore, SessionStore, has_leases
from ._conformance_chats import BUDGET_RULES, CHAT_RULES, ChatTrial
from ._trial import Trial, same


async def check_store(store: SessionStore) -> None:
    """Raise `AssertionError`, naming each rule that `store` breaks.

    It writes sessions with new ids and deletes them again, so the store need not be empty.
    A `LeasingStore`, a `ChatStore` and a `BudgetStore` are held to their own rules too.
    """
    _check_methods(store, SessionStore)
    broken: list[tuple[str, Exception]] = []
    offers_leases = hasattr(store, "acquire_lease") or hasattr(store, "renew_lease")
    if offers_leases and not isinstance(store, LeasingStore):
        raise AssertionError(f"{type(store).__name__} needs both acquire_lease and renew_lease")
    if hasattr(store, "get_chat") or hasattr(store, "put_chat"):
        _check_methods(store, ChatStore)
    if hasattr(store, "charge_budget"):
        _check_methods(store, BudgetStore)
    for rule, trial in _trials(store):
        try:
            try:
                await rule(trial)
            finally:
                await trial.tidy_up()
        except Exception as error:
            broken.append((f"\n  - {rule.__doc__} {error!r:.400}", error))
    if broken:
        rules = "".join(text for text, _ in broken)
        raise AssertionError(f"{type(store).__name__} breaks these rules:{rules}") from broken[0][1]


def _check_methods(store: object, protocol: type) -> None:
    if missing := [name for name in dir(protocol) if name[0] != "_" and not hasattr(store, name)]:
        raise AssertionError(f"{type(store).__name__} lacks {', '.join(missing)}")


def _trials(store: SessionStore) -> list[tuple[Callable[[Any], Awaitable[None]], Trial]]:
    """Each rule that applies to the store, with a trial of its own."""
    groups = (
        (True, _RULES, Trial),
        (has_leases(store), _LEASE_RULES, Trial),
        (has_chats(store), CHAT_RULES, ChatTrial),
        (isinstance(store, BudgetStore), BUDGET_RULES, ChatTrial),
    )
    return [(rule, kind(store)) for applies, rules, kind in groups if applies for rule in rules]


def _said(text: str) -> JsonObject:
    return {"type": "user", "uuid": str(uuid.uuid4()), "message": {"content": text}}


async def _unknown(t: Trial) -> None:
    """An unknown session is empty, and reading it does not create it."""
    same(await t.store.load(t.a), [])
    same(await t.store.load(t.a, "subagents/agent-1"), [])
    same(await t.store.list_subpaths(t.a), [])
    same(await t.store.get_record(t.a, "name"), None)
    same(await t.store.describe(t.a), None)


async def _order(t: Trial) -> None:
    """Entries come back in the order in which they were appended."""
    entries = [_said(str(number)) for number in range(36)]
    for start in range(0, len(entries), 3):
        await t.add(t.a, entries[start : start + 3])
    same(await t.store.load(t.a), entries)


async def _content(t: Trial) -> None:
    """Any JSON comes back equal, and later changes to the objects do not reach the store."""
    texts = ("\0", "'; DROP TABLE x; -- %s ?", "é \U0001f600 \u2028\r\n", "x" * (2 << 20))
    entries = [*map(_said, texts), {"type": "new", "values": [None, 1.5, 2**53, True, {}]}]
    given = [dict(entry) for entry in entries]
    await t.add(t.a, given)
    given[0].clear()
    (await t.store.load(t.a))[1].clear()
    same(await t.store.load(t.a), entries)


async def _no_uuid(t: Trial) -> None:
    """Equal entries without a uuid are all kept."""
    one, other = {"type": "tag", "tag": "one"}, {"type": "tag", "tag": "other"}
    for batch in ([one, one], [other], [one, one]):
        await t.add(t.a, batch)
    same(await t.store.load(t.a), [one, one, other, one, one])


async def _retry(t: Trial) -> None:
    """A batch that is sent again, later or at the same time, is stored once."""
    first, second = [_said("1"), {"type": "tag", "tag": "t"}], [_said("2")]
    async with anyio.create_task_group() as tasks:
        for _ in range(4):
            tasks.start_soon(lambda: t.add(t.a, first, batch_id="first"))
    await t.add(t.a, second)
    await t.add(t.a, first, batch_id="first")
    same(await t.store.load(t.a), first + second)


async def _fork(t: Trial) -> None:
    """Transcripts are separate, even when they share uuids and batch ids, as forks do."""
    entries, subpaths = [_said("shared")], ["subagents/agent-1", "subagents/deep/agent-2"]
    places = [(t.a, ""), (t.b, ""), *((t.a, subpath) for subpath in subpaths)]
    for session_id, subpath in places:
        await t.add(session_id, entries, subpath=subpath, batch_id="same")
    for place in places:
        same(await t.store.load(*place), entries)
    same(sorted(await t.store.list_subpaths(t.a)), subpaths)
    same(await t.store.list_subpaths(t.b), [])


async def _writers(t: Trial) -> None:
    """Batches that are appended at the same time all arrive, each in one piece."""
    batches = [[_said(f"{n}a"), _said(f"{n}b")] for n in range(8)]
    async with anyio.create_task_group() as tasks:
        for batch in batches:
            tasks.start_soon(t.add, t.a, batch)
    stored = await t.store.load(t.a)
    pairs = [stored[start : start + 2] for start in range(0, len(stored), 2)]
    same(sorted(pairs, key=lambda pair: pair[0]["message"]["content"]), batches)


async def _listing(t: Trial) -> None:
    """Sessions are listed by their first directory, the last modified first, in pages."""
    here, there = f"/{t.a}/é %_*", f"/{t.a}"
    for session_id, directory in ((t.a, here), (t.b, here), (t.c, there), (t.a, there)):
        await t.add(session_id, [_said("hello")], directory=directory)
        await anyio.sleep(0.02)
    same(await t.listed([here]), [t.a, t.b])
    same(await t.listed([here, there]), [t.a, t.c, t.b])
    same(await t.listed([here, there], limit=1, offset=1), [t.c])
    same(await t.listed([here, there], offset=2), [t.b])
    same(await t.listed([here], limit=0), [])
    same(await t.listed([]), [])
    same([s for s in await t.listed(None, limit=1000) if s in (t.a, t.b, t.c)], [t.a, t.c, t.b])


async def _description(t: Trial) -> None:
    """A description has the directory, the time in seconds, and a true summary or none."""
    entries = [_said("first"), {"type": "custom-title", "customTitle": "T\0"}, _said("second")]
    for entry in entries:
        await t.add(t.a, [entry], directory="/project")
    await t.add(t.a, [{"type": "tag", "tag": "not the session's"}], subpath="subagents/agent-1")
    found = await t.store.describe(t.a)
    same(found and (found.session_id, found.directory), (t.a, "/project"))
    same(found and abs(found.modified - time.time()) < 3600 and found.size > 0, True)
    if found and found.summary is not None:
        same(found.summary, summarize({}, entries))


async def _claims(t: Trial) -> None:
    """Of many claims to one name, one wins for good, and all are told which."""
    told: list[JsonObject] = []

    async def claim(number: int) -> None:
        told.append(await t.store.claim(t.a, "turn/1", {"by": number}))

    async with anyio.create_task_group() as tasks:
        for number in range(8):
            tasks.start_soon(claim, number)
    await claim(8)
    same(told, [await t.store.get_record(t.a, "turn/1")] * 9)
    same(told[0]["by"] in range(8), True)
    same(await t.store.claim(t.a, "turn/1/more", {}), {})
    same(await t.store.claim(t.b, "turn/1", {"by": "\0é"}), {"by": "\0é"})
    same(await t.store.describe(t.a), None)


async def _deletion(t: Trial) -> None:
    """Deleting a session removes all that is its own, batch ids too, and nothing else."""
    entries = [_said("hello")]
    for session_id in (t.a, t.b):
        await t.add(session_id, entries, directory=f"/{t.a}", batch_id="first")
        await t.add(session_id, entries, subpath="subagents/agent-1")
        await t.store.claim(session_id, "name", {})
    await t.store.delete(t.a)
    await _unknown(t)
    same(await t.listed([f"/{t.a}"]), [t.b])
    same((await t.store.load(t.b), await t.store.get_record(t.b, "name")), (entries, {}))
    await t.add(t.a, entries, batch_id="first")
    same(await t.store.load(t.a), entries)


async def _one_holder(t: Trial) -> None:
    """Of many who ask for a lease, one gets it, and has it until it is released."""
    winners: list[str] = []

    async def acquire(holder: str) -> None:
        if await t.leases.acquire_lease(t.a, holder, 60):
            winners.append(holder)

    async with anyio.create_task_group() as tasks:
        for number in range(8):
            tasks.start_soon(acquire, f"holder-{number}")
    same(len(winners), 1)
    same(await t.leases.acquire_lease(t.a, winners[0], 60), True)
    same(await t.leases.renew_lease(t.a, "other", 0), False)
    same(await t.leases.acquire_lease(t.a, "other", 60), False)
    same(await t.leases.acquire_lease(t.b, "other", 60), True)
    same(await t.leases.renew_lease(t.a, winners[0], 0), True)
    same(await t.leases.acquire_lease(t.a, "other", 60), True)
    await _unknown(t)


async def _expiry(t: Trial) -> None:
    """A lease runs out. Its holder can still renew it, until another has taken it."""
    for session_id in (t.a, t.b):
        await t.leases.acquire_lease(session_id, "first", 0.05)
    await anyio.sleep(0.1)
    same(await t.leases.renew_lease(t.a, "first", 60), True)
    same(await t.leases.acquire_lease(t.a, "second", 60), False)
    same(await t.leases.acquire_lease(t.b, "second", 60), True)
    await t.leases.renew_lease(t.b, "second", 0)
    same(await t.leases.renew_lease(t.b, "first", 60), False)


async def _fence(t: Trial) -> None:
    """An append that names a holder is refused once another has had the lease, and only then."""
    entries = [_said("no lease yet"), _said("released"), _said("second"), _said("no holder")]
    await t.add(t.a, entries[:1], holder="first")
    await t.leases.acquire_lease(t.a, "first", 0)
    await t.add(t.a, entries[1:2], holder="first")
    for seconds in (60, 0):
        await t.leases.acquire_lease(t.a, "second", seconds)
        for subpath in ("", "subagents/agent-1"):
            with suppress(SessionConflictError):
                await t.add(t.a, [_said("late")], subpath=subpath, holder="first")
                raise AssertionError("expected SessionConflictError")
    await t.add(t.a, entries[2:3], holder="second")
    await t.add(t.a, entries[3:])
    same((await t.store.load(t.a), await t.store.list_subpaths(t.a)), (entries, []))


async def _lease_deletion(t: Trial) -> None:
    """Deleting a session removes its lease."""
    await t.leases.acquire_lease(t.a, "first", 60)
    await t.store.delete(t.a)
    same(await t.leases.renew_lease(t.a, "second", 60), True)


_LEASE_RULES = (_one_holder, _expiry, _fence, _lease_deletion)
_RULES = (
    _unknown, _order, _content, _no_uuid, _retry, _fork,
    _writers, _listing, _description, _claims, _deletion,
)  # fmt: skip
