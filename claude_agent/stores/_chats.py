"""What the built-in stores that hold chats share: the async methods, over blocking ones."""

from __future__ import annotations

import threading
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeVar

from .._base.errors import ClaudeAgentError
from .._base.json import JsonObject, dumps
from .._base.loop import Loop
from .._records.chats import Notify, StoredChat
from .._records.store import check_key
from .._records.workers import Workers
from ._base import BlockingStore, parse

T = TypeVar("T")

CHATS_FORMAT = 1
"""The format of the tables and keys of chats. They are added when first used, beside those of
sessions, whose format stays as it is. So a release that has no chats still opens the store."""

Entries = list[tuple[int, str]]
"""Entries of a log, each as its id and its JSON."""


@dataclass(frozen=True, slots=True)
class ChatWrite:
    chat: StoredChat
    state: str
    """The chat's state as JSON."""
    replaces: str | None
    timer: float | None
    logs: dict[str, Entries]
    expire: int

    @property
    def notice(self) -> str:
        return notice(self.chat.chat_id, self.chat.revision, self.chat.waiting_since is not None)


def notice(chat_id: str | None, revision: str, is_waiting: bool = False) -> str:
    """The arguments for a watcher's `notify`, as they go from one process to another."""
    return dumps([chat_id, revision, is_waiting])


ANY_CHANGE = notice(None, "", True)


class BlockingChats(BlockingStore):
    async def get_chat(self, chat_id: str) -> StoredChat | None:
        return await self._run_on_chats(self._get_chat, check_key(chat_id, "chat_id"))

    async def put_chat(
        self,
        chat: StoredChat,
        *,
        replaces: str | None,
        timer: float | None = None,
        events: Sequence[JsonObject] = (),
        turns: Sequence[JsonObject] = (),
        expire: int = 0,
    ) -> bool:
        def put() -> bool:
            logs = {"events": _entries(events), "turns": _entries(turns)}
            return self._put_chat(ChatWrite(chat, dumps(chat.state), replaces, timer, logs, expire))

        check_key(chat.chat_id, "chat_id")
        return await self._run_on_chats(put)

    async def add_chat_events(
        self, chat_id: str, revision: str, events: Sequence[JsonObject]
    ) -> bool:
        check_key(chat_id, "chat_id")
        return await self._run_on_chats(
            lambda: self._add_events(chat_id, revision, _entries(events))
        )

    async def read_chat_log(
        self, chat_id: str, log: Literal["events", "turns"], *, after: int, limit: int
    ) -> list[JsonObject]:
        asked = check_key(chat_id, "chat_id"), log, after, limit
        return await self._run_on_chats(lambda: [parse(text) for text in self._read_log(*asked)])

    async def list_chats(self, prefix: str, *, limit: int, offset: int) -> list[StoredChat]:
        prefix = prefix and check_key(prefix, "prefix")
        return await self._run_on_chats(self._list_chats, prefix, limit, offset) if limit else []

    async def waiting_chats(self, limit: int) -> list[str]:
        return await self._run_on_chats(self._waiting_chats, limit)

    async def overdue_chats(self, limit: int) -> list[str]:
        return await self._run_on_chats(self._overdue_chats, limit)

    async def delete_chat(self, chat_id: str, revision: str) -> None:
        await self._run_on_chats(self._delete_chat, check_key(chat_id, "chat_id"), revision)

    async def watch_chats(self, notify: Notify) -> None:
        loop, stop = Loop(), threading.Event()

        def tell(text: str) -> None:
            if not stop.is_set():
                notify(*parse(text))

        try:
            # It has a thread of its own, since it would keep one of the store's for good.
            await Workers(1).run(self._listen, lambda t: loop.call_soon(partial(tell, t)), stop)
        except ClaudeAgentError:
            raise
        except Exception as error:
            raise self._failure(error) from error
        finally:
            stop.set()

    async def _run_on_chats(self, function: Callable[..., T], *args: object) -> T:
        return await self._run(function, *args)

    @abstractmethod
    def _get_chat(self, chat_id: str) -> StoredChat | None: ...
    @abstractmethod
    def _put_chat(self, write: ChatWrite) -> bool: ...
    @abstractmethod
    def _add_events(self, chat_id: str, revision: str, events: Entries) -> bool: ...
    @abstractmethod
    def _read_log(self, chat_id: str, log: str, after: int, limit: int) -> list[str]: ...
    @abstractmethod
    def _list_chats(self, prefix: str, limit: int, offset: int) -> list[StoredChat]: ...
    @abstractmethod
    def _waiting_chats(self, limit: int) -> list[str]: ...
    @abstractmethod
    def _overdue_chats(self, limit: int) -> list[str]: ...
    @abstractmethod
    def _delete_chat(self, chat_id: str, revision: str) -> None: ...
    @abstractmethod
    def _listen(self, deliver: Callable[[str], None], stop: threading.Event) -> None:
        """Deliver `ANY_CHANGE` and then each notice, until soon after `stop` is set."""


def _entries(entries: Sequence[JsonObject]) -> Entries:
    return [(entry["id"], dumps(entry)) for entry in entries]
