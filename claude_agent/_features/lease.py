"""Decides when a session holds the lease on its conversation: whenever its CLI may be writing.

    from opening to the first turn    so that the history that was loaded is still the latest
    during a turn
    while a background task runs      the CLI begins a turn by itself when the task ends
    until the last reply is saved     a CLI gives its result before it has written it

At other times the lease is released, so an idle client blocks nobody. A new session takes it as
soon as the CLI tells its id. At a held call it is released in spite of any task, since whoever
decides the call needs it. A chat is the exception: it keeps the lease for as long as its CLI runs.

A store's lease can be lost while this process is stalled, and the CLI does not stall with it. So
the CLI is made to wait at the gate, and no request of its is answered unless the lease is
certain. A store that is down cannot say. The turn then goes on, and the fence has the last word.
"""

from __future__ import annotations

import math
import os
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import anyio
import anyio.to_thread

from .._base.errors import SessionConflictError, SessionStoreError
from .._base.paths import canonical
from .._history.file_lease import FileLease
from .._history.files import LOCKS
from .._history.held import newest_in, transcript_to_resume
from .._options.environment import config_dir_of, home_of
from .._options.options import Options
from .._protocol.feature import Feature, Host, Proceed, TurnView
from .._protocol.reports import Idle, Report
from .._protocol.requests import Answer, ModelCheck, Request
from .._protocol.verdicts import Checkpoint
from .._records.lease import OUT_OF_DATE, Lease, StoreLease, callbacks_in_progress
from .._records.retrying import BRIEF
from .._records.store import LeasingStore
from .._types import messages as m
from .._types.result import ResultMessage, TerminationReason

_GRACE = 3.0
"""Seconds for which the lease is kept for a turn that is expected, and has not begun."""
_SAVE_LIMIT = 2.0
"""Seconds for which it is kept for a reply that the CLI has yet to write."""
_OUTAGE_LIMIT = 1.0
"""Seconds for which a request waits for a store that has already failed to answer."""
_TICK, _SAVE_TICK = 0.5, 0.05


class LeaseFeature(Feature):
    """With no `store`, the lease is on the CLI's own files. `single`: there is just one turn."""

    option = "session_store"
    needs_checkpoints = False

    def __init__(self, store: LeasingStore | None, *, single: bool) -> None:
        self._store = store
        self._single = single
        if store is not None:
            self.checkpoints = frozenset({Checkpoint.TOOL, Checkpoint.MODEL})
        self._session_id: str | None = None
        """The conversation that the CLI last said it was writing."""
        self._in_turn = False
        self._cli_is_answering = False
        self._awaits_decision = False
        """Whether the last turn ended at a held call, for another session to go on with."""
        self._expected_until = math.inf
        self._reply_id: str | None = None
        self._ended_with_reply = True
        """If the last turn did not, as when it was stopped, nothing shows when it is all saved."""
        self._store_is_down = False

    async def open(self, host: Host, options: Options) -> Options:
        self._host = host
        self._lock = anyio.Lock(fast_acquire=True)
        self._changed = anyio.Event()
        self._keeper = anyio.CancelScope()
        self._lease: Lease
        if self._store is not None:
            self._lease = host.lease = StoreLease(self._store)
        else:
            self._lease = FileLease(self._lock_folder(options), partial(_find_transcript, host))
        host.spawn(self._keep_in_background)
        if options.session_id is not None:
            await self._lease.take(options.session_id)
        elif self._store is None and not options.fork_session:
            # With a store, its feature finds the session to resume, and takes the lease.
            options = await self._naming_newest(options)
            if isinstance(options.resume, os.PathLike):
                await self._lease.take(self._id_of(Path(options.resume)))
            elif options.resume:
                await self._lease.take(options.resume)
        return options

    async def before_launch(self, options: Options) -> None:
        if not (self._single and self._host.has_prompt):  # It may get none for hours.
            self._expect_turn()
            self._changed.set()

    async def around_turn(self, turn: TurnView, proceed: Proceed[ResultMessage]) -> ResultMessage:
        try:
            with turn.until_stopped():
                await self._begin_turn()
            result = await proceed()
        finally:
            self._in_turn = False
            self._changed.set()
        # The caller may block the loop once it has the result, so this is not left for later.
        if self._can_release and await self._is_saved():
            await self._release()
        return result

    async def around_callback(
        self, request: Request, turn: TurnView | None, proceed: Proceed[Answer]
    ) -> Answer:
        if isinstance(request, ModelCheck) and not self._is_needed:
            self._expect_turn()
        await self._wait_until_certain()
        leases = [self._lease]
        callbacks_in_progress.set((*callbacks_in_progress.get(), leases))
        try:
            answer = await proceed()
        finally:
            leases.clear()
        await self._wait_until_certain()
        return answer

    def observe(self, report: Report, turn: TurnView | None) -> None:
        match report:
            case m.AssistantMessage():
                if self._host.backend.saves_reply(report):
                    self._reply_id = report.uuid
                return
            case m.SystemMessage() if report._opens_turn:
                self._cli_is_answering, self._reply_id = True, None
                self._session_id = report.session_id or self._session_id
                if self._lease.is_held and not self._in_turn:  # The CLI has begun this one.
                    self._lease.begin_turn()
            case m.TaskNotificationMessage():
                if self._lease.is_held and self._host.work.is_wake_due:
                    self._expect_turn()
            case ResultMessage():
                self._session_id = report.session_id or self._session_id
                self._ended_with_reply = report.success and self._reply_id is not None
                self._cli_is_answering = False
                self._awaits_decision = (
                    report.termination_reason is TerminationReason.AWAITING_APPROVAL
                )
                if self._host.work.is_wake_due:
                    self._expect_turn()
            case Idle() if self._session_id is not None:
                self._cli_is_answering, self._expected_until = False, 0
            case _:
                return
        self._changed.set()

    async def aclose(self) -> None:
        self._keeper.cancel()
        async with self._lock:
            await self._lease.release()

    # Holding the lease.

    @property
    def _is_needed(self) -> bool:
        if self._in_turn or self._cli_is_answering:
            return True
        if self._host.work.has_background_task and not self._awaits_decision:
            return True
        return time.monotonic() < self._expected_until

    @property
    def _can_release(self) -> bool:
        if self._lease.is_kept_while_idle:
            return False
        # A CLI that is being ended still writes, so then the lease is kept until `aclose`.
        return self._lease.is_held and not self._is_needed and not self._host.closing

    def _expect_turn(self) -> None:
        self._expected_until = time.monotonic() + _GRACE

    async def _begin_turn(self) -> None:
        async with self._lock:
            if session_id := self._session_id or self._lease.session_id:
                try:
                    await self._lease.take(session_id, patience=BRIEF)
                except SessionConflictError:
                    raise
                except SessionStoreError:
                    pass  # A store that is down does not stop a turn. `_keep` goes on trying.
            if not self._lease.begin_turn():
                self._host.fail(error := SessionConflictError(OUT_OF_DATE))
                raise error
            self._in_turn, self._expected_until = True, 0
            self._changed.set()

    async def _keep(self) -> None:
        """Make sure of the lease if it is needed, and end the session if it has been lost."""
        async with self._lock:
            try:
                if self._is_needed and self._session_id not in (None, self._lease.session_id):
                    await self._lease.take(str(self._session_id), patience=BRIEF)
                    self._lease.begin_turn()  # It began before its session had an id.
                elif self._is_needed or self._lease.is_held:
                    await self._lease.keep()
            except SessionConflictError as error:
                self._lease.lose()
                self._host.fail(error)
            except SessionStoreError:
                self._store_is_down = True
            else:
                self._store_is_down = False

    async def _wait_until_certain(self) -> None:
        if not self._lease.is_certain:
            with anyio.move_on_after(_OUTAGE_LIMIT if self._store_is_down else None):
                await self._keep()
        if self._lease.is_lost:
            # Even a denial would let the model go on. The session is ending, which cancels this.
            await anyio.sleep_forever()

    async def _is_saved(self) -> bool:
        if not self._host.backend.keeps_transcripts:  # Such a CLI writes before its result.
            return await self._lease.is_saved(None)
        return await self._lease.is_saved(self._reply_id) and self._ended_with_reply

    async def _release(self) -> None:
        async with self._lock:
            if self._can_release:
                await self._lease.release()

    async def _keep_in_background(self) -> None:
        with self._keeper:
            while not self._lease.is_lost:
                with anyio.move_on_after(_TICK if self._is_needed or self._lease.is_held else None):
                    await self._changed.wait()
                self._changed = anyio.Event()
                await self._keep()
                if self._lease.is_kept_while_idle and not self._is_needed:
                    await self._is_saved()  # That stores what the CLI wrote after its turn.
                with anyio.move_on_after(_SAVE_LIMIT):
                    while self._can_release and not await self._is_saved():
                        await anyio.sleep(_SAVE_TICK)
                await self._release()

    # The CLI's own files.

    def _lock_folder(self, options: Options) -> Path:
        if format := self._host.backend.transcripts():
            cwd = options.cwd or os.getcwd()
            return config_dir_of(options, cwd, format.variable, format.folder) / LOCKS
        return home_of(options) / ".cache" / "claude-agent" / "locks"

    async def _naming_newest(self, options: Options) -> Options:
        """Settle which session is continued, since another may be the newest after a wait."""
        if not options.continue_conversation or not (format := self._host.backend.transcripts()):
            return options
        cwd = options.cwd or os.getcwd()
        config_dir = config_dir_of(options, cwd, format.variable, format.folder)
        newest = await anyio.to_thread.run_sync(
            lambda: newest_in(format.under(config_dir, [canonical(cwd)]))
        )
        if newest is None:
            return options
        return options._with(continue_conversation=False, resume=format.id_of(newest))

    def _id_of(self, transcript: Path) -> str:
        format = self._host.backend.transcripts()
        return format.id_of(transcript) if format else transcript.stem


def _find_transcript(host: Host, session_id: str) -> Path | None:
    options = host.backend.resuming(host.options, session_id)
    cwd = options.cwd or os.getcwd()
    with suppress(OSError, ValueError):
        return transcript_to_resume(options.resume, cwd, config_dir_of(options, cwd))
    return None
