"""Chats in Redis: a hash and two streams each, sorted sets to find them by, and one channel.

Each write is one script, so a worker that stalls is never in the midst of one.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable

from .._records.chats import StoredChat
from .._records.store import AFTER_ALL
from ._base import parse
from ._chats import ANY_CHANGE, CHATS_FORMAT, BlockingChats, ChatWrite, Entries, notice
from ._redis_client import RedisClient

_CHATS = "chats", CHATS_FORMAT
_OWN_KEYS = ("chat", "chat-events", "chat-turns")
_SHARED_KEYS = ("ids", "newest", "waiting", "due")

# Every script begins so. The hash has the last id of each stream, under that stream's name.
_PRELUDE = """
local chat, events, turns, ids, newest, waiting, due = unpack(KEYS)
local id, expected, channel, notice = unpack(ARGV, 1, 4)
if (redis.call('HGET', chat, 'revision') or '') ~= expected then return 0 end

local function add_entries(first)
    for i = first, #ARGV, 3 do
        local log, number, entry = unpack(ARGV, i, i + 2)
        if tonumber(number) > tonumber(redis.call('HGET', chat, log) or 0) then
            redis.call('XADD', log == 'events' and events or turns, number .. '-0', 'entry', entry)
            redis.call('HSET', chat, log, number)
        end
    end
end
"""
_ENDING = """
redis.call('PUBLISH', channel, notice)
return 1
"""
_PUT = """
local revision, state, modified, waiting_since, timer, keep_from = unpack(ARGV, 5, 10)
redis.call('HSET', chat, 'revision', revision, 'state', state)
redis.call('ZADD', ids, 0, id)
redis.call('ZADD', newest, modified, id)
if waiting_since == '' then
    redis.call('ZREM', waiting, id)
else
    redis.call('ZADD', waiting, waiting_since, id)
end
if timer == 'never' then
    redis.call('ZREM', due, id)
elseif timer ~= '' then
    local now = redis.call('TIME')
    redis.call('ZADD', due, now[1] + now[2] / 1e6 + timer, id)
end
add_entries(11)
redis.call('XTRIM', events, 'MINID', keep_from)
"""
_ADD = "add_entries(5)"
_DELETE = """
redis.call('DEL', chat, events, turns)
for _, set in ipairs({ids, newest, waiting, due}) do redis.call('ZREM', set, id) end
"""


class RedisChats(RedisClient, BlockingChats):
    def _get_chat(self, chat_id: str) -> StoredChat | None:
        return next(iter(self._load_chats([chat_id])), None)

    def _put_chat(self, write: ChatWrite) -> bool:
        chat, timer = write.chat, "never" if write.timer == math.inf else write.timer
        fields = chat.revision, write.state, chat.modified, chat.waiting_since, timer
        return self._change_chat(
            _PUT,
            *(chat.chat_id, write.replaces or "", write.notice),
            *("" if value is None else value for value in fields),
            write.expire + 1,
            *_flat(write.logs),
        )

    def _add_events(self, chat_id: str, revision: str, events: Entries) -> bool:
        entries = _flat({"events": events})
        return self._change_chat(_ADD, chat_id, revision, notice(chat_id, revision), *entries)

    def _read_log(self, chat_id: str, log: str, after: int, limit: int) -> list[str]:
        key = self._key(f"chat-{log}", chat_id)
        entries = self._redis(_CHATS).xrange(key, f"{after + 1}-0", count=limit)
        return [fields["entry"] for _, fields in entries]

    def _list_chats(self, prefix: str, limit: int, offset: int) -> list[StoredChat]:
        redis, newest = self._redis(_CHATS), self._key("chats", "newest")
        if not prefix:
            return self._load_chats(redis.zrevrange(newest, offset, offset + limit - 1))
        found = redis.zrangebylex(self._key("chats", "ids"), f"[{prefix}", f"({prefix}{AFTER_ALL}")
        times = dict(zip(found, redis.zmscore(newest, found), strict=True)) if found else {}
        found.sort(key=lambda chat_id: -(times[chat_id] or 0))
        return self._load_chats(found[offset : offset + limit])

    def _waiting_chats(self, limit: int) -> list[str]:
        return self._lowest("waiting", math.inf, limit)

    def _overdue_chats(self, limit: int) -> list[str]:
        return self._lowest("due", self._now(), limit)

    def _delete_chat(self, chat_id: str, revision: str) -> None:
        self._change_chat(_DELETE, chat_id, revision, notice(chat_id, ""))

    def _listen(self, deliver: Callable[[str], None], stop: threading.Event) -> None:
        with self._client.pubsub() as channel:
            channel.subscribe(self._channel)
            while not stop.is_set():
                message = channel.get_message(timeout=0.5) or {}
                if message.get("type") == "message":
                    deliver(message["data"])
                elif message.get("type") == "subscribe":  # Also after the client has reconnected.
                    deliver(ANY_CHANGE)

    @property
    def _channel(self) -> str:
        """All the databases of a server share its channels, so the name has the database's."""
        database = self._client.connection_pool.connection_kwargs.get("db", 0)
        return self._key("chats", str(database))

    def _change_chat(
        self, script: str, chat_id: str, revision: str, text: str, *arguments: object
    ) -> bool:
        keys = [self._key(kind, chat_id) for kind in _OWN_KEYS]
        keys += [self._key("chats", kind) for kind in _SHARED_KEYS]
        run = self._redis(_CHATS, writes=script is _PUT).register_script(
            _PRELUDE + script + _ENDING
        )
        return bool(run(keys, (chat_id, revision, self._channel, text, *arguments)))

    def _load_chats(self, chat_ids: list[str]) -> list[StoredChat]:
        with self._redis(_CHATS).pipeline() as pipe:
            pipe.time()
            for chat_id in chat_ids:
                pipe.hmget(self._key("chat", chat_id), "revision", "state")
                for kind in ("newest", "waiting", "due"):
                    pipe.zscore(self._key("chats", kind), chat_id)
            (seconds, microseconds), *replies = pipe.execute()
        chats = []
        for place, chat_id in enumerate(chat_ids):
            (revision, state), modified, since, due = replies[4 * place : 4 * place + 4]
            if revision is not None:
                is_overdue = due is not None and due <= seconds + microseconds / 1e6
                chats.append(
                    StoredChat(chat_id, revision, parse(state), modified, since, is_overdue)
                )
        return chats

    def _lowest(self, kind: str, at_most: float, limit: int) -> list[str]:
        key = self._key("chats", kind)
        return list(self._redis(_CHATS).zrangebyscore(key, -math.inf, at_most, start=0, num=limit))


def _flat(logs: dict[str, Entries]) -> list[object]:
    return [value for log, entries in logs.items() for entry in entries for value in (log, *entry)]
