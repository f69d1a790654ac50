"""Chats in a process's memory."""

from __future__ import annotations

import heapq
import math
import threading
import time
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import itemgetter
from typing import TypeVar

import anyio.lowlevel

from .._records.chats import StoredChat
from ._base import parse
from ._chats import ANY_CHANGE, BlockingChats, ChatWrite, Entries, notice
from ._forking import fork_guard

T = TypeVar("T")


@dataclass(slots=True)
class _Chat:
    revision: str = ""
    state: str = ""
    modified: float = 0.0
    logs: dict[str, Entries] = field(default_factory=lambda: {"events": [], "turns": []})

    def add(self, log: str, entries: Entries) -> None:
        last_id = self.logs[log][-1][0] if self.logs[log] else 0
        self.logs[log] += (entry for entry in entries if entry[0] > last_id)

    def place_after(self, log: str, entry_id: int) -> int:
        return bisect_right(self.logs[log], entry_id, key=itemgetter(0))


class MemoryChats(BlockingChats):
    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._chats: dict[str, _Chat] = {}
        self._waiting: dict[str, float] = {}
        self._timers: dict[str, float] = {}
        self._watchers: list[Callable[[str], None]] = []

    async def _run_on_chats(self, function: Callable[..., T], *args: object) -> T:
        """Several of these calls lie between a prompt and its answer. A thread would slow each."""
        await anyio.lowlevel.checkpoint()
        with fork_guard.using(self):
            return function(*args)

    def _get_chat(self, chat_id: str) -> StoredChat | None:
        with self._lock:
            return self._stored(chat_id) if chat_id in self._chats else None

    def _put_chat(self, write: ChatWrite) -> bool:
        chat_id = write.chat.chat_id
        with self._lock:
            if self._revision_of(chat_id) != write.replaces:
                return False
            chat = self._chats.setdefault(chat_id, _Chat())
            chat.revision, chat.modified = write.chat.revision, write.chat.modified
            chat.state = write.state
            for log, entries in write.logs.items():
                chat.add(log, entries)
            del chat.logs["events"][: chat.place_after("events", write.expire)]
            self._waiting.pop(chat_id, None)
            if write.chat.waiting_since is not None:
                self._waiting[chat_id] = write.chat.waiting_since
            if write.timer == math.inf:
                self._timers.pop(chat_id, None)
            elif write.timer is not None:
                self._timers[chat_id] = time.time() + write.timer
            self._announce(write.notice)
            return True

    def _add_events(self, chat_id: str, revision: str, events: Entries) -> bool:
        with self._lock:
            if self._revision_of(chat_id) != revision:
                return False
            self._chats[chat_id].add("events", events)
            self._announce(notice(chat_id, revision))
            return True

    def _read_log(self, chat_id: str, log: str, after: int, limit: int) -> list[str]:
        with self._lock:
            chat = self._chats.get(chat_id) or _Chat()
            start = chat.place_after(log, after)
            return [text for _, text in chat.logs[log][start : start + limit]]

    def _list_chats(self, prefix: str, limit: int, offset: int) -> list[StoredChat]:
        with self._lock:
            found = [chat_id for chat_id in self._chats if chat_id.startswith(prefix)]
            found.sort(key=lambda chat_id: -self._chats[chat_id].modified)
            return [self._stored(chat_id) for chat_id in found[offset : offset + limit]]

    def _waiting_chats(self, limit: int) -> list[str]:
        with self._lock:
            return heapq.nsmallest(limit, self._waiting, key=self._waiting.__getitem__)

    def _overdue_chats(self, limit: int) -> list[str]:
        with self._lock:
            now = time.time()
            overdue = (chat_id for chat_id, due in self._timers.items() if due <= now)
            return heapq.nsmallest(limit, overdue, key=self._timers.__getitem__)

    def _delete_chat(self, chat_id: str, revision: str) -> None:
        with self._lock:
            if self._revision_of(chat_id) == revision:
                for table in (self._chats, self._waiting, self._timers):
                    table.pop(chat_id, None)
                self._announce(notice(chat_id, ""))

    def _listen(self, deliver: Callable[[str], None], stop: threading.Event) -> None:
        # Writers go through a copy of the list. This takes no lock, which a fork could copy.
        self._watchers.append(deliver)
        deliver(ANY_CHANGE)
        stop.wait()
        self._watchers.remove(deliver)

    def _announce(self, text: str) -> None:
        for deliver in self._watchers.copy():
            deliver(text)

    def _revision_of(self, chat_id: str) -> str | None:
        return self._chats[chat_id].revision if chat_id in self._chats else None

    def _stored(self, chat_id: str) -> StoredChat:
        chat = self._chats[chat_id]
        is_overdue = self._timers.get(chat_id, math.inf) <= time.time()
        since = self._waiting.get(chat_id)
        state = parse(chat.state)
        return StoredChat(chat_id, chat.revision, state, chat.modified, since, is_overdue)
