"""Unread messages. Adding one never waits, so the task that reads the CLI's output never does.

Each turn has a `MessageQueue`, which all handles on that turn share: a message that one has read
is gone for the others. `Client.receive_messages()` opens a *feed*, which is a queue that gets a
copy of every message of the session.
"""

from __future__ import annotations

import itertools
import weakref
from collections import deque
from time import monotonic

import anyio
import anyio.lowlevel

from .._base.errors import ProtocolError
from .._types.messages import Message, StreamEvent
from .memory import memory_of

_OVERHEAD = 1024
"""About what a parsed message takes in memory, beyond the size of its line."""
_SHORT_DELTA = 512
"""A delta whose line is no longer than this is never measured. Nearly all frames are such."""
_KEPT_FOR_FEEDS = 1 << 20
"""How many bytes of old unread messages are kept, in case a feed is opened later."""
_TIME_SLICE = 0.002
"""How long a reader may take ready messages before other tasks, and cancellation, get a turn."""

Entry = tuple[int, Message, int, str, "weakref.ref[MessageQueue]"]
"""A serial number, the message, its size, the new text in it, and the queue that it is for.

It is a plain tuple because one is made for every streamed delta. The reference is weak, so that
unread messages are freed along with their turn.
"""


class MessageQueue:
    def __init__(self) -> None:
        self.entries: deque[Entry] = deque()
        self.ref = weakref.ref(self)
        self.size = 0
        self.ended = False
        self.error: BaseException | None = None
        """Raised to the reader after the last message."""
        self.handles: weakref.WeakSet[object] = weakref.WeakSet()
        """The live `Turn` objects that can read this queue."""
        self.may_drop_unread = False
        """Whether the turn is read by its events, so that its messages may never be wanted."""
        self.overflowed = False
        """Whether messages were thrown away because the queue was full and allowed that."""
        self._arrival: anyio.Event | None = None
        self._slice_ends = 0.0

    def put(self, entry: Entry) -> None:
        self.entries.append(entry)
        self.size += entry[2]
        if self._arrival is not None:
            self._wake()

    def put_alone(self, message: Message) -> None:
        """Add a message that has not passed through a router, and that no feed will see."""
        self.put((0, message, 0, "", self.ref))

    def pop(self) -> Entry:
        entry = self.entries.popleft()
        self.size -= entry[2]
        return entry

    def clear(self) -> None:
        self.entries.clear()
        self.size = 0

    def end(self, error: BaseException | None = None) -> None:
        if not self.ended:
            self.ended, self.error = True, error
            self._wake()

    def pop_without_waiting(self) -> Entry | None:
        """The next entry, unless the reader is due to `wait`, which costs more than a message."""
        if self.entries and monotonic() < self._slice_ends:
            entry = self.entries.popleft()
            self.size -= entry[2]
            return entry
        return None

    async def wait(self) -> bool:
        """Return whether there is an entry to pop. False means that none will come."""
        if self.entries or self.ended:
            await anyio.lowlevel.checkpoint()
        while not self.entries and not self.ended:
            if self._arrival is None:
                self._arrival = anyio.Event()
            await self._arrival.wait()
        if not self.overflowed:  # After an overflow, every read comes here, to be refused.
            self._slice_ends = monotonic() + _TIME_SLICE
        return bool(self.entries)

    def _wake(self) -> None:
        if self._arrival is not None:
            self._arrival.set()
            self._arrival = None


class Router:
    """Delivers each message to its turn's queue, and a copy to each feed.

    A message counts as its line plus `_OVERHEAD`. That is far too little for one that is made of
    many small objects: `{},` is 3 bytes in a line, and 72 in memory. But to measure a message takes
    as long as to parse it, and is wasted on one that is read at once. So messages are measured
    only once a reader has a small share of the limit unread.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._measure_above = limit // 256
        self._serials = itertools.count(1)
        self._last_fed = 0
        """The serial number of the newest message that any feed has read."""
        self._unowned = MessageQueue()
        """Messages that belong to no open turn. Only a feed can read them."""
        self._open: deque[MessageQueue] = deque()
        """Those of the oldest unfinished turn and of all later ones."""
        self._ended: list[MessageQueue] = []
        self._feeds: list[MessageQueue] = []

    def add(self, queue: MessageQueue) -> None:
        """Take on a new turn's queue, and forget those of old turns once they add up."""
        self._open.append(queue)
        while self._open and self._open[0].ended:
            self._ended.append(self._open.popleft())
        kept, room = [], _KEPT_FOR_FEEDS
        for old in reversed(self._ended):
            room -= old.size
            if old.entries and room >= 0:
                kept.append(old)
        self._ended = kept[::-1]

    def deliver(
        self, queue: MessageQueue | None, message: Message, size: int, text: str = ""
    ) -> None:
        """Raises `ProtocolError` when a reader has fallen too far behind."""
        if queue is None or queue.ended:
            queue = self._unowned
            while queue.size > _KEPT_FOR_FEEDS:
                queue.pop()
        elif queue.size > self._limit:
            self._overflow(queue)
        if size > _SHORT_DELTA or type(message) is not StreamEvent:
            size = self._size_in_memory(queue, message, size)
        entry = (next(self._serials), message, size + _OVERHEAD, text, queue.ref)
        queue.put(entry)
        for feed in self._feeds:
            if feed.size > self._limit:
                self._overflow(feed)
            feed.put(entry)

    def open_feed(self) -> MessageQueue:
        """A feed begins with the messages that nobody has read yet."""
        feed = MessageQueue()
        queues = (self._unowned, *self._ended, *self._open)
        unread = (entry for queue in queues for entry in queue.entries)
        for entry in sorted(entry for entry in unread if entry[0] > self._last_fed):
            feed.put(entry)
        self._feeds = [*self._feeds, feed]
        return feed

    def close_feed(self, feed: MessageQueue) -> None:
        # This makes a new list, since a finalizer may call it in the midst of `deliver`.
        self._feeds = [other for other in self._feeds if other is not feed]

    def note_fed(self, entry: Entry) -> Message:
        """Note that a feed has read an entry, and return its message.

        It leaves its turn's queue too, but only if no handle on that turn is alive. So a feed
        never takes a message from a turn's reader, and a client that reads only its feed piles
        nothing up.
        """
        serial, message, _, _, find_queue = entry
        self._last_fed = max(self._last_fed, serial)
        if (queue := find_queue()) is not None:
            while queue.entries and queue.entries[0][0] <= serial and not queue.handles:
                queue.pop()
        return message

    def has_turn(self, entry: Entry) -> bool:
        return entry[4] is not self._unowned.ref

    def end(self, error: BaseException | None) -> None:
        for feed in self._feeds:
            feed.end(error)

    def _size_in_memory(self, queue: MessageQueue, message: Message, line_size: int) -> int:
        unread = queue.size
        for feed in self._feeds:
            unread = max(unread, feed.size)
        if unread + line_size <= self._measure_above:
            return line_size
        # The messages behind a large one may come in the same read, before even the quickest
        # reader can take it. So what is measured of one message never fills the queue by itself.
        return max(line_size, memory_of(message, at_most=self._limit // 2) - _OVERHEAD)

    def _overflow(self, queue: MessageQueue) -> None:
        if not queue.may_drop_unread:
            raise ProtocolError(
                f"Over {self._limit:,} bytes of messages are unread. Read the turn as it runs, "
                "close it, or raise Options.max_backlog_size."
            )
        queue.clear()
        queue.overflowed = True
