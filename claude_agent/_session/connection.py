"""One CLI process: a task that reads, a task that writes, and our controls that await a reply.

Only the writer task ever waits to write. If a caller did, its cancellation could leave half a
line in the pipe, and the CLI exits at a line that is not JSON.
"""

from __future__ import annotations

import itertools
import tempfile
import uuid
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import anyio
from anyio.abc import TaskGroup

from .._base.background import in_background
from .._base.errors import (
    AbortError,
    ClaudeAgentError,
    CLIConnectionError,
    ControlError,
    MessageParseError,
    ProcessError,
    TimeoutError,
)
from .._base.json import JsonObject
from .._base.log import log
from .._base.models import validator_of
from .._base.redaction import redact, redact_within
from .._base.weak import weakly
from .._options.secrets import api_keys_of, mask_in_transcript, model_keys_of, secrets_of
from .._process.subprocess_transport import ProcessTransport
from .._process.transport import Transport
from .._protocol.backend import Backend, PromptKind
from .._protocol.controls import Control
from .._protocol.framing import Framer, encode
from .._protocol.reports import MustEnd, Ready, Reply, Report, Transcribed, Unasked
from .._protocol.setup import Setup
from .._protocol.tap import Tap
from .._types.blocks import TextBlock, ToolResultBlock, ToolUseBlock
from .._types.messages import (
    APIRetryMessage,
    AssistantMessage,
    StreamEvent,
    UserMessage,
)
from .._types.result import ResultMessage

T = TypeVar("T")

_CLOSE_LIMIT = 10
"""Seconds for a transport to close."""
_EXIT_HOOKS_LIMIT = 45
"""The most seconds for the hooks that a CLI runs as it exits. It must fit in `LONG_WAIT`."""


class _State(Enum):
    """A connection goes through these in order, and may skip any."""

    STARTING = auto()
    """A failure is raised by `open`."""
    SERVING = auto()
    """A failure ends the session."""
    LEAVING = auto()
    """The CLI is being told to leave, so its exit is no failure."""
    INPUT_ENDED = auto()
    """Nothing more is sent. The writer closes the CLI's input once the outbox is empty."""


class Listeners(NamedTuple):
    """Who is told what a connection hears. Each `int` is the size of the frame, in bytes."""

    on_delta: Callable[[StreamEvent, int], None]
    on_report: Callable[[Connection, Report, int], None]
    """Takes all other reports, except replies."""
    on_failure: Callable[[Exception], None]


class _PendingControl:
    def __init__(self) -> None:
        self.settled = anyio.Event()
        self.reply: Reply | None = None


class Connection:
    def __init__(
        self,
        backend: type[Backend],
        setup: Setup,
        version: str | None,
        transport: Transport,
        listeners: Listeners,
        process: ProcessTransport | None = None,
    ) -> None:
        """`process` is the SDK's own subprocess, if that is or is behind the `transport`."""
        self.backend = backend(setup, version, weakly(self._send), weakly(self._emit))
        self.info: JsonObject = {}
        """What the CLI said of itself in the handshake."""
        self._options = setup.options
        self._transport = transport
        self._process = process
        self._ran_tools = False
        """Whether a command may have left a process behind."""
        self._on_delta, self._on_report, self._on_failure = listeners
        self._env: dict[str, str] = {}
        self._state = _State.STARTING
        self._error: Exception | None = None
        self._must_end = False
        """Whether the CLI is to be sent nothing more, not even the end of its input."""
        self._greeted = anyio.Event()
        self._frame_size = 0
        self._request_ids = itertools.count(1)
        self._pending: dict[str, _PendingControl] = {}
        self._outbox: list[bytes] = []
        self._outbox_filled = anyio.Event()
        self._writer_is_idle = False
        self._io = anyio.CancelScope()
        self._io_ended: anyio.Event | None = None
        """Set when the reader and the writer have ended. It is `None` until they start."""

    async def open(self, executable: str, env: dict[str, str], tasks: TaskGroup) -> None:
        """Start the CLI and greet it. `aclose` must follow, whatever happens here."""
        scratch = Path(tempfile.gettempdir(), f"claude-agent-{uuid.uuid4().hex}")
        self._env = env
        with anyio.move_on_after(self._options.control_timeout):
            await self._transport.connect(self.backend.launch(executable, env, scratch))
            self._io_ended = anyio.Event()
            self.backend.greet()
            tasks.start_soon(self._read_and_write, self._io_ended)
            await self._greeted.wait()
            if self._error:
                raise self._error
            if self._process is not None and self.backend.works_on_after_sigterm:
                self._process.kill_if_host_dies()
            self._state = _State.SERVING
            return
        raise _timed_out("initialize", self._options.control_timeout)

    async def aclose(self, grace: float | None = None) -> None:
        """Tell the CLI to drop its work, read its last frames for `grace` seconds, and end it.

        With no `grace`, the close is orderly: the CLI gets the time that its backend asks for.
        """
        if self._state not in (_State.STARTING, _State.SERVING):
            return
        self._state = _State.LEAVING
        with anyio.CancelScope(shield=True):
            try:
                if self._io_ended is not None and not self._must_end:
                    await self._wait_for_exit(self._io_ended, grace)
            finally:
                self._io.cancel()
                self._fail(AbortError("The session was closed before the CLI answered."))
                with anyio.move_on_after(_CLOSE_LIMIT):
                    await self._transport.aclose()

    async def _wait_for_exit(self, io_ended: anyio.Event, grace: float | None) -> None:
        orderly = grace is None
        if self._process is not None:
            self._process.note_leaving(orderly=orderly, ran_tools=self._ran_tools)
        with anyio.move_on_after(self.backend.exit_grace if grace is None else grace):
            self.backend.leave()
            self._state = _State.INPUT_ENDED
            self._outbox_filled.set()
            await io_ended.wait()
        if orderly and not io_ended.is_set():
            seconds = self.backend.time_for_exit_hooks(self._options)
            with anyio.move_on_after(min(seconds, _EXIT_HOOKS_LIMIT)):
                await io_ended.wait()
        self._io.cancel()
        with anyio.move_on_after(1):
            await io_ended.wait()

    def prompt(self, prompt_id: str, blocks: list[JsonObject], kind: PromptKind) -> None:
        # A slash command or a skill can run a shell command with no call from the model.
        self._ran_tools |= kind == "command" or self._options.interpret_prompts
        self.backend.prompt(prompt_id, blocks, kind)

    def note_callers_prompt(self) -> None:
        if self._process is not None:
            self._process.note_turn()

    def end_leftovers_of_prompt(self) -> None:
        """End the processes that were detached since the caller's prompt, as by `server &`."""
        if self._process is not None and self._ran_tools:
            self._process.end_leftovers_of_turn()

    @property
    def can_await_commands(self) -> bool:
        return not isinstance(self._transport, Tap) or self._transport._awaits_commands

    # Controls.

    def can(self, control: Control[Any]) -> bool:
        return control.capability in self.backend.capabilities

    def require(self, control: Control[Any]) -> None:
        """Refuse a control that the CLI lacks. An old CLI would meet it with silence."""
        if not self.backend.capabilities._permits(control.capability):
            self.backend.require(control.capability)

    def notify(self, control: Control[Any]) -> None:
        """Send a control whose reply does not matter."""
        self.require(control)
        self.backend.control(str(next(self._request_ids)), control)

    async def control(self, control: Control[T], timeout: float | None = None) -> T:
        self.require(control)
        name, timeout = control.capability, timeout or self._options.control_timeout
        request_id = str(next(self._request_ids))
        pending = self._pending[request_id] = _PendingControl()
        try:
            self.backend.control(request_id, control)
            with anyio.move_on_after(timeout):
                await pending.settled.wait()
        finally:
            self._pending.pop(request_id, None)
        if (reply := pending.reply) is None:
            raise self._error or _timed_out(name, timeout)
        if reply.unsupported:
            self.backend.capabilities = self.backend.capabilities._without([name])
            self.backend.require(name)  # Raises, in the backend's own words.
        if reply.error is not None:
            raise ControlError(self._redact(reply.error), subtype=name, code=reply.code)
        return self.backend.read_reply(control, reply.body)

    # The two callbacks that the backend is given.

    def _send(self, frame: JsonObject) -> None:
        line = encode(frame)
        if self._state is _State.INPUT_ENDED or self._must_end:
            return
        if self._writer_is_idle and not self._outbox and type(self._transport) is ProcessTransport:
            # The pipe nearly always takes the whole line at once, which spares waking the writer.
            line = self._transport.send_now(line)
        if line:
            self._outbox.append(line)
            self._outbox_filled.set()

    def _emit(self, report: Report) -> None:
        if type(report) is StreamEvent:
            self._on_delta(report, self._frame_size)
        elif type(report) is Reply:
            # A reply that comes twice, or too late, finds nobody waiting.
            if pending := self._pending.pop(report.request_id, None):
                pending.reply = report
                pending.settled.set()
        elif type(report) is MustEnd:
            self._must_end = True
            self._fail(report.error)
        else:
            if type(report) is Ready:
                self.info = report.info
                self._greeted.set()
            elif failure := _failure_in(report):  # An API may quote the key that it refuses.
                redact_within(failure, api_keys_of(self._options, self._env))
            elif type(report) is UserMessage and not self._ran_tools:
                self._ran_tools = bool(report.tool_results)
            if type(report) is Transcribed and self._model_keys:  # A command may print a key.
                mask_in_transcript(report.entries, self._model_keys)
            self._on_report(self, report, self._frame_size)

    # The two tasks.

    async def _read_and_write(self, ended: anyio.Event) -> None:
        try:
            with self._io:
                async with in_background(self._write):
                    self._fail(await self._read())
        finally:
            ended.set()

    async def _write(self) -> None:
        try:
            while self._outbox or self._state is not _State.INPUT_ENDED:
                if self._outbox:
                    lines, self._outbox = self._outbox, []
                    await self._transport.send(b"".join(lines))
                    if self._state is _State.STARTING:
                        _build_usual_models()
                else:
                    self._outbox_filled, self._writer_is_idle = anyio.Event(), True
                    try:
                        await self._outbox_filled.wait()
                    finally:
                        self._writer_is_idle = False
            await self._transport.send_eof()
        except Exception as error:
            # Most likely the CLI has exited. The reader can then say why, and cancels this wait.
            await anyio.sleep(2)
            self._fail(CLIConnectionError(f"The CLI no longer takes input: {error!r}"))

    async def _read(self) -> Exception:
        """Read until the end, and return the reason for it."""
        framer = Framer(self._options.max_buffer_size)
        if type(self._transport) is ProcessTransport:
            self._transport.set_shortcut(partial(weakly(self._feed), framer))
        try:
            while chunk := await self._transport.receive():
                self._feed(framer, chunk)
            raise ProcessError(None)
        except ProcessError as error:
            with suppress(ClaudeAgentError):
                self._feed(framer, b"\n")  # The last line may lack its end.
            return self.backend.explain(ProcessError(error.exit_code, self._redact(error.stderr)))
        except ClaudeAgentError as error:
            return error
        except Exception as error:
            failure = CLIConnectionError(f"The transport failed: {error!r}")
            failure.__cause__ = error
            return failure

    def _feed(self, framer: Framer, chunk: bytes) -> None:
        receive = self.backend.receive
        try:
            for frame, size in framer.feed(chunk):
                self._frame_size = size
                receive(frame)
        except ClaudeAgentError:
            raise
        except Exception as error:
            log.exception("A frame from the CLI could not be handled")
            raise MessageParseError(f"A frame could not be handled: {error!r}") from error

    def _fail(self, error: Exception) -> None:
        if self._error is None:
            self._error = error
            self._greeted.set()
            for pending in self._pending.values():
                pending.settled.set()
            if self._state is _State.SERVING:
                self._on_failure(error)

    @cached_property
    def _model_keys(self) -> list[str]:
        return model_keys_of(self._options, self._env)

    def _redact(self, text: str) -> str:
        endpoint = self.backend.setup.endpoint
        ours = [endpoint.secret] if endpoint else []
        return redact(text, [*secrets_of(self._options, self._env), *ours])


def _build_usual_models() -> None:
    """Pydantic builds a model at its first use. While the CLI is starting, that delays nothing."""
    from .._types.init_message import InitMessage

    messages = (InitMessage, AssistantMessage, UserMessage, ResultMessage)
    for model in (*messages, TextBlock, ToolUseBlock, ToolResultBlock):
        validator_of(model)


def _failure_in(report: Report) -> object:
    """The part of a report, if any, that tells of a failure of the model's API."""
    if type(report) is Transcribed:
        return list(report.failures)
    message = report.message if type(report) is Unasked else report
    if type(message) is ResultMessage:
        return message if message.is_error else None
    if type(message) is AssistantMessage:
        return message if message.error else None
    return message if type(message) is APIRetryMessage else None


def _timed_out(name: str, seconds: float) -> TimeoutError:
    return TimeoutError(
        f"The CLI did not answer {name} within {seconds:g} s. "
        "If it is merely slow, raise Options.control_timeout."
    )
