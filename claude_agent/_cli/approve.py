"""Asks the person at the terminal about each call that needs permission. The default is no."""

from __future__ import annotations

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Literal, NamedTuple

import anyio

from .._backends import backend_for
from .._base.calls import call
from .._options.options import Options
from .._rules.names import PLAN_TOOL, QUESTION_TOOL
from .._types.permissions import (
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
)
from .grants import Grants
from .screen import styled
from .text import one_line, subject
from .transcript import Transcript

REFUSED = PermissionResultDeny(message="The user refused this call.")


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


class Choice(NamedTuple):
    """An answer to a request for approval. It is typed as its word, or as the first letter."""

    word: Literal["yes", "rule", "always", "no"]
    meaning: str


class Approver(ABC):
    """A `can_use_tool` that asks a person, unless they have said "always" to such a call."""

    def __init__(self, transcript: Transcript, grants: Grants, floor: anyio.Lock) -> None:
        self._transcript = transcript
        self._grants = grants
        self._floor = floor
        """It is held for as long as a question is open."""

    def added_to(self, options: Options) -> Options:
        """An agent's own way to decide is a guard, so it is never replaced."""
        can_ask = "can_use_tool" in backend_for(options.backend).capabilities_of(None)
        never_asks = options.permission_mode == "bypassPermissions" and not (
            options.policy or options.ask_every_tool
        )
        if not can_ask or never_asks or options._has_someone_to_ask:
            return options
        return options.replace(can_use_tool=self.decide)

    async def decide(
        self, name: str, arguments: dict[str, Any], context: ToolPermissionContext
    ) -> PermissionResult:
        with anyio.move_on_after(0.2):  # The question belongs below the call that it is about.
            while context.tool_use_id not in self._transcript.calls:
                await anyio.sleep(0.01)
        async with self._floor:
            if name == QUESTION_TOOL:
                return await self._answer(arguments, context.tool_use_id)
            if self._grants.cover(name, arguments):
                return PermissionResultAllow()
            rules = self._grants.narrow_rules(name, arguments)
            self._transcript.request(name, arguments, context.tool_use_id)
            about = f"{name} {subject(arguments, None)}"
            answer = await self._ask(about, _choices(name, rules))
            if isinstance(answer, PermissionResultDeny):
                return answer
            if answer.word == "rule":
                self._grants.add_rules(name, rules)
            elif answer.word == "always":
                self._grants.add_tool(name)
            return REFUSED if answer.word == "no" else PermissionResultAllow()

    @abstractmethod
    async def _ask(self, about: str, choices: list[Choice]) -> Choice | PermissionResultDeny: ...

    @abstractmethod
    async def _answer(self, form: dict[str, Any], call_id: str | None) -> PermissionResult:
        """Put the model's own questions to the person."""


def _choices(name: str, rules: list[str]) -> list[Choice]:
    choices = [Choice("yes", "this once")]
    if rules:
        choices.append(Choice("rule", f"always allow {', '.join(rules)}"))
    if name != PLAN_TOOL:  # Each plan is a new one, to be read.
        choices.append(Choice("always", f"allow every call of {one_line(name)}"))
    return [*choices, Choice("no", "refuse this call")]


class LineApprover(Approver):
    """It reads a line for each answer, and so needs no more of the terminal than `input` does."""

    def __init__(
        self, transcript: Transcript, grants: Grants, floor: anyio.Lock, descriptor: int
    ) -> None:
        super().__init__(transcript, grants, floor)
        self._descriptor = descriptor

    async def _answer(self, form: dict[str, Any], call_id: str | None) -> PermissionResult:
        return PermissionResultDeny(message="Put the question in your reply instead.")

    async def _ask(self, about: str, choices: list[Choice]) -> Choice | PermissionResultDeny:
        screen = self._transcript.done
        if sys.platform != "win32":
            import termios

            # What was typed ahead is no answer.
            termios.tcflush(self._descriptor, termios.TCIFLUSH)
        for word, meaning in choices:
            if word in ("rule", "always"):
                screen.wrapped("  ", (word[0], "bold"), f"{word[1:]}: ", (meaning, "dim"))
        keys = "/".join(choice.word[0] for choice in choices)
        screen.print(styled(f"  Allow it? {keys} ", ("[n] ", "dim")), end="")
        typed: bytes = b""
        try:
            if sys.platform != "win32":
                await anyio.wait_readable(self._descriptor)
            typed = await call(os.read, self._descriptor, 1024)
        finally:
            if not typed.endswith(b"\n"):
                screen.print()
        self._transcript.wait()
        answer = str(typed, errors="replace").strip().lower()
        return next((c for c in choices if answer in (c.word, c.word[0])), REFUSED)
