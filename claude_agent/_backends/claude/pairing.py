"""Works out when Claude Code takes up each prompt, so that no other turn is taken for it.

Newer versions say so in lifecycle frames. On older ones, a prompt starts with the next frame,
unless the CLI may be running a turn of its own; then only the prompt's echo is trusted.
"""

from __future__ import annotations

from collections.abc import Callable

from ..._base.json import JsonObject, listing
from ..._protocol.backend import PromptKind
from ..._protocol.reports import Dropped, Report, Started


class Pairing:
    def __init__(self, emit: Callable[[Report], None]) -> None:
        self._emit = emit
        self.waiting: dict[str, PromptKind] = {}
        """Prompts that have been sent, and not yet taken up."""
        self.may_wake = False
        """Whether the CLI has had cause to begin turns by itself."""
        self._current: set[str] = set()
        self._exact = False
        """Whether this CLI sends lifecycle frames, so that nothing need be guessed."""
        self._running = False

    def on_lifecycle(self, frame: JsonObject) -> None:
        self._exact = True
        prompt_id, state = str(frame.get("command_uuid")), frame.get("state")
        if state == "started":
            self._start(prompt_id)
        elif state == "cancelled" and self.waiting.pop(prompt_id, None):
            self._emit(Dropped(prompt_id))

    def on_echo(self, frame: JsonObject) -> bool:
        """Return whether this replayed message is a prompt of ours."""
        prompt_id = str(frame.get("uuid"))
        self._start(prompt_id)
        return prompt_id in self._current

    def on_output(self, *, opens_turn: bool = False) -> None:
        if self.waiting and not self._exact and not self._running:
            prompt_id, kind = next(iter(self.waiting.items()))
            if not self.may_wake or kind == "command":  # A command may have no echo.
                self._start(prompt_id)
        self._running |= opens_turn

    def on_result(self, frame: JsonObject) -> bool:
        """Return whether this result may answer a prompt of ours."""
        named = listing(frame.get("user_message_uuids")) or [frame.get("user_message_uuid")]
        answered = {prompt_id for prompt_id in named if isinstance(prompt_id, str)}
        for prompt_id in answered:
            self._start(prompt_id)
        if not answered and not frame.get("origin"):
            if frame.get("num_turns") == 0 and self.waiting and not self._exact:
                self._start(next(iter(self.waiting)))  # A hook blocked it before its echo.
            self.on_output()
        elif self._current and not self._exact and answered.isdisjoint(self._current):
            return False
        self._current.clear()
        self._running = False
        return True

    def _start(self, prompt_id: str) -> None:
        if self.waiting.pop(prompt_id, None):
            self._running = True
            self._current.add(prompt_id)
            self._emit(Started(prompt_id))
