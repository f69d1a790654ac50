"""Asks the person at the terminal about each call that needs permission. The default is no."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import anyio
from rich.panel import Panel
from rich.table import Table

from .._base.calls import call
from .._types.permissions import (
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
)
from .screen import styled
from .text import one_line, pretty
from .transcript import Transcript


@contextmanager
def keyboard() -> Iterator[int | None]:
    """The descriptor to read answers from, if a person would see the question."""
    with ExitStack() as stack:
        descriptor = None
        if sys.stderr.isatty() and sys.stdin and sys.stdin.isatty():
            descriptor = sys.stdin.fileno()
        elif sys.stderr.isatty():  # stdin has brought the prompt.
            with suppress(OSError):
                descriptor = stack.enter_context(open("/dev/tty", "rb", 0)).fileno()
        yield descriptor


class Approver:
    def __init__(self, transcript: Transcript, floor: anyio.Lock, descriptor: int) -> None:
        self._transcript = transcript
        self._floor = floor
        self._descriptor = descriptor
        self._always: set[str] = set()

    async def decide(
        self, name: str, arguments: dict[str, Any], context: ToolPermissionContext
    ) -> PermissionResult:
        if name == "AskUserQuestion":
            return PermissionResultDeny(message="Put the question in your reply instead.")
        with anyio.move_on_after(0.2):  # The question belongs below the call that it is about.
            while context.tool_use_id not in self._transcript.calls:
                await anyio.sleep(0.01)
        async with self._floor:
            answer = "y" if name in self._always else await self._ask(name, arguments)
            self._transcript.wait()
        if answer in ("a", "always"):
            self._always.add(name)
        if answer in ("y", "yes", "a", "always"):
            return PermissionResultAllow()
        return PermissionResultDeny(message="The user refused this call.")

    async def _ask(self, name: str, arguments: dict[str, Any]) -> str:
        self._transcript.end_text()
        self._transcript.rest()
        screen, fields = self._transcript.done, Table.grid(padding=(0, 2))
        fields.add_column(style="dim", overflow="fold")
        fields.add_column(overflow="fold")  # Nothing that is to be approved may be left out.
        for field, value in arguments.items():
            fields.add_row(styled(field), styled(pretty(value).removesuffix("\n")))
        title = styled((f"Allow {one_line(name)}?", "bold"))
        panel = Panel.fit(fields, title=title, title_align="left", border_style="yellow")
        screen.indented(panel, 2)
        if sys.platform != "win32":
            import termios

            # What was typed ahead is no answer.
            termios.tcflush(self._descriptor, termios.TCIFLUSH)
        choices = styled("  ", ("y", "bold"), "es, ", ("n", "bold"), "o, or ", ("a", "bold"))
        screen.print(choices + styled(f"lways for {one_line(name)} ", ("[n] ", "dim")), end="")
        typed: bytes = b""
        try:
            if sys.platform != "win32":
                await anyio.wait_readable(self._descriptor)
            typed = await call(os.read, self._descriptor, 1024)
        finally:
            if not typed.endswith(b"\n"):
                screen.print()
        return str(typed, errors="replace").strip().lower()
