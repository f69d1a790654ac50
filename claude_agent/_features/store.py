"""Copies a session to a store as it goes, and brings one back to resume it.

A resumed session runs from a private copy of what the store holds, so that neither the machine
nor the working directory matters. The copy is removed once the store has all that was added.
"""

from __future__ import annotations

import os
import shutil
import tempfile
import uuid
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import anyio
import anyio.to_thread

from .._base.errors import ClaudeAgentError, SessionNotFoundError, SessionStoreError, invalid
from .._base.paths import canonical
from .._history.transcript import Transcript, without_deferrals
from .._history.transfer import import_session_to_store, write_out
from .._options.options import Options
from .._protocol.feature import Feature, Host, Proceed, TurnView
from .._protocol.reports import Report, Transcribed
from .._records.retrying import BRIEF, Retrying
from .._records.store import SessionStore
from .._types.result import ResultMessage

_CANDIDATES = 20
"""How many of the newest sessions may turn out to hold no conversation to continue."""


@dataclass(slots=True)
class _Batch:
    written: Transcribed
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    sent: bool = False
    """From the first try on, the store may have it, so it must not change."""


class StoreFeature(Feature):
    """With `keeps_held_call`, the CLI is to take up the call that a resumed session stopped at.

    Otherwise it is not even shown that there is one, since it would run the call if it could.
    """

    option = "session_store"

    def __init__(self, store: SessionStore, *, keeps_held_call: bool) -> None:
        self._store = store
        self._keeps_held_call = keeps_held_call
        self._backlog: deque[_Batch] = deque()
        self._failing = False
        self._copy: Path | None = None

    async def open(self, host: Host, options: Options) -> Options:
        self._host = host
        self._lock = anyio.Lock()
        self._arrived = anyio.Event()
        self._background = anyio.CancelScope()
        self._directory = canonical(options.cwd or os.getcwd())
        self._eager = options.session_store_flush == "eager"
        host.spawn(self._flush_in_background)
        if options.session_id is not None:
            await self._check_unused(options.session_id)
        if options.continue_conversation:
            newest = Retrying(self._store).list_sessions([self._directory], limit=_CANDIDATES)
            for stored in await newest:
                with suppress(SessionNotFoundError):
                    return await self._restore(stored.session_id, options)
            return options._with(continue_conversation=False, fork_session=False)
        if isinstance(options.resume, os.PathLike) and not options.fork_session:
            session_id = await import_session_to_store(options.resume, self._store)
            return await self._restore(session_id, options)
        if isinstance(options.resume, str):
            return await self._restore(options.resume, options)
        return options

    def observe(self, report: Report, turn: TurnView | None) -> None:
        if type(report) is Transcribed and report.entries:
            last = self._backlog[-1] if self._backlog else None
            if last and not last.sent and _place(last.written) == _place(report):
                last.written.entries += report.entries
            else:
                self._backlog.append(_Batch(replace(report, entries=list(report.entries))))
            if self._eager:
                self._arrived.set()
        elif isinstance(report, ResultMessage) and (turn is None or turn.finished):
            self._arrived.set()  # The end of a turn that the CLI began by itself.

    async def around_turn(self, turn: TurnView, proceed: Proceed[ResultMessage]) -> ResultMessage:
        result = await proceed()
        try:
            await self._flush()
        except SessionStoreError as error:
            turn.error = turn.error or error
        return result

    async def _flush(self, patience: float | None = None) -> None:
        """Store all that has arrived. What cannot be stored waits for the next flush."""
        async with self._lock:
            while self._backlog:
                batch = self._backlog[0]
                batch.sent = True
                try:
                    await Retrying(self._store, patience).append(
                        batch.written.session_id,
                        batch.written.entries,
                        batch_id=batch.id,
                        subpath=batch.written.subpath,
                        directory=self._directory,
                    )
                except ClaudeAgentError as error:
                    self._failing = True
                    raise self._behind(str(error)) from error
                self._failing = False
                self._backlog.popleft()

    async def aclose(self) -> None:
        self._background.cancel()
        # If the last write used up its retries, do not wait that long for the store again.
        with anyio.move_on_after(25):
            await self._flush(BRIEF if self._failing else None)
        if self._backlog:
            raise self._behind("The session store was too slow.")
        if self._copy is not None:
            await anyio.to_thread.run_sync(partial(shutil.rmtree, self._copy, ignore_errors=True))

    async def _flush_in_background(self) -> None:
        with self._background:
            while True:
                await self._arrived.wait()
                self._arrived = anyio.Event()
                with suppress(SessionStoreError):  # The flush before the result reports it.
                    await self._flush(BRIEF)

    async def _check_unused(self, session_id: str) -> None:
        """The CLI knows only its own machine's ids. A second beginning would hide the first."""
        if any("uuid" in entry for entry in await Retrying(self._store).load(session_id)):
            raise invalid("session_id", "the store has a session with this id; use resume")

    async def _restore(self, session_id: str, options: Options) -> Options:
        store = Retrying(self._store)
        parts = {"": await store.load(session_id)}
        transcript = await anyio.to_thread.run_sync(Transcript, parts[""])
        if not transcript.nodes:
            raise SessionNotFoundError(
                f"The session store has no conversation {session_id}. Check the id; if it is "
                "only in the CLI's own files, copy it with import_session_to_store."
            )
        for subpath in await store.list_subpaths(session_id):
            parts[subpath] = await store.load(session_id, subpath)
        if not options.fork_session and (call := transcript.deferred_call()):
            self._host.held_call = session_id, call
        if not self._keeps_held_call:
            parts[""] = await anyio.to_thread.run_sync(list, without_deferrals(parts[""]))
        self._copy = Path(tempfile.mkdtemp(prefix="claude-agent-session-"))
        path = await anyio.to_thread.run_sync(write_out, session_id, parts, self._copy)
        return options._with(resume=path, continue_conversation=False)

    def _behind(self, reason: str) -> SessionStoreError:
        path = self._backlog[0].written.main_file
        return SessionStoreError(
            f"{reason}\nThe store lacks the end of this session. All of it is kept in {path}; "
            "once the store works, give that Path to import_session_to_store."
        )


def _place(written: Transcribed) -> tuple[str, str]:
    return written.session_id, written.subpath
