"""The owner task. It alone holds the process and the cancel scopes, and it never raises.

It is detached from whoever starts it, so a session can be opened, used and closed in different
tasks, and no caller's cancellation can leave it half done.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import anyio
from anyio.abc import TaskGroup

from .._base.errors import AbortError, CLIConnectionError
from .._base.json import JsonObject
from .._base.log import log
from .._base.loop import Loop
from .._options.options import Options
from .._options.resolve import resolve
from .._process.transport import Transport
from .._protocol.reports import Event, Request, Withdrawn
from .._types.messages import StreamEvent
from .callbacks import Callbacks
from .connection import Connection
from .dial import Dialer
from .layer import Layer
from .run import Run
from .turns import Turns

# Seconds that the CLI gets to leave by itself: when it has work to drop, and when it has none.
_LEAVE_BUSY, _LEAVE_IDLE = 0.5, 3.0
_LAYER_LIMIT = 30.0
# Seconds that a caller waits for the end: when it is being cancelled, and otherwise.
HURRIED, PATIENT = 0.8, 60.0


class Session:
    """Starts when it is made. With `single`, it serves one run and then ends."""

    callbacks: Callbacks
    tasks: TaskGroup
    """For the background work of layers. A task here must not raise."""

    def __init__(
        self,
        options: Options,
        layers: Sequence[Layer] = (),
        transport: Transport | None = None,
        *,
        single: bool = False,
    ) -> None:
        self.options = options
        """As given at first; once open, as launched."""
        self.changes: dict[str, Any] = {}
        """Options that control methods have changed since, which a new process must keep."""
        self.turns = Turns(options, layers, self._fail, single=single)
        self.failure: Exception | None = None
        self.ending = False
        self.loop = Loop()
        self._layers = layers
        self._opened: list[Layer] = []
        self._transport = transport
        self._life = anyio.CancelScope()
        self._settled = anyio.Event()
        self._ended = anyio.Event()
        self._closing_error: Exception | None = None
        self._on_end: list[Callable[[], object]] = []
        self.loop.detach(self._own, self._finish)

    async def ready(self) -> Connection:
        """Wait for the handshake. Raises what ended the session, if it has ended."""
        self.check_loop()
        if not self._settled.is_set():
            await self._settled.wait()
            if self.failure is not None:
                raise self.failure
        self.check_open()
        return self.turns.connection

    def check_open(self) -> None:
        if self.failure is not None:
            raise CLIConnectionError(
                f"The session has ended with {type(self.failure).__name__}: {self.failure}\n"
                "Client.connect() resumes it."
            ) from self.failure
        if self.ending:
            raise CLIConnectionError("The session is closed. Connect again to use it.")

    def check_loop(self) -> None:
        """A wait on another event loop would never be woken."""
        if not self._ended.is_set() and not self.loop.is_current:
            raise CLIConnectionError(
                "This session belongs to another event loop. Use it on the loop that opened it, "
                "or use claude_agent.sync, which works from any thread."
            )

    def check_can_wait(self, run: Run) -> None:
        """Raise, where waiting for this run would be waiting for ever."""
        self.check_loop()
        ahead = self.turns.current
        if run is not ahead and hasattr(self, "callbacks") and self.callbacks.holds_up(ahead):
            raise CLIConnectionError(
                "A callback cannot wait for a later turn of its own client, which begins only "
                "after the callback has returned. Use query() for a separate conversation."
            )

    def submit(self, run: Run) -> None:
        self.check_open()
        self.turns.submit(run)

    async def control(
        self, subtype: str, body: JsonObject, timeout: float | None = None
    ) -> JsonObject:
        connection = await self.ready()
        return await connection.request(subtype, body, timeout or self.options.control_timeout)

    async def interrupt(self, run: Run | None) -> None:
        """Stop a run, and whatever else the CLI is doing unless it is busy with another."""
        if run is not None and (run is not self.turns.current or not self._settled.is_set()):
            self.turns.stop(run)
            return
        (await self.ready()).require("interrupt")
        if run is not None:
            self.turns.stop(run, interrupt=False)
        try:
            await self.control("interrupt", {})
        except AbortError:
            if not self.ending:  # Closing stops the work just as well.
                raise

    async def restart(self, **changes: Any) -> None:
        """Replace the process, with these launch options changed. For a layer, within a turn."""
        await self.turns.connection.aclose(_LEAVE_IDLE)
        self.options = self.options._with(**self.changes | changes)
        try:
            self.turns.connection = await self._dialer.dial(self.options)
        except Exception as error:
            self._fail(error)
            raise

    def when_ended(self, callback: Callable[[], object]) -> None:
        if self._ended.is_set():
            callback()
        else:
            self._on_end.append(callback)

    def close(self) -> None:
        """Begin closing. It may be called from a bare callback of the loop."""
        if not self.ending:
            self.ending = True
            self._life.cancel()
        if hasattr(self, "callbacks"):
            self.callbacks.close()

    async def aclose(self, patience: float = PATIENT) -> None:
        """Close, and wait for the end even if cancelled. Within a callback, do not wait."""
        self.check_loop()
        self.close()
        await self.wait_ended(patience)

    async def wait_ended(self, patience: float) -> None:
        if hasattr(self, "callbacks") and self.callbacks.calling:
            return
        with anyio.move_on_after(patience, shield=True):
            await self._ended.wait()
        error, self._closing_error = self._closing_error, None
        if error is not None:
            raise error

    async def _own(self) -> None:
        try:
            async with anyio.create_task_group() as self.tasks:
                try:
                    with self._life:
                        await self._open()
                        await self.turns.drive()
                except Exception as error:
                    self._fail(error)
                finally:
                    with anyio.CancelScope(shield=True):
                        await self._shut_down()
                    # A callback that will not be cancelled must not hold up whoever closes.
                    self._finish()
                    self.tasks.cancel_scope.cancel()
        except Exception as error:
            log.exception("A session failed in a way that it should not")
            self.failure = self.failure or CLIConnectionError(f"The session failed: {error!r}")

    async def _open(self) -> None:
        given = options = self.options
        for layer in self._layers:
            self._opened.append(layer)
            options = await layer.open(self, options)
        self.options = resolve(options)
        self.callbacks = Callbacks(self.options, self._layers, self.turns, self.tasks)
        self._dialer = Dialer(given, self._transport, self.tasks, self._on_event, self._fail)
        connection = self.turns.connection = await self._dialer.dial(self.options)
        ask = partial(connection.request, body={}, timeout=options.control_timeout)
        await connection.dialect.confirm(connection.info, ask)
        self._settled.set()

    def _on_event(self, connection: Connection, event: Event, size: int) -> None:
        if type(event) is StreamEvent:
            self.turns.handle(event, size)
        elif type(event) is Request:
            self.callbacks.serve(connection, event)
        elif type(event) is Withdrawn:
            self.callbacks.withdraw(event.request_id)
        else:
            for layer in self._layers:
                layer.observe(event)
            self.turns.handle(event, size)

    def _fail(self, error: Exception) -> None:
        if not self.ending and self.failure is None:
            self.failure = error
            self.turns.fail(error)

    async def _shut_down(self) -> None:
        busy = self.turns.current is not None or self.failure is not None
        self._stop_serving()
        try:
            if connection := getattr(self.turns, "connection", None):
                await connection.aclose(_LEAVE_BUSY if busy else _LEAVE_IDLE)
        finally:
            for layer in reversed(self._opened):
                try:
                    with anyio.move_on_after(_LAYER_LIMIT):
                        await layer.aclose()
                except Exception as error:
                    log.exception("%s could not finish its work", type(layer).__name__)
                    self._closing_error = self._closing_error or error
            if hasattr(self, "callbacks"):
                await self.callbacks.hosting.aclose()

    def _stop_serving(self) -> None:
        self.close()
        self.turns.abandon(self.failure or AbortError("The session was closed during the turn."))
        self.turns.post.end(self.failure)
        self._settled.set()

    def _finish(self) -> None:
        self._stop_serving()
        self._ended.set()
        while self._on_end:
            self._on_end.pop()()


class Lease:
    """Keeps a session open. Handles hold one; when the last is dropped, the session closes."""

    def __init__(self, session: Session) -> None:
        self.session = session
        finalizer = weakref.finalize(self, session.loop.call_soon, session.close)
        session.when_ended(finalizer.detach)


def patience_for(error: BaseException | None) -> float:
    """How long to wait for a close, while `error` is on its way up."""
    return PATIENT if error is None or isinstance(error, Exception) else HURRIED
