"""A conversation on a terminal: what is said on one screen, and what is done on another."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from rich.console import Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from .._rules.names import OUTPUT_TOOL, PLAN_TOOL, QUESTION_TOOL
from .._types.blocks import ToolResultBlock, ToolUseBlock
from .._types.messages import APIRetryMessage, AssistantMessage, Message, UserMessage
from .diffs import change_of, text_at
from .markdown import render
from .prose import Prose
from .screen import Screen, styled
from .story import Call, Passage, Story, without_chatter
from .text import count, inert, one_line, pretty, subject, without_hook_label

_RESULT_LINES = 3
_DIFF_ROWS = 24
_LAUNCHED = "Async agent launched"
"""The start of a result that is all instructions to the model."""


def retrying(retry: APIRetryMessage) -> str:
    cause = f"answered {retry.error_status}" if retry.error_status else "failed"
    return f"The model's API {cause}; retry {retry.attempt} of {retry.max_retries}"


class Transcript:
    def __init__(self, said: Screen, done: Screen, cwd: str, *, full: bool = False) -> None:
        self.calls: dict[str, ToolUseBlock] = {}
        """Those that have been shown, by id."""
        self.done = done
        self._said = said
        self._prose = Prose(said, before_output=self.rest)
        self._cwd = os.path.join(cwd, "")
        self._full = full
        self._unanswered: set[str] = set()
        self._nested: set[str | None] = set()
        self._asked_about: set[str | None] = set()
        self._last = ""
        """What was shown last: "text", the id of a call, or something else."""
        self._live: Live | None = None
        self._spinner = Spinner("dots", styled(("working", "dim")), style="cyan")

    def prompt(self, text: str) -> None:
        self.begin("prompt")
        for line in text.strip().split("\n"):
            for part in self._broken(line.removesuffix("\r"), margin=2):
                self.done.wrapped(("▌ ", "cyan"), (part, "bold"))

    def text(self, text: str) -> None:
        """Add to what the agent is saying."""
        if self._last != "text":
            self.begin("text")
        self._prose.write(text)

    def preview(self, rows: int) -> list[Text]:
        """The end of what the agent is saying, which a terminal has yet to be given."""
        return self._prose.preview(max(rows, 1))

    def retract(self) -> None:
        """What the agent has been saying is void."""
        if self._last != "text":
            return
        if self._prose.retract():
            self.notice("The reply above broke off.")
        else:
            self._last = ""  # The blank line before it serves for whatever comes next.

    def end_text(self) -> None:
        if self._last == "text":
            self.rest()
            self._prose.end_line()
            self._last = "said"

    def notice(self, text: str) -> None:
        self.begin("notice")
        self.done.flowed((f"! {text}", "yellow"))

    def note(self, text: str) -> None:
        self.begin("note")
        self.done.flowed((text, "dim"))

    def message(self, message: Message) -> bool:
        """Show all of a message but its text. Returns whether it is of a kind that is shown."""
        nested = message.parent_tool_use_id is not None
        match message:
            case AssistantMessage():
                if not nested:
                    self.end_text()
                for call in message.tool_uses:
                    if call.name != OUTPUT_TOOL:
                        self.call(call, nested=nested)
            case UserMessage():
                for result in message.tool_results:
                    if result.tool_use_id in self.calls:
                        self.result(result, nested=nested)
            case APIRetryMessage():
                self.notice(retrying(message))
            case _:
                return False
        return True

    def story(self, story: Story) -> None:
        """Show a saved conversation."""
        for item in without_chatter(story) if self.done.is_terminal else story:
            match item:
                case Call():
                    self.call(item.use)
                    if item.result is not None:
                        self.result(item.result)
                case Passage(kind="prompt"):
                    self.prompt(item.text)
                case Passage(kind="answer"):
                    self.text(item.text)
                    self.end_text()
                case Passage() if item.kind == "note" or self._full:
                    self.begin(item.kind)
                    self.done.wrapped((item.text, "dim italic"))

    def call(self, call: ToolUseBlock, *, nested: bool = False) -> None:
        self.begin(call.id, gap=self._last not in self._unanswered)
        self.calls[call.id] = call
        self._unanswered.add(call.id)
        if nested:
            self._nested.add(call.id)
        self.done.clipped(
            "    " * nested, ("● ", "cyan"), (call.name, "bold"), "  ", self._about(call)
        )

    def request(self, name: str, arguments: Mapping[str, Any], call_id: str | None) -> None:
        """Show a call that waits for approval. Nothing that is to be approved may be left out."""
        self.end_text()
        self.rest()
        self._asked_about.add(call_id)
        margin = 6 if call_id in self._nested else 2
        replaced = text_at(arguments.get("file_path"), self._cwd) if name == "Write" else ""
        drawn: list[RenderableType] = []
        drawn_fields: tuple[str, ...] = ()
        if change := change_of(name, arguments, replaced):
            drawn, drawn_fields = [Text(), change.table()], change.fields
        elif name == PLAN_TOOL and isinstance(plan := arguments.get("plan"), str):
            lines = render(inert(plan), self.done, width=self.done.width - margin - 4)
            drawn, drawn_fields = [Text(), *lines], ("plan",)
        fields = Table.grid(padding=(0, 2))
        fields.add_column(style="dim", overflow="fold")
        fields.add_column(overflow="fold")
        for field, value in arguments.items():
            if field in drawn_fields or (change and (field, value) == ("replace_all", False)):
                continue
            if field == "file_path" and isinstance(value, str) and value.startswith(self._cwd):
                value = f"./{value.removeprefix(self._cwd)}"
            fields.add_row(styled(field), styled(pretty(value).removesuffix("\n")))
        body = Group(fields, *drawn)
        title = styled((f"Allow {one_line(name)}?", "bold"))
        self.done.indented(
            Panel.fit(body, title=title, title_align="left", border_style="yellow"), margin
        )

    def result(self, result: ToolResultBlock, *, nested: bool = False) -> None:
        self.rest()
        self._unanswered.discard(result.tool_use_id)
        indent, style = "    " * nested + "  ", "red" if result.is_error else "dim"
        call = self.calls.get(result.tool_use_id)
        if call and self._last != call.id:
            self.begin(call.id)  # Other calls have come between, so say whose result this is.
            self.done.clipped(indent[2:], (f"○ {call.name}  {self._about(call)}", "dim"))
        is_drawn = self.done.is_terminal and not result.is_error
        if call and is_drawn and (change := change_of(call.name, call.input)):
            summary = change.summary
            if call.name == "Write":  # What it wrote over is no longer known.
                summary = f"{count(len(change.rows), 'line')} written"
            self.done.clipped(indent, (f"└ {summary}", "dim"))
            if call.id not in self._asked_about:
                table = change.table(None if self._full else _DIFF_ROWS)
                self.done.indented(table, len(indent) + 2)
            return
        text = without_hook_label(result.text) if result.is_error else result.text
        lines = inert(text).replace(self._cwd, "").strip("\n").split("\n")
        if lines[0].startswith(_LAUNCHED) and not self._full:
            lines = ["running in the background"]
        shown = lines if self._full or len(lines) <= _RESULT_LINES + 1 else lines[:_RESULT_LINES]
        hidden = len(lines) - len(shown)
        if result.is_error and self.done.is_terminal:
            error = re.sub("</?tool_use_error>", "", "\n".join(shown))
            shown = self._broken(error, margin=len(indent) + 2)
        show = self.done.wrapped if self._full or result.is_error else self.done.clipped
        for number, line in enumerate(shown):
            lead = "  " if number else "└ "
            show(indent, (lead, "dim"), (line if any(lines) else "(no text)", style))
        if hidden:
            self.done.clipped(indent, (f"  … {count(hidden, 'more line')}", "dim"))

    def check(self, command: str) -> None:
        """Show that the command of `--check` has started."""
        self.begin("check")
        self.done.clipped(("● ", "cyan"), ("Check", "bold"), "  ", one_line(command))

    def check_result(self, failure: str | None) -> None:
        """Test runners sum up last, so it is the end of a failure that is shown."""
        self.rest()
        if failure is None:
            self.done.clipped("  ", ("└ passed", "dim"))
            return
        self.done.clipped("  ", ("└ ", "dim"), ("failed", "red"))
        for line in [line for line in failure.split("\n") if line.strip()][-_RESULT_LINES:]:
            self.done.clipped("    ", (line, "dim"))

    def begin(self, what: str, *, gap: bool = True) -> None:
        """Start something new, by default after a blank line."""
        self.rest()
        self._prose.end_line()
        if self._last and gap:
            self.done.print()
        self._last = what

    def wait(self) -> None:
        """Show the unfinished text, or else that work goes on, until the next output."""
        has_preview = self._last == "text" and self._said.is_interactive
        screen = self._said if has_preview else self.done
        if screen.is_interactive and self._live is None and not self._prose.in_line:
            self._live = Live(
                console=screen,
                get_renderable=self._activity,
                refresh_per_second=10,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start(refresh=True)

    def rest(self) -> None:
        if self._live is not None:
            self._live.stop()
            self._live = None

    def _activity(self) -> RenderableType:
        if self._said.is_interactive and (lines := self.preview(self._said.height - 2)):
            return Text("\n", no_wrap=True, overflow="crop").join(lines)
        return self._spinner

    def _broken(self, text: str, margin: int) -> list[str]:
        """As lines that fit beside a margin. A pipe gets it whole."""
        if not self.done.is_terminal:
            return [text]
        lines = styled(text).wrap(self.done, max(self.done.width - margin, 2))
        return [line.plain for line in lines]

    def _about(self, call: ToolUseBlock) -> str:
        if call.name == QUESTION_TOOL and self.done.is_terminal:
            match call.input:
                case {"questions": [{"question": str(question)}, *_]}:
                    return one_line(question)
        if call.name == PLAN_TOOL and self.done.is_terminal:
            return ""
        return subject(call.input, self._cwd)
