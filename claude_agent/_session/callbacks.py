"""Answers the CLI's requests. Each runs in its own task, in the context of the prompt's sender."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar, copy_context
from functools import partial

import anyio
from anyio.abc import TaskGroup

from .._base.json import JsonObject
from .._base.log import log
from .._base.loop import Loop
from .._options.mcp import hosted
from .._options.options import Options
from .._options.resolve import servers_of
from .._protocol.reports import Request
from .._types.interaction import ElicitationRequest, ElicitationResult, UserDialogRequest
from .connection import Connection
from .guards import Guards, call_within
from .hosting import Hosting
from .layer import Layer
from .run import Run
from .turns import Turns

_inside: ContextVar[Callbacks | None] = ContextVar("claude_agent_callback", default=None)


class Callbacks:
    def __init__(
        self, options: Options, layers: Sequence[Layer], turns: Turns, tasks: TaskGroup
    ) -> None:
        self.hosting = Hosting(tasks, options.callback_timeout, self._to_mcp_client)
        self.hosting.servers = hosted(servers_of(options))
        self._options = options
        self._layers = layers
        self._turns = turns
        self._loop = Loop()
        self._new_scope = type(anyio.CancelScope())  # Spares anyio finding the loop each time.
        self._guards = Guards(options)
        self._serving: dict[str, tuple[anyio.CancelScope, object, Run | None]] = {}
        """The scope, the task and the run of each request that is being answered."""
        self._closed = False

    @property
    def calling(self) -> bool:
        """Whether the current code runs within one of these callbacks."""
        return _inside.get() is self

    def holds_up(self, run: Run | None) -> bool:
        """Whether the current task is a callback that this run waits for."""
        if not self.calling:
            return False
        current = self._loop.current_task()
        return any(task is current and owner is run for _, task, owner in self._serving.values())

    def serve(self, connection: Connection, request: Request) -> None:
        if self._closed:
            return
        said = request.body.get("input") if request.subtype == "hook_callback" else request.body
        run = self._turns.owner_of(said.get("agent_id") if isinstance(said, dict) else None)
        scope = self._new_scope()
        # In no task group, since that would double the cost. `close` cancels them all.
        serve = partial(self._serve, connection, request, scope, run)
        task = self._loop.spawn(serve, run.context.copy() if run else copy_context())
        self._serving[request.request_id] = scope, task, run

    def withdraw(self, request_id: str) -> None:
        if serving := self._serving.get(request_id):
            serving[0].cancel()

    def close(self) -> None:
        """Cancel all that is running, and answer no more: even a denial lets the model go on."""
        self._closed = True
        for scope, *_ in self._serving.values():
            scope.cancel()

    async def _serve(
        self, connection: Connection, request: Request, scope: anyio.CancelScope, run: Run | None
    ) -> None:
        _inside.set(self)
        proceed: Callable[[], Awaitable[JsonObject]] = partial(self._answer, request, run)
        for layer in reversed(self._layers):
            proceed = partial(layer.around_request, request, proceed)
        try:
            with scope:
                answer = {} if scope.cancel_called else await proceed()
                if not scope.cancel_called:
                    connection.dialect.answer(request.request_id, answer)
        except Exception as error:
            log.exception("The CLI's %s request could not be answered", request.subtype)
            connection.dialect.decline(request.request_id, f"{type(error).__name__} in the host.")
        finally:
            self._serving.pop(request.request_id, None)

    async def _answer(self, request: Request, run: Run | None) -> JsonObject:
        exchange = self._turns.exchange

        def halted() -> bool:
            return exchange is not None and exchange.halted

        match request.subtype:
            case "can_use_tool":
                session = {"session_id": self._turns.session_id}
                return await self._guards.permission(request.body | session, halted)
            case "mcp_message":
                return await self.hosting.serve(request.body, halted)
            case "hook_callback":
                output = await self._guards.hook(request.body, halted)
                if run is not None and not halted() and _ends_turn(request.body["input"], output):
                    run.blocked = True
                    if exchange and exchange.run is run and _denies_call(output):
                        exchange.on_final_denial()
                return output
            case "elicitation":
                return await self._elicit(request.body)
            case "request_user_dialog":
                return await self._show_dialog(request.body)
        raise NotImplementedError(request.subtype)

    async def _elicit(self, body: JsonObject) -> JsonObject:
        if (handler := self._options.on_elicitation) is None:
            return {"action": "decline"}
        request = ElicitationRequest._from_wire(body)
        result = await call_within(self._options.callback_timeout, handler, request)
        if not isinstance(result, ElicitationResult):
            raise TypeError(
                f"on_elicitation returns ElicitationResult, not {type(result).__name__}"
            )
        return result._to_wire()

    async def _show_dialog(self, body: JsonObject) -> JsonObject:
        request = UserDialogRequest._from_wire(body)
        if (handler := self._options.on_user_dialog.get(request.dialog_kind)) is None:
            await anyio.sleep_forever()  # It is meant for another client of the CLI.
        assert handler is not None
        result = await call_within(self._options.callback_timeout, handler, request)
        if result is None:
            return {"behavior": "cancelled"}
        return {"behavior": "completed", "result": result}

    def _to_mcp_client(self, body: JsonObject) -> None:
        connection = getattr(self._turns, "connection", None)
        if connection is not None and "mcp_message" in connection.dialect.capabilities:
            connection.notify("mcp_message", body)


def _ends_turn(said: JsonObject, output: JsonObject) -> bool:
    """Whether a hook's answer cuts the turn short. The CLI calls some such turns a success."""
    event = said.get("hook_event_name")
    if said.get("agent_id") or event not in (
        "UserPromptSubmit",
        "UserPromptExpansion",
        "PreToolUse",
        "PostToolUse",
    ):
        return False
    refused = str(event).startswith("UserPrompt") and output.get("decision") == "block"
    return refused or output.get("continue") is False


def _denies_call(output: JsonObject) -> bool:
    return bool(output.get("hookSpecificOutput", {}).get("permissionDecision") == "deny")
