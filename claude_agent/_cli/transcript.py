"""A conversation on a terminal: what is said on one screen, and what is done on another."""

from __future__ import annotations

import os

from rich.live import Live
from rich.spinner import Spinner

from .._types.blocks import ToolResultBlock, ToolUseBlock
from .prose import Prose
from .screen import Screen, styled
from .text import count, inert, subject

_RESULT_LINES = 3
_LAUNCHED = "Async agent launched"
"""The start of a result that is all instructions to the model."""


class Transcript:
    def __init__(self, said: Screen, done: Screen, cwd: str, *, full: bool = False) -> None:
        self.calls: dict[str, ToolUseBlock] = {}
        """Those that have been shown, by id."""
        self.done = done
        self._prose = Prose(said)
        self._cwd = os.path.join(cwd, "")
        self._full = full
        self._unanswered: set[str] = set()
        self._last = ""
        """What was shown last: "text", the id of a call, or something else."""
        self._spinner: Live | None = None

    def prompt(self, text: str) -> None:
        self.begin("prompt")
        for line in text.strip().split("\n"):
            self.done.wrapped(("▌ ", "cyan"), (line.removesuffix("\r"), "bold"))

    def text(self, text: str) -> None:
        """Add to what the agent is saying."""
        if self._last != "text":
            self.begin("text")
        self.rest()
        self._prose.write(text)

    def end_text(self) -> None:
        if self._last == "text":
            self._prose.end_line()
            self._last = "said"

    def call(self, call: ToolUseBlock, *, nested: bool = False) -> None:
        self.begin(call.id, gap=self._last not in self._unanswered)
        self.calls[call.id] = call
        self._unanswered.add(call.id)
        self.done.clipped(
            "    " * nested, ("● ", "cyan"), (call.name, "bold"), "  ", self._about(call)
        )

    def result(self, result: ToolResultBlock, *, nested: bool = False) -> None:
        self.rest()
        self._unanswered.discard(result.tool_use_id)
        indent, style = "    " * nested + "  ", "red" if result.is_error else "dim"
        if self._last != result.tool_use_id and (call := self.calls.get(result.tool_use_id)):
            self.begin(call.id)  # Other calls have come between, so say whose result this is.
            self.done.clipped(indent[2:], (f"○ {call.name}  {self._about(call)}", "dim"))
        lines = inert(result.text).replace(self._cwd, "").strip("\n").split("\n")
        if lines[0].startswith(_LAUNCHED) and not self._full:
            lines = ["running in the background"]
        shown = lines if self._full or len(lines) <= _RESULT_LINES + 1 else lines[:_RESULT_LINES]
        show = self.done.wrapped if self._full or result.is_error else self.done.clipped
        for number, line in enumerate(shown):
            lead = "  " if number else "└ "
            show(indent, (lead, "dim"), (line if any(lines) else "(no text)", style))
        if hidden := len(lines) - len(shown):
            self.done.clipped(indent, (f"  … {count(hidden, 'more line')}", "dim"))

    def begin(self, what: str, *, gap: bool = True) -> None:
        """Start something new, by default after a blank line."""
        self.rest()
        self._prose.end_line()
        if self._last and gap:
            self.done.print()
        self._last = what

    def wait(self) -> None:
        """Show that work goes on, until the next output."""
        if self.done.is_interactive and self._spinner is None and not self._prose.in_line:
            self._spinner = Live(
                Spinner("dots", styled(("working", "dim")), style="cyan"),
                console=self.done,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._spinner.start()

    def rest(self) -> None:
        if self._spinner is not None:
            self._spinner.stop()
            self._spinner = None

    def _about(self, call: ToolUseBlock) -> str:
        return subject(call.input, self._cwd)
