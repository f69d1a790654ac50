"""What the keys do, beyond prompt_toolkit's own editing keys."""

from __future__ import annotations

from collections.abc import Callable

from prompt_toolkit.filters import Condition, is_searching
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from ..exits import Exit
from .terminal import Terminal

HELP = {
    "Enter": "send; while the agent works, steer it",
    "Alt-Enter, Ctrl-J": "begin a new line; so does Enter after a \\",
    "Esc": "stop the agent",
    "Up, Down, Ctrl-R": "go through or search what you have sent",
    "Ctrl-G": "write the message in $EDITOR",
    "Ctrl-C": "stop the agent, or clear the input; twice, leave",
    "Ctrl-D": "leave",
}
_AGAIN = "Press Ctrl-C again to leave"


def key_bindings(
    terminal: Terminal, submit: Callable[[str], bool], stop: Callable[[], bool]
) -> KeyBindings:
    """`submit` returns whether it took the text, and `stop` whether there was work to stop."""
    keys, buffer = KeyBindings(), terminal.input
    has_menu = Condition(lambda: terminal.menu is not None)
    is_empty = Condition(lambda: not buffer.text)
    can_tick = Condition(lambda: bool(terminal.menu and terminal.menu.takes_several)) & is_empty

    def dismiss_or_stop() -> bool:
        menu = terminal.close_menu(None)
        if menu is not None and not menu.is_request:
            return True
        return stop() or menu is not None

    @keys.add("enter", filter=~is_searching)
    def _(event: KeyPressEvent) -> None:
        if buffer.text.endswith("\\") and buffer.document.is_cursor_at_the_end:
            buffer.delete_before_cursor()
            buffer.newline(copy_margin=False)
        elif terminal.menu is not None:
            if answer := terminal.menu.answer(buffer.text):
                terminal.close_menu(answer)
        elif not buffer.text.strip():
            terminal.clear_input()
        elif submit(buffer.text):
            buffer.append_to_history()
            terminal.clear_input()

    @keys.add("escape", "enter", filter=~is_searching)
    @keys.add("c-j", filter=~is_searching)
    def _(event: KeyPressEvent) -> None:
        buffer.newline(copy_margin=False)

    @keys.add("escape", filter=~is_searching)
    def _(event: KeyPressEvent) -> None:
        buffer.cancel_completion()
        dismiss_or_stop()

    @keys.add("c-c", filter=~is_searching)
    @keys.add("<sigint>")
    def _(event: KeyPressEvent) -> None:
        if dismiss_or_stop():
            return
        if buffer.text:
            terminal.clear_input()
        elif terminal.hint == _AGAIN:
            terminal.leave(Exit.INTERRUPTED)
        else:
            terminal.hint = _AGAIN

    @keys.add("c-d", filter=is_empty & ~is_searching)
    def _(event: KeyPressEvent) -> None:
        terminal.leave()

    @keys.add("c-g", filter=~is_searching)
    def _(event: KeyPressEvent) -> None:
        buffer.open_in_editor()

    @keys.add("c-z")
    def _(event: KeyPressEvent) -> None:
        event.app.suspend_to_background()

    @keys.add("up", filter=has_menu & ~is_searching)
    @keys.add("down", filter=has_menu & ~is_searching)
    def _(event: KeyPressEvent) -> None:
        assert terminal.menu is not None
        terminal.menu.move(-1 if event.key_sequence[0].key == "up" else 1, buffer.text)

    @keys.add(" ", filter=can_tick & ~is_searching)
    def _(event: KeyPressEvent) -> None:
        assert terminal.menu is not None
        terminal.menu.tick()

    return keys
