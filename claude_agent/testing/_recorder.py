"""`Recorder`: the real CLI, with all that passes kept. No secret ever reaches the disk."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

from .._backends import frames_for
from .._base.errors import CLIConnectionError, ProcessError, invalid
from .._base.json import JsonObject
from .._options.secrets import secrets_of
from .._process.transport import Transport
from .._protocol.framing import Framer
from .._protocol.setup import Setup
from .._protocol.tap import Tap
from .._types.launch import Launch
from ._record_file import VERSION, Entry, describe, write
from ._record_masks import Masks, places_of


class Recorder(Tap):
    """A `transport=` that runs the CLI as usual, and saves the session for a `Replayer`.

    The file is replaced when the CLI ends. Sessions that use one recorder, one after another,
    share the file. Keys, tokens and header values become `***`, as does whatever is in `redact`:
    texts, and compiled patterns.
    """

    _live = True

    def __init__(
        self, path: str | os.PathLike[str], *, redact: Iterable[str | re.Pattern[str]] = ()
    ) -> None:
        self._path = Path(path).absolute()
        self._secrets: list[str | re.Pattern[str]] = []
        self._secrets += [redact] if isinstance(redact, str | re.Pattern) else redact
        if not all(isinstance(secret, str | re.Pattern) for secret in self._secrets):
            raise invalid("redact", "expected texts and compiled patterns")
        if self._path.is_dir():
            raise invalid("recording", f"{self._path} is a folder; name a file")
        self._saved: list[Entry] = []
        self._entries: list[Entry] = []
        self._places: dict[str, str] = {}

    def _attach(self, process: Transport, setup: Setup, version: str | None) -> None:
        if self._entries:
            raise CLIConnectionError(
                "This Recorder is in use. Give each session that runs at the same time its own."
            )
        options = setup.options
        self._kind_of_frames = frames_for(options.backend)
        described = describe(options)
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise invalid("recording", f"cannot write {self._path}: {error.strerror}") from None
        self._process, self._options = process, options
        self._framers = {side: Framer(options.max_buffer_size) for side in ("host", "cli")}
        self._exit: JsonObject = {}
        self._is_input_closed = False
        if setup.endpoint is not None:
            self._secrets.append(setup.endpoint.secret)
        self._entries = [Entry("launch", {"cli_version": version, "options": described})]

    async def connect(self, launch: Launch) -> None:
        self._frames = self._kind_of_frames(launch, file_format=VERSION)
        self._places = places_of(launch, self._frames)
        self._secrets += secrets_of(self._options, launch.env)
        await self._process.connect(launch)

    async def send(self, data: bytes) -> None:
        self._keep("host", data)
        await self._process.send(data)

    async def send_eof(self) -> None:
        self._is_input_closed = True
        await self._process.send_eof()

    async def receive(self) -> bytes:
        try:
            data = await self._process.receive()
        except ProcessError as error:
            self._keep("cli", b"\n")
            if not self._is_input_closed:  # Otherwise a replay must wait to be closed, too.
                self._exit = {"code": error.exit_code, "stderr": error.stderr}
            raise
        self._keep("cli", data)
        return data

    async def aclose(self) -> None:
        try:
            await self._process.aclose()
        finally:
            entries, self._entries = [*self._entries, Entry("exit", self._exit)], []
            if len(entries) > 2:  # A CLI that never started replaces no recording.
                masks = Masks(self._secrets, self._places)
                bodies = masks.frames([entry.body for entry in entries], self._frames.pieces_in)
                self._saved += map(Entry, (entry.kind for entry in entries), bodies)
                write(self._path, self._saved)

    def _keep(self, side: str, data: bytes) -> None:
        for frame, _ in self._framers[side].feed(data):
            self._secrets += self._frames.login_in(frame)
            if configuration := self._frames.configuration_in(frame):
                self._secrets += secrets_of(self._options, configuration)
            if (kept := self._frames.to_file(frame)) is not None:
                self._entries.append(Entry(side, kept))
