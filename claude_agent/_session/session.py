"""The owner task. It alone holds the process and the cancel scopes, and it never raises.

A cancel scope must be left by the task that entered it. But a client may be connected in one
task, used in others and closed in yet another, and any of those may be cancelled at any moment.
So the session runs in a task of its own, detached from whoever started it. Handles only put work
in its queue, wait on events, and ask it to close.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, TypeVar

import anyio
import anyio.lowlevel
from anyio.abc import TaskGroup

from .._base.errors import AbortError, CLIConnectionError
from .._base.json import JsonObject
from .._base.log import log
from .._base.loop import Loop
from .._base.weak import weakly
from .._options.mcp import hosted
from .._options.options import Options
from .._options.resolve import servers_of
from .._process.transport import Transport
from .._protocol.backend import Backend
from .._protocol.controls import Control, Interrupt, Raw, SendMcpMessage, SetMcpServers
from .._protocol.feature import Approvals, Feature, Work
from .._protocol.reports import EffortChanged, ModeChanged, ModelChanged, Report, Withdrawn
from .._protocol.requests import Request
from .._protocol.setup import Setup
from .._types.capabilities import Capabilities
from .callbacks import Callbacks
from .changes import Changes
from .connection import Connection, Listeners
from .dispatch import Dispatcher
from .launcher import Launcher
from .opening import open_features
from .queue import TurnQueue
from .servers import HostedServers
from .turn import TurnState
from .waits import SHORT_WAIT

if TYPE_CHECKING:
    from .._records.lease import StoreLease

T = TypeVar("T")

_GRACE_WHEN_BUSY = 0.5
"""Seconds for a CLI that is at work to exit by itself. For an idle one, its backend decides."""
_FEATURE_CLOSE_LIMIT = 30.0
"""Seconds for each feature to finish its work, once the CLI has ended."""


class State(Enum):
    """A session goes through these in order. One that fails to start skips OPEN."""

    STARTING = auto()
    OPEN = auto()
    CLOSING = auto()
    ENDED = auto()


class Session:
    """Starts when it is made. With `single`, it serves one turn and then ends.

    Features see it as a `Host`, where the methods that are meant for them are described.
    """

    # These exist once the owner task has got that far.
    _tasks: TaskGroup
    _setup: Setup

    def __init__(
        self,
        backend: type[Backend],
        options: Options,
        features: Sequence[Feature],
        transport: Transport | None,
        changes: Changes,
        *,
        single: bool,
    ) -> None:
        self.backend = backend
        self.options = options
        self.held_call: tuple[str, str] | None = None
        self.lease: StoreLease | None = None
        self.approvals: Approvals | None = None
        self.state = State.STARTING
        self.failure: Exception | None = None
        """What ended the session, unless it was closed."""
        self.loop = Loop()
        self._features = list(features)
        session = weakref.proxy(self)
        self.turns = TurnQueue(
            options, self._features, lambda: session.connection, weakly(self.fail), single=single
        )
        self._dispatcher = Dispatcher(self.turns, self._features, single=single)
        self._transport = transport
        self._changes = changes
        self._single = single
        self._opened_features: list[Feature] = []
        self._connection: Connection | None = None
        self._callbacks: Callbacks | None = None
        self._servers: HostedServers | None = None
        self._until_closed = anyio.CancelScope()
        self._past_starting = anyio.Event()
        self._ended = anyio.Event()
        self._closing_error: Exception | None = None
        """A feature's failure to finish its work. It is raised once, to whoever closes."""
        self._on_end: list[Callable[[], object]] = []
        self.loop.detach(self._own, self._let_go)

    # State.

    @property
    def connection(self) -> Connection:
        if self._connection is None:
            raise not_connected()
        return self._connection

    @property
    def capabilities(self) -> Capabilities:
        return self.connection.backend.capabilities

    @property
    def session_id(self) -> str | None:
        return self.turns.session_id

    @property
    def closing(self) -> bool:
        return self.state in (State.CLOSING, State.ENDED)

    @property
    def is_usable(self) -> bool:
        return self.failure is None and not self.closing

    @property
    def in_callback(self) -> bool:
        """Whether the code that asks is a callback of this session, which must not wait for it."""
        return self._callbacks is not None and self._callbacks.is_calling

    # For handles.

    async def ready(self) -> Connection:
        """Wait for the handshake. Raises what ended the session, if it has ended."""
        self.check_loop()
        if not self._past_starting.is_set():
            await self._past_starting.wait()
            if self.failure is not None:
                raise self.failure
        self.check_open()
        return self.connection

    def check_open(self) -> None:
        if self.failure is not None:
            raise CLIConnectionError(
                f"The session has ended with {type(self.failure).__name__}: {self.failure}\n"
                "Client.connect() resumes it."
            ) from self.failure
        if self.closing:
            raise CLIConnectionError("The session is closed. Connect again to use it.")

    def check_loop(self) -> None:
        """Raise on another event loop than the session's, where a wait would never be woken."""
        if self.state is not State.ENDED and not self.loop.is_current:
            raise CLIConnectionError(
                "This session belongs to another event loop. Use it on the loop that opened it, "
                "or use claude_agent.sync, which works from any thread."
            )

    def check_can_wait(self, turn: TurnState) -> None:
        """Raise if waiting for this turn would be waiting for ever."""
        self.check_loop()
        ahead = self.turns.oldest_unfinished
        if turn is not ahead and self._callbacks and self._callbacks.is_holding_up(ahead):
            raise CLIConnectionError(
                "A callback cannot wait for a later turn of its own client, which begins only "
                "after the callback has returned. Use query() for a separate conversation."
            )

    def submit(self, turn: TurnState) -> None:
        self.check_open()
        self.turns.submit(turn)

    async def control(self, control: Control[T], timeout: float | None = None) -> T:
        """Send a control, and note whatever it changes for the next process."""
        connection = await self.ready()
        if isinstance(control, SetMcpServers):
            connection.require(control)
            # The CLI talks to the new servers before it replies, and to the old ones until then.
            assert self._servers is not None
            self._servers.by_name = {**self._servers.by_name, **hosted(control.servers)}
        reply = await connection.control(control, timeout)
        if isinstance(control, SetMcpServers) and self._servers is not None:
            self._servers.by_name = hosted(control.servers)
        if not isinstance(control, Raw) or control.name in self.backend.lasting_requests:
            self._changes.note_control(control, reply)
        return reply

    async def interrupt(self, turn: TurnState | None) -> None:
        """Stop a turn. With `None`, stop whatever the CLI is doing by itself."""
        if turn is not None and (
            turn is not self.turns.oldest_unfinished or self.state is State.STARTING
        ):
            self.turns.stop(turn)  # It has not been sent, so the CLI need not be told.
            if self._single and turn.finished:  # A CLI that resumes a held call begins by itself.
                self.close()
            return
        (await self.ready()).require(Interrupt())
        control: Control[None] = Interrupt()
        if turn is not None:
            if (exchange := self.turns.exchange) is None or exchange.turn is not turn:
                self.turns.stop(turn)  # The features have it, so the CLI need not be told.
                return
            control = exchange.stop_control()
            self.turns.stop(turn, interrupt=False)
        try:
            await self.control(control)
        except AbortError:
            if not self.closing:  # Closing stops the work just as well.
                raise

    def when_ended(self, callback: Callable[[], object]) -> None:
        if self.state is State.ENDED:
            callback()
        else:
            self._on_end.append(callback)

    def close(self) -> None:
        """Begin closing. It needs no task, so a finalizer can have the loop call it."""
        if not self.closing:
            self.state = State.CLOSING
            self._until_closed.cancel()
        if self._callbacks is not None:
            self._callbacks.close()

    async def aclose(self, seconds: float) -> None:
        """Close, and wait this long for the end."""
        self.check_loop()
        self.close()
        await self.wait_ended(seconds)

    async def wait_ended(self, seconds: float, *, quietly: bool = False) -> None:
        """Wait for the end. Unless `quietly`, raise a feature's failure to close.

        A cancellation is held back for `SHORT_WAIT` at most. The close then goes on by itself.
        """
        if self.in_callback:
            return
        with anyio.move_on_after(min(seconds, SHORT_WAIT), shield=True):
            await self._ended.wait()
        if seconds > SHORT_WAIT and not self._ended.is_set():
            with anyio.move_on_after(seconds - SHORT_WAIT):
                await self._ended.wait()
        if self._closing_error is not None and not quietly:
            error, self._closing_error = self._closing_error, None
            raise error

    # For features.

    @property
    def work(self) -> Work:
        return self.turns.owners

    @property
    def has_prompt(self) -> bool:
        turn = self.turns.oldest_unfinished
        return turn is not None and turn.series is None

    @property
    def can_halt(self) -> bool:
        exchange = self.turns.exchange
        if exchange is None:
            return False
        return exchange.listening and not exchange.halted and not exchange.unstarted

    def halt(self, error: Exception | None) -> None:
        if self.turns.exchange is not None:
            self.turns.exchange.halt(error)

    def fail(self, error: Exception) -> None:
        if self.is_usable:
            self.failure = error
            self.turns.fail(error)  # That ends `TurnQueue.run`, and so the owner task closes.

    def spawn(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        async def run() -> None:
            try:
                await work()
            except Exception as error:  # In the task group it would end the turns with no cause.
                log.exception("A feature's work in the background failed")
                self.fail(error)

        self._tasks.start_soon(run)

    def save_changes(self) -> JsonObject:
        return self._changes.save(self.backend)

    def restore_changes(self, saved: JsonObject) -> None:
        self._changes.restore(saved, self.options)

    async def restart(self, options: Options) -> None:
        self.turns.note_end_of_process()
        await self.connection.aclose()
        if self.session_id is not None:
            options = self.backend.resuming(options, self.session_id)
        try:
            await self._launch(replace(self._setup, options=options))
        except Exception as error:
            self.fail(error)
            raise

    # The owner task.

    async def _own(self) -> None:
        try:
            async with anyio.create_task_group() as self._tasks:
                try:
                    with self._until_closed:
                        await self._open()
                        await self.turns.run()
                except Exception as error:
                    self.fail(error)
                finally:
                    with anyio.CancelScope(shield=True):
                        await self._shut_down()
                    # Leaving the task group waits for its tasks. One that ignores its
                    # cancellation must not hold up whoever closes, so they are told first.
                    self._mark_ended()
                    # The features have stopped their own tasks, which take one step to end. To
                    # cancel them here as well would leave a cycle. See `_base/background.py`.
                    await anyio.lowlevel.cancel_shielded_checkpoint()
                    self._tasks.cancel_scope.cancel()
        except Exception as error:
            log.exception("A session failed in a way that it should not")
            self.failure = self.failure or CLIConnectionError(f"The session failed: {error!r}")

    async def _open(self) -> None:
        setup = self._setup = await open_features(
            self, self._features, self._opened_features, shared=not self._single
        )
        timeout = setup.options.callback_timeout
        self._servers = HostedServers(self._tasks, timeout, weakly(self._notify))
        self._callbacks = Callbacks(setup, self._features, self.turns, self._servers, self._changes)
        await self._launch(setup)
        if self.state is State.STARTING:
            self.state = State.OPEN
        self._past_starting.set()

    async def _launch(self, setup: Setup) -> None:
        """Start a process, and bring it up to date with what was changed in those before it."""
        assert self._servers is not None
        setup = self._changes.apply(setup)
        self.options = setup.options
        self._servers.by_name = hosted(servers_of(setup.options))
        listeners = Listeners(self._dispatcher.on_delta, weakly(self._on_report), weakly(self.fail))
        launcher = Launcher(self.backend, setup, self._transport, self._tasks, listeners)
        connection = self._connection = await launcher.launch()
        if self.state is State.STARTING:
            await connection.backend.confirm(connection.info, connection.control)
        for control in self._changes.controls:
            await connection.control(control)

    def _on_report(self, connection: Connection, report: Report, size: int) -> None:
        if self._callbacks is None:
            return  # The session has ended.
        if isinstance(report, Request):
            self._callbacks.serve(connection, report, self._dispatcher.owner_of(report))
        elif type(report) is Withdrawn:
            self._callbacks.withdraw(report.request_id)
        elif type(report) is ModeChanged:
            self._changes.note_mode(report.mode)
        elif type(report) is ModelChanged:
            self._changes.note_model(report.model)
        elif type(report) is EffortChanged:
            self._changes.note_effort(report.effort)
        else:
            self._dispatcher.on_report(report, size)

    def _notify(self, message: SendMcpMessage) -> None:
        if self._connection is not None and self._connection.can(message):
            self._connection.notify(message)

    async def _shut_down(self) -> None:
        """End the process, and then the features, which may still have to store what it wrote."""
        busy = self.turns.oldest_unfinished is not None or self.failure is not None
        self._stop_serving()
        try:
            if self._connection is not None:
                await self._connection.aclose(_GRACE_WHEN_BUSY if busy else None)
        finally:
            for feature in reversed(self._opened_features):
                try:
                    with anyio.move_on_after(_FEATURE_CLOSE_LIMIT):
                        await feature.aclose()
                except Exception as error:
                    log.exception("%s could not finish its work", feature.option)
                    self._closing_error = self._closing_error or error
            if self._servers is not None:
                await self._servers.aclose()

    def _stop_serving(self) -> None:
        """Wake everyone who waits on this session. Doing it twice does no harm."""
        self.close()
        self.turns.abandon(self.failure or AbortError("The session was closed during the turn."))
        self.turns.router.end(self.failure)
        self._past_starting.set()

    def _mark_ended(self) -> None:
        self._stop_serving()
        self.state = State.ENDED
        self._ended.set()
        while self._on_end:
            self._on_end.pop()()

    def _let_go(self) -> None:
        """The owner task is done, or was cancelled before it had started.

        The features refer to the session, so it must drop them to be freed. See `_base/weak.py`.
        """
        self._mark_ended()
        self._features.clear()
        self._opened_features.clear()
        self._callbacks = self.lease = self.approvals = None


def not_connected() -> CLIConnectionError:
    return CLIConnectionError("The client is not connected. Use `async with`, or call connect().")
