"""The lease on a conversation that is kept in a CLI's own files: a lock of the operating system's.

The CLI writes those files itself, so no fence could stop a holder that had stalled. The lock is
therefore kept until its process releases it or dies.

Beside each lock is a file in which every turn leaves a new random mark. A session that finds
another mark there than the one it last saw has missed a turn.
"""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import anyio.to_thread

from .._base.fields import SESSION_ID
from .._base.jsonl import make_folder, open_private
from .._base.log import log
from .._records.lease import Lease
from .._records.ledger import digest

if TYPE_CHECKING:
    from filelock import BaseFileLock

_TAIL = 256 << 10
"""How much of a transcript's end is searched for the last reply."""


class FileLease(Lease):
    """Keeps its files in `folder`. `find_transcript` gives a session's file, if it can tell."""

    def __init__(self, folder: Path, find_transcript: Callable[[str], Path | None]) -> None:
        super().__init__()
        self._folder = folder
        self._find_transcript = find_transcript
        self._transcript: Path | None = None
        self._lock: BaseFileLock | None = None
        self._mark = b""

    def begin_turn(self) -> bool:
        if self.session_id is None:
            return True
        if self._read_mark(self.session_id) != self._mark:
            return False
        # It is overwritten in place. Some file systems wait for the disk after a truncation.
        with suppress(OSError):
            flags = os.O_WRONLY | os.O_CREAT
            with open(open_private(str(self._file(self.session_id, "turn")), flags), "wb") as file:
                file.write(uuid.uuid4().hex.encode())
        self._mark = self._read_mark(self.session_id)
        return True

    async def is_saved(self, reply_id: str | None) -> bool:
        if reply_id is None or self.session_id is None:
            return True
        return await anyio.to_thread.run_sync(self._has_written, self.session_id, reply_id)

    async def _acquire(self, session_id: str, patience: float | None) -> bool:
        # This never blocks, and in a thread it could take the lock after a cancellation.
        import filelock

        lock = filelock.FileLock(self._file(session_id, "lock"), mode=0o600, thread_local=False)
        try:
            make_folder(self._folder)
            lock.acquire(blocking=False)
        except filelock.Timeout:
            return False
        except OSError as error:
            log.warning("Session %s runs with no lock against other writers: %s", session_id, error)
        self._lock = lock
        if session_id != self.session_id:
            self._mark, self._transcript = self._read_mark(session_id), None
        return True

    async def _renew(self, session_id: str) -> bool:
        if not await self._acquire(session_id, None):
            return False
        if not (is_current := self.begin_turn()):
            await self._release(session_id)
        return is_current

    async def _release(self, session_id: str) -> None:
        if self._lock is not None:
            self._lock.release()

    def _has_written(self, session_id: str, reply_id: str) -> bool:
        self._transcript = self._transcript or self._find_transcript(session_id)
        if self._transcript is None:
            return False
        with suppress(OSError), self._transcript.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL))
            return reply_id.encode() in file.read()
        return False

    def _read_mark(self, session_id: str) -> bytes:
        try:
            return self._file(session_id, "turn").read_bytes()
        except OSError:
            return b""

    def _file(self, session_id: str, suffix: str) -> Path:
        """Some CLIs resume a session by its title, which may be any text."""
        name = session_id if SESSION_ID.fullmatch(session_id) else digest(session_id)
        return self._folder / f"{name}.{suffix}"
