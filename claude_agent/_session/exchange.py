"""One prompt on the wire, from its sending to the result that ends it.

That is not always the first result. A steer that comes too late to join the running reply gets a
result of its own, and so does each reply that a background task prompts when it ends. So the
newest result is kept back. If more follows, it is delivered as an ordinary message. If nothing
does, it is the exchange's result, which the features see before any reader.

    phase       what happens                                        next phase
    WAITING     the CLI takes up the prompt, or a late steer        ANSWERING
    WAITING     it drops the last of those, after an interrupt      ENDED
    ANSWERING   a result, while we are to wait for tasks            BACKGROUND
    ANSWERING   a result, while a steer has yet to be taken up      WAITING
    ANSWERING   any other result                                    ENDED
    BACKGROUND  a result                                            as from ANSWERING
    BACKGROUND  only commands are left to wait for                  COMMANDS
    COMMANDS    the CLI wakes the model                             BACKGROUND
    COMMANDS    the time is up                                      ENDED
    either      the CLI is idle with no command, or we stop it      ENDED
    any         the session fails                                   ENDED
"""

from __future__ import annotations

import math
import uuid
from enum import Enum, auto
from typing import NamedTuple

import anyio

from .._base.errors import AbortError, TimeoutError
from .._base.json import JsonObject
from .._protocol.backend import PromptKind
from .._protocol.controls import DropPrompt, Interrupt
from .._types.messages import APIRetryMessage, Message, SystemMessage
from .._types.result import ResultMessage, TerminationReason, Tokens
from .connection import Connection
from .messages import Router
from .owners import Owners
from .turn import TurnState

_STOP_LIMIT = 10.0
"""Seconds for a CLI to obey an interrupt, before it is ended instead."""
_COMMAND_LIMIT = 600.0
"""Seconds to wait for background commands if there is no `turn_timeout`. A server never ends."""


class Phase(Enum):
    WAITING = auto()
    ANSWERING = auto()
    BACKGROUND = auto()
    """There is a result, but tasks may still be at work, or the model may be told of them."""
    COMMANDS = auto()
    """There is a result, and only commands are running."""
    ENDED = auto()


_AFTER_A_RESULT = (Phase.BACKGROUND, Phase.COMMANDS)


class Awaits(NamedTuple):
    """The work in the background that keeps an exchange open after a result."""

    subagents: bool
    commands: bool


class UnstoppableError(Exception):
    """The turn can be stopped only by ending the process."""

    def __init__(self, reason: Exception) -> None:
        self.reason = reason


class Exchange:
    def __init__(
        self,
        turn: TurnState,
        connection: Connection,
        router: Router,
        owners: Owners,
        awaits: Awaits,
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
        self._owners = owners
        self._awaits = awaits
        self._has_tasks = any(
            awaits.subagents if task.is_subagent else awaits.commands
            for task in owners.background_of(turn)
        )
        """Whether the turn has had a task of a kind that is to be waited for."""
        self._has_spared = False
        self._result: ResultMessage | None = None
        self._result_is_undelivered = False
        self._failure: Exception | None = None
        self._ended = anyio.Event()
        self._until_halted = anyio.CancelScope()
        self._timer = anyio.CancelScope()
        self._timeout: float | None = None
        self._commands_deadline = math.inf
        turn.stop_block = None
        if turn.blocks:
            self._move_to(Phase.WAITING)
        elif turn.result is None:  # The CLI begins by itself, with a held call.
            self._move_to(Phase.ANSWERING)
        else:  # A series has ended. Its last result stands, unless the model says more.
            self._result = turn.result.model_copy(update={"cost_usd": 0.0, "tokens": Tokens()})
            self._move_to(Phase.BACKGROUND)

    def _move_to(self, phase: Phase) -> None:
        self.phase = phase
        self.listening = phase not in (Phase.WAITING, Phase.ENDED)
        """Whether what the CLI says now is part of this exchange."""
        self.takes_deltas = self.listening and not self._result_is_undelivered
        """Whether a delta can go straight to the turn, with no result to be delivered first."""
        if phase is Phase.ENDED:
            self._ended.set()

    async def complete(self, timeout: float | None) -> ResultMessage | None:
        """Return the last result, or `None` if the prompt was dropped before it started."""
        if timeout is not None:
            self._timeout, self._timer.deadline = timeout, anyio.current_time() + timeout
        if self.turn.wire_id == self.turn.prompt_id and self.phase is not Phase.BACKGROUND:
            self._connection.note_callers_prompt()
        if self.turn.blocks:
            self._send(self.turn.wire_id, self.turn.blocks, self.turn.kind)
        elif self.phase is Phase.BACKGROUND:
            self._wait_for_tasks()
        elif self.phase is Phase.ANSWERING:
            self._connection.backend.take_up_held_call()
            self._send_early_steers()
        with self._until_halted, self._timer:
            await self._ended.wait()
        if self._timer.cancelled_caught:
            self._on_time_up()
        if self.phase is not Phase.ENDED:
            await self._await_halt()
        if self._failure is not None:
            raise self._failure
        return self._result

    def _on_time_up(self) -> None:
        if self._timeout is None or self.phase is Phase.COMMANDS:
            self._move_to(Phase.ENDED)  # The model has answered. Only its commands go on.
        else:
            late = f"The turn took over {self._timeout:g} s and was stopped."
            self.halt(TimeoutError(f"{late} Raise Options.turn_timeout, or ask for less."))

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

        A caller that sends `stop_control` itself, to await the reply, passes `interrupt=False`.
        """
        if self.halted or self.phase is Phase.ENDED:
            return
        self.halted = True
        self.turn.error = self.turn.error or error
        self._until_halted.cancel()
        if interrupt:
            self._interrupt()
        if self.phase in _AFTER_A_RESULT and not self.unstarted:
            # The CLI gives no result for interrupting what is at work in the background.
            assert self._result is not None
            self._deliver_earlier_result()
            self._result.termination_reason = TerminationReason.INTERRUPTED
            self._move_to(Phase.ENDED)

    def stop_control(self) -> Interrupt | DropPrompt:
        """The control that stops this exchange, and as little else as the CLI allows."""
        spares = self._owners.can_spare_others(self.turn)
        if spares and self.phase is Phase.WAITING and len(self.unstarted) == 1:
            # The prompt may be waiting behind a wake, which an interrupt would cut short.
            drop = DropPrompt(next(iter(self.unstarted)))
            if self._connection.can(drop):
                return drop
        self._has_spared |= spares
        return Interrupt(spares_background=spares)

    def stop_spared_subagents(self) -> None:
        """End a subagent that the turn began just as an interrupt was on its way to spare it."""
        tasks = self._owners.background_of(self.turn) if self._has_spared else []
        if any(task.is_subagent for task in tasks):
            self._connection.notify(Interrupt())

    def end_detached_processes(self) -> None:
        """If this was stopped. They are told apart only by time, so spared work keeps them all."""
        if (self.halted or self.turn.stopping) and not self._has_spared:
            self._connection.end_leftovers_of_prompt()

    def fail(self, error: Exception) -> None:
        if self.phase is Phase.COMMANDS:  # The answer is whole, so it comes before the error.
            self.turn.error = self.turn.error or error
        elif self.phase is not Phase.ENDED:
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
        self._send_early_steers()

    def _send_early_steers(self) -> None:
        while self.turn.steers and not self.halted:
            self.steer(self.turn.steers.pop(0))

    def on_dropped(self, prompt_id: str) -> None:
        if prompt_id in self.unstarted:
            self.unstarted.remove(prompt_id)
            if not self.unstarted and self.phase is not Phase.ANSWERING:
                self._move_to(Phase.ENDED)

    def on_task_started(self, *, is_subagent: bool) -> None:
        if self.listening and (self._awaits.subagents if is_subagent else self._awaits.commands):
            self._has_tasks = True

    def on_idle(self) -> None:
        if self.phase in _AFTER_A_RESULT and not self.unstarted:
            if self._awaits.commands and self._owners.background_of(self.turn):
                self._wait_for_tasks()
            else:
                self._move_to(Phase.ENDED)

    def _wait_for_tasks(self) -> None:
        """The model has finished for now. Commands alone are waited for only up to a limit."""
        tasks = self._owners.background_of(self.turn) if self._awaits.commands else []
        if not tasks or self.unstarted or any(task.is_subagent for task in tasks):
            self._move_to(Phase.BACKGROUND)
            return
        self._move_to(Phase.COMMANDS)
        if self._timeout is None:
            # The time counts from the first wait, or a command that kept waking the model would
            # be waited for without end.
            deadline = min(self._commands_deadline, anyio.current_time() + _COMMAND_LIMIT)
            self._timer.deadline = self._commands_deadline = deadline

    def on_message(self, message: Message, size: int) -> None:
        is_wake = isinstance(message, SystemMessage) and message._opens_turn
        if is_wake and self.phase is Phase.COMMANDS:
            self._move_to(Phase.BACKGROUND)
            if self._timeout is None:
                self._timer.deadline = math.inf  # That limit does not cut the model short.
        self._deliver_earlier_result()
        if isinstance(message, APIRetryMessage):
            self.retry_delay = message.retry_delay_ms / 1000
        self.turn.final_text.on_message(message)
        text = self.turn.narrator.on_message(message, size)
        self._router.deliver(self.turn.messages, message, size, text)

    def on_result(self, result: ResultMessage, size: int) -> None:
        self._deliver_earlier_result()
        self.turn.final_text.complete(result, follows_a_result=self._result is not None)
        if self._result is not None:
            result._follow_on_from(self._result)
        # The CLI reports a turn that a hook has ended as a success, or as interrupted.
        was_interrupted = result.termination_reason is TerminationReason.INTERRUPTED
        if self.turn.blocked and (result.success or was_interrupted):
            result.termination_reason = TerminationReason.BLOCKED
        # It also calls it a success when it overlooks a Stop hook's block: after several in a
        # row, and always once there is typed output.
        if self.turn.stop_block is not None and result.success:
            result.termination_reason = TerminationReason.BLOCKED
            result.errors = [f"a Stop hook never let the model finish: {self.turn.stop_block}"]
        # A stop that came too late for the reply has still ended the work that was to follow.
        if self.halted and self._has_tasks and result.success:
            result.termination_reason = TerminationReason.INTERRUPTED
        # A steer that has yet to start is a new prompt to the CLI, which drops the held call.
        if self.unstarted and result.termination_reason is TerminationReason.AWAITING_APPROVAL:
            result.termination_reason = TerminationReason.INTERRUPTED
        self._result, self.result_size, self._result_is_undelivered = result, size, True

        if self._has_tasks and result.success:
            self._wait_for_tasks()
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
            self._connection.notify(self.stop_control())
