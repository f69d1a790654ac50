"""One chat while this worker owns it: its CLI, its turns one by one, and keeping its timer set."""

from __future__ import annotations

import math
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import anyio

from ..._backends import backend_for
from ..._base.background import in_background
from ..._base.errors import ClaudeAgentError, SessionNotFoundError
from ..._base.json import JsonObject
from ..._base.log import log
from ..._options.options import Options
from ..._records import lease
from ..._types.approval import PendingApproval
from ..._types.permissions import PermissionResult, ToolPermissionContext
from ..approvals import resume_approval
from ..client import Client
from ..turn import Turn
from .answers import NOBODY_TO_ASK, WaitingCall, decision_in
from .link import Link, patiently
from .settings import Settings
from .state import ChatState, Edit, Job, LostChatError
from .turn import ChatTurn, content_of

T = TypeVar("T")
Begun = tuple[Job, list[JsonObject]]
"""A job that has left the queue, and the first events of its turn."""

_RENEWALS = 4
"""How often the timer is set within `lease.SECONDS`."""


class Owner:
    """`name` is already in the chat's state. A CLI runs only while the owner has one of `slots`."""

    def __init__(
        self,
        link: Link,
        name: str,
        settings: Settings,
        slots: anyio.Semaphore,
        on_idle: Callable[[], None],
    ) -> None:
        self.name = name
        self.idle_since: float | None = None
        self.is_leaving = False
        self._is_cut_short = False
        self._link = link
        self._settings = settings
        self._slots = slots
        self._on_idle = on_idle
        self._has_slot = False
        self._client: Client[Any] | None = None
        self._client_context: Any = None
        """The context that the client's options were made for."""
        self._turn: ChatTurn | None = None
        self._begun_by_send: Begun | None = None
        """A turn that a write by `send` begins, if the store takes that write."""
        self._renewed_at = time.time()

    async def run(self) -> None:
        """Serve the chat until it is let go or lost. It raises nothing."""
        try:
            async with in_background(self._keep_timer_set):
                await self._serve()
                self.is_leaving = True
                await self._close_client()  # First, so that the next owner finds all it wrote.
            await self._change(lambda edit: edit.release(self._settings.limits.keep_events))
        except* LostChatError:
            log.warning("Another worker has taken over the chat %r", self._link.chat_id)
        except* Exception:
            log.exception("The chat %r failed, and will be taken over", self._link.chat_id)
        finally:
            self.is_leaving = True
            with anyio.CancelScope(shield=True):
                await self._close_client()
            if self._has_slot:
                self._slots.release()

    def begin_if_idle(self, edit: Edit) -> None:
        """Have the write that queues a prompt begin its turn too, which saves one write.

        That write may fail, or be cancelled and arrive late. So from here on the owner is not
        idle, and does not let the chat go until `_begin_turn` has found out which it was.
        """
        if self.idle_since is not None and not self.is_leaving:
            self.idle_since = None
            self._begun_by_send = self._begin_turn(edit)

    def leave(self) -> None:
        """Begin no further turn, and let the chat go."""
        self.is_leaving = True
        self._link.notice()

    def limit_waits(self, seconds: float) -> None:
        if self._turn is not None:
            self._turn.limit_waits(seconds)

    def cut_short(self) -> None:
        self._is_cut_short = True
        self.leave()
        if self._turn is not None:
            self._turn.cut_short()

    # Owning.

    async def _change(self, apply: Callable[[Edit], T]) -> T:
        def as_owner(edit: Edit) -> T:
            edit.renew(self.name)
            return apply(edit)

        asked_at = time.time()
        result = await self._link.change_patiently(as_owner)
        self._renewed_at = asked_at
        return result

    async def _state(self) -> ChatState:
        state = await patiently(self._link.state)
        if state is None or state.owner != self.name:
            raise LostChatError
        return state

    async def _keep_timer_set(self) -> None:
        while True:
            await anyio.sleep(lease.SECONDS / _RENEWALS)
            await self._change(lambda edit: None)

    async def _serve(self) -> None:
        while await self._wait_for_job():
            if (await self._state()).running is not None:
                begun = self._begun_by_send
            else:
                begun = await self._change(self._begin_turn)
            self._begun_by_send = None
            if begun is None:
                continue  # It was stopped before it began, or its prompt never reached the store.
            turn = self._turn = ChatTurn(self._link, self.name, *begun)
            if self._is_cut_short:
                turn.cut_short()
            await turn.run(partial(self._start, turn.job))
            self._turn = None
            if turn.is_held:  # The answer may take days, and is carried out by a new process.
                await self._close_client()

    def _begin_turn(self, edit: Edit) -> Begun | None:
        if edit.state.running is not None:
            return self._begun_by_send
        if not edit.state.queue:
            return None
        return edit.begin_turn(), edit.events.copy()

    async def _wait_for_job(self) -> bool:
        """False if the chat is to be let go instead."""
        with anyio.CancelScope() as idling:
            while not self.is_leaving:
                changed, state = self._link.changed, await self._state()
                if self._begun_by_send or (state.queue and not self.is_leaving):
                    self.idle_since = None
                    return True
                if state.is_deleted or self._client is None:
                    break
                if idling.deadline == math.inf:
                    self.idle_since = anyio.current_time()
                    idling.deadline = self.idle_since + self._settings.limits.max_idle
                    self._on_idle()
                await self._link.wait(changed)
        return self._begun_by_send is not None

    # The CLI.

    async def _start(self, job: Job) -> Turn[Any]:
        if not self._has_slot:
            await self._slots.acquire()
            self._has_slot = True
        context = self._settings.load_context(job.context)
        if job.decides is not None:
            assert job.decides.answer is not None
            await self._close_client()
            pending = PendingApproval.model_validate(job.decides.pending)
            decision = decision_in(job.decides.answer, pending.tool_input)
            options = await self._options(context)
            await self._confirm()
            return resume_approval(pending, decision, options, context=context)

        if self._client is not None:
            is_for_another = self._settings.options_vary and job.context != self._client_context
            if is_for_another or not self._client._session.is_usable:
                await self._close_client()
        if self._client is None:
            self._client_context = job.context
            await self._connect(await self._options(context))
        assert self._client is not None
        await self._confirm()
        return await self._client.query(content_of(job.blocks), context=context)

    async def _confirm(self) -> None:
        """After a stall, make sure of the chat. Once a turn runs, its session's lease does that."""
        if not 0 <= time.time() - self._renewed_at < lease.SECONDS / 2:
            await self._change(lambda edit: None)

    async def _options(self, context: object) -> Options:
        options = await self._settings.options_for(self._link.chat_id, context)
        is_decided = options.can_use_tool or options.permission_prompt_tool_name
        if is_decided or "can_use_tool" not in backend_for(options.backend).capabilities_of(None):
            return options
        return options._with(can_use_tool=self._ask_a_person)

    async def _connect(self, options: Options) -> None:
        state = await self._state()
        if state.sessions:
            try:
                await self._open_client(options._resuming(state.sessions[-1]))
                return
            except SessionNotFoundError:
                if state.has_conversation:
                    raise
        if options.session_store is not None:
            # Whoever takes over must know the id, to take the lease. It is a new one at each try,
            # since a CLI that has died may have left a file with the last.
            session_id = str(uuid.uuid4())
            await self._change(lambda edit: edit.state.sessions.append(session_id))
            options = options._with(session_id=session_id)
        await self._open_client(options)

    async def _open_client(self, options: Options) -> None:
        client = Client(options)
        await client.connect()
        self._client = client
        if (session_lease := client._session.lease) is not None:
            session_lease.is_kept_while_idle = True

    async def _close_client(self) -> None:
        if self._client is not None:
            with suppress(ClaudeAgentError):  # The session has logged it.
                await self._client.disconnect()
            self._client = None

    async def _ask_a_person(
        self, name: str, tool_input: JsonObject, context: ToolPermissionContext
    ) -> PermissionResult:
        if self._turn is None:
            return NOBODY_TO_ASK
        call = WaitingCall(context.tool_use_id, name, tool_input)
        return await self._turn.ask(call, self._settings.limits.answer_timeout)
