"""Serves a model's API on loopback, from threads, so it works under any event loop or none."""

from __future__ import annotations

import json
import re
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from . import _anthropic
from ._request import ModelRequest
from ._script import Delay, HttpError, Part, Pause, Text, Usage


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, reply: Callable[[ModelRequest], list[Part]]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reply = reply
        self.stopping = threading.Event()
        self.pauses: set[Pause] = set()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def server_bind(self) -> None:
        # The base class would look up the host's name, which can take seconds.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def stop(self) -> None:
        self.stopping.set()
        for pause in list(self.pauses):
            pause.release()
        socket.create_connection(("127.0.0.1", self.server_port)).close()  # Wakes the thread.
        self._thread.join()
        self.server_close()

    def _serve(self) -> None:
        while not self.stopping.is_set():
            self.handle_request()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # The CLI hangs up when it is interrupted.
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Print nothing."""

    def do_GET(self) -> None:
        self._send_json(404, _anthropic.error(HttpError(404, "Only the model is scripted.")))

    do_HEAD = do_GET

    def do_POST(self) -> None:
        length = int(self.headers.get("content-length", 0))
        if len(data := self.rfile.read(length)) < length:
            return
        path = self.path.partition("?")[0]
        if path.endswith("/count_tokens"):
            self._send_json(200, {"input_tokens": length // 4})
        elif path.endswith("/messages"):
            headers = {name.lower(): value for name, value in self.headers.items()}
            self._answer(ModelRequest(self.path, headers, json.loads(data)))
        else:
            self.do_GET()

    def _answer(self, request: ModelRequest) -> None:
        parts = self.server.reply(request)
        usage = next((part for part in parts if isinstance(part, Usage)), Usage())
        blocks = self._play(parts)
        if failure := next((part for part in parts if isinstance(part, HttpError)), None):
            list(blocks)
            self._send_json(failure.status, _anthropic.error(failure), failure.retry_after)
        elif not request.body.get("stream"):
            self._send_json(200, _anthropic.whole(request, blocks, usage))
        else:
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            for event in _anthropic.stream(request, blocks, usage):
                self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def _play(self, parts: list[Part]) -> Iterator[_anthropic.Block]:
        """Yield the blocks of a reply, waiting where it says to."""
        for part in parts:
            match part:
                case str():
                    yield Text(*re.findall(r"\S+\s*|\s+", part))
                case Delay():
                    self.server.stopping.wait(part.seconds)
                case Pause():
                    self.server.pauses.add(part)
                    part._reached.set()
                    if not self.server.stopping.is_set():
                        part._released.wait()
                case Usage() | HttpError():
                    pass
                case _:
                    yield part

    def _send_json(self, status: int, body: object, retry_after: float | None = None) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        if retry_after is not None:
            self.send_header("retry-after", f"{retry_after:g}")
        self.end_headers()
        self.wfile.write(data)
