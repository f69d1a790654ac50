"""What a worker does in the background: listen, claim waiting chats, and see to overdue ones.

It all runs in a task that is detached from whoever opened the chats. So a turn runs on when its
sender is cancelled, and never sees a sender's context variables, on whichever worker it runs.
"""

from __future__ import annotations

import uuid
import weakref
from contextlib import suppress
from functools import partial

import anyio
from anyio.abc import TaskGroup

from ..._base.background import in_background
from ..._base.errors import SessionConflictError, SessionStoreError
from ..._base.log import log
from ..._base.loop import Loop
from ..._records import lease
from ..._records.retrying import BRIEF, Retrying
from ...stores import InMemorySessionStore
from .link import RETRY_PAUSE, Link, patiently
from .owner import Owner
from .settings import Settings
from .state import ChatState, Edit, LostChatError, ending

_TICK = 1.0
"""Seconds between looks for overdue chats, and for waiting ones that were not announced."""
_OVERDUE_AT_ONCE = 100
_SPARE_CANDIDATES = 20
_STOP_LIMIT = 10.0
"""Seconds after the drain for turns to stop, and for their last events to be written."""
_ANSWER_LIMIT = 2.0
"""Seconds for an answer while a worker closes, if no other process can take one.

Its server has stopped by then, so no person can answer. Code that answers by itself still can.
"""
_CUT = (
    "The worker that ran this turn died, stalled or lost its store, so the turn was cut short. A "
    "tool that it had called may or may not have run. Send a new prompt to go on."
)


class Worker:
    """Starts when it is made."""

    def __init__(self, settings: Settings) -> None:
        self.loop = Loop()
        self.is_closing = False
        self.ended = anyio.Event()
        self._settings = settings
        self._limits = settings.limits
        self._store = settings.store
        self._links: weakref.WeakValueDictionary[str, Link] = weakref.WeakValueDictionary()
        self._owners: dict[Owner, str] = {}
        """Each with the id of its chat."""
        self._slots = anyio.Semaphore(self._limits.max_live, fast_acquire=True)
        self._may_have_work = anyio.Event()
        self._drain = anyio.CancelScope()
        self._lifetime = anyio.CancelScope()
        self.loop.detach(self._run, self._mark_ended)

    def link(self, chat_id: str) -> Link:
        if (link := self._links.get(chat_id)) is None:
            link = self._links[chat_id] = Link(self._store, chat_id)
        return link

    def look_for_work(self) -> None:
        self._may_have_work.set()

    def begin_if_idle_here(self, edit: Edit) -> None:
        for owner in self._owners:
            if owner.name == edit.state.owner:
                owner.begin_if_idle(edit)

    def close(self, drain: float) -> None:
        self.is_closing = True
        self._drain.deadline = min(self._drain.deadline, anyio.current_time() + drain)
        self._lifetime.deadline = self._drain.deadline + _STOP_LIMIT
        self.look_for_work()

    async def _run(self) -> None:
        try:
            with self._lifetime:
                async with (
                    in_background(self._listen, self._sweep),
                    anyio.create_task_group() as owners,
                ):
                    with self._drain:
                        await self._dispatch(owners)
                    for owner in self._owners:
                        owner.cut_short()
        except Exception:
            log.exception("Chats failed in a way that it should not")

    def _mark_ended(self) -> None:
        self.is_closing = True
        self.ended.set()
        self._on_write(None, "", False)

    # Listening.

    async def _listen(self) -> None:
        while True:
            try:
                await self._store.watch_chats(self._on_write)
            except Exception as error:
                log.info("Chats is not hearing from its store, and will listen again: %r", error)
            await anyio.sleep(RETRY_PAUSE)

    def _on_write(self, chat_id: str | None, revision: str, is_waiting: bool) -> None:
        if chat_id is None:
            for link in list(self._links.values()):
                link.notice()
        elif (known := self._links.get(chat_id)) is not None:
            known.notice(revision)
        if is_waiting:
            self.look_for_work()

    # Claiming chats.

    async def _dispatch(self, tasks: TaskGroup) -> None:
        """Return once the worker is closing, and has nothing left to do."""
        while True:
            woken = self._may_have_work = anyio.Event()
            if not self.is_closing or self._settings.is_store_private:
                with suppress(SessionStoreError):  # The sweep reports it.
                    if await self._claim_waiting(tasks):
                        continue
            if self.is_closing:
                for owner in self._owners:
                    if not self._settings.is_store_private or owner.idle_since is not None:
                        owner.leave()
                    if isinstance(self._store, InMemorySessionStore):
                        owner.limit_waits(_ANSWER_LIMIT)
                if not self._owners and not woken.is_set():
                    return
            self._make_room()
            with anyio.move_on_after(_TICK):
                await woken.wait()

    async def _claim_waiting(self, tasks: TaskGroup) -> bool:
        """Return whether any chat was claimed."""
        at_work = sum(owner.idle_since is None for owner in self._owners)
        if (room := self._limits.max_live - at_work) <= 0:
            return False
        claimed = 0
        # More are looked at than there is room for, since other workers want the same ones.
        store = Retrying(self._store, BRIEF)
        for chat_id in await store.call(self._store.waiting_chats, room + _SPARE_CANDIDATES):
            if claimed == room:
                break
            link, name = self.link(chat_id), uuid.uuid4().hex
            try:
                is_claimed = await link.change_patiently(partial(Edit.claim, owner=name))
            except Exception as error:  # Such as a state that a newer release has written.
                log.warning("The chat %r is waiting, and is left so: %r", chat_id, error)
                continue
            if is_claimed:
                owner = Owner(link, name, self._settings, self._slots, self.look_for_work)
                self._owners[owner] = chat_id
                tasks.start_soon(self._own, owner)
                self._make_room()
                claimed += 1
        return claimed > 0

    async def _own(self, owner: Owner) -> None:
        try:
            await owner.run()
        finally:
            del self._owners[owner]
            self.look_for_work()

    def _make_room(self) -> None:
        """If a chat is waiting for a slot here, end the CLI that has been idle longest."""
        staying = [owner for owner in self._owners if not owner.is_leaving]
        idle = [owner for owner in staying if owner.idle_since is not None]
        idle.sort(key=lambda owner: owner.idle_since or 0.0)
        for owner in idle[: max(0, len(staying) - self._limits.max_live)]:
            owner.leave()

    # Overdue chats.

    async def _sweep(self) -> None:
        store = Retrying(self._store, BRIEF)
        find = partial(store.call, self._store.overdue_chats, _OVERDUE_AT_ONCE)
        overdue: list[str] = []
        while True:
            try:
                earlier, overdue = overdue, await find()
            except SessionStoreError:
                # No owner can have set its timer while the store was down. They get time to.
                with suppress(SessionStoreError):
                    await patiently(find)
                await anyio.sleep(lease.SECONDS / 2)
                continue
            for chat_id in overdue:
                if chat_id not in self._owners.values():
                    try:
                        await self._see_to(self.link(chat_id))
                    except LostChatError:
                        pass
                    except Exception as error:
                        log.warning("The chat %r is overdue, and is left so: %r", chat_id, error)
            if len(overdue) < _OVERDUE_AT_ONCE or overdue == earlier:
                await anyio.sleep(_TICK)

    async def _see_to(self, link: Link) -> None:
        state = await link.state(fresh=True)
        if state is None or not link.is_overdue:
            return
        if state.owner is not None:
            await self._take_over(link, state)
        elif state.is_deleted:
            await link.remove()
        else:
            await link.change_patiently(Edit.expire_events)

    async def _take_over(self, link: Link, seen: ChatState) -> None:
        assert seen.owner is not None
        if seen.sessions and not await link.fence(seen.sessions[-1]):
            return  # The old owner's lease has yet to run out, or it is alive after all.
        name = uuid.uuid4().hex
        if not await link.change_patiently(partial(Edit.take_over, old=seen.owner, owner=name)):
            return
        # Only now is it certain that the turn will get no more events.
        state = await link.state()
        events = await link.read_all("events", state.finished_id) if state else []

        def end_and_release(edit: Edit) -> None:
            edit.renew(name)
            if edit.state.running is not None:
                edit.finish_turn(events, [], ending("error", SessionConflictError(_CUT)))
            edit.release(self._limits.keep_events)

        await link.change_patiently(end_and_release)
        self.look_for_work()
