"""`Replayer`: stands in for the CLI. It never says what followed a frame that it has not had."""

from __future__ import annotations

import math
import os
import re
from collections import deque
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

import anyio

from .._backends import frames_for
from .._base.errors import ClaudeAgentError, CLIConnectionError, ProcessError
from .._base.json import JsonObject, dumps, mapping
from .._options.secrets import secrets_of
from .._process.transport import Transport
from .._protocol.framing import Framer, encode
from .._protocol.recording import PROMPT, Answered, fill, map_text
from .._protocol.setup import Setup
from .._protocol.tap import AS_RECORDED, Tap
from .._types.launch import Launch
from ._record_file import VERSION, Entry, describe, read, without_hooks_of_features
from ._record_masks import HIDDEN, Masks, places_of


class ReplayError(ClaudeAgentError):
    """The program did not do as it had in the recording. `line` is the line of the file."""

    def __init__(self, message: str, *, line: int) -> None:
        super().__init__(message)
        self.line = line


class Replayer(Tap):
    """A `transport=` that plays what a `Recorder` saved, with no CLI.

    The program's Python tools, hooks and callbacks run again. Where its options, prompts or
    answers differ from the recording, the session fails with `ReplayError`. So it does when,
    in mid-turn, the program has not made a recorded request within `timeout` seconds.
    Leaving `with` raises that error again, or one for a recording that was not played out.
    """

    def __init__(self, path: str | os.PathLike[str], *, timeout: float = 10) -> None:
        self._path = Path(path)
        self._timeout = timeout
        self._processes = deque(read(self._path))
        self._last_line = self._processes[-1][-1].line if self._processes else 1
        self._playing = False
        self._departure: ReplayError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exc_info: object) -> None:
        if kind is None:
            if self._processes:
                self._depart(self._processes[0][0].line, "it did not start this session.")
            if self._departure is not None:
                raise self._departure

    def _next_version(self) -> str | None:
        return self._processes[0][0].body.get("cli_version") if self._processes else None

    def _attach(self, process: Transport, setup: Setup, version: str | None) -> None:
        if self._playing:
            raise CLIConnectionError(
                "This Replayer is in use. Give each session that runs at the same time its own."
            )
        self._kind_of_frames = frames_for(setup.options.backend)
        self._described = describe(setup.options)
        if not self._processes:
            raise self._depart(self._last_line, "it started a session after the last recorded one.")
        start = self._processes[0][0]
        backend = mapping(start.body.get("options")).get("backend", "claude")
        if backend != setup.options.backend:
            raise self._depart(start.line, f"it was to run {backend}, not {setup.options.backend}.")
        self._playing, self._options = True, setup.options
        self._has_features = bool(setup.checkpoints)

    async def connect(self, launch: Launch) -> None:
        process = self._processes.popleft()
        file_format = process[0].body.get("format", VERSION)
        self._frames = self._kind_of_frames(launch, file_format=file_format)
        places = places_of(launch, self._frames)
        start, *entries = (entry._replace(body=fill(entry.body, places)) for entry in process)
        self._script = deque(entries)
        self._improvised: list[JsonObject] = []
        self._masks = Masks(secrets_of(self._options, launch.env), {})
        self._framer = Framer(self._options.max_buffer_size)
        self._topics: dict[str, str | None] = {}
        """What the answer is to each question that has been asked, by its id."""
        self._in_turn = self._leaving = False
        self._heard = anyio.Event()
        self._awaits_commands = file_format != 1
        recorded = mapping(start.body.get("options"))
        if file_format == 1 and self._has_features:
            recorded = without_hooks_of_features(recorded, self._described)
        if difference := self._differ(recorded, self._described, "Options"):
            raise self._depart(start.line, f"its options differ{difference}")

    async def send(self, data: bytes) -> None:
        for sent, _ in self._framer.feed(data):
            if (frame := self._frames.to_file(sent)) is None:
                continue
            if answer := self._frames.answer_in(frame):
                self._check_answer(answer)
            else:
                self._check_request(frame)
        self._heard.set()

    async def send_eof(self) -> None:
        self._leaving = True
        if entry := self._find(None):
            action = self._frames.request_in(entry.body).action
            self._depart(entry.line, f"it closed the session, and did not {action}.")
        self._heard.set()

    async def receive(self) -> bytes:
        while self._departure is None:
            if data := b"".join(map(encode, self._due_frames())):
                return data
            kind, body, line = self._script[0]
            if self._leaving or (kind == "exit" and body):
                raise ProcessError(body.get("code"), str(body.get("stderr", "")))
            # Between turns a program may take its time, and a callback may at any point.
            stalled = kind == "host" and self._in_turn and not self._frames.answer_in(body)
            self._heard = anyio.Event()
            with anyio.move_on_after(self._timeout if stalled else math.inf) as timer:
                await self._heard.wait()
            if timer.cancelled_caught:
                action = self._frames.request_in(body).action
                self._depart(line, f"after {self._timeout:g} s it had yet to {action}.")
        raise self._departure

    async def aclose(self) -> None:
        self._playing = False

    def _due_frames(self) -> Iterator[JsonObject]:
        """All that the CLI says before the program is to speak again."""
        while self._improvised:
            yield self._improvised.pop(0)
        while self._script[0].kind == "cli":
            frame = self._script.popleft().body
            self._in_turn &= not self._frames.ends_turn(frame)
            if question := self._frames.question_in(frame):
                self._topics[question.id] = question.topic
            yield self._frames.to_program(frame)

    def _check_request(self, frame: JsonObject) -> None:
        entry = self._find(None)
        if (replies := self._frames.improvise(frame, entry.body if entry else None)) is not None:
            self._improvised += replies
            return
        now = self._frames.request_in(frame)
        if entry is None:
            if not self._script[-1].body:  # Otherwise the CLI exits here, as it did then.
                self._depart(self._script[-1].line, f"it went on to {now.action}.")
            return
        self._script.remove(entry)
        then = self._frames.request_in(self._frames.with_new_ids(entry.body))
        self._frames.pair(entry.body, frame)
        self._in_turn |= now.action == PROMPT
        if then.action != now.action:
            self._depart(entry.line, f"it was to {then.action}, not to {now.action}.")
        elif difference := self._differ(then.substance, now.substance):
            what = "prompt" if now.action == PROMPT else "request"
            self._depart(entry.line, f"its {what} differs{difference}")

    def _check_answer(self, now: Answered) -> None:
        if (entry := self._find(now.id)) is None:
            return  # The CLI withdrew its question before it was answered.
        self._script.remove(entry)
        then = self._frames.answer_in(self._frames.with_new_ids(entry.body))
        assert then is not None
        topic = self._topics.get(now.id)
        if topic is None or then.is_withdrawal or AS_RECORDED in dumps(now.substance):
            return
        if difference := self._differ(then.substance, now.substance):
            self._depart(entry.line, f"{topic} differs{difference}")

    def _find(self, question_id: str | None) -> Entry | None:
        """The recorded answer to a question or, for `None`, the next recorded request."""
        for entry in self._script:
            if entry.kind == "host":
                answer = self._frames.answer_in(entry.body)
                if question_id == (answer.id if answer else None):
                    return entry
        return None

    def _differ(self, recorded: Any, actual: Any, path: str = "") -> str:
        """Show the first difference, or return nothing."""
        pairs = []
        if isinstance(recorded, dict) and isinstance(actual, dict):
            pairs = [(key, recorded.get(key), actual.get(key)) for key in recorded | actual]
        elif type(recorded) is type(actual) is list and len(recorded) == len(actual):
            pairs = list(zip(range(len(actual)), recorded, actual, strict=True))
        elif not _same(recorded, actual):
            then, now = _excerpts(dumps(recorded), dumps(map_text(actual, self._masks.text)))
            return f"{path and f' at {path}'}.\n  recorded: {then}\n       now: {now}"
        found = (self._differ(then, now, f"{path}.{key}".lstrip(".")) for key, then, now in pairs)
        return next(filter(None, found), "")

    def _depart(self, line: int, how: str) -> ReplayError:
        self._departure = self._departure or ReplayError(
            f"The program departs from {self._path}, line {line}: {how}\n"
            "If that is as it should be, record the session again.",
            line=line,
        )
        return self._departure


def _same(recorded: object, actual: object) -> bool:
    """Whether two values agree. `***` in a recording stands for any text."""
    if isinstance(recorded, str) and isinstance(actual, str) and HIDDEN in recorded:
        first, *middle, last = re.split(r"\*{3,}", recorded)
        # Atomic groups, or text with many masks would take exponential time to refuse.
        between = "".join(f"(?>.*?{re.escape(part)})" for part in middle)
        return bool(re.fullmatch(f"{re.escape(first)}{between}.*{re.escape(last)}", actual, re.S))
    return recorded == actual


def _excerpts(one: str, other: str) -> list[str]:
    """Both texts, around the point where they part."""
    alike = takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
    start = max(0, sum(1 for _ in alike) - 60)
    return [
        "..." * (start > 0) + text[start : start + 200] + "..." * (len(text) > start + 200)
        for text in (one, other)
    ]
