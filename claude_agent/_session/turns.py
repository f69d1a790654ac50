"""The queue of turns. The CLI gets one prompt at a time, so it cannot merge them."""

from __future__ import annotations

from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import anyio

from .._base.errors import AbortError, APIError
from .._base.json import JsonObject
from .._options.options import Options
from .._protocol import reports as e
from .._types.messages import (
    AssistantMessage,
    Message,
    StreamEvent,
    TaskMessage,
    TaskNotificationMessage,
    TaskStartedMessage,
    UserMessage,
)
from .._types.result import ResultMessage, TerminationReason, interrupted
from .connection import Connection
from .exchange import Exchange, UnstoppableError
from .layer import Layer
from .mail import Post
from .run import Run

_CONVERSATION = (AssistantMessage, UserMessage, StreamEvent, ResultMessage)


class Turns:
    """With `single`, there is one run, and the session ends with it."""

    connection: Connection

    def __init__(
        self,
        options: Options,
        layers: Sequence[Layer],
        end_session: Callable[[Exception], None],
        *,
        single: bool,
    ) -> None:
        self.post = Post(options.max_backlog_size)
        self.session_id: str | None = None
        self.exchange: Exchange | None = None
        self.latest: Run | None = None
        """The run that was last taken up."""
        self._options = options
        self._layers = layers
        self._end_session = end_session
        self._single = single
        self._runs: deque[Run] = deque()
        self._wake = anyio.Event()
        self._failure: Exception | None = None
        self._owners: dict[str | None, Run | None] = {}
        """The run behind each live task, by the task's id and by that of its tool call."""
        self._early: list[tuple[e.Event, int]] | None = None
        """What the CLI has said before the run that begins at launch could listen."""

    @property
    def current(self) -> Run | None:
        """The oldest run that has not finished."""
        return self._runs[0] if self._runs else None

    def owner_of(self, task_id: object) -> Run | None:
        return self._owners.get(str(task_id)) or self.latest or self.current

    def submit(self, run: Run) -> None:
        if not run.blocks and run.source is None:
            self._early = []
        self.post.add(run.box)
        self._runs.append(run)
        self._wake.set()

    def steer(self, run: Run, blocks: list[JsonObject]) -> None:
        exchange = self.exchange if run is self.latest else None
        over = exchange.ended.is_set() if exchange else run.result is not None
        if run.stopping or run.finished or over:
            raise AbortError("The turn has ended, so it cannot be steered. Send a new prompt.")
        if exchange and exchange.listening:
            exchange.steer(blocks)
        else:
            run.steers.append(blocks)

    def stop(self, run: Run, *, interrupt: bool = True) -> None:
        if run.finished:
            return
        run.stop()
        if run is not self.latest:
            self._conclude(run, interrupted(self.session_id))
            self._finish(run, None)
        elif self.exchange is not None:
            self.exchange.halt(interrupt=interrupt)

    def fail(self, error: Exception) -> None:
        """Fail all that is unanswered. A result that has already come is still delivered."""
        self._failure = self._failure or error
        for run in list(self._runs):
            run.stop()
            if run is not self.latest:
                self._finish(run, error)
        if self.exchange is not None:
            self.exchange.fail(error)
        self._wake.set()

    def abandon(self, error: Exception) -> None:
        """Fail every run at once, when nothing is left to play them."""
        self.fail(error)
        for run in list(self._runs):
            self._finish(run, self._failure)

    async def drive(self) -> None:
        """Play each run in turn, until the connection fails or the single run has ended."""
        while self._failure is None:
            if (run := self.current) is not None:
                self.latest = run
                async with anyio.create_task_group() as tasks:
                    run.context.copy().run(tasks.start_soon, self._play, run)
                if self._single:
                    return
            else:
                self._wake = anyio.Event()
                await self._wake.wait()

    async def _play(self, run: Run) -> None:
        proceed: Callable[[], Awaitable[ResultMessage]] = partial(self._exchange, run)
        for layer in reversed(self._layers):
            proceed = partial(layer.around_turn, run, proceed)
        try:
            if run.source is None:
                self._conclude(run, await proceed())
            else:
                await self._play_each(run, proceed)
        except Exception as error:
            run.error = error
        self._finish(run, run.error)

    async def _play_each(self, run: Run, proceed: Callable[[], Awaitable[ResultMessage]]) -> None:
        assert run.source is not None
        prompts = aiter(run.source)
        try:
            while run.error is None and not run.stopping:
                with run.until_stopped():
                    run.follow_with(await anext(prompts))
                self._conclude(run, await proceed())
        except StopAsyncIteration:
            if run.result is None:
                raise AbortError("The iterable of prompts ended without giving one.") from None
        finally:
            if close := getattr(prompts, "aclose", None):
                with anyio.move_on_after(1, shield=True):
                    await close()

    async def _exchange(self, run: Run) -> ResultMessage:
        if self._failure is not None:
            raise self._failure
        if run.stopping:
            return interrupted(self.session_id)
        waits = self._options.wait_for_background_agents
        patient = self._single if waits is None else waits
        exchange = self.exchange = Exchange(run, self.connection, self.post, patient=patient)
        early, self._early = self._early or [], None
        for event, size in early:
            self.handle(event, size)
        try:
            result = await exchange.complete(self._options.turn_timeout)
        except UnstoppableError as unstoppable:
            self._end_session(unstoppable.reason)
            raise run.error or unstoppable.reason from None
        result = result or interrupted(self.session_id)
        if result.terminal_reason == "api_error":
            run.error = run.error or result._error()
        elif isinstance(run.error, APIError):
            result.termination_reason = TerminationReason.ERROR
            result.terminal_reason, result.api_error_status = "api_error", run.error.status
        return result

    def _conclude(self, run: Run, result: ResultMessage) -> None:
        run.result = result
        size = self.exchange.result_size if self.exchange and run is self.latest else 0
        self.post.deliver(run.box, result, size)

    def _finish(self, run: Run, error: Exception | None) -> None:
        if self.exchange is not None and self.exchange.run is run:
            self.exchange = None
        if run in self._runs:
            self._runs.remove(run)
        run.finish(error)

    def handle(self, event: e.Event, size: int) -> None:
        exchange = self.exchange
        if self._early is not None:
            self._early.append((event, size))
        elif type(event) is StreamEvent and not self._owners and exchange and exchange.listening:
            exchange.on_message(event, size)  # The short way, for nearly every frame.
        elif isinstance(event, Message):
            self._route(event, size)
        elif isinstance(event, e.Unasked):
            self.post.deliver(None, event.message, size)
        elif exchange is not None:
            match event:
                case e.Started():
                    exchange.on_started(event.prompt_id)
                case e.Dropped():
                    exchange.on_dropped(event.prompt_id)
                case e.Delegated():
                    exchange.on_delegated()
                case e.Idle():
                    exchange.on_idle()
                case e.Doomed() if exchange.listening:
                    exchange.halt(event.error)

    def _route(self, message: Message, size: int) -> None:
        self.session_id = message.session_id or self.session_id
        exchange = self.exchange if self.exchange and self.exchange.listening else None
        run = exchange.run if exchange else None
        if self._origin(message, run) is not run or exchange is None:
            # With one run, even notices from before its prompt have no other reader.
            notice = self._single and not isinstance(message, _CONVERSATION)
            self.post.deliver(self.current.box if notice and self.current else None, message, size)
        elif isinstance(message, ResultMessage):
            exchange.on_result(message, size)
        else:
            exchange.on_message(message, size)

    def _origin(self, message: Message, speaking: Run | None) -> Run | None:
        """The run that a message stems from: a task may outlive the turn that began it."""
        if not isinstance(message, TaskMessage):
            return self._owners.get(message.parent_tool_use_id, speaking)
        owner = self._owners.get(message.task_id, speaking)
        ids = filter(None, (message.task_id, message.tool_use_id))
        if isinstance(message, TaskStartedMessage):
            owner = self._owners.get(message.parent_task_id, speaking)
            self._owners |= dict.fromkeys(ids, owner)
        elif isinstance(message, TaskNotificationMessage):
            for key in ids:
                self._owners.pop(key, None)
        return owner
