"""Lets a backend ask the session several things in a row, in code that reads from top to bottom.

A backend cannot await. So a flow is a generator: it yields a request, and is resumed with the
answer. If the request is declined or withdrawn, `Unanswered` is raised where it yielded.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Generator
from typing import Any, NamedTuple, TypeAlias, TypeVar

from ..._protocol.reports import Report, Withdrawn
from ..._protocol.requests import Answer, Request
from ..._protocol.verdicts import STOPPED

T = TypeVar("T")
Flow: TypeAlias = Generator[Request, Any, T]


class Unanswered(Exception):
    """The text says why, in words that the model may read."""


class _Waiting(NamedTuple):
    flow: Flow[None]
    key: object


class Flows:
    """The flows of one process. Each must catch `Unanswered`, and then ask nothing more."""

    def __init__(self, emit: Callable[[Report], None]) -> None:
        self._emit = emit
        self._ids = itertools.count(1)
        self._waiting: dict[str, _Waiting] = {}

    def new_id(self) -> str:
        """An id for a request."""
        return f"flow-{next(self._ids)}"

    def start(self, flow: Flow[None], key: object = None) -> None:
        """Run a flow as far as its first request. `key` is what `withdraw` knows it by."""
        self._advance(_Waiting(flow, key), None)

    def answer(self, request: Request, answer: Answer) -> None:
        if waiting := self._waiting.pop(request.id, None):
            self._advance(waiting, answer)

    def decline(self, request: Request, error: str) -> None:
        if waiting := self._waiting.pop(request.id, None):
            self._advance(waiting, Unanswered(error))

    def withdraw(self, key: object = None) -> None:
        """End the flows that have this key, or all of them, since the CLI waits no longer."""
        for request_id, waiting in list(self._waiting.items()):
            if (key is None or waiting.key == key) and request_id in self._waiting:
                del self._waiting[request_id]
                self._emit(Withdrawn(request_id))
                self._advance(waiting, Unanswered(STOPPED))

    def _advance(self, waiting: _Waiting, answer: Answer | Unanswered | None) -> None:
        flow = waiting.flow
        try:
            request = flow.throw(answer) if isinstance(answer, Unanswered) else flow.send(answer)
        except StopIteration:
            return
        self._waiting[request.id] = waiting
        self._emit(request)
