"""The client of a chat, and its turns.

One task takes the jobs in order: a prompt, or a command that needs the conversation to itself.
Whatever fails in a job is shown, and the chat goes on. Each prompt connects first, which after the
death of the CLI starts a new one on the same conversation.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, cast

import anyio
from anyio.abc import TaskGroup
from rich.text import Text

from ..._api.client import Client, _Feed
from ..._api.turn import Turn
from ..._base.errors import AbortError, ClaudeAgentError, ProcessError
from ..._types.init_message import InitMessage
from ..._types.messages import APIRetryMessage, AssistantMessage, Message, SystemMessage
from ..._types.result import ResultMessage, TerminationReason
from ..prepared import Prepared
from ..screen import styled
from ..text import count, dollars, one_line, pretty
from .terminal import Terminal
from .view import TurnView

_FRAME = 0.1
_STDERR_LINES = 10
_ENDINGS = {
    TerminationReason.INTERRUPTED: "stopped",
    TerminationReason.TURN_LIMIT: "stopped at the limit of --max-turns",
    TerminationReason.BUDGET_EXHAUSTED: "stopped at the limit of --budget",
}


class _Job(NamedTuple):
    typed: str
    run: Callable[[], Awaitable[None]]


class Conversation:
    def __init__(
        self,
        ready: Prepared,
        explain: Callable[[Exception], str],
        terminal: Terminal,
        view: TurnView,
        tasks: TaskGroup,
    ) -> None:
        self.options = options = ready.options
        """For the next client. They follow `/model` and `/mode`."""
        self.client: Client[Any] = Client(options, output_type=ready.output_type)
        self.model = options.model
        self.mode: str | None = options.permission_mode
        self.results: list[ResultMessage] = []
        self._ready = ready
        self._explain = explain
        self._has_sent_attachments = False
        self._terminal = terminal
        self._view = view
        self._transcript = view.transcript
        self._tasks = tasks
        self._jobs: deque[_Job] = deque()
        self._has_jobs = anyio.Event()
        self._is_working = False
        self._is_woken = False
        """Whether the model is at work with no prompt, as when a background command has ended."""
        self._turn: Turn[Any] | None = None
        self._watching: anyio.CancelScope | None = None
        self._last_failure: Exception | None = None
        self._resumed = str(options.resume) if options.resume else None

    @property
    def session_id(self) -> str | None:
        return self.client.session_id or self._resumed

    @property
    def cost(self) -> str:
        spent = sum(result.cost_usd for result in self.results)
        if any(result._known_cost is None for result in self.results):
            return f"at least {dollars(spent)}" if spent else "price unknown"
        return dollars(spent)

    # What the terminal draws.

    def activity(self, rows: int) -> list[Text]:
        shown = self._view.rows(rows) if self._is_busy else []
        for job in self._jobs:
            shown.append(styled(("▌ ", "cyan"), (f"next: {one_line(job.typed)}", "dim")))
        return shown[-rows:]

    def placeholder(self) -> str:
        if self._turn is None:
            return "Type a message"
        if self._can_steer:
            return "Type to steer"
        return "This CLI cannot be steered, so a message waits"

    def status(self) -> list[str]:
        facts = ["Esc stops" if self._is_busy else "/help"]
        if self.results:
            facts.append(self.cost)
        if self.mode and self.mode != "default":
            facts.append(self.mode)
        return [*facts, self.model] if self.model else facts

    async def animate(self) -> None:
        while True:
            await anyio.sleep(_FRAME)
            if self._is_busy:
                self._view.catch_up()
                self._terminal.app.invalidate()

    @property
    def _is_busy(self) -> bool:
        return self._is_working or self._is_woken

    # What a person asks for. These return at once.

    def send(self, text: str) -> None:
        if self._turn and self._can_steer and not (self._view.is_stopping or self._jobs):
            self.start(partial(self._steer, self._turn, text))
        else:
            self.enqueue(text, partial(self.play, text))

    def enqueue(self, typed: str, run: Callable[[], Awaitable[None]]) -> None:
        """Do something once all that came before it is done."""
        self._jobs.append(_Job(typed, run))
        self._has_jobs.set()

    def change(self, typed: str, run: Callable[[], Awaitable[None]]) -> None:
        """Change a setting: at once for a running turn, and otherwise in the order of typing."""
        if self._turn and not self._jobs:
            self.start(run)
        else:
            self.enqueue(typed, run)

    def start(self, run: Callable[[], Awaitable[None]]) -> None:
        """Do something now, beside any turn."""
        self._tasks.start_soon(self.attempt, run)

    def stop(self) -> bool:
        """Stop the work, and give back the messages that wait. Returns whether there was any."""
        waiting = [job.typed for job in self._jobs]
        self._jobs.clear()
        if waiting:
            self._terminal.put_back("\n".join(waiting))
        if not self._is_busy or self._view.is_stopping:
            return bool(waiting)
        self._view.is_stopping = True
        if self._turn is not None:
            self.start(self._turn.interrupt)
        elif self._is_woken:
            self.start(self.client.interrupt)
        return True

    # The jobs.

    async def work(self) -> None:
        while True:
            await self._has_jobs.wait()
            self._has_jobs = anyio.Event()
            while self._jobs:
                await self.attempt(self._jobs.popleft().run)

    async def connect(self) -> Client[Any]:
        await self.client.connect()
        if self._watching is None:
            # A message does not say whether a turn of ours shows it. Only the feed knows that.
            feed = cast(_Feed, self.client.receive_messages())
            self._watching = anyio.CancelScope()
            self._tasks.start_soon(self._watch, feed, self._watching)
        return self.client

    async def switch(self, session_id: str | None) -> None:
        """Go on with another session, or a new one. If that cannot start, this one stays open."""
        options = self.options._resuming(session_id or "")._with(resume=session_id)
        new: Client[Any] = Client(options, output_type=self._ready.output_type)
        await new.connect()
        old, self.client, self._resumed = self.client, new, session_id
        self.model, self.mode = options.model, options.permission_mode
        self._stop_watching()
        await old.disconnect()
        await self.connect()

    async def aclose(self) -> None:
        self._view.end()
        with anyio.CancelScope(shield=True):
            await self.client.disconnect()

    async def play(self, text: str, *, is_command: bool = False) -> None:
        """Send a prompt, and show its turn to the end."""
        self._is_working, self._is_woken = True, False
        self._view.begin()
        try:
            if (turn := await self._submit(text, is_command)) is None:
                return
            self._turn = turn
            self._transcript.prompt(text)
            if self._view.is_stopping:  # The key came while the prompt was being queued.
                await turn.interrupt()
            async for event in turn.events():
                self._view.show(event)
                self._terminal.app.invalidate()
            self._view.end()
            try:
                self._sum_up(await turn.result())
            except ClaudeAgentError as error:
                if error.result is not None:
                    self.results.append(error.result)
                raise
        finally:
            self._is_working, self._turn = False, None

    async def _submit(self, text: str, is_command: bool) -> Turn[Any] | None:
        """A message that is not sent, whatever the reason, goes back to the input."""
        turn = None
        try:
            client = await self.connect()
            if self._view.is_stopping:
                return None
            if is_command:
                turn = await client.command(text)
            else:
                prompt = text if self._has_sent_attachments else self._ready.prompt(text)
                turn = await client.query(prompt)
                self._has_sent_attachments = True
            return turn
        finally:
            if turn is None:
                self._terminal.put_back(text)

    @property
    def _can_steer(self) -> bool:
        with suppress(ClaudeAgentError):  # The CLI may have died this moment.
            return "steer" in self.client.capabilities
        return False

    async def _steer(self, turn: Turn[Any], text: str) -> None:
        try:
            await turn.steer(text)
        except AbortError:  # The model has just finished.
            self.enqueue(text, partial(self.play, text))

    async def attempt(self, run: Callable[[], Awaitable[None]]) -> None:
        """If it fails, show why."""
        try:
            await run()
        except Exception as error:
            self._fail(error)
        self._terminal.app.invalidate()

    def _fail(self, error: Exception) -> None:
        if error is self._last_failure:  # A turn and the feed are both told of the CLI's death.
            return
        self._last_failure = error
        self._view.end()
        self._transcript.begin("failure")
        if isinstance(error, ProcessError):  # Its own text is advice for a program.
            what = str(error).partition(". ")[0]
            self._transcript.done.flowed((f"✗ {what}. Your next message starts it again.", "red"))
            for line in error.stderr.splitlines()[-_STDERR_LINES:]:
                self._transcript.done.wrapped((f"  {line}", "dim"))
        elif isinstance(error, ClaudeAgentError):
            self._transcript.done.flowed((f"✗ {self._explain(error)}", "red"))
        else:
            self._transcript.done.flowed((f"✗ {type(error).__name__}: {error}", "red"))

    def _sum_up(self, result: ResultMessage) -> None:
        transcript, reason = self._transcript, result.termination_reason
        if result.success and result.structured_output is not None:
            transcript.begin("output")
            transcript.done.wrapped(pretty(result.structured_output))
        elif result.success and result.result and not self._view.has_spoken:
            transcript.text(result.result)  # Some of the CLI's commands answer only here.
        if not result.success and reason not in _ENDINGS:
            raise result._error()
        self.results.append(result)
        facts = [f"{self._view.seconds:.1f} s"]
        if self._view.calls:
            facts.insert(0, count(self._view.calls, "tool call"))
        if result.cost_usd:
            facts.append(dollars(result.cost_usd))
        mark = ("✓ ", "green") if result.success else (f"■ {_ENDINGS[reason]}", "yellow")
        if not result.success:
            facts.insert(0, "")
        transcript.begin("summary")
        transcript.done.flowed(mark, (" · ".join(facts), "dim"))

    # What no turn's events tell.

    async def _watch(self, feed: _Feed, scope: anyio.CancelScope) -> None:
        with scope:
            try:
                while found := await feed._next_with_owner():
                    self._observe(*found)
            except ClaudeAgentError as error:
                if not self._is_working:
                    self._fail(error)
            if self._watching is scope:
                self._stop_watching()
            self._terminal.app.invalidate()

    def _stop_watching(self) -> None:
        if self._watching is not None:
            self._watching.cancel()
        self._watching, self._is_woken = None, False

    def _observe(self, message: Message, has_turn: bool) -> None:
        if isinstance(message, SystemMessage):  # An approved plan changes the mode.
            self.mode = message.data.get("permissionMode") or self.mode
        if isinstance(message, InitMessage):
            self.model = message.model or self.model
            if not has_turn and not self._is_working:
                self._is_woken = True
                self._view.begin()
        elif isinstance(message, APIRetryMessage):
            self._view.show_retry(message)
        elif has_turn:
            return
        elif isinstance(message, ResultMessage):
            self._is_woken = False
            self.results.append(message)
        else:
            is_main = message.parent_tool_use_id is None
            if is_main and isinstance(message, AssistantMessage) and message.text:
                self._transcript.text(message.text)
            self._transcript.message(message)
        self._terminal.app.invalidate()
