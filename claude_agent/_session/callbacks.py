"""Answers the CLI's requests.

Each is served in a task of its own, so that a slow callback holds up nothing else. The task runs
in the context variables of whoever sent the prompt that caused the request.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import Context, ContextVar, copy_context
from functools import partial
from typing import TYPE_CHECKING

import anyio

from .._base.calls import call_within
from .._base.log import log
from .._base.loop import Loop
from .._protocol import requests
from .._protocol.feature import Feature, Proceed
from .._protocol.requests import Answer, DialogReply, McpReply, Request
from .._protocol.setup import Setup
from .._protocol.verdicts import STOPPED, ToolUse
from .._tools.context import ToolContext, current_call
from .._tools.server import CANCELLED, rpc_error
from .._types.interaction import ElicitationRequest, ElicitationResult, UserDialogRequest
from .._types.permissions import PermissionResultAllow
from .changes import Changes
from .connection import Connection
from .permissions import Permissions
from .queue import TurnQueue
from .servers import HostedServers
from .turn import TurnState

if TYPE_CHECKING:
    from .gate import Gate

_inside: ContextVar[Callbacks | None] = ContextVar("claude_agent_callback", default=None)


class Callbacks:
    def __init__(
        self,
        setup: Setup,
        features: Sequence[Feature],
        turns: TurnQueue,
        servers: HostedServers,
        changes: Changes,
    ) -> None:
        self._options = setup.options
        self._turns = turns
        self._servers = servers
        self._changes = changes
        self._wrappers = [
            feature.around_callback
            for feature in features
            if type(feature).around_callback is not Feature.around_callback
        ]
        self._gate: Gate | None = None
        if setup.checkpoints or setup.options.hooks:
            from . import gate  # It loads the models of all hooks, which few sessions need.

            self._gate = gate.Gate(setup.options, features, turns.is_halted)
        self._permissions = Permissions(setup, self._gate, turns.is_halted)
        self._loop = Loop()
        self._new_scope = type(anyio.CancelScope())  # Spares anyio finding the loop each time.
        self._serving: dict[str, tuple[anyio.CancelScope, object, TurnState | None]] = {}
        """The scope, the task and the turn of each request that is being answered."""
        self._closed = False

    @property
    def is_calling(self) -> bool:
        """Whether the code that asks is running within one of these callbacks."""
        return _inside.get() is self

    def is_holding_up(self, turn: TurnState | None) -> bool:
        """Whether the task that asks is a callback which this turn is waiting for."""
        if not self.is_calling:
            return False
        task = self._loop.current_task()
        return any(
            serving is task and owner is turn for _, serving, owner in self._serving.values()
        )

    def serve(self, connection: Connection, request: Request, turn: TurnState | None) -> None:
        if self._closed:
            return
        scope = self._new_scope()
        variables = turn.variables.copy() if turn else self._variables_without_turn()
        # A task group would double the cost of a request. `close` cancels the tasks instead.
        task = self._loop.spawn(partial(self._serve, connection, request, turn, scope), variables)
        self._serving[request.id] = scope, task, turn

    def withdraw(self, request_id: str) -> None:
        if serving := self._serving.get(request_id):
            serving[0].cancel()

    def close(self) -> None:
        """Cancel all that is running, and answer no more: even a denial lets the model go on."""
        self._closed = True
        for scope, _, _ in self._serving.values():
            scope.cancel()

    def _variables_without_turn(self) -> Context:
        """For a request that no turn has caused.

        Before the first turn, those of whoever opened the session will do. Later they could be
        one user's, and the request another's.
        """
        return Context() if self._turns.session_id else copy_context()

    async def _serve(
        self,
        connection: Connection,
        request: Request,
        turn: TurnState | None,
        scope: anyio.CancelScope,
    ) -> None:
        _inside.set(self)
        proceed: Proceed[Answer] = partial(self._answer, request, turn)
        for wrapper in reversed(self._wrappers):
            proceed = partial(wrapper, request, turn, proceed)
        try:
            with scope:
                # The request may be withdrawn before this task starts. And a callback may swallow
                # its cancellation, and return an answer that nobody wants any more.
                if scope.cancel_called:
                    return
                answer = await proceed()
                if scope.cancel_called:
                    return
                connection.backend.answer(request, answer)
                if type(answer) is PermissionResultAllow and answer.updated_permissions:
                    self._changes.note_permissions(answer.updated_permissions)
        except Exception as error:
            log.exception("The CLI's request (%s) could not be answered", type(request).__name__)
            connection.backend.decline(request, f"{type(error).__name__} in the host.")
        finally:
            self._serving.pop(request.id, None)

    async def _answer(self, request: Request, turn: TurnState | None) -> Answer:
        if type(request) is requests.PermissionAsked:
            request.context._add_extra("session_id", self._turns.session_id)
            return await self._permissions.answer(request, turn)
        if type(request) is requests.McpMessage:
            if request.call is not None:
                if self._turns.is_halted(turn):
                    return McpReply(rpc_error(request.message, CANCELLED, STOPPED))
                current_call.set(partial(self._tool_context, request.call, turn))
            return McpReply(await self._servers.serve(request))
        if isinstance(request, requests.HookRequest) and self._gate is not None:
            return await self._gate.answer(request, turn)
        if type(request) is requests.InputWanted:
            return await self._elicit(request.question)
        if type(request) is requests.DialogWanted:
            return await self._show_dialog(request.dialog)
        if type(request) is requests.Timer:
            await anyio.sleep(request.seconds)
            return requests.TimeUp()
        raise NotImplementedError(type(request).__name__)

    def _tool_context(self, call: ToolUse, turn: TurnState | None) -> ToolContext[object]:
        if turn is None:
            return ToolContext(None, call.id, self._turns.session_id)

        def report(text: str) -> None:  # A sync tool calls this from its own thread.
            self._loop.call_soon(partial(turn.narrator.tool_progress, call, text))

        return ToolContext(turn.context, call.id, self._turns.session_id)._reporting_to(report)

    async def _elicit(self, question: ElicitationRequest) -> ElicitationResult:
        if (handler := self._options.on_elicitation) is None:
            return ElicitationResult(action="decline")
        result = await call_within(self._options.callback_timeout, handler, question)
        if not isinstance(result, ElicitationResult):
            raise TypeError(
                f"on_elicitation returns ElicitationResult, not {type(result).__name__}"
            )
        return result

    async def _show_dialog(self, dialog: UserDialogRequest) -> DialogReply:
        if (handler := self._options.on_user_dialog.get(dialog.dialog_kind)) is None:
            await anyio.sleep_forever()  # It is meant for another client of the CLI.
        assert handler is not None
        return DialogReply(await call_within(self._options.callback_timeout, handler, dialog))
