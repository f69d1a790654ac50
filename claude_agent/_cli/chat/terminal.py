"""The terminal of a chat: a few rows at the bottom that are redrawn, and the transcript above.

The transcript is printed once and left to the terminal, so that scrolling, searching and copying
work as they do in a shell. prompt_toolkit's own way to print above a prompt leaves raw mode for a
moment, in which keys would be echoed and Ctrl-C would be a signal. So output is held, and written
just before the next drawing, with the terminal still raw.
"""

from __future__ import annotations

import asyncio
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from typing import Protocol

import anyio
from prompt_toolkit.application import Application
from prompt_toolkit.completion import Completer
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import ANSI
from prompt_toolkit.history import History
from prompt_toolkit.layout import (
    AnyContainer,
    ConditionalContainer,
    Dimension,
    FormattedTextControl,
    HSplit,
    Layout,
    VerticalAlign,
    Window,
)
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.layout.processors import AfterInput, ConditionalProcessor
from prompt_toolkit.output import create_output
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets import SearchToolbar, TextArea
from rich.console import Group
from rich.text import Text

from ..exits import Exit
from ..screen import Screen, lines_of, styled
from .menu import Answer, Menu
from .output import HeldOutput

_INPUT_ROWS = 10
_MENU_ITEMS = 8
_STYLE = Style.from_dict(
    {
        "mark": "ansicyan bold",
        "placeholder": "dim",
        "completion-menu": "bg:default fg:default",
        "completion-menu.completion.current": "bg:default ansicyan bold noreverse",
        "completion-menu.meta.completion": "bg:default fg:default dim",
        "completion-menu.meta.completion.current": "bg:default fg:default nodim",
        "search": "bg:default fg:default",
        "search.current": "bg:default fg:default",
        "scrollbar.background": "bg:default",
        "scrollbar.button": "bg:default",
    }
)


class View(Protocol):
    """What is drawn around the input."""

    def activity(self, rows: int) -> list[Text]:
        """At most this many rows about the work that is going on."""

    def placeholder(self) -> str: ...

    def status(self) -> list[str]:
        """Facts for the last row, the most important first."""


@dataclass
class _Asking:
    menu: Menu
    has_keys: bool
    """False until a message that was being typed as the menu opened is sent or cleared."""
    is_drawn: bool = False
    answer: Answer | None = None
    done: anyio.Event = field(default_factory=anyio.Event)


class Terminal:
    def __init__(self) -> None:
        output = create_output(sys.stdout)
        if isinstance(output, Vt100_Output):
            output.enable_cpr = False  # Nothing here needs to know the cursor's row.
        self.app = Application[Exit](
            output=output,
            style=_STYLE,
            erase_when_done=True,
            min_redraw_interval=0.04,
            before_render=lambda _: self._print_held_output(),
        )
        # Escape is also how Alt and the arrow keys begin, so it is only known after a pause.
        self.app.ttimeoutlen, self.app.timeoutlen = 0.05, 0.1
        self._held = HeldOutput(self.app.invalidate)
        self._stray = HeldOutput(self.app.invalidate)
        self.screen = Screen(terminal=self._held)
        self.hint = ""
        """It takes the place of the status until the input next changes."""
        self._asking: _Asking | None = None
        self._one_menu = anyio.Lock()
        self._print_held_output()

    def lay_out(self, view: View, history: History, completer: Completer) -> None:
        self._view = view
        search = SearchToolbar(backward_search_prompt="search: ", ignore_case=True)
        is_empty = Condition(lambda: not self.input.text)
        placeholder = AfterInput(self._placeholder, style="class:placeholder")
        field = TextArea(
            history=history,
            completer=completer,
            search_field=search,
            height=lambda: Dimension(min=1, max=min(_INPUT_ROWS, self._spare_rows(4))),
            dont_extend_height=True,
            get_line_prefix=lambda line, wrap: [("class:mark", "  " if line or wrap else "> ")],
            input_processors=[ConditionalProcessor(placeholder, is_empty)],
        )
        self.input = field.buffer
        self.input.tempfile_suffix = ".md"
        self.input.on_text_changed += lambda _: self._on_typing()
        is_plain = Condition(lambda: not self.input.complete_state and not self._is_searching)
        rows: list[AnyContainer] = [
            self._window(self._above),
            field,
            search,
            CompletionsMenu(max_height=_MENU_ITEMS),
            ConditionalContainer(self._window(self._below), is_plain),
        ]
        self.app.layout = Layout(HSplit(rows, align=VerticalAlign.TOP), focused_element=field)

    @contextmanager
    def catching_output(self) -> Iterator[None]:
        """Show warnings, logs and what tools print above the input, and as text."""
        try:
            with redirect_stdout(self._stray), redirect_stderr(self._stray):
                yield
        finally:
            self._print_held_output()

    async def run(self) -> Exit:
        """Draw, and take keys, until `leave` is called or the terminal has gone."""
        loop = asyncio.get_running_loop()
        if sys.platform != "win32":  # Or the terminal would be left raw, and nothing cleaned up.
            for number in (signal.SIGTERM, signal.SIGHUP):
                loop.add_signal_handler(number, self.leave, Exit.INTERRUPTED)
        try:
            return await self.app.run_async(set_exception_handler=False)
        except EOFError:
            return Exit.DONE

    def leave(self, code: Exit = Exit.DONE) -> None:
        if self.app.is_running and not self.app.is_done:
            self.app.exit(result=code)

    def put_back(self, text: str) -> None:
        """Return a message that was not sent to the input."""
        self.input.text = "\n".join(filter(None, (text, self.input.text)))
        self.input.cursor_position = len(self.input.text)

    # Menus.

    @property
    def menu(self) -> Menu | None:
        """The menu that the keys go to."""
        return self._asking.menu if self._asking and self._asking.has_keys else None

    async def choose(self, menu: Menu) -> Answer | None:
        """Returns `None` if the menu is dismissed."""
        async with self._one_menu:
            asking = self._asking = _Asking(menu, has_keys=not self.input.text)
            self.app.invalidate()
            try:
                await asking.done.wait()
            finally:
                self._asking = None
                self.app.invalidate()
        return asking.answer

    def close_menu(self, answer: Answer | None) -> Menu | None:
        """Returns the menu, if one was open."""
        asking, self._asking = self._asking, None
        if asking is None:
            return None
        if asking.has_keys:
            self.input.reset()
        asking.answer = answer
        asking.done.set()
        return asking.menu

    def clear_input(self) -> None:
        self.input.reset()
        self._on_typing()

    def _on_typing(self) -> None:
        self.hint = ""
        if self._asking and not self.input.text:
            self._asking.has_keys = True
        if self.menu and not self.menu.is_request:
            self.menu.cursor = 0

    # Drawing.

    @property
    def _is_searching(self) -> bool:
        return self.app.layout.is_searching

    def _spare_rows(self, taken: int) -> int:
        return max(1, self.screen.height - taken)

    def _print_held_output(self) -> None:
        size = self.app.output.get_size()
        self.screen.size = (size.columns, size.rows)
        for line in self._stray.take_lines().split("\n")[:-1]:
            self.screen.wrapped((line, "dim"))
        if lines := self._held.take_lines():
            if (asking := self._asking) and asking.is_drawn:
                asking.menu.title = asking.menu.reminder or asking.menu.title
            self.app.renderer.erase()
            self.app.output.write_raw(lines)
            self.app.output.flush()

    def _window(self, rows: Callable[[], list[Text]]) -> Window:
        def text() -> ANSI:
            with self.screen.capture() as capture:
                self.screen.print(Text("\n").join(rows()), end="", soft_wrap=True)
            return ANSI(capture.get())

        return Window(FormattedTextControl(text), dont_extend_height=True)

    def _above(self) -> list[Text]:
        spare = self._spare_rows(3 + min(_INPUT_ROWS, self.input.document.line_count))
        if self._asking is None:
            return [*self._view.activity(spare), Text()]
        self._asking.is_drawn = True
        menu, typed = self._asking.menu, self.input.text if self._asking.has_keys else ""
        title = lines_of(styled((menu.title, "bold")), self.screen) if menu.title else []
        items = menu.rows(typed, max(1, min(_MENU_ITEMS, spare - len(title) - 2)))
        if menu.is_request:  # All of what is agreed to must be seen.
            items = lines_of(Group(*items), self.screen)
        else:
            for item in items:
                item.truncate(self.screen.width - 1, overflow="ellipsis")
        return [Text(), *title, *items, Text()]

    def _placeholder(self) -> str:
        text = Text(self.menu.placeholder if self.menu else self._view.placeholder())
        text.truncate(max(1, self.screen.width - 4), overflow="ellipsis")
        return text.plain

    def _below(self) -> list[Text]:
        facts, style = self._view.status(), "dim"
        if self._asking and not self._asking.has_keys:
            facts, style = ["Send or clear your message, then answer"], "yellow"
        elif self.hint:
            facts, style = [self.hint], "yellow"
        elif self.menu:
            facts = ["↑↓ and Enter choose", f"Esc {'stops' if self.menu.is_request else 'cancels'}"]
            if self.menu.takes_several:
                facts.insert(0, "Space ticks")
        while len(facts) > 1 and len(" · ".join(facts)) > self.screen.width - 3:
            facts = facts[:-1]
        row = styled(("  " + " · ".join(facts), style))
        row.truncate(self.screen.width - 1, overflow="ellipsis")
        return [row]
