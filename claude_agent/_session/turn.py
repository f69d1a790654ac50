"""The state behind a `Turn`.

The session holds this and never the handle, so that dropping the handle can close the session.
"""

from __future__ import annotations

import contextvars
import uuid
from collections.abc import AsyncIterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import anyio

from .._base.errors import ClaudeAgentError
from .._base.json import JsonObject
from .._types.prompts import Content, Prompt, text_of_prompt, to_blocks
from .._types.result import ResultMessage, interrupted
from .event_log import EventLog
from .final_text import FinalText
from .messages import MessageQueue
from .narrator import Narrator

if TYPE_CHECKING:
    from .._protocol.backend import PromptKind

AT_LAUNCH: Content = []
"""In place of a prompt: the turn is the one that a CLI begins by itself to finish a held call."""


class TurnState:
    """Features see this as a `TurnView`, where the shared attributes are described."""

    def __init__(self, prompt: Prompt, kind: PromptKind = "prompt", context: Any = None) -> None:
        self.begins_at_launch = prompt is AT_LAUNCH
        self.series: AsyncIterable[Content] | None = None
        """Where the prompts come from, if there are several."""
        self.blocks: list[JsonObject] = []
        if isinstance(prompt, AsyncIterable):
            self.series = prompt
        elif not self.begins_at_launch:
            self.blocks = to_blocks(prompt)
        self.kind = kind
        self.context = context
        self.variables = contextvars.copy_context()
        self.prompt_id = str(uuid.uuid4())
        """The id of the caller's latest prompt."""
        self.wire_id = self.prompt_id
        """The id to send `blocks` under. A CLI drops a prompt whose id it has seen before."""
        self.steers: list[list[JsonObject]] = []
        """Steering that waits for the prompt to start."""

        self.messages = MessageQueue()
        self.events = EventLog()
        self.narrator = Narrator(self.events)
        self.final_text = FinalText()
        self.stopped_tasks: list[str] = []
        """A sentence on each task in the background that has ended with its process."""
        self.wakes: list[ResultMessage] = []
        """The results of its wakes that no exchange has had, and whose cost is yet to be added."""
        self.result: ResultMessage | None = None
        self.error: Exception | None = None

        self.stopping = False
        self.blocked = False
        """Whether a hook has refused the prompt, or has ended the turn."""
        self.stop_block: str | None = None
        self.finished = False
        self._waiting: anyio.CancelScope | None = None
        self._finished: anyio.Event | None = None
        self.narrator.turn_started(self.prompt_id, self.text)

    @property
    def text(self) -> str:
        """The text of the prompt, without its images and documents."""
        return text_of_prompt(self.blocks)

    def next_in_series(self, prompt: Content) -> None:
        self.blocks, self.blocked = to_blocks(prompt), False
        self.final_text = FinalText()
        if self.result is not None:  # The first prompt has the id that the handle already shows.
            self.prompt_id = self.wire_id = str(uuid.uuid4())

    def end_series(self) -> None:
        """Leave no prompt to send. An exchange then only waits for work in the background."""
        self.blocks = []

    def continue_with(self, prompt: Content) -> None:
        self.blocks, self.blocked = to_blocks(prompt), False
        self.wire_id = str(uuid.uuid4())

    @contextmanager
    def until_stopped(self) -> Iterator[None]:
        with anyio.CancelScope() as self._waiting:
            if self.stopping:
                self._waiting.cancel()
            yield

    def stop(self) -> None:
        self.stopping = True
        if self._waiting is not None:
            self._waiting.cancel()

    def set_result(self, result: ResultMessage) -> None:
        self.result = result
        if isinstance(self.error, ClaudeAgentError):
            self.error.result = result
        self.narrator.on_result(result)

    def finish(self, error: BaseException | None) -> None:
        self.finished = True
        self.messages.end(error)
        self.narrator.turn_finished(self.result, error)
        if self._finished is not None:
            self._finished.set()

    def finish_unstarted(self) -> None:
        """End, as interrupted, a turn that no session has been given."""
        self.stop()
        self.set_result(result := interrupted())
        if not self.messages.ended:
            self.messages.put_alone(result)
        self.finish(None)

    async def wait(self) -> None:
        if not self.finished:
            if self._finished is None:
                self._finished = anyio.Event()
            await self._finished.wait()
