"""Makes commands take turns with the other calls of a reply.

Codex would have them all judged at once, and then run them side by side. But a call may rest on
the one before it, and so may the verdict on it: that one can make a link.

Codex does not say when it leaves a long command running and moves on. So the call behind one waits
only for as long as Codex itself does by default.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..._protocol.requests import Timer
from ..common.flows import Flow, Flows, Unanswered

_PATIENCE = 10.0


class _Waiting(NamedTuple):
    call_id: str
    is_command: bool
    go: Callable[[], None]


class Order:
    def __init__(self, flows: Flows) -> None:
        self._flows = flows
        self.waiting: list[_Waiting] = []
        self._ahead: dict[str, bool] = {}
        """For each call that has had its turn and is not done, whether it is a command."""
        self._untimed: set[str] = set()
        """Those of them that have been allowed, and that nothing has waited for yet."""

    def enter(self, call_id: str, go: Callable[[], None], *, is_command: bool) -> None:
        self.waiting.append(_Waiting(call_id, is_command, go))
        self._advance()

    def note_allowed(self, call_id: str) -> None:
        """From now on its time runs. While a person thinks about it, there is no limit."""
        if call_id in self._ahead:
            self._untimed.add(call_id)
            self._advance()

    def leave(self, call_id: str) -> None:
        if self._ahead.pop(call_id, None) is not None:
            self._untimed.discard(call_id)
            self._flows.withdraw(("timer", call_id))
            self._advance()

    def clear(self) -> None:
        """Nothing that has begun holds up a later call, and nothing that waits is started."""
        self.waiting.clear()
        for call_id in list(self._ahead):
            self.leave(call_id)

    def _advance(self) -> None:
        while self.waiting:
            first = self.waiting[0]
            if any(is_command or first.is_command for is_command in self._ahead.values()):
                while self._untimed:
                    call_id = self._untimed.pop()
                    self._flows.start(self._time(call_id), ("timer", call_id))
                return
            self._ahead[self.waiting.pop(0).call_id] = first.is_command
            first.go()

    def _time(self, call_id: str) -> Flow[None]:
        try:
            yield Timer(id=self._flows.new_id(), tool_use_id=call_id, seconds=_PATIENCE)
        except Unanswered:
            return
        self.leave(call_id)
