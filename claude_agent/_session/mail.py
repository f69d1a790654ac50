"""Unread messages. Putting one never waits, so the reader of the pipe never does."""

from __future__ import annotations

import itertools
import weakref
from collections import deque
from time import monotonic

import anyio
import anyio.lowlevel

from .._base.errors import ProtocolError
from .._types.messages import Message

_OVERHEAD = 1024
"""About what a parsed message takes in memory, beyond the size of its line."""
_UNWANTED = 1 << 20
"""How much is kept of the messages that nobody has a handle on."""
_SLICE = 0.002
"""How long a consumer may take ready messages before other tasks, and cancellation, get in."""

Letter = tuple[int, Message, int, "Mailbox"]
"""A serial number, the message, its size, and the box that it was addressed to."""


class Mailbox:
    def __init__(self) -> None:
        self.letters: deque[Letter] = deque()
        self.size = 0
        self.ended = False
        self.error: BaseException | None = None
        self.holders: weakref.WeakSet[object] = weakref.WeakSet()
        """The live handles that can read this box."""
        self._arrival: anyio.Event | None = None
        self._yield_at = 0.0

    def put(self, letter: Letter) -> None:
        self.letters.append(letter)
        self.size += letter[2]
        if self._arrival is not None:
            self._wake()

    def end(self, error: BaseException | None = None) -> None:
        if not self.ended:
            self.ended, self.error = True, error
            self._wake()

    def discard(self) -> None:
        self.letters.clear()
        self.size = 0

    def pop(self) -> Letter:
        letter = self.letters.popleft()
        self.size -= letter[2]
        return letter

    def ready(self) -> bool:
        """Whether `pop` may be called without `wait`."""
        return monotonic() < self._yield_at if self.letters else False

    async def wait(self) -> bool:
        """Return whether there is a letter to pop. False means that none will come."""
        if self.letters or self.ended:
            await anyio.lowlevel.checkpoint()
        while not self.letters and not self.ended:
            if self._arrival is None:
                self._arrival = anyio.Event()
            await self._arrival.wait()
        self._yield_at = monotonic() + _SLICE
        return bool(self.letters)

    def _wake(self) -> None:
        if self._arrival is not None:
            self._arrival.set()
            self._arrival = None


class Post:
    """Delivers each message to its turn's box, and a copy to each feed of all messages.

    What a feed reads is taken from its box only if nobody holds that box. So a feed never robs
    a turn's reader, and a client that reads only its feed keeps nothing.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._serials = itertools.count(1)
        self._fed = 0
        self._strays = Mailbox()
        self._boxes: list[Mailbox] = []
        self._feeds: list[Mailbox] = []

    def add(self, box: Mailbox) -> None:
        """Take on a turn's box. The oldest finished ones are let go, once they add up."""
        kept, room = [box], _UNWANTED
        for old in reversed(self._boxes):
            room -= old.size if old.ended else 0
            if not old.ended or (old.letters and room >= 0):
                kept.append(old)
        self._boxes = kept[::-1]

    def deliver(self, box: Mailbox | None, message: Message, size: int) -> None:
        """Raises `ProtocolError` when a reader has fallen too far behind."""
        if box is None or box.ended:
            box = self._strays
            while box.size > _UNWANTED:
                box.pop()
        letter = (next(self._serials), message, size + _OVERHEAD, box)
        for reader in (box, *self._feeds) if self._feeds else (box,):
            if reader.size > self._limit and reader is not self._strays:
                raise ProtocolError(
                    f"Over {self._limit:,} bytes of messages are unread. Read the turn as it runs, "
                    "close it, or raise Options.max_backlog_size."
                )
            reader.put(letter)

    def subscribe(self) -> Mailbox:
        """Open a feed. It begins with the messages that nobody has read yet."""
        feed = Mailbox()
        unread = (letter for box in (self._strays, *self._boxes) for letter in box.letters)
        for letter in sorted(letter for letter in unread if letter[0] > self._fed):
            feed.put(letter)
        self._feeds = [*self._feeds, feed]
        return feed

    def unsubscribe(self, feed: Mailbox) -> None:
        # A new list, since a finalizer may call this in the midst of a delivery.
        self._feeds = [other for other in self._feeds if other is not feed]

    def take(self, feed: Mailbox) -> Message:
        serial, message, _, box = feed.pop()
        self._fed = max(self._fed, serial)
        while box.letters and box.letters[0][0] <= serial and not box.holders:
            box.pop()
        return message

    def end(self, error: BaseException | None) -> None:
        for feed in self._feeds:
            feed.end(error)
