"""One prompt on the wire, from its sending to the result that ends it.

That is not always the first result. A steer that comes too late to join the running reply gets a
result of its own, and so does each reply that a background subagent prompts when it ends. So the
newest result is kept back. If more follows, it is delivered as an ordinary message. If nothing
does, it is the exchange's result, which the features see before any reader.

    phase      what happens                                        next phase
    WAITING    the CLI takes up the prompt, or a late steer        ANSWERING
    WAITING    it drops the last of those, after an interrupt      ENDED
    ANSWERING  a result, while we are to wait for subagents        SUBAGENTS
    ANSWERING  a result, while a steer has yet to be taken up      WAITING
    ANSWERING  any other result                                    ENDED
    SUBAGENTS  a result                                            as from ANSWERING
    SUBAGENTS  the CLI is idle, or the turn is stopped             ENDED
    any        the session fails                                   ENDED
"""

from __future__ import annotations

import uuid
from enum import Enum, auto

import anyio

from .._base.errors import AbortError, TimeoutError
from .._base.json import JsonObject
from .._protocol.backend import PromptKind
from .._protocol.controls import Interrupt
from .._types.messages import APIRetryMessage, Message
from .._types.result import ResultMessage, TerminationReason
from .connection import Connection
from .messages import Router
from .turn import TurnState

_STOP_LIMIT = 10.0
"""Seconds for a CLI to obey an interrupt, before it is ended instead."""


class Phase(Enum):
    WAITING = auto()
    ANSWERING = auto()
    SUBAGENTS = auto()
    """There is a result, but the turn waits for its background subagents."""
    ENDED = auto()


class UnstoppableError(Exception):
    """The turn can be stopped only by ending the process."""

    def __init__(self, reason: Exception) -> None:
        self.reason = reason


class Exchange:
    def __init__(
        self, turn: TurnState, connection: Connection, router: Router, *, awaits_subagents: bool
    ) -> None:
        self.turn = turn
        self.halted = False
        """Whether the CLI has been told to stop. Its result is then still to come."""
        self.unstarted: set[str] = set()
        """The ids of the prompt and the steers that the CLI has yet to take up."""
        self.result_size = 0
        self.retry_delay: float | None = None
        """Seconds that the CLI waited before its latest retry."""
        self._connection = connection
        self._router = router
        self._awaits_subagents = awaits_subagents
        self._has_subagents = False
        self._result: ResultMessage | None = None
        self._result_is_undelivered = False
        self._failure: Exception | None = None
        self._ended = anyio.Event()
        self._until_halted = anyio.CancelScope()
        self._move_to(Phase.WAITING if turn.blocks else Phase.ANSWERING)

    def _move_to(self, phase: Phase) -> None:
        self.phase = phase
        self.listening = phase in (Phase.ANSWERING, Phase.SUBAGENTS)
        """Whether what the CLI says now is part of this exchange."""
        self.takes_deltas = self.listening and not self._result_is_undelivered
        """Whether a delta can go straight to the turn, with no result to be delivered first."""
        if phase is Phase.ENDED:
            self._ended.set()

    async def complete(self, timeout: float | None) -> ResultMessage | None:
        """Return the last result, or `None` if the prompt was dropped before it started."""
        if self.turn.blocks:
            self._send(self.turn.wire_id, self.turn.blocks, self.turn.kind)
        with self._until_halted, anyio.move_on_after(timeout) as timer:
            await self._ended.wait()
        if timer.cancelled_caught:
            remedy = "Raise Options.turn_timeout, or ask for less."
            self.halt(TimeoutError(f"The turn took over {timeout:g} s and was stopped. {remedy}"))
        if self.phase is not Phase.ENDED:
            await self._await_halt()
        if self.halted:
            self._connection.end_leftovers_of_prompt()
        if self._failure is not None:
            raise self._failure
        return self._result

    async def _await_halt(self) -> None:
        if not self._connection.can(Interrupt()):
            raise UnstoppableError(AbortError("The CLI was ended, to stop a turn."))
        with anyio.move_on_after(_STOP_LIMIT):
            await self._ended.wait()
        if self.phase is not Phase.ENDED:
            raise UnstoppableError(TimeoutError("The CLI ignored an interrupt, so it was ended."))

    def steer(self, blocks: list[JsonObject]) -> None:
        self._send(str(uuid.uuid4()), blocks, "steer")

    def halt(self, error: Exception | None = None, *, interrupt: bool = True) -> None:
        """Stop the CLI's work. `error` is raised to the reader after the result.

        A caller that sends the interrupt itself, to await the reply, passes `interrupt=False`.
        """
        if self.halted or self.phase is Phase.ENDED:
            return
        self.halted = True
        self.turn.error = self.turn.error or error
        self._until_halted.cancel()
        if interrupt:
            self._interrupt()
        if self.phase is Phase.SUBAGENTS and not self.unstarted:
            # Only subagents are at work, and the CLI gives no result for interrupting those.
            assert self._result is not None
            self._deliver_earlier_result()
            self._result.termination_reason = TerminationReason.INTERRUPTED
            self._move_to(Phase.ENDED)

    def fail(self, error: Exception) -> None:
        if self.phase is not Phase.ENDED:
            self._failure = error
            self._move_to(Phase.ENDED)

    def on_started(self, prompt_id: str) -> None:
        if prompt_id not in self.unstarted:
            return
        self.unstarted.remove(prompt_id)
        if self.phase is Phase.WAITING:
            self._move_to(Phase.ANSWERING)
        if self.halted:  # The first interrupt overtook this prompt, and so did nothing.
            self._interrupt()
        while self.turn.steers and not self.halted:
            self.steer(self.turn.steers.pop(0))

    def on_dropped(self, prompt_id: str) -> None:
        if prompt_id in self.unstarted:
            self.unstarted.remove(prompt_id)
            if not self.unstarted and self.phase is not Phase.ANSWERING:
                self._move_to(Phase.ENDED)

    def on_subagent_started(self) -> None:
        if self.listening:
            self._has_subagents = True

    def on_idle(self) -> None:
        if self.phase is Phase.SUBAGENTS and not self.unstarted:
            self._move_to(Phase.ENDED)

    def on_message(self, message: Message, size: int) -> None:
        self._deliver_earlier_result()
        if isinstance(message, APIRetryMessage):
            self.retry_delay = message.retry_delay_ms / 1000
        text = self.turn.narrator.on_message(message, size)
        self._router.deliver(self.turn.messages, message, size, text)

    def on_result(self, result: ResultMessage, size: int) -> None:
        self._deliver_earlier_result()
        if self._result is not None:
            result._add_spending(self._result)
        # The CLI reports a turn that a hook has ended as a success, or as interrupted.
        was_interrupted = result.termination_reason is TerminationReason.INTERRUPTED
        if self.turn.blocked and (result.success or was_interrupted):
            result.termination_reason = TerminationReason.BLOCKED
        # It also gives up on a Stop hook that keeps blocking, and calls that a success. Where
        # there is typed output, its feature sends the model back to work instead.
        if self.turn.told_to_go_on and result.success and result.structured_output is None:
            result.termination_reason = TerminationReason.BLOCKED
            result.errors = [*result.errors, "a Stop hook never let the model finish"]
        self.turn.told_to_go_on = False
        # A steer that has yet to start is a new prompt to the CLI, which drops the held call.
        if self.unstarted and result.termination_reason is TerminationReason.AWAITING_APPROVAL:
            result.termination_reason = TerminationReason.INTERRUPTED
        self._result, self.result_size, self._result_is_undelivered = result, size, True

        if self._awaits_subagents and self._has_subagents and result.success and not self.halted:
            self._move_to(Phase.SUBAGENTS)
        elif self.unstarted:
            self._move_to(Phase.WAITING)
        else:
            self._move_to(Phase.ENDED)

    def _deliver_earlier_result(self) -> None:
        """Deliver a copy, since the original may yet be changed and delivered as the last."""
        if self._result_is_undelivered and self._result is not None:
            self._router.deliver(self.turn.messages, self._result.model_copy(), self.result_size)
        self._result_is_undelivered, self.takes_deltas = False, self.listening

    def _send(self, prompt_id: str, blocks: list[JsonObject], kind: PromptKind) -> None:
        self.unstarted.add(prompt_id)
        self._connection.prompt(prompt_id, blocks, kind)

    def _interrupt(self) -> None:
        if self._connection.can(Interrupt()):
            self._connection.notify(Interrupt())
