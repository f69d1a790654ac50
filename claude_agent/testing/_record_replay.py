"""`Replayer`: stands in for the CLI. It never says what followed a frame that it has not had."""

from __future__ import annotations

import math
import os
import re
from collections import deque
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

import anyio

from .._backends.claude.recording import (
    action_of,
    as_replayed,
    asks_for_cost,
    is_answer,
    is_prompt,
    is_result,
    request_id_of,
    stops_task,
    substance_of,
    topic_of,
    with_request_id,
)
from .._base.errors import ClaudeAgentError, CLIConnectionError, ProcessError
from .._base.json import JsonObject, dumps, mapping
from .._options.secrets import secrets_of
from .._process.transport import Transport
from .._protocol.framing import Framer, encode
from .._protocol.setup import Setup
from .._protocol.tap import AS_RECORDED, Tap
from .._types.launch import Launch
from ._record_file import Entry, describe, read, without_hooks_of_features
from ._record_masks import HIDDEN, Masks, fill, map_text, places_of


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
        self._described = describe(setup.options)
        if not self._processes:
            raise self._depart(self._last_line, "it started a session after the last recorded one.")
        self._playing, self._options = True, setup.options
        self._has_features = bool(setup.checkpoints)

    async def connect(self, launch: Launch) -> None:
        places = places_of(launch)
        start, *entries = (e._replace(body=fill(e.body, places)) for e in self._processes.popleft())
        self._script = deque(entries)
        self._masks = Masks(secrets_of(self._options, launch.env), {})
        self._framer = Framer(self._options.max_buffer_size)
        self._aliases: dict[str, str] = {}
        """The ids of the program's prompts, by those that they had in the recording."""
        self._asked: dict[str, JsonObject] = {}
        self._requests: dict[str, JsonObject] = {}
        """The program's requests, by the ids that they had in the recording."""
        self._recorded: dict[str, JsonObject] = {}
        """The same requests, as they were recorded."""
        self._last_cost: JsonObject | None = None
        """The latest reply to a budget's request."""
        self._in_turn = self._leaving = False
        self._heard = anyio.Event()
        recorded = mapping(start.body.get("options"))
        self._is_format_1 = start.body.get("format") == 1
        self._awaits_commands = not self._is_format_1
        if self._is_format_1 and self._has_features:
            recorded = without_hooks_of_features(recorded, self._described)
        if difference := self._differ(recorded, self._described, "Options"):
            raise self._depart(start.line, f"its options differ{difference}")

    async def send(self, data: bytes) -> None:
        for frame, _ in self._framer.feed(data):
            if is_answer(frame):
                self._check_answer(frame)
            else:
                self._check_request(frame)
        self._heard.set()

    async def send_eof(self) -> None:
        self._leaving = True
        if entry := self._find(lambda body: not is_answer(body)):
            self._depart(entry.line, f"it closed the session, and did not {action_of(entry.body)}.")
        self._heard.set()

    async def receive(self) -> bytes:
        while self._departure is None:
            if data := b"".join(iter(self._say, None)):
                return data
            kind, body, line = self._script[0]
            if self._leaving or (kind == "exit" and body):
                raise ProcessError(body.get("code"), str(body.get("stderr", "")))
            # Between turns a program may take its time, and a callback may at any point.
            stalled = kind == "host" and self._in_turn and not is_answer(body)
            self._heard = anyio.Event()
            with anyio.move_on_after(self._timeout if stalled else math.inf) as timer:
                await self._heard.wait()
            if timer.cancelled_caught:
                self._depart(line, f"after {self._timeout:g} s it had yet to {action_of(body)}.")
        raise self._departure

    async def aclose(self) -> None:
        self._playing = False

    def _say(self) -> bytes | None:
        """The CLI's next line, unless the program is to speak first."""
        if self._script[0].kind != "cli":
            return None
        frame = self._renamed(self._script.popleft().body)
        self._in_turn &= not is_result(frame)
        if "request" in frame:
            self._asked[request_id_of(frame)] = mapping(frame["request"])
        elif is_answer(frame) and (request := self._requests.get(request_id_of(frame))):
            if asks_for_cost(request):
                self._last_cost = frame
            frame = as_replayed(self._recorded.get(request_id_of(frame), {}), frame)
            frame = with_request_id(frame, request_id_of(request))
        return encode(frame)

    def _check_request(self, frame: JsonObject) -> None:
        entry = self._find(lambda body: not is_answer(body))
        if asks_for_cost(frame) and self._last_cost and not (entry and asks_for_cost(entry.body)):
            unrecorded = f"unrecorded {request_id_of(frame)}"
            self._requests[unrecorded] = frame
            self._script.appendleft(Entry("cli", with_request_id(self._last_cost, unrecorded)))
            return
        if self._is_format_1 and stops_task(frame) and not (entry and stops_task(entry.body)):
            return  # The SDK of that time left an interrupted turn's tasks running.
        if entry is None:
            if not self._script[-1].body:  # Otherwise the CLI exits here, as it did then.
                self._depart(self._script[-1].line, f"it went on to {action_of(frame)}.")
            return
        self._script.remove(entry)
        recorded = self._renamed(entry.body)
        self._requests[request_id_of(recorded)] = frame
        self._recorded[request_id_of(recorded)] = recorded
        if isinstance(prompt_id := entry.body.get("uuid"), str) and "uuid" in frame:
            self._aliases[prompt_id] = frame["uuid"]
        self._in_turn |= is_prompt(frame)
        if action_of(recorded) != action_of(frame):
            self._depart(entry.line, f"it was to {action_of(recorded)}, not to {action_of(frame)}.")
        elif difference := self._differ(substance_of(recorded), substance_of(frame)):
            what = "prompt" if is_prompt(frame) else "request"
            self._depart(entry.line, f"its {what} differs{difference}")

    def _check_answer(self, frame: JsonObject) -> None:
        # There is none to compare if the CLI withdrew its request before it was answered.
        if entry := self._find(
            lambda body: is_answer(body) and request_id_of(body) == request_id_of(frame)
        ):
            self._script.remove(entry)
            topic = topic_of(self._asked.get(request_id_of(frame), {}))
            recorded = substance_of(self._renamed(entry.body))
            is_compared = topic and AS_RECORDED not in dumps(frame)
            if is_compared and (difference := self._differ(recorded, substance_of(frame))):
                self._depart(entry.line, f"{topic} differs{difference}")

    def _find(self, wanted: Callable[[JsonObject], bool]) -> Entry | None:
        return next((e for e in self._script if e.kind == "host" and wanted(e.body)), None)

    def _renamed(self, frame: JsonObject) -> JsonObject:
        renamed: JsonObject = map_text(frame, lambda text: self._aliases.get(text, text))
        return renamed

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
