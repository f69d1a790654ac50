"""A turn's events, kept for any number of readers. Reading one takes it from nobody.

An event is stored as the plain fields of its model. Most turns have no reader of events, and
building a model for every streamed delta would double the cost of streaming.
"""

from __future__ import annotations

import weakref
from collections import deque

import anyio
import anyio.lowlevel

from .._base.json import JsonObject

KEPT = 8 << 20
"""How many bytes of the newest events are kept for readers that have yet to begin."""
_OVERHEAD = 300
"""About what an event takes in memory, beyond its text."""
_TRIM_STEP = 1 << 18
"""How much the log grows between two trims. Trimming at every event would be slow."""


class Cursor:
    """One reader's place. The log keeps what a live cursor has yet to read."""

    def __init__(self, next_id: int) -> None:
        self.next_id = next_id


class EventLog:
    def __init__(self) -> None:
        self.first_id = 1
        """The id of the oldest event that is still kept. Ids rise by one."""
        self.closed = False
        self.cursors: weakref.WeakSet[Cursor] = weakref.WeakSet()
        self.limit = KEPT
        """The most that is kept for a slow reader: `Options.max_backlog_size`."""
        self._events: deque[tuple[JsonObject, int]] = deque()
        self._size = 0
        self._trim_at = KEPT
        self._arrival: anyio.Event | None = None

    @property
    def last_id(self) -> int:
        return self.first_id + len(self._events) - 1

    def add(self, fields: JsonObject, size: int = 0) -> None:
        if self.closed:  # Background work may go on after its turn has finished.
            return
        size += _OVERHEAD
        self._events.append((fields, size))
        self._size += size
        if self._size > self._trim_at:
            self._trim()
        if self._arrival is not None:
            self._arrival.set()
            self._arrival = None

    def close(self, last: JsonObject) -> None:
        self.add(last)
        self.closed = True

    def open_cursor(self, after: int) -> Cursor:
        cursor = Cursor(after + 1)
        self.cursors.add(cursor)
        return cursor

    async def wait(self, cursor: Cursor) -> bool:
        """Return whether the cursor's next event has happened. False means that it never will."""
        if cursor.next_id <= self.last_id or self.closed:
            await anyio.lowlevel.checkpoint()
        while cursor.next_id > self.last_id and not self.closed:
            if self._arrival is None:
                self._arrival = anyio.Event()
            await self._arrival.wait()
        return cursor.next_id <= self.last_id

    def read(self, cursor: Cursor) -> JsonObject | None:
        """After `wait`, return the cursor's next event, or `None` if that is no longer kept."""
        if cursor.next_id < self.first_id:
            return None
        fields, _ = self._events[cursor.next_id - self.first_id]
        cursor.next_id += 1
        return fields | {"id": cursor.next_id - 1}

    def _trim(self) -> None:
        """Drop the oldest events. A reader that is over `limit` behind loses its place."""
        places = [cursor.next_id for cursor in self.cursors if cursor.next_id >= self.first_id]
        oldest_unread = min(places, default=self.last_id)
        while self._size > KEPT and len(self._events) > 1:
            if self.first_id >= oldest_unread and self._size <= self.limit:
                break
            self._size -= self._events.popleft()[1]
            self.first_id += 1
        self._trim_at = max(self._size, KEPT) + _TRIM_STEP
