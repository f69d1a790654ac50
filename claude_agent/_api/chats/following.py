"""Reading a chat's events as they come. A follower holds nothing but its place in the log."""

from __future__ import annotations

from collections import deque
from typing import Self

import anyio
import anyio.lowlevel

from ..._base.errors import SessionStoreError, invalid
from ..._base.json import JsonObject
from ..._records import retrying
from ..._records.store import UnusableStoreError
from ...events import Event, EventsExpiredError
from ...events._models import build
from .link import PAGE, RETRY_PAUSE, Link
from .state import ChatState
from .values import closed, not_found


class Follower:
    def __init__(
        self, link: Link, after: int | None, prompt_id: str | None, worker_ended: anyio.Event
    ) -> None:
        self._link = link
        self._after = after
        self._prompt_id = prompt_id
        self._worker_ended = worker_ended
        self._has_read_since_end = False
        self._created: float | None = None
        """When the chat was begun. One that is deleted and begun again has the same id."""
        self._last_read = 0
        self._ready: deque[JsonObject] = deque()
        self._caught_up: anyio.Event | None = None
        """If the last read got to the end of the log, the event that tells of the next write."""
        self._needs_start = prompt_id is not None and after is None
        self._is_done = False

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        await anyio.lowlevel.checkpoint()
        failing_since: float | None = None
        while not self._ready:
            if self._is_done:
                raise StopAsyncIteration
            try:
                await self._read()
                failing_since = None
            except UnusableStoreError:
                raise
            except SessionStoreError:
                failing_since = failing_since or anyio.current_time()
                if anyio.current_time() - failing_since > retrying.PATIENCE:
                    raise
                await anyio.sleep(RETRY_PAUSE)
        return build(self._ready.popleft())

    async def begin(self) -> None:
        """Raise now whatever would keep the first event from being read. It waits for no event."""
        await self._read()

    async def _read(self) -> None:
        if self._caught_up is not None:
            # A worker that ends wakes all followers. Each gets what was written before that.
            if self._has_read_since_end:
                raise closed()
            await self._link.wait(self._caught_up)
        self._has_read_since_end = self._worker_ended.is_set()
        changed, self._caught_up = self._link.changed, None
        # The state is read first. Whatever it tells of is then in the log, or has expired. At the
        # start it is read anew, since the announcement of the prompt may still be on its way.
        must_look = self._created is None and not self._link.has_seen_job(self._prompt_id)
        state = await self._link.existing(fresh=must_look)
        if self._created is None:
            self._last_read = await self._first_place(state)
            self._created = state.created
        elif state.created != self._created:
            raise not_found(self._link.chat_id)

        events = await self._link.next_events(self._last_read)
        oldest_id = events[0]["id"] if events else state.expired_id + 1
        if oldest_id > self._last_read + 1:
            raise EventsExpiredError(oldest_id)
        for event in events:
            self._take(event, oldest_id)
        if len(events) == PAGE or self._is_done:
            return
        if self._prompt_id is None or state.has_job(self._prompt_id):
            self._caught_up = changed
        else:
            self._end_unseen(state)

    async def _first_place(self, state: ChatState) -> int:
        if self._after is None:
            is_to_come = self._prompt_id is not None and state.has_job(self._prompt_id)
            return state.finished_id if is_to_come else state.expired_id
        if self._after > state.finished_id and not await self._link.read(
            "events", self._after - 1, 1
        ):
            raise invalid("after", f"this chat has had no event with the id {self._after}")
        return self._after

    def _take(self, event: JsonObject, oldest_id: int) -> None:
        if self._prompt_id is None:
            self._ready.append(event)
        elif event["prompt_id"] == self._prompt_id:
            if self._needs_start and event["type"] != "turn_started":
                raise EventsExpiredError(oldest_id)
            self._needs_start, self._is_done = False, event["type"] == "turn_finished"
            self._ready.append(event)
        self._last_read = event["id"]

    def _end_unseen(self, state: ChatState) -> None:
        """The turn is not to come, and its end was not among the events that were read."""
        if self._needs_start and state.expired_id:
            raise EventsExpiredError(state.expired_id + 1)
        if self._needs_start:
            raise invalid("prompt_id", "this chat has had no such prompt")
        self._is_done = True
