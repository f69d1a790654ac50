"""What a store must do to hold chats. It knows nothing of owners, prompts or turns.

To a store, a chat is one JSON object that is replaced only by whoever has seen its latest revision,
two numbered logs, and a timer. `_api/chats/` builds the rest on that.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeGuard, runtime_checkable

from .._base.json import JsonObject
from .store import LeasingStore, has_leases

Notify = Callable[[str | None, str, bool], None]
"""Is given a chat's id, its revision, and whether it is waiting for a worker."""


@dataclass(frozen=True, slots=True)
class StoredChat:
    """A chat, without its logs."""

    chat_id: str
    revision: str
    """Random text, which is new with each `put_chat`."""
    state: JsonObject
    modified: float
    """What `list_chats` sorts by."""
    waiting_since: float | None = None
    """Set while it waits for a worker. `waiting_chats` sorts by it."""
    is_overdue: bool = False
    """Whether its timer had run out when `get_chat` read it. It is not written."""


@runtime_checkable
class ChatStore(LeasingStore, Protocol):
    """A store that can also hold `Chats`. Each method is atomic. `check_store` tests one."""

    async def get_chat(self, chat_id: str) -> StoredChat | None:
        """The chat, if there is one."""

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
        """Write all of this if the stored revision is `replaces`, or `None` for no chat.

        The timer is set to run out in `timer` seconds, by the store's clock, which may be
        `math.inf`. `None` leaves it as it is. `events` and `turns` are added to those logs, each
        entry under its `"id"`. The events with ids up to `expire` are removed.
        """

    async def add_chat_events(
        self, chat_id: str, revision: str, events: Sequence[JsonObject]
    ) -> bool:
        """Add events if the chat has this revision, which stays. Skip those that are there."""

    async def read_chat_log(
        self, chat_id: str, log: Literal["events", "turns"], *, after: int, limit: int
    ) -> list[JsonObject]:
        """The first entries whose ids are above `after`, in order."""

    async def list_chats(self, prefix: str, *, limit: int, offset: int) -> list[StoredChat]:
        """The chats whose ids begin with `prefix`. The last modified comes first."""

    async def waiting_chats(self, limit: int) -> list[str]:
        """The ids of the chats that have waited longest."""

    async def overdue_chats(self, limit: int) -> list[str]:
        """The ids of the chats whose timers ran out first."""

    async def delete_chat(self, chat_id: str, revision: str) -> None:
        """Remove a chat with its logs, if it has this revision."""

    async def watch_chats(self, notify: Notify) -> None:
        """Until cancelled, call `notify` in the event loop after each write by any process.

        A deleted chat has the revision `""`. Call `notify(None, "", True)` once listening has
        begun, and whenever a write may have been missed. Raise if the connection is lost.
        """


def has_chats(store: object) -> TypeGuard[ChatStore]:
    return has_leases(store) and isinstance(store, ChatStore)
