"""One turn of a chat, on its owner. Its events go to the store, and commands come from there.

Every `approval_asked` or `question_asked` of a chat can be answered. So one that the user's own
callback decides is left out, along with its `answered`. The others get new ids, since a provider
may repeat the id of a call, and a late click must not approve a later call.
"""

from __future__ import annotations

import uuid
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

import anyio

from ..._base.background import in_background
from ..._base.errors import AbortError, ClaudeAgentError
from ..._base.json import JsonObject
from ..._base.log import log
from ..._types.permissions import PermissionResult
from ..._types.prompts import Content, _Attachment
from ..turn import Turn
from .answers import NO_ANSWER, NOBODY_TO_ASK, WaitingCall
from .link import Link, patiently
from .state import ASKING, Edit, Job, LostChatError, Request, ending, join_to, numbered

_WRITE_INTERVAL = 0.02
"""Seconds from one write of events to the next. The deltas that come meanwhile are joined."""
_CLOSED = "The worker closed before this turn had finished, so it was stopped. Send a new prompt."


class _Block(_Attachment):
    def __init__(self, block: JsonObject) -> None:
        self._block = block


def content_of(blocks: Sequence[JsonObject]) -> Content:
    parts: list[Any] = [_Block(block) for block in blocks]
    return parts


class ChatTurn:
    def __init__(self, link: Link, owner: str, job: Job, first_events: list[JsonObject]) -> None:
        self.job = job
        self._link = link
        self._owner = owner
        self._written = first_events
        self._unwritten: list[JsonObject] = []
        self._arrived = anyio.Event()
        self._last: JsonObject | None = None
        """Its `turn_finished`, once that is known."""
        self._turn: Turn[Any] | None = None
        self._starting = anyio.CancelScope()
        self._has_started = anyio.Event()
        self._is_stopped = False
        self._is_cut_short = False
        self._steers_taken = 0
        self._unannounced: list[WaitingCall] = []
        """Calls that wait, and whose events have yet to be read."""
        self._open: dict[str, tuple[Request, WaitingCall]] = {}
        """By the id that the session gave the request."""
        self._maybe_held: JsonObject | None = None
        """The last event that asked about a call which is not waiting here."""
        self._held: Request | None = None

    @property
    def is_held(self) -> bool:
        return self._held is not None

    async def run(self, start: Callable[[], Awaitable[Turn[Any]]]) -> None:
        """Return once its `turn_finished` is in the store."""
        async with anyio.create_task_group() as writing:
            writing.start_soon(self._write_events)
            async with in_background(self._obey, self._steer):
                try:
                    self._last = await self._play(start)
                except LostChatError:
                    raise
                except Exception as error:
                    if not isinstance(error, ClaudeAgentError):
                        log.exception("A turn of the chat %r failed", self._link.chat_id)
                    self._last = ending("error", error)
                finally:
                    for call in (*self._unannounced, *(call for _, call in self._open.values())):
                        call.withdraw()
            self._arrived.set()
        await self._link.change_patiently(self._finish)

    async def ask(self, call: WaitingCall, seconds: float) -> PermissionResult:
        """Wait for a person. The session has just put the call's event in its log."""
        if self._last is not None:
            return NOBODY_TO_ASK
        self._unannounced.append(call)
        result = await call.wait(seconds)
        if result is NO_ANSWER:
            await self._stop()  # If a subagent asked, the denial would stop only that subagent.
        return result

    def limit_waits(self, seconds: float) -> None:
        """Give each open request at most this much longer to be answered."""
        for _, call in self._open.values():
            call.limit_wait(seconds)

    def cut_short(self) -> None:
        """Stop it, because the worker is closing."""
        self._is_cut_short = True
        self._link.notice()

    # From the session to the store.

    async def _play(self, start: Callable[[], Awaitable[Turn[Any]]]) -> JsonObject:
        with self._starting:
            self._turn = await start()
        if (turn := self._turn) is None:
            return ending("interrupted")
        self._has_started.set()
        try:
            async for event in turn.events():
                turn._messages.clear()  # Nobody reads them.
                if event.type == "turn_finished":
                    last = event.model_dump(mode="json")
                    break
                if event.type != "turn_started":
                    self._take(event.model_dump(mode="json"))
        finally:
            # The rest of a held turn has a process of its own, which this ends.
            with suppress(ClaudeAgentError):
                await turn.aclose()
        result = turn._state.result
        if result is not None and result.pending is not None and self._maybe_held is not None:
            pending = result.pending.model_dump()
            self._held = Request(event=self._maybe_held, pending=pending, context=self.job.context)
        return last

    def _take(self, event: JsonObject) -> None:
        if event["type"] in ASKING:
            own_id, event["request_id"] = event["request_id"], uuid.uuid4().hex
            call = next((call for call in self._unannounced if call.is_asked_by(event)), None)
            if call is None:
                self._maybe_held = event
                return
            self._unannounced.remove(call)
            self._open[own_id] = Request(event=event), call
        elif event["type"] == "answered":
            if event["request_id"] not in self._open:
                return
            request, call = self._open.pop(event["request_id"])
            event = request.closing_event(call.outcome)
        join_to(self._unwritten, event)
        self._arrived.set()

    async def _write_events(self) -> None:
        while True:
            await self._arrived.wait()
            if self._last is not None:
                return  # The rest goes in one write with the ending.
            self._arrived = anyio.Event()
            events = numbered(self._unwritten, self.job.prompt_id, self._written[-1]["id"])
            self._unwritten = []
            await self._write(events)
            for event in events:
                join_to(self._written, event)
            await anyio.sleep(_WRITE_INTERVAL)

    async def _write(self, events: list[JsonObject]) -> None:
        def with_requests(edit: Edit) -> None:
            edit.renew(self._owner)
            edit.add_events(events)

        if any("request_id" in event for event in events):
            await self._link.change_patiently(with_requests)
        else:
            await self._link.add_events(self._owner, events)

    def _finish(self, edit: Edit) -> None:
        edit.renew(self._owner)
        job, last = edit.state.running, self._last
        assert job is not None and last is not None
        if not job.is_stopped:
            if self._is_cut_short and last["termination_reason"] == "interrupted":
                last = last | ending("error", AbortError(_CLOSED))
            # Steering that came too late for the turn is not lost: it is the next prompt.
            late = job.steers[self._steers_taken :]
            edit.state.queue[:0] = [Job(blocks=blocks, context=job.context) for blocks in late]
        edit.finish_turn(self._written, self._unwritten, last, self._held)

    # From the store to the session.

    async def _obey(self) -> None:
        """Pass on answers, until the turn is to stop."""
        while True:
            changed = self._link.changed
            state = await patiently(self._link.state)
            if state is None or state.owner != self._owner or state.running is None:
                raise LostChatError
            if state.running.is_stopped or self._is_cut_short:
                await self._stop()
                return
            for asked, call in self._open.values():
                request = state.requests.get(asked.event["request_id"])
                if request is not None and request.answer is not None:
                    asked.answer = request.answer
                    call.answer(request.answer)
            await self._link.wait(changed)

    async def _stop(self) -> None:
        self._is_stopped = True
        if self._turn is None:
            self._starting.cancel()
            await self._has_started.wait()  # The prompt may be sent before that takes effect.
        assert self._turn is not None
        try:
            await self._turn.interrupt()
        except ClaudeAgentError:  # Closing stops a turn even if its CLI does not answer.
            with suppress(ClaudeAgentError):
                await self._turn.aclose()

    async def _steer(self) -> None:
        await self._has_started.wait()
        assert self._turn is not None
        while not self._is_stopped:
            changed = self._link.changed
            state = await patiently(self._link.state)
            steers = state.running.steers if state and state.running else []
            for blocks in steers[self._steers_taken :]:
                try:
                    await self._turn.steer(content_of(blocks))
                except ClaudeAgentError:
                    return
                self._steers_taken += 1
            await self._link.wait(changed)
