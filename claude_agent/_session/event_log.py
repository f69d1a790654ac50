"""A turn's events, kept for any number of readers. Reading one takes it from nobody.

Most turns have no reader of events, so adding one must cost next to nothing. An event is stored as
the plain fields of its model, which a reader builds. The deltas of one stream differ only in their
text, so they are stored in *runs*: their shared fields once, and a list of the texts.
"""

from __future__ import annotations

import weakref
from bisect import bisect_right
from collections import deque
from operator import itemgetter

import anyio
import anyio.lowlevel

from .._base.json import JsonObject
from .memory import memory_of

KEPT = 8 << 20
"""How many bytes of the newest events are kept for readers that have yet to begin."""
_RUN_OVERHEAD, _TEXT_OVERHEAD = 500, 72
"""About what a run takes in memory, and each text in it, beyond their characters."""
_LONGEST_RUN = 256


_Run = tuple[int, JsonObject, int, list[str] | None]
"""The id of the first event, the fields, the size, and for deltas, the text of each event."""


class Cursor:
    """One reader's place. The log keeps what a live cursor has yet to read."""

    def __init__(self, next_id: int) -> None:
        self.next_id = next_id


class EventLog:
    """Ids rise by one, from 1."""

    def __init__(self) -> None:
        self.last_id = 0
        self.closed = False
        self.cursors: weakref.WeakSet[Cursor] = weakref.WeakSet()
        self.limit = KEPT
        """The most that is kept for a slow reader: `Options.max_backlog_size`."""
        self._runs: deque[_Run] = deque()
        self._size = 0
        """The size of all runs, leaving out the texts of the last, which may still grow."""
        self._open_fields: JsonObject | None = None
        self._open_texts: list[str] = []
        """The fields and the texts of the last run, while more deltas may join it."""
        self._arrival: anyio.Event | None = None

    @property
    def first_id(self) -> int:
        """The id of the oldest event that is still kept."""
        return self._runs[0][0]

    def add(self, fields: JsonObject, size: int = 0, texts: list[str] | None = None) -> None:
        if self.closed:  # Background work may go on after its turn has finished.
            return
        if self._open_fields is not None:
            self._end_run()
        if nested := fields.get("tool_input") or fields.get("questions"):
            # Text takes about its length in memory, but JSON can take 25 times that. Two events
            # of one call may come at once, and must leave room for a reader that keeps up.
            size = max(size, memory_of(nested, at_most=self.limit // 4))
        self.last_id += 1
        self._runs.append((self.last_id, fields, size + _RUN_OVERHEAD, texts))
        self._size += size + _RUN_OVERHEAD
        if self._size > KEPT:
            self._trim()
        if self._arrival is not None:
            self._wake()

    def add_delta(self, fields: JsonObject, text: str) -> None:
        """Add an event with this text. Pass the very same `fields` for each delta of a stream."""
        if fields is self._open_fields and len(self._open_texts) < _LONGEST_RUN:
            self._open_texts.append(text)
            self.last_id += 1
            if self._arrival is not None:
                self._wake()
        elif not self.closed:
            self.add(fields, texts=(texts := [text]))
            self._open_fields, self._open_texts = fields, texts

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
        event_id = cursor.next_id
        if event_id < self.first_id:
            return None
        cursor.next_id += 1
        place = bisect_right(self._runs, event_id, key=itemgetter(0)) - 1
        first_id, fields, _, texts = self._runs[place]
        if texts is None:
            return fields | {"id": event_id}
        return fields | {"id": event_id, "text": texts[event_id - first_id]}

    def _end_run(self) -> None:
        """No more deltas can join the last run, so its texts are now counted."""
        first_id, fields, size, texts = self._runs.pop()
        added = sum(map(len, self._open_texts)) + len(self._open_texts) * _TEXT_OVERHEAD
        self._runs.append((first_id, fields, size + added, texts))
        self._size += added
        self._open_fields = None

    def _trim(self) -> None:
        """Drop the oldest runs. Those that a reader has yet to read go only past `limit`."""
        places = [cursor.next_id for cursor in self.cursors if cursor.next_id >= self.first_id]
        oldest_unread = min(places, default=self.last_id)
        while self._size > KEPT and len(self._runs) > 1:
            is_unread = self._runs[1][0] > oldest_unread
            if is_unread and self._size <= self.limit:
                break
            self._size -= self._runs.popleft()[2]

    def _wake(self) -> None:
        if self._arrival is not None:
            self._arrival.set()
            self._arrival = None
