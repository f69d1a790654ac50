"""`claude-agent run`. The answer goes to stdout, and what the agent does to stderr."""

from __future__ import annotations

import sys
import time
from argparse import Namespace
from contextlib import suppress
from functools import partial

import anyio

from .._api.query import query
from .._backends import backend_for
from .._base.calls import call
from .._base.errors import invalid
from .._base.json import dumps
from .._base.text import decode
from .._features.check import UnmendableError
from .._options.options import Options
from .._types.messages import Message
from .._types.result import Check, ResultMessage
from .approve import LineApprover, keyboard
from .exits import Exit, exit_for
from .grants import Grants
from .prepared import Prepared, prepare
from .screen import Screen
from .text import count, denied, dollars, pretty
from .transcript import Transcript
from .wording import explain

_SUCCESSES = ("completed", "plan ready")


def main(args: Namespace) -> int:
    prompt = _prompt(args.prompt)
    with prepare(args) as ready, keyboard() as descriptor:
        return anyio.run(_Run(ready, args, descriptor).play, prompt)


def _prompt(given: str | None) -> str:
    parts = [] if given in (None, "-") else [str(given)]
    if sys.stdin and (given == "-" or not sys.stdin.isatty()):
        parts.append(decode(sys.stdin.buffer.read(), "", "stdin").rstrip())
    if not (prompt := "\n\n".join(filter(str.strip, parts))):
        raise invalid("PROMPT", "give one as an argument, or pipe it in")
    return prompt


class _Run:
    def __init__(self, ready: Prepared, args: Namespace, descriptor: int | None) -> None:
        self._ready = ready
        self._args = args
        self._as_json = args.json
        self._descriptor = descriptor
        self._screen = Screen(stderr=True)
        said = self._screen if ready.is_typed else Screen()
        self._transcript = Transcript(said, self._screen, ready.directory)
        self._result: ResultMessage | None = None
        self._session_id: str | None = None
        self._began = time.monotonic()

    async def play(self, prompt: str) -> Exit:
        floor = anyio.Lock(fast_acquire=True)  # Nothing is printed over a question.
        ready, options = self._ready, self._launch_options(floor)
        try:
            async with query(ready.prompt(prompt), options, output_type=ready.output_type) as turn:
                if not self._as_json:
                    self._transcript.wait()
                while message_and_text := await turn._next_with_text():
                    async with floor:
                        self._show(*message_and_text)
        except anyio.get_cancelled_exc_class():
            self._sum_up("interrupted")
            raise
        except Exception as error:
            if self._result is not None and not isinstance(error, BrokenPipeError):
                self._sum_up("failed")
            raise
        finally:
            self._transcript.rest()
            self._transcript.end_text()
        result = self._result
        assert result is not None
        if result.plan and not self._as_json:
            self._transcript.text(result.plan)
            self._transcript.end_text()
        elif result.success and ready.is_typed and not self._as_json:
            self._transcript.begin("output")
            self._print_output(result.structured_output)
        self._sum_up(result.termination_reason.replace("_", " "))
        if (code := exit_for(result.termination_reason)) in (Exit.FAILED, Exit.BLOCKED):
            self._screen.wrapped(f"claude-agent: {explain(result._error(), self._args)}")
        return code

    def _launch_options(self, floor: anyio.Lock) -> Options:
        options = self._ready.options
        if self._descriptor is not None:
            grants = Grants(self._ready.directory)
            approver = LineApprover(self._transcript, grants, floor, self._descriptor)
            options = approver.added_to(options)
        if self._args.check is not None and options.check is not None and not self._as_json:
            options = options.replace(check=partial(self._check_in_view, options.check, floor))
        can = backend_for(options.backend).capabilities_of(None)
        streams = not self._as_json and "include_partial_messages" in can
        return options.replace(include_partial_messages=streams)

    async def _check_in_view(
        self, check: Check, floor: anyio.Lock, result: ResultMessage
    ) -> str | None:
        """Run `--check`, and show it in the transcript as if it were a tool call."""
        # The session starts a check as soon as it has queued the reply, which may not all have
        # been printed yet.
        await anyio.wait_all_tasks_blocked()
        # A closed output is not the check's failure. The next write in `play` reports it.
        async with floor:
            with suppress(BrokenPipeError):
                self._transcript.check(self._args.check)
                self._transcript.wait()
        try:
            failure: str | None = await call(check, result)
        except UnmendableError as error:
            await self._show_check_result(str(error), floor)
            raise
        await self._show_check_result(failure, floor)
        return failure

    async def _show_check_result(self, failure: str | None, floor: anyio.Lock) -> None:
        async with floor:
            with suppress(BrokenPipeError):
                self._transcript.check_result(failure)
                self._transcript.wait()

    def _show(self, message: Message, text: str) -> None:
        transcript = self._transcript
        self._session_id = message.session_id or self._session_id
        if isinstance(message, ResultMessage):
            self._result = message
        if self._as_json:
            transcript.rest()
            print(dumps(message.model_dump(mode="json", exclude_none=True)), flush=True)
            return
        if text:
            transcript.text(text)
        if transcript.message(message) or text:
            transcript.wait()

    @staticmethod
    def _print_output(value: object) -> None:
        if sys.stdout.isatty() and not isinstance(value, str):
            Screen().wrapped(pretty(value))
        else:
            print(dumps(value), flush=True)

    def _sum_up(self, outcome: str) -> None:
        if self._as_json:
            return
        result, facts = self._result, [f"{time.monotonic() - self._began:.1f} s"]
        if calls := len(self._transcript.calls):
            facts.insert(0, count(calls, "tool call"))
        if result is not None:
            cost = result._known_cost
            facts.append("price unknown" if cost is None else dollars(cost))
        self._transcript.begin("summary")
        mark = (f"✓ {outcome}", "green") if outcome in _SUCCESSES else (f"✗ {outcome}", "red")
        self._screen.wrapped(mark, ("".join(f" · {fact}" for fact in facts), "dim"))
        if result is not None and result.permission_denials and self._descriptor is None:
            names = (denial.tool_name for denial in result.permission_denials)
            self._screen.wrapped((denied(names), "yellow"))
        if self._session_id:
            flags = self._ready.resume_flags(self._session_id)
            self._screen.wrapped((f"  To resume: {flags}", "dim"))
