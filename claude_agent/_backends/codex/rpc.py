"""Lets the backend ask Codex several things in a row, in code that reads from top to bottom.

It is to Codex what a flow is to the session. The generator yields a call and is resumed with its
result, or yields a list of calls, which go out together, and is resumed with a list. To wait
for anything else, it yields a function, which is given the function that resumes it.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from functools import partial
from typing import Any, TypeAlias, TypeVar

from ..._base.json import JsonObject, listing, mapping
from ..._protocol.jsonrpc import Peer

T = TypeVar("T")
Call: TypeAlias = tuple[str, JsonObject]
Wait: TypeAlias = Callable[[Callable[[], None]], None]
Steps: TypeAlias = Generator[Call | list[Call] | Wait, Any, T]


class Refused(Exception):
    """Codex has answered with an error. It is raised where the call was yielded."""


class Rpc(Peer):
    def run(self, steps: Steps[None]) -> None:
        self._advance(steps, None)

    def _advance(self, steps: Steps[None], outcome: object) -> None:
        try:
            wanted = steps.throw(outcome) if isinstance(outcome, Refused) else steps.send(outcome)
        except StopIteration:
            return
        if callable(wanted):
            wanted(partial(self._advance, steps, None))
            return
        calls = wanted if isinstance(wanted, list) else [wanted]
        answers: dict[int, JsonObject | Refused] = {}

        def gather(index: int, result: JsonObject, error: JsonObject | None) -> None:
            answers[index] = result if error is None else Refused(error.get("message"))
            if len(answers) < len(calls):
                return
            ordered = [answer for _, answer in sorted(answers.items())]
            refusal = next((answer for answer in ordered if isinstance(answer, Refused)), None)
            self._advance(steps, refusal or (ordered if calls is wanted else ordered[0]))

        for index, (method, params) in enumerate(calls):
            self.call(method, params, partial(gather, index))
        if not calls:
            self._advance(steps, [])


def rows(result: JsonObject, key: str = "data") -> list[JsonObject]:
    """The objects of a list in a result."""
    return [mapping(row) for row in listing(result.get(key))]
