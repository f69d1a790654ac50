"""Serves the loopback MCP endpoint that `_protocol/endpoint.py` describes.

It wraps the transport of one process. Any user of the machine can connect to a loopback port, so
nothing is read past the headers of a request that lacks the secret.

Each request is answered as an event stream, whose headers go out at once and which has a comment
now and then. HTTP clients give up on a silent server in minutes, and a person may take hours.
"""

from __future__ import annotations

import itertools
import secrets
import socket
from collections import deque
from contextlib import suppress
from functools import partial
from typing import cast
from urllib.parse import unquote

import anyio
import h11
from anyio.abc import SocketListener, SocketStream, TaskGroup

from .._base.background import in_background
from .._base.errors import CLIConnectionError, JSONDecodeError
from .._base.json import JsonObject, loads, mapping
from .._process.transport import Transport
from .._protocol.endpoint import KEY, Address, Posted
from .._protocol.framing import encode
from .._types.launch import Launch

_HEADERS_LIMIT = 10.0
"""Seconds for a client to show the secret."""
_COMMENT_EVERY = 5.0
_OUR_FRAME = f'{{"{KEY}":'.encode()
_BROKEN = (anyio.BrokenResourceError, anyio.EndOfStream, h11.RemoteProtocolError, OSError)


class _Refused(Exception):
    def __init__(self, status: int) -> None:
        self.status = status


class _Call:
    """A request that the backend has yet to answer."""

    def __init__(self) -> None:
        self.settled = anyio.Event()
        self.response: JsonObject | None = None


class EndpointTransport:
    """`limit` is the most bytes in one request. The port is taken here, to be put in the launch."""

    def __init__(self, inner: Transport, tasks: TaskGroup, limit: int) -> None:
        try:
            self._socket = socket.create_server(("127.0.0.1", 0))
        except OSError as error:
            raise CLIConnectionError(f"No loopback port could be opened: {error}") from error
        self.address = Address(self._socket.getsockname()[1], secrets.token_urlsafe(32))
        self._inner = inner
        self._tasks = tasks
        self._limit = limit
        self._serving = anyio.CancelScope()
        self._stopped: anyio.Event | None = None
        self._ids = itertools.count(1)
        self._calls: dict[str, _Call] = {}
        self._output: deque[bytes | Exception] = deque()
        self._arrived = anyio.Event()
        self._is_mid_line = False
        """Whether the CLI's output so far ends within a line, where no frame of ours can go."""
        self._kept_back: list[bytes] = []

    # The transport.

    async def connect(self, launch: Launch) -> None:
        await self._inner.connect(launch)
        self._stopped = anyio.Event()
        self._tasks.start_soon(self._serve, self._stopped)

    async def send(self, data: bytes) -> None:
        for_cli = []
        for line in data.splitlines(keepends=True):  # `encode` escapes every other line break.
            if not line.startswith(_OUR_FRAME):
                for_cli.append(line)
                continue
            body = mapping(loads(line)[KEY])
            if call := self._calls.get(body["id"]):
                call.response = body["message"]
                call.settled.set()
        if for_cli:
            await self._inner.send(b"".join(for_cli))

    async def send_eof(self) -> None:
        await self._inner.send_eof()

    async def receive(self) -> bytes:
        while not self._output:
            self._arrived = anyio.Event()
            await self._arrived.wait()
        if isinstance(self._output[0], Exception):
            raise cast(Exception, self._output.popleft())  # In a variable, it would make a cycle.
        return cast(bytes, self._output.popleft())

    def release(self) -> None:
        """Give the port back. Only for a transport that is never connected."""
        self._socket.close()

    async def aclose(self) -> None:
        self._serving.cancel()
        try:
            if self._stopped is not None:
                await self._stopped.wait()
            await self._inner.aclose()
        finally:
            self._socket.close()

    async def _serve(self, stopped: anyio.Event) -> None:
        try:
            with self._serving:
                listener = await SocketListener.from_socket(self._socket)
                async with listener, anyio.create_task_group() as clients:
                    clients.start_soon(self._accept, listener, clients)
                    await self._read_cli()
                    clients.cancel_scope.cancel()
        finally:
            stopped.set()

    # One stream of frames, from two sources.

    async def _read_cli(self) -> None:
        try:
            while chunk := await self._inner.receive():
                if self._kept_back and (end := chunk.find(b"\n") + 1):
                    chunk = b"".join((chunk[:end], *self._kept_back, chunk[end:]))
                    self._kept_back.clear()
                self._is_mid_line = not chunk.endswith(b"\n")
                self._put(chunk)
            self._put(b"")
        except Exception as error:
            self._put(error)

    def _pass_on(self, posted: Posted) -> None:
        line = encode(posted.frame())
        if self._is_mid_line:
            self._kept_back.append(line)
        else:
            self._put(line)

    def _put(self, item: bytes | Exception) -> None:
        self._output.append(item)
        self._arrived.set()

    # HTTP. Each connection carries one request.

    async def _accept(self, listener: SocketListener, clients: TaskGroup) -> None:
        while True:
            try:
                clients.start_soon(self._serve_client, await listener.accept())
            except OSError:  # Such as when descriptors have run out. The client is still queued.
                await anyio.sleep(0.1)

    async def _serve_client(self, stream: SocketStream) -> None:
        http = _Http(stream)
        async with stream:
            with suppress(*_BROKEN):
                try:
                    posted = await self._read_request(http)
                except _Refused as refusal:
                    await http.send_status(refusal.status)
                    return
                if {"id", "method"} <= mapping(posted.message).keys():
                    await self._answer(http, posted)
                else:
                    self._pass_on(posted)
                    await http.send_status(202)

    async def _read_request(self, http: _Http) -> Posted:
        request: object = None
        with anyio.move_on_after(_HEADERS_LIMIT):
            request = await http.next_event()
        if not isinstance(request, h11.Request):
            raise _Refused(400)
        shown = dict(request.headers).get(b"authorization", b"")
        if not secrets.compare_digest(shown, self.address.authorization.encode()):
            raise _Refused(403)  # At a 401, an MCP client would begin to log in with OAuth.
        if request.method != b"POST":
            raise _Refused(405)
        body = bytearray()
        while isinstance(event := await http.next_event(), h11.Data):
            body += event.data
            if len(body) > self._limit:
                raise _Refused(413)
        try:
            message = loads(bytes(body))
        except JSONDecodeError:
            raise _Refused(400) from None
        if not isinstance(message, dict):
            raise _Refused(400)
        return Posted(str(next(self._ids)), unquote(request.target[1:]), message)

    async def _answer(self, http: _Http, posted: Posted) -> None:
        call = self._calls[posted.id] = _Call()
        self._pass_on(posted)
        try:
            await http.start_events()
            async with in_background(partial(http.keep_alive, call.settled)):
                await call.settled.wait()
        finally:
            del self._calls[posted.id]
            if call.response is None:
                self._pass_on(posted._replace(message=None))
        if call.response is not None:
            await http.send(h11.Data(b"data: %s\n" % encode(call.response)), h11.EndOfMessage())


class _Http:
    """One connection."""

    def __init__(self, stream: SocketStream) -> None:
        self._stream = stream
        self._state = h11.Connection(h11.SERVER)

    async def next_event(self) -> object:
        while (event := self._state.next_event()) is h11.NEED_DATA:
            self._state.receive_data(await self._stream.receive())
        return event

    async def send(self, *events: h11.Event) -> None:
        await self._stream.send(b"".join(self._state.send(event) or b"" for event in events))

    async def send_status(self, status: int) -> None:
        headers = [("connection", "close"), ("content-length", "0")]
        await self.send(h11.Response(status_code=status, headers=headers), h11.EndOfMessage())

    async def start_events(self) -> None:
        headers = [("connection", "close"), ("content-type", "text/event-stream")]
        await self.send(h11.Response(status_code=200, headers=headers))

    async def keep_alive(self, hung_up: anyio.Event) -> None:
        """Send comments until the client hangs up, and then set the event."""
        with suppress(*_BROKEN):
            while True:
                with anyio.move_on_after(_COMMENT_EVERY):
                    while True:
                        await self._stream.receive()
                with anyio.move_on_after(_COMMENT_EVERY, shield=True):  # Or half might be sent.
                    await self.send(h11.Data(b": waiting\n\n"))
        hung_up.set()
