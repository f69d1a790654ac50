"""One CLI process: a reader, a writer, and our requests that await a reply."""

from __future__ import annotations

import itertools
import tempfile
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from .._backends import dialect_for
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
from .._base.redaction import redact
from .._options.options import Options
from .._options.secrets import secrets_of
from .._process.subprocess_transport import ProcessTransport
from .._process.transport import Transport
from .._protocol.framing import Framer, encode
from .._protocol.reports import Event, Ready, Reply

_CLOSE_LIMIT = 10


class _Pending:
    def __init__(self) -> None:
        self.settled = anyio.Event()
        self.reply: Reply | None = None


class Connection:
    def __init__(
        self,
        options: Options,
        version: str | None,
        transport: Transport,
        on_event: Callable[[Connection, Event, int], None],
        on_failure: Callable[[Exception], None],
    ) -> None:
        self.dialect = dialect_for(options.backend)(options, version, self._send, self._emit)
        self.info: JsonObject = {}
        self._options = options
        self._transport = transport
        self._on_event = on_event
        self._on_failure = on_failure
        self._env: dict[str, str] = {}
        self._error: Exception | None = None
        self._serving = False
        """True from the end of the handshake until closing, when a failure is the session's."""
        self._size = 0
        self._request_ids = itertools.count(1)
        self._pending: dict[str, _Pending] = {}
        self._outbox: list[bytes] = []
        self._to_write = anyio.Event()
        self._writer_idle = False
        self._leaving = False
        self._greeted = anyio.Event()
        self._drained: anyio.Event | None = None
        self._pumps = anyio.CancelScope()
        self._pumps_ended = anyio.Event()
        self._closed = False

    async def open(self, executable: str, env: dict[str, str], tasks: TaskGroup) -> None:
        """Start the CLI and greet it. `aclose` must follow, whatever happens here."""
        scratch = Path(tempfile.gettempdir(), f"claude-agent-{uuid.uuid4().hex}")
        self._env = env
        with anyio.move_on_after(self._options.control_timeout):
            await self._transport.connect(self.dialect.launch(executable, env, scratch))
            self._drained = anyio.Event()
            self.dialect.greet()
            tasks.start_soon(self._pump, self._drained)
            await self._greeted.wait()
            if self._error:
                raise self._error
            self._serving = True
            return
        raise self._timed_out("initialize", self._options.control_timeout)

    def require(self, subtype: str) -> None:
        """The gate that every control request passes before a byte is written."""
        if not self.dialect.capabilities._permits(subtype):
            self.dialect.require(subtype)

    def notify(self, subtype: str, body: JsonObject) -> None:
        """Send a request whose reply does not matter."""
        self.require(subtype)
        self.dialect.request(str(next(self._request_ids)), subtype, body)

    async def request(self, subtype: str, body: JsonObject, timeout: float) -> JsonObject:
        self.require(subtype)
        request_id = str(next(self._request_ids))
        pending = self._pending[request_id] = _Pending()
        try:
            self.dialect.request(request_id, subtype, body)
            with anyio.move_on_after(timeout):
                await pending.settled.wait()
        finally:
            self._pending.pop(request_id, None)
        if (reply := pending.reply) is None:
            raise self._error or self._timed_out(subtype, timeout)
        if reply.unsupported:
            self.dialect.capabilities = self.dialect.capabilities._without([subtype])
            self.require(subtype)
        if reply.error is not None:
            raise ControlError(self._redact(reply.error), subtype=subtype, code=reply.code)
        return reply.body

    async def aclose(self, patience: float) -> None:
        """Have the CLI drop its work, read its last frames for a while, and then end it."""
        if self._closed:
            return
        self._closed, self._serving = True, False
        with anyio.CancelScope(shield=True):
            try:
                if self._drained is not None:
                    if type(self._transport) is ProcessTransport:
                        self._transport.note_descendants()
                    with anyio.move_on_after(patience):
                        self.dialect.leave()
                        self._leaving = True
                        self._to_write.set()
                        await self._drained.wait()
                    self._pumps.cancel()
                    with anyio.move_on_after(1):
                        await self._pumps_ended.wait()
            finally:
                self._pumps.cancel()
                self._fail(AbortError("The session was closed before the CLI answered."))
                with anyio.move_on_after(_CLOSE_LIMIT):
                    await self._transport.aclose()

    def _send(self, frame: JsonObject) -> None:
        line = encode(frame)
        if self._leaving:
            return
        if self._writer_idle and not self._outbox and type(self._transport) is ProcessTransport:
            line = self._transport.send_now(line)  # Nearly always whole, so no task need wake.
        if line:
            self._outbox.append(line)
            self._to_write.set()

    def _emit(self, event: Event) -> None:
        if type(event) is Reply:
            # One that comes twice, or late, finds nobody waiting.
            if pending := self._pending.pop(event.request_id, None):
                pending.reply = event
                pending.settled.set()
        elif type(event) is Ready:
            self.info = event.info
            self._greeted.set()
        else:
            self._on_event(self, event, self._size)

    async def _pump(self, drained: anyio.Event) -> None:
        try:
            with self._pumps:
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._write)
                    self._fail(await self._read())
                    tasks.cancel_scope.cancel()
        finally:
            drained.set()
            self._pumps_ended.set()

    async def _write(self) -> None:
        """The only writer that waits, so that a caller's cancellation can never tear a line."""
        try:
            while self._outbox or not self._leaving:
                if self._outbox:
                    lines, self._outbox = self._outbox, []
                    await self._transport.send(b"".join(lines))
                else:
                    self._to_write, self._writer_idle = anyio.Event(), True
                    try:
                        await self._to_write.wait()
                    finally:
                        self._writer_idle = False
            await self._transport.send_eof()
        except Exception as error:
            await anyio.sleep(2)  # If the CLI has exited, the reader can say more about why.
            self._fail(CLIConnectionError(f"The CLI no longer takes input: {error!r}"))

    async def _read(self) -> Exception:
        """Read until the end, and return the reason for it."""
        framer = Framer(self._options.max_buffer_size)
        try:
            while chunk := await self._transport.receive():
                self._feed(framer, chunk)
            raise ProcessError(None)
        except ProcessError as error:
            with suppress(ClaudeAgentError):
                self._feed(framer, b"\n")
            return self.dialect.explain(ProcessError(error.exit_code, self._redact(error.stderr)))
        except ClaudeAgentError as error:
            return error
        except Exception as error:
            return _caused(CLIConnectionError(f"The transport failed: {error!r}"), error)

    def _feed(self, framer: Framer, chunk: bytes) -> None:
        receive = self.dialect.receive
        try:
            for frame, self._size in framer.feed(chunk):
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
            if self._serving:
                self._on_failure(error)

    def _redact(self, text: str) -> str:
        return redact(text, secrets_of(self._options, self._env))

    @staticmethod
    def _timed_out(subtype: str, seconds: float) -> TimeoutError:
        return TimeoutError(
            f"The CLI did not answer {subtype} within {seconds:g} s. "
            "If it is merely slow, raise Options.control_timeout."
        )


def _caused(error: Exception, cause: Exception) -> Exception:
    error.__cause__ = cause
    return error
