"""Keeps `os.fork` from copying a store's locks into a child, where nothing would release them.

SQLite notes in the process's memory which locks it holds on each file. A child inherits those
notes but not the locks. It then waits for a writer that does not exist, or writes without a lock
that it believes it has. That goes for new connections too, and in WAL mode even an idle connection
holds a lock. So a fork waits for the calls under way, and then has all connections closed.
"""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol


class _Store(Protocol):
    def _close(self) -> None: ...


class _ForkGuard:
    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._pause, after_in_parent=self._resume, after_in_child=self._reset
            )

    @contextmanager
    def using(self, store: _Store) -> Iterator[None]:
        """No fork happens within this block, which must not be nested."""
        with self._changed:
            self._changed.wait_for(lambda: not self._forks)
            self._stores[id(store)] = store
            self._calls += 1
        try:
            yield
        finally:
            with self._changed:
                self._calls -= 1
                self._changed.notify_all()

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._stores: weakref.WeakValueDictionary[int, _Store] = weakref.WeakValueDictionary()
        self._calls = 0
        self._forks = 0

    def _pause(self) -> None:
        with self._changed:
            self._forks += 1
            self._changed.wait_for(lambda: not self._calls)
            for store in list(self._stores.values()):
                store._close()

    def _resume(self) -> None:
        with self._changed:
            self._forks -= 1
            self._changed.notify_all()


fork_guard = _ForkGuard()
