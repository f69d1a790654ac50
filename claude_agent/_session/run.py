"""The state behind a `Turn`. The session holds this, and never the handle."""

from __future__ import annotations

import contextvars
import uuid
from collections.abc import AsyncIterable, Iterator
from contextlib import contextmanager

import anyio

from .._base.json import JsonObject
from .._protocol.backend import PromptKind
from .._types.prompts import Content, Prompt, to_blocks
from .._types.result import ResultMessage
from .mail import Mailbox


class Run:
    def __init__(self, prompt: Prompt, kind: PromptKind = "prompt") -> None:
        self.source: AsyncIterable[Content] | None = None
        self.blocks: list[JsonObject] = []
        """The prompt to send. With none, the run is the turn that the CLI begins at launch."""
        if isinstance(prompt, AsyncIterable):
            self.source = prompt
        elif prompt is not _AT_LAUNCH:
            self.blocks = to_blocks(prompt)
        self.kind = kind
        self.prompt_id = str(uuid.uuid4())
        self.steers: list[list[JsonObject]] = []
        """Steering that waits for the prompt to start."""
        self.context = contextvars.copy_context()
        self.box = Mailbox()
        self.result: ResultMessage | None = None
        self.error: Exception | None = None
        """Raised to the reader after the result."""
        self.stopping = False
        self.blocked = False
        """Whether a hook has refused the prompt, or ended the turn."""
        self.finished = False
        self._waiting: anyio.CancelScope | None = None
        self._on_finish: anyio.Event | None = None

    @classmethod
    def at_launch(cls) -> Run:
        return cls(_AT_LAUNCH)

    def follow_with(self, prompt: Content) -> None:
        """Set the next prompt to send."""
        self.blocks = to_blocks(prompt)
        if self.result is not None or self.source is None:
            self.prompt_id = str(uuid.uuid4())
        self.blocked = False

    @contextmanager
    def until_stopped(self) -> Iterator[None]:
        """A block that is cancelled when the run is told to stop."""
        with anyio.CancelScope() as self._waiting:
            if self.stopping:
                self._waiting.cancel()
            yield

    def stop(self) -> None:
        self.stopping = True
        if self._waiting is not None:
            self._waiting.cancel()

    def finish(self, error: BaseException | None) -> None:
        self.finished = True
        self.box.end(error)
        if self._on_finish is not None:
            self._on_finish.set()

    async def wait(self) -> None:
        if not self.finished:
            if self._on_finish is None:
                self._on_finish = anyio.Event()
            await self._on_finish.wait()


_AT_LAUNCH: Content = []
