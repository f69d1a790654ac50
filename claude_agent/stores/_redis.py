"""A store in Redis. Each change is one transaction, which watches the session's own key."""

from __future__ import annotations

import time
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

from .._base.errors import invalid
from .._base.json import JsonObject, dumps
from .._records.store import StoredSession, UnusableStoreError, check_url
from ._base import Batch, parse
from ._batch_text import LONG, entries_in, text_of
from ._leases import check_fence, read_lease
from ._redis_budgets import RedisBudgets
from ._redis_chats import RedisChats

_PIECE = 1 << 16
"""Characters in each piece of a long batch. A reader holds all of one piece parsed at once."""


class RedisSessionStore(RedisChats, RedisBudgets):
    """Keeps sessions at `url`, in keys that begin with `prefix`. Needs the `redis` extra."""

    def __init__(self, url: str, *, prefix: str = "claude_agent") -> None:
        try:
            import redis
        except ImportError as error:
            remedy = "Install the extra [redis], or run `pip install redis`."
            raise UnusableStoreError(f"RedisSessionStore needs redis-py. {remedy}") from error
        check_url(url, "url")
        try:
            client = redis.Redis.from_url(url, socket_timeout=10, decode_responses=True)
        except (ValueError, TypeError, AttributeError):  # Its text may quote the password.
            raise invalid("url", "expected a URL such as redis://host:6379/0") from None
        if not isinstance(prefix, str):
            raise invalid("prefix", f"expected text, not {type(prefix).__name__}")
        super().__init__(client, prefix)
        weakref.finalize(self, self._client.close)

    def _append(self, batch: Batch) -> None:
        session_id, mark = batch.session_id, f"{batch.subpath}:{batch.id}"
        session, seen = self._key("session", session_id), self._key("batches", session_id)
        pieces = _pieces_of(batch)

        def add(pipe: Any) -> None:
            if batch.holder is not None:
                check_fence(pipe.get(self._key("lease", session_id)), batch.holder)
            if pipe.sismember(seen, mark):
                return
            directory, summary = pipe.hmget(session, "directory", "summary")
            directory, now = batch.directory if directory is None else directory, time.time()
            summary = dumps(batch.fold(parse(summary or "{}")))
            pipe.multi()
            pipe.sadd(seen, mark)
            pipe.sadd(self._key("subpaths", session_id), batch.subpath)
            pipe.rpush(self._key("entries", session_id, batch.subpath), *pieces)
            pipe.hset(
                session, mapping={"directory": directory, "modified": now, "summary": summary}
            )
            pipe.hincrby(session, "size", batch.size)
            pipe.zadd(self._key("newest"), {session_id: now})
            pipe.zadd(self._key("newest", directory), {session_id: now})

        self._redis(writes=True).transaction(add, session, self._key("holders", session_id))

    def _load(self, session_id: str, subpath: str) -> Iterator[JsonObject]:
        for text in self._redis().lrange(self._key("entries", session_id, subpath), 0, -1):
            yield from entries_in(text)

    def _subpaths(self, session_id: str) -> list[str]:
        return list(self._redis().smembers(self._key("subpaths", session_id)))

    def _describe(self, session_id: str) -> StoredSession | None:
        return next(iter(self._sessions([session_id])), None)

    def _list(self, directories: Sequence[str] | None, page: slice) -> list[StoredSession]:
        keys = {self._key("newest", d) for d in directories or ()} or {self._key("newest")}
        redis, last = self._redis(), (page.stop or 0) - 1
        dated = [pair for key in keys for pair in redis.zrevrange(key, 0, last, withscores=True)]
        dated.sort(key=lambda pair: pair[1], reverse=True)
        return self._sessions([session_id for session_id, _ in dated[page]])

    def _delete(self, session_id: str) -> None:
        from redis.exceptions import OutOfMemoryError

        session = self._key("session", session_id)

        def remove(client: Any, *, in_transaction: bool = True) -> None:
            directory = client.hget(session, "directory") or ""
            subpaths = client.smembers(self._key("subpaths", session_id))
            if in_transaction:
                client.multi()
            client.zrem(self._key("newest"), session_id)
            client.zrem(self._key("newest", directory), session_id)
            client.delete(
                session,
                *(self._key(kind, session_id) for kind in ("batches", "subpaths", "records")),
                *(self._key(kind, session_id) for kind in ("lease", "holders")),
                *(self._key("entries", session_id, subpath) for subpath in subpaths),
            )

        try:
            self._redis().transaction(remove, session)
        except OutOfMemoryError:
            # A full server refuses every transaction, but takes these commands one by one. The
            # data goes last and in one command, so a delete that is cut short can be repeated.
            remove(self._redis(), in_transaction=False)

    def _put_once(self, session_id: str, name: str, text: str) -> None:
        self._redis(writes=True).hsetnx(self._key("records", session_id), name, text)

    def _get(self, session_id: str, name: str) -> str | None:
        text: str | None = self._redis().hget(self._key("records", session_id), name)
        return text

    def _get_lease(self, session_id: str) -> str | None:
        text: str | None = self._redis().get(self._key("lease", session_id))
        return text

    def _swap_lease(self, session_id: str, old: str | None, new: str) -> bool:
        key = self._key("lease", session_id)

        def swap(pipe: Any) -> bool:
            if pipe.get(key) != old:
                return False
            pipe.multi()
            pipe.set(key, new)
            # An append watches this count and not the lease. Otherwise each renewal would make
            # it start again, and a slow one would never finish.
            if old is None or read_lease(old)["holder"] != read_lease(new)["holder"]:
                pipe.incr(self._key("holders", session_id))
            return True

        return bool(self._redis(writes=True).transaction(swap, key, value_from_callable=True))

    def _now(self) -> float:
        seconds, microseconds = self._redis().time()
        return float(seconds + microseconds / 1e6)

    def _sessions(self, session_ids: list[str]) -> list[StoredSession]:
        with self._redis().pipeline(transaction=False) as pipe:
            for session_id in session_ids:
                pipe.hgetall(self._key("session", session_id))
            found = zip(session_ids, pipe.execute(), strict=True)
        return [
            StoredSession(
                name, s["directory"], float(s["modified"]), int(s["size"]), parse(s["summary"])
            )
            for name, s in found
            if s
        ]


def _pieces_of(batch: Batch) -> list[str]:
    """A long batch is stored as several, since redis-py holds the GIL while it copies a value."""
    if len(batch.text) < LONG:
        return [batch.text]
    entries = batch.entries
    step = max(1, len(entries) * _PIECE // len(batch.text))
    return [text_of(entries[start : start + step]) for start in range(0, len(entries), step)]
