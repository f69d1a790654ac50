"""Copies a session to a store as it goes, and brings one back to resume it.

A resumed session runs from a private copy of what the store holds, so that neither the machine
nor the working directory matters. The copy is removed once the store has all that was added.

The CLI reports only what it has written to its own file. So it must write one even with
`persist_session=False`, and that file is then removed in the same way.
"""

from __future__ import annotations

import os
import shutil
import tempfile
import uuid
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import anyio
import anyio.to_thread

from .._base.errors import (
    ClaudeAgentError,
    SessionConflictError,
    SessionNotFoundError,
    SessionStoreError,
    invalid,
)
from .._base.fields import SESSION_ID
from .._base.json import JsonObject
from .._base.log import log
from .._base.paths import canonical
from .._history.catching_up import Seen, note_unstored, store_the_rest
from .._history.files import finish
from .._history.held import withhold_marked_calls
from .._history.transcript import (
    deferred_in,
    held_call,
    message_ids,
    nodes_in,
    with_deferrals,
    without_deferrals,
    without_leaf_hints,
)
from .._history.transfer import import_session
from .._options.options import Options
from .._protocol.feature import Feature, Host, Proceed, TurnView
from .._protocol.reports import Report, Transcribed
from .._records.lease import OUT_OF_DATE
from .._records.retrying import BRIEF, Retrying
from .._records.store import SessionStore
from .._types.messages import AssistantMessage
from .._types.result import ResultMessage

_CANDIDATES = 20
"""How many of the newest sessions may turn out to hold no conversation to continue."""
_REPORT_LIMIT = 2.0
"""Seconds after a result for the CLI to report that it has written the last reply."""

_BRANCHED = (
    "The conversation had gone on elsewhere, and the store was down when that was checked. This "
    "turn was answered without the turns that it missed, which History.get_session_tree now "
    "shows as a branch. Call connect() to go on."
)
_NOT_WRITTEN = (
    "The CLI could not write this turn to its transcript, so the store lacks it. Check that the "
    "CLI's config directory and the temporary folder are writable, and that their disk is not full."
)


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
        self._named: str | None = None
        """The id of the session that this one writes, if that is known before the CLI says."""
        self._was_behind = False
        self._seen: dict[str, Seen] = {}
        self._files: dict[str, Path] = {}
        """The CLI's main file for each session that it has written to."""
        self._files_with_held_calls: set[Path] = set()
        self._last_reply: AssistantMessage | None = None

    async def open(self, host: Host, options: Options) -> Options:
        self._host = host
        self._lock = anyio.Lock()
        self._arrived = anyio.Event()
        self._written = anyio.Event()
        self._background = anyio.CancelScope()
        self._directory = canonical(options.cwd or os.getcwd())
        self._eager = options.session_store_flush == "eager"
        self._keeps_files = options.persist_session
        if (format := host.backend.transcripts()) is None:
            return options  # The backend refuses the store, by name.
        self._format = format
        if not self._keeps_files:
            options = options._with(persist_session=True)
        host.spawn(self._flush_in_background)
        if host.lease is not None:
            host.lease.save = self._save
        if options.session_id is not None:
            await self._check_unused(options.session_id)
            # Another may yet begin a session with this id, while this one waits for a prompt.
            self._named = options.session_id
            self._seen_of(options.session_id)
        if options.continue_conversation:
            newest = Retrying(self._store).list_sessions([self._directory], limit=_CANDIDATES)
            for stored in await newest:
                with suppress(SessionNotFoundError):
                    return await self._restore(stored.session_id, options)
            return options._with(continue_conversation=False, fork_session=False)
        if isinstance(options.resume, os.PathLike) and not options.fork_session:
            if SESSION_ID.fullmatch(name := format.id_of(Path(options.resume))):
                await self._take_lease(name)  # A transcript is named for its session, as a rule.
            session_id = await import_session(format, options.resume, self._store)
            return await self._restore(session_id, options)
        if isinstance(options.resume, str):
            return await self._restore(options.resume, options)
        return options

    def observe(self, report: Report, turn: TurnView | None) -> None:
        if type(report) is Transcribed and report.entries:
            self._note_written(report)
            last = self._backlog[-1] if self._backlog else None
            if last and not last.sent and _place(last.written) == _place(report):
                last.written.entries += report.entries
            else:
                self._backlog.append(_Batch(replace(report, entries=list(report.entries))))
            if self._eager:
                self._arrived.set()
        elif isinstance(report, AssistantMessage):
            if turn is not None and self._host.backend.saves_reply(report):
                self._last_reply = report
        elif isinstance(report, ResultMessage) and (turn is None or turn.finished):
            self._arrived.set()  # The end of a turn that the CLI began by itself.

    async def around_turn(self, turn: TurnView, proceed: Proceed[ResultMessage]) -> ResultMessage:
        is_behind = await self._is_behind(turn) if turn.blocks else False
        if is_behind:
            raise self._end_with(OUT_OF_DATE)
        self._last_reply = None
        result = await proceed()
        try:
            is_written = await self._is_written(turn)
            await self._withhold_calls()
            await self._flush()
            if not is_written:
                raise SessionStoreError(_NOT_WRITTEN)
            # A store that is down does not stop a turn, so the check may have had to wait.
            if is_behind is None and await self._is_behind(turn):
                raise self._end_with(_BRANCHED)
        except SessionStoreError as error:
            turn.error = turn.error or error
        return result

    def _note_written(self, written: Transcribed) -> None:
        file = self._files[written.session_id] = Path(written.main_file)
        if not written.subpath:
            self._seen_of(written.session_id).ids.update(message_ids(written.entries))
            may_run_them = self._host.backend.keeps_transcripts and self._host.options.spawn is None
            if may_run_them and any(map(deferred_in, written.entries)):
                self._files_with_held_calls.add(file)
            self._written.set()

    def _seen_of(self, session_id: str) -> Seen:
        return self._seen.setdefault(session_id, Seen(self._store, session_id))

    async def _is_behind(self, turn: TurnView) -> bool | None:
        """Whether another writer has added to the conversation. `None` if the store cannot say."""
        seen = self._seen.get(self._host.session_id or self._named or "")
        if seen is None or turn.stopping:
            return False
        with suppress(SessionStoreError), turn.until_stopped():
            return await seen.is_behind()
        return None

    def _end_with(self, reason: str) -> SessionStoreError:
        """End the session, so that connecting again loads the conversation as it now is."""
        self._was_behind = True
        error = SessionConflictError(reason)
        self._host.fail(error)
        return error

    async def _is_written(self, turn: TurnView) -> bool:
        """Whether the CLI has written the turn's last reply. It says nothing when it cannot."""
        reply = self._last_reply
        # The CLI need not keep a reply that was cut short.
        if reply is None or not reply.uuid or turn.stopping or turn.error:
            return True
        with anyio.move_on_after(_REPORT_LIMIT):
            while not self._has_arrived(reply.uuid):
                self._written = anyio.Event()
                await self._written.wait()
            return True
        return False

    def _has_arrived(self, message_id: str) -> bool:
        return any(message_id in seen.ids for seen in self._seen.values())

    async def _take_lease(self, session_id: str) -> None:
        if self._host.lease is not None:
            await self._host.lease.take(session_id)

    async def _save(self, reply_id: str | None) -> bool:
        """Store what has arrived, as the lease is to be released. False if more is to come."""
        if not self._failing:
            with suppress(SessionStoreError):  # The next turn reports it, or `aclose` does.
                await self._flush(BRIEF)
        return reply_id is None or self._has_arrived(reply_id)

    def _holder_for(self, written: Transcribed) -> str | None:
        """The holder to name in an append, so that the store refuses it after a take-over."""
        lease = self._host.lease
        if lease is None or lease.session_id != written.session_id:
            return None
        # An idle CLI still writes notes, such as a title. They displace nobody's turn.
        is_note = not written.subpath and not message_ids(written.entries)
        return None if is_note and not lease.is_held else lease.holder

    @property
    def _is_superseded(self) -> bool:
        """Whether another writer has gone on, whose turns this session's would now displace."""
        return self._was_behind or (self._host.lease is not None and self._host.lease.is_lost)

    async def _withhold_calls(self) -> None:
        for file in list(self._files_with_held_calls):
            try:
                await anyio.to_thread.run_sync(withhold_marked_calls, file)
            except FileNotFoundError:
                pass  # As in a replay, where no CLI has written it.
            except OSError:
                log.exception("A held call is left in %s, where the CLI by itself may run it", file)
            self._files_with_held_calls.discard(file)

    async def _flush(self, patience: float | None = None) -> None:
        """Store all that has arrived. What cannot be stored waits for the next flush."""
        async with self._lock:
            while self._backlog:
                if self._host.lease is not None and self._host.lease.is_lost:
                    raise self._host.lease.lose()
                batch = self._backlog[0]
                batch.sent = True
                try:
                    await Retrying(self._store, patience).append(
                        batch.written.session_id,
                        batch.written.entries,
                        batch_id=batch.id,
                        subpath=batch.written.subpath,
                        directory=self._directory,
                        holder=self._holder_for(batch.written),
                    )
                except ClaudeAgentError as error:
                    if isinstance(error, SessionConflictError) and self._host.lease is not None:
                        self._host.fail(lost := self._host.lease.lose())
                        raise lost from error
                    self._failing = True
                    raise self._lacks_end(str(error)) from error
                self._failing = False
                self._backlog.popleft()
                if not batch.written.subpath:
                    self._seen_of(batch.written.session_id).note_stored(batch.written.entries)

    async def aclose(self) -> None:
        self._background.cancel()
        await self._withhold_calls()
        if not self._is_superseded:
            await self._flush_at_end()
        elif self._failing:
            return  # An error has named the file that has what the store lacks.
        if self._copy is not None or not self._keeps_files:
            await anyio.to_thread.run_sync(self._remove_files)

    async def _flush_at_end(self) -> None:
        try:
            # If the last write used up its retries, do not wait that long for the store again.
            with anyio.move_on_after(25):
                await self._flush(BRIEF if self._failing else None)
        finally:
            for session_id in {batch.written.session_id for batch in self._backlog}:
                was_stored = self._seen_of(session_id).was_stored
                note_unstored(
                    self._store, session_id, self._files[session_id], was_stored=was_stored
                )
        if self._backlog:
            raise self._lacks_end("The session store was too slow.")

    def _remove_files(self) -> None:
        if self._copy is not None:
            shutil.rmtree(self._copy, ignore_errors=True)
        if not self._keeps_files:
            for session_id, file in self._files.items():
                finish(self._format.beside(file).delete(session_id))

    async def _flush_in_background(self) -> None:
        with self._background:
            while True:
                await self._arrived.wait()
                self._arrived = anyio.Event()
                with suppress(SessionStoreError):  # The flush before the result reports it.
                    await self._flush(BRIEF)

    async def _check_unused(self, session_id: str) -> None:
        """The CLI knows only its own machine's ids. A second beginning would hide the first."""
        if any("uuid" in entry for entry in await Retrying(self._store).load_packed(session_id)):
            raise invalid("session_id", "the store has a session with this id; use resume")

    async def _restore(self, session_id: str, options: Options) -> Options:
        store = Retrying(self._store)
        if not options.fork_session:
            await self._take_lease(session_id)
        await store_the_rest(self._format, self._store, session_id)
        seen = Seen(self._store, session_id)
        entries = await seen.load()
        if not any(nodes_in(entries)):
            raise SessionNotFoundError(
                f"The session store has no conversation {session_id}. Check the id; if it is "
                "only in the CLI's own files, copy it with import_session_to_store."
            )
        self._format.check_own(session_id, nodes_in(entries))
        if not options.fork_session:
            self._named, self._seen[session_id] = session_id, seen
            if held := await anyio.to_thread.run_sync(held_call, entries):
                self._host.held_call = session_id, held.approval_id
        prepare = with_deferrals if self._keeps_held_call else without_deferrals
        parts: dict[str, Iterable[JsonObject]] = {"": prepare(without_leaf_hints(entries))}
        for subpath in await store.list_subpaths(session_id):
            parts[subpath] = await store.load_packed(session_id, subpath)
        self._copy = Path(tempfile.mkdtemp(prefix="claude-agent-session-"))
        path = await anyio.to_thread.run_sync(
            self._format.write_out, session_id, parts, self._copy, self._directory
        )
        return options._with(resume=path, continue_conversation=False)

    def _lacks_end(self, reason: str) -> SessionStoreError:
        path = self._backlog[0].written.main_file
        return SessionStoreError(
            f"{reason}\nThe store lacks the end of this session. All of it is kept in {path}; "
            "once the store works, give that Path to import_session_to_store, with "
            f"backend={self._format.backend!r}."
        )


def _place(written: Transcribed) -> tuple[str, str]:
    return written.session_id, written.subpath
