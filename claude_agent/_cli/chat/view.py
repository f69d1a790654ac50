"""A turn's events as a transcript, and the rows that say what is going on."""

from __future__ import annotations

import time
from collections import deque

from rich.spinner import Spinner
from rich.text import Text

from ..._types.blocks import ToolResultBlock, ToolUseBlock
from ..._types.messages import APIRetryMessage
from ...events import Event, TextEvent, ThinkingEvent, ToolFinishedEvent
from ..screen import styled
from ..text import one_line
from ..transcript import Transcript, retrying

_PAUSE = 1.0
"""The seconds without text after which a reply counts as written."""


class TurnView:
    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        self.is_stopping = False
        self.has_spoken = False
        self.calls = 0
        self._began = time.monotonic()
        self._doing = ""
        self._message_id: str | None = None
        self._steers: list[str] = []
        """They wait for a pause, where the model reads them, so as not to cut a reply in two."""
        self._held: deque[Event] = deque()
        """For the same reason, what a subagent does waits while the agent is writing."""
        self._last_text = 0.0
        self._results: dict[str | None, str] = {}
        self._spinner = Spinner("dots", style="cyan")

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def begin(self) -> None:
        self.is_stopping, self.has_spoken, self.calls = False, False, 0
        self._began, self._doing = time.monotonic(), "working"

    def end(self) -> None:
        self.transcript.end_text()
        self._show_steers()

    def show_as_result(self, call_id: str | None, text: str) -> None:
        """Show this in place of what the call tells the model."""
        self._results[call_id] = text

    def show(self, event: Event) -> None:
        is_main = event.parent_tool_use_id is None
        if is_main and event.type == "text":
            if event.message_id != self._message_id:
                self._last_text = 0.0
                self.catch_up()
            self._last_text = time.monotonic()
            self._show(event)
            return
        if event.type == "steered":
            self._steers.append(event.text)
            return
        self._held.append(event)
        if is_main or event.type in ("approval_asked", "question_asked"):
            self._last_text = 0.0
        self.catch_up()

    def catch_up(self) -> None:
        """Show the events that were held, unless the agent is still writing."""
        while self._held and time.monotonic() - self._last_text > _PAUSE:
            self._show(self._held.popleft())

    def _show(self, event: Event) -> None:
        nested = event.parent_tool_use_id is not None
        match event.type:
            case "text" | "thinking" if not nested:
                self._say(event)
            case "retracted" if not nested and event.message_id == self._message_id:
                self.transcript.retract()
            case "tool_started":
                self._show_steers()
                use = ToolUseBlock(
                    id=event.tool_use_id, name=event.tool_name, input=event.tool_input
                )
                self.transcript.call(use, nested=nested)
                self.calls += 1
                self._doing = f"running {event.tool_name}"
            case "tool_progress":
                self._doing = f"{event.tool_name}: {event.text}"
            case "tool_finished":
                self.transcript.result(self._result(event), nested=nested)
                self._doing = "working"

    def show_retry(self, retry: APIRetryMessage) -> None:
        self._doing = retrying(retry)

    def rows(self, most: int) -> list[Text]:
        doing = "stopping" if self.is_stopping else one_line(self._doing)
        self._spinner.update(text=styled((f"{doing} · {self.seconds:.0f} s", "dim")))
        spinner = self._spinner.render(time.monotonic())
        assert isinstance(spinner, Text)
        steers = [styled(("▌ ", "cyan"), (one_line(text), "dim")) for text in self._steers]
        below = [Text(), spinner, *steers]
        return [*self.transcript.preview(most - len(below)), *below][-most:]

    def _say(self, event: TextEvent | ThinkingEvent) -> None:
        if event.message_id != self._message_id:
            self._message_id = event.message_id
            self.end()
        self._doing = "thinking" if event.type == "thinking" else "working"
        if event.type == "text":
            self.has_spoken = True
            self.transcript.text(event.text)

    def _result(self, event: ToolFinishedEvent) -> ToolResultBlock:
        text = self._results.pop(event.tool_use_id, event.text)
        if event.is_error and self.is_stopping:  # The CLI's text is advice for the model.
            text = "stopped"
        return ToolResultBlock(tool_use_id=event.tool_use_id, content=text, is_error=event.is_error)

    def _show_steers(self) -> None:
        for text in self._steers:
            self.transcript.prompt(text)
        self._steers.clear()
