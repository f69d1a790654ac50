"""Our side of a JSON-RPC conversation in which both sides make requests."""

from __future__ import annotations

import itertools
from collections.abc import Callable

from .._base.json import JsonObject, mapping

Then = Callable[[JsonObject, JsonObject | None], None]
"""Takes a response's `result`, and its `error` if it has one."""


class Peer:
    def __init__(self, send: Callable[[JsonObject], None]) -> None:
        self._send = send
        self._ids = itertools.count(1)
        self._awaited: dict[object, Then] = {}

    def call(self, method: str, params: JsonObject, then: Then | None = None) -> None:
        call_id = next(self._ids)
        self._send({"jsonrpc": "2.0", "id": call_id, "method": method, "params": params})
        if then is not None:
            self._awaited[call_id] = then

    def notify(self, method: str, params: JsonObject) -> None:
        self._send({"jsonrpc": "2.0", "method": method, "params": params})

    def respond(self, request_id: object, result: JsonObject) -> None:
        self._send({"jsonrpc": "2.0", "id": request_id, "result": result})

    def refuse(self, request_id: object, code: int, message: str) -> None:
        error = {"code": code, "message": message}
        self._send({"jsonrpc": "2.0", "id": request_id, "error": error})

    def takes_response(self, frame: JsonObject) -> bool:
        """If this is a response, give it to whoever awaits it, and return true."""
        call_id = frame.get("id")
        if "method" in frame or not isinstance(call_id, int):
            return False
        if then := self._awaited.pop(call_id, None):
            error = None if frame.get("error") is None else mapping(frame["error"])
            then(mapping(frame.get("result")), error)
        return True
