"""Serves a model's API on loopback, from threads, so it works under any event loop or none."""

from __future__ import annotations

import json
import re
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from . import _anthropic, _gemini, _openai
from ._playback import Playback
from ._request import ModelRequest
from ._script import Delay, HttpError, Part, Pause

# Each has `error`, `whole` and `stream`. The key is the last word of its path.
_FORMATS: dict[str, Any] = {
    "messages": _anthropic,
    "completions": _openai.Chat(),
    "responses": _openai.Responses(),
    "generateContent": _gemini,
    "streamGenerateContent": _gemini,
}
_NEVER_REACHED = 2**30
"""A body length to promise. Without one, a dropped connection looks like the end of the body."""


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
        elif path.endswith(":countTokens"):
            self._send_json(200, {"totalTokens": length // 4})
        elif wire := _FORMATS.get(re.split("[/:]", path)[-1]):
            headers = {name.lower(): value for name, value in self.headers.items()}
            self._answer(ModelRequest(self.path, headers, json.loads(data)), wire)
        else:
            self.do_GET()

    def _answer(self, request: ModelRequest, wire: Any) -> None:
        reply = Playback(self.server.reply(request), self._wait)
        failure = reply.failure
        if request._is_streamed and (failure is None or failure.mid_stream):
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            if reply.reason == "cut":
                self.send_header("content-length", str(_NEVER_REACHED))
            self.end_headers()
            for event in wire.stream(request, reply):
                self.wfile.write(_server_sent(event).encode())
        elif reply.breaks:
            reply.skip()
            if failure is not None:
                self._send_json(failure.status, wire.error(failure), failure.retry_after)
        else:
            self._send_json(200, wire.whole(request, reply))
        if reply.reason == "stall":
            self._wait_for_hang_up()

    def _wait(self, part: Delay | Pause) -> None:
        if isinstance(part, Delay):
            self.server.stopping.wait(part.seconds)
            return
        self.server.pauses.add(part)
        part._reached.set()
        if not self.server.stopping.is_set():
            part._released.wait()

    def _wait_for_hang_up(self) -> None:
        self.connection.settimeout(0.1)  # To notice that the server is stopping.
        while not self.server.stopping.is_set():
            with suppress(TimeoutError):
                if not self.connection.recv(4096):
                    return

    def _send_json(self, status: int, body: object, retry_after: float | None = None) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        if retry_after is not None:
            self.send_header("retry-after", f"{retry_after:g}")
        self.end_headers()
        self.wfile.write(data)


def _server_sent(event: dict[str, Any] | str) -> str:
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
