"""`claude-agent doctor --live`: five short prompts to the user's real model.

They run in an empty folder. The model is offered no built-in tool, so all that it can call is the
two functions here. Each trial passes on what was seen to happen, and never on the model's word.
"""

from __future__ import annotations

import secrets
import tempfile
from argparse import Namespace
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from .._api.query import query
from .._api.sessions import delete_session
from .._base.errors import ClaudeAgentError, TimeoutError
from .._options.options import Options
from .._options.policy import Policy
from .._tools.tool import tool
from .._types.capabilities import Capabilities, UnsupportedCapabilityError
from .._types.result import ResultMessage
from .doctor_report import Finding, Mark, Report
from .saved import Saved
from .text import dollars, one_line
from .wording import explain

_MOST_TURNS = 4
_SECONDS = 120


class Sum(BaseModel):
    total: int


async def try_the_model(
    options: Options, can: Capabilities, args: Namespace, report: Report
) -> None:
    notice = "sending five short prompts to your real model; that costs a few cents"
    report.add(Finding(Mark.WEAK, "Live", notice))
    with tempfile.TemporaryDirectory(prefix="claude-agent-doctor-") as folder:
        limits: dict[str, Any] = {"tools": [], "max_turns": _MOST_TURNS, "max_retries": 2}
        limits = {name: value for name, value in limits.items() if name in can}
        trials = _Trials(options.replace(cwd=folder, turn_timeout=_SECONDS, **limits))
        try:
            for topic, trial in trials.in_order():
                report.add(finding := await _outcome(topic, trial, args))
                if finding.mark is not Mark.GOOD and not trials.session_ids:
                    break  # With no answer at all, the rest would fail in the same way.
        finally:
            if saved := Saved.of(options):
                for session_id in trials.session_ids:
                    with suppress(ClaudeAgentError):
                        saved.call(delete_session, session_id, folder)
    if costs := trials.costs:
        spent = "price unknown" if None in costs else dollars(sum(filter(None, costs)))
        report.add(Finding(Mark.GOOD, "Cost", spent))


_Trial = Callable[[], Awaitable[tuple[Mark, str]]]


async def _outcome(topic: str, trial: _Trial, args: Namespace) -> Finding:
    try:
        mark, fact = await trial()
    except UnsupportedCapabilityError as error:
        return Finding(Mark.WEAK, topic, f"not tried; this CLI lacks {error.feature}")
    except TimeoutError:  # Its own text would point to a flag that `doctor` does not have.
        remedy = "Check the network, and the address of the model."
        return Finding(Mark.BAD, topic, "no answer came in time", remedy)
    except ClaudeAgentError as error:
        return Finding(Mark.BAD, topic, "it failed", explain(error, args))
    return Finding(mark, topic, fact)


class _Trials:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._number = _new_number()
        self.session_ids: list[str] = []
        self.costs: list[float | None] = []

    def in_order(self) -> list[tuple[str, _Trial]]:
        return [
            ("Text", self._text),
            ("Tool", self._tool),
            ("Denial", self._denial),
            ("Typed output", self._typed_output),
            ("Resume", self._resume),
        ]

    async def _text(self) -> tuple[Mark, str]:
        result = await self._ask(f"My order number is {self._number}. Reply with that number.")
        return _says(result, self._number, "the model answered")

    async def _tool(self) -> tuple[Mark, str]:
        count = _new_number()

        @tool
        def count_stock() -> str:
            """Count the items in stock."""
            return count

        result = await self._ask("Call count_stock, and reply with the count.", tools=[count_stock])
        return _says(result, count, "it called a Python function, and read the result")

    async def _denial(self) -> tuple[Mark, str]:
        has_run = False

        @tool
        def ring_bell() -> str:
            """Ring the bell."""
            nonlocal has_run
            has_run = True
            return "It rang."

        prompt = "Call ring_bell once. If that is refused, say so, and do not try again."
        # A deny rule would hide the tool. This policy lets the model make the call.
        result = await self._ask(prompt, tools=[ring_bell], policy=Policy(otherwise="deny"))
        if has_run:
            return Mark.BAD, "a call ran although it was denied"
        if not result.permission_denials:
            return Mark.WEAK, "not tried; the model made no call to deny"
        return Mark.GOOD, "a denied call did not run"

    async def _typed_output(self) -> tuple[Mark, str]:
        result = await self._ask("What is the total of 19 and 23?", Sum)
        if result.output != Sum(total=42):
            return Mark.BAD, f"expected a total of 42, and got {result.output!r}"
        return Mark.GOOD, "the answer fitted its type"

    async def _resume(self) -> tuple[Mark, str]:
        result = await self._ask("What is my order number?", resume=self.session_ids[0])
        return _says(result, self._number, "a new process remembered the first prompt")

    async def _ask(
        self, prompt: str, output_type: Any = None, **changes: Any
    ) -> ResultMessage[Any]:
        turn = query(prompt, self._options.replace(**changes), output_type=output_type)
        try:
            result: ResultMessage[Any] = await turn.result()
        except ClaudeAgentError as error:
            if error.result is not None:
                self.costs.append(error.result._known_cost)
            raise
        self.costs.append(result._known_cost)
        self.session_ids.append(str(result.session_id))
        result.raise_for_status()
        return result


def _new_number() -> str:
    """One that the model cannot guess."""
    return str(100_000 + secrets.randbelow(900_000))


def _says(result: ResultMessage[Any], number: str, fact: str) -> tuple[Mark, str]:
    answer = one_line(result.result or "")
    if number in answer.replace(",", ""):
        return Mark.GOOD, fact
    return Mark.BAD, f"expected {number} in the answer, and got {answer[:200]!r}"
