"""One prompt on the wire, from its sending to the result that ends it."""

from __future__ import annotations

import uuid

import anyio

from .._base.errors import AbortError, TimeoutError
from .._base.json import JsonObject
from .._protocol.backend import PromptKind
from .._types.messages import Message
from .._types.result import ResultMessage, TerminationReason
from .connection import Connection
from .mail import Post
from .run import Run

_STOP_LIMIT = 10.0
"""Seconds for a CLI to obey an interrupt, before it is ended instead."""


class UnstoppableError(Exception):
    """The turn can be stopped only by ending the process."""

    def __init__(self, reason: Exception) -> None:
        self.reason = reason


class Exchange:
    def __init__(self, run: Run, connection: Connection, post: Post, *, patient: bool) -> None:
        self.run = run
        self.listening = not run.blocks
        """Whether what the CLI says now is part of this exchange."""
        self.halted = False
        self.ended = anyio.Event()
        self.result: ResultMessage | None = None
        self.result_size = 0
        self._connection = connection
        self._post = post
        self._patient = patient
        self.waiting: set[str] = set()
        """The ids of the prompt and the steering that the CLI has yet to take up."""
        self._delegated = False
        self._lingering = False
        self._held = False
        """Whether `result` is undelivered, because it may yet prove to be the last."""
        self._failure: Exception | None = None
        self._running = anyio.CancelScope()

    async def complete(self, timeout: float | None) -> ResultMessage | None:
        """Return the last result, or `None` if the prompt was dropped before it started."""
        if self.run.blocks:
            self._send(self.run.prompt_id, self.run.blocks, self.run.kind)
        with self._running, anyio.move_on_after(timeout) as timer:
            await self.ended.wait()
        if timer.cancelled_caught:
            remedy = "Raise Options.turn_timeout, or ask for less."
            self.halt(TimeoutError(f"The turn took over {timeout:g} s and was stopped. {remedy}"))
        if not self.ended.is_set():
            if "interrupt" not in self._connection.dialect.capabilities:
                raise UnstoppableError(AbortError("The CLI was ended, to stop a turn."))
            with anyio.move_on_after(_STOP_LIMIT):
                await self.ended.wait()
            if not self.ended.is_set():
                raise UnstoppableError(
                    TimeoutError("The CLI ignored an interrupt, so it was ended.")
                )
        if self._failure is not None:
            raise self._failure
        return self.result

    def steer(self, blocks: list[JsonObject]) -> None:
        self._send(str(uuid.uuid4()), blocks, "steer")

    def halt(self, error: Exception | None = None, *, interrupt: bool = True) -> None:
        """Stop the CLI's work. `error` is raised to the reader after the result."""
        if self.halted or self.ended.is_set():
            return
        self.halted = True
        self.run.error = self.run.error or error
        self._running.cancel()
        if interrupt:
            self._interrupt()
        if self._lingering and not self.waiting:
            if self.result is not None:
                self._release()
                self.result.termination_reason = TerminationReason.INTERRUPTED
            self._end()

    def fail(self, error: Exception) -> None:
        if not self.ended.is_set():
            self._failure = error
            self._end()

    def on_started(self, prompt_id: str) -> None:
        if prompt_id in self.waiting:
            self.waiting.remove(prompt_id)
            self.listening = True
            if self.halted:  # An interrupt that overtakes its prompt does nothing.
                self._interrupt()
            while self.run.steers and not self.halted:
                self.steer(self.run.steers.pop(0))

    def on_dropped(self, prompt_id: str) -> None:
        if prompt_id in self.waiting:
            self.waiting.remove(prompt_id)
            if not self.waiting and (self._lingering or not self.listening):
                self._end()

    def on_delegated(self) -> None:
        self._delegated |= self.listening and self._patient

    def on_final_denial(self) -> None:
        """A hook is about to deny a call and end the turn."""
        if not self._connection.dialect.heeds_final_denial:
            self.halt()

    def on_idle(self) -> None:
        if self._lingering and not self.waiting:
            self._end()

    def on_message(self, message: Message, size: int) -> None:
        if self._held:
            self._release()
        self._post.deliver(self.run.box, message, size)

    def on_result(self, result: ResultMessage, size: int) -> None:
        self._release()
        if self.result is not None:
            result.cost_usd += self.result.cost_usd
        cut_short = result.termination_reason is TerminationReason.INTERRUPTED
        if self.run.blocked and (result.success or cut_short):
            result.termination_reason = TerminationReason.BLOCKED
        self.result, self.result_size, self._held = result, size, True
        self.listening = self._lingering = self._delegated and result.success and not self.halted
        if not self.waiting and not self._lingering:
            self._end()

    def _release(self) -> None:
        if self._held and self.result is not None:
            self._post.deliver(self.run.box, self.result.model_copy(), self.result_size)
        self._held = False

    def _send(self, prompt_id: str, blocks: list[JsonObject], kind: PromptKind) -> None:
        self.waiting.add(prompt_id)
        self._connection.dialect.prompt(prompt_id, blocks, kind)

    def _interrupt(self) -> None:
        if "interrupt" in self._connection.dialect.capabilities:
            self._connection.notify("interrupt", {})

    def _end(self) -> None:
        self.listening = False
        self.ended.set()
