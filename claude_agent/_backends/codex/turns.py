"""From a prompt to its result.

One of our turns may take several of Codex's: the model is sent back to work by a new one, when a
Stop hook objects or the typed output is missing.

Codex's hook before a request to the model cannot refuse it. But Codex waits for the hook, and an
interrupt ends the wait. So to ask the model nothing more, we interrupt and leave it unanswered.

    phase      what happens                                        next phase
    IDLE       a prompt                                            BETWEEN
    BETWEEN    the hooks let the model be asked                    STARTING
    STARTING   Codex starts a turn                                 RUNNING
    RUNNING    Codex completes it                                  BETWEEN
    BETWEEN    there is nothing more to ask                        FINISHING
    FINISHING  stopped commands have ended; the result is sent     IDLE
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from typing import TYPE_CHECKING

from ..._base.json import JsonObject, mapping
from ..._protocol import reports
from ..._protocol.requests import Timer
from ..common import tally
from ..common.flows import Flow, Unanswered
from . import failures, spending
from .calls import Calls
from .content import text, text_of
from .hooks import Hook
from .names import Names
from .rpc import Refused, Steps, rows
from .settings import effort_of
from .thread import Thread
from .words import NUDGE, STOP_FEEDBACK

if TYPE_CHECKING:
    from .mirror import Mirror

_MOST_STOP_BLOCKS = 8
_USUAL_RETRIES = 5
_LONGEST_BACKOFF = 30.0


class Phase(Enum):
    IDLE = auto()
    BETWEEN = auto()
    STARTING = auto()
    RUNNING = auto()
    FINISHING = auto()


class Turns:
    """`facts` gives the fields of the message that opens a turn."""

    def __init__(self, thread: Thread, names: Names, facts: Callable[[], JsonObject]) -> None:
        self.calls = Calls(thread, names, self._interrupt)
        self.phase = Phase.IDLE
        self.turn_id: str | None = None
        """Of Codex's turn, while that runs."""
        self.mirror: Mirror | None = None
        """Set if the session has a store."""
        self._thread = thread
        self._facts = facts
        self._steers: dict[str, list[JsonObject]] = {}
        """The input of each steer that has passed the hooks, until Codex takes it up."""
        self._unanswered: list[Hook] = []
        self._reset()

    def _reset(self) -> None:
        self._thread.ending = None
        self._thread.tally.begin()
        self._next_input: list[JsonObject] | None = None
        """Set when Codex's turn is interrupted only so that the model can be given this."""
        self._has_interrupted = False
        self.is_command = False
        self.calls.seen.clear()
        self.calls.held = None
        self._retries = self._nudges = self._stop_blocks = 0

    @property
    def _has_output(self) -> bool:
        return self._thread.tally.output is not None

    # Prompts.

    def prompt(self, prompt_id: str, input: list[JsonObject]) -> None:
        self.begin(prompt_id)
        self._thread.flows.start(self._submit(input))

    def command(self, prompt_id: str, line: str) -> None:
        self.begin(prompt_id)
        self.is_command = True
        if line.strip() == "/compact":
            self._start("thread/compact/start", {})
        else:
            self._thread.end(tally.failed(f"Unknown command: {line}"))
            self._finish()

    def steer(self, prompt_id: str, input: list[JsonObject]) -> None:
        self._thread.flows.start(self._submit_steer(prompt_id, input))

    def begin(self, prompt_id: str | None) -> None:
        self._reset()
        self.phase = Phase.BETWEEN
        if prompt_id is not None:
            self._thread.emit(reports.Started(prompt_id))
            self.announce()

    def announce(self) -> None:
        self._thread.speaker.open_turn(self._facts())

    def _submit(self, input: list[JsonObject]) -> Flow[None]:
        guards = self._thread.guards
        outcome = yield from guards.before_model("UserPromptSubmit", prompt=text_of(input))
        self._thread.heed(outcome)
        self.ask_model([*input, *map(text, outcome.notes)])

    def _submit_steer(self, prompt_id: str, input: list[JsonObject]) -> Flow[None]:
        guards = self._thread.guards
        outcome = yield from guards.before_model("UserPromptSubmit", prompt=text_of(input))
        if outcome.ending is not None:
            self._thread.emit(reports.Dropped(prompt_id))
            return
        self._steers[prompt_id] = [*input, *map(text, outcome.notes)]
        if self.phase is Phase.IDLE:
            self._take_up_late_steer()
        elif self.phase is Phase.RUNNING:
            self._send_steer(prompt_id)

    def _send_steer(self, prompt_id: str) -> None:
        """If it comes too late for Codex's turn, it stays here, and is the next prompt."""
        if self._thread.ending is None and not self._has_interrupted:
            ids = {"threadId": self._thread.id, "expectedTurnId": self.turn_id}
            steer = {"clientUserMessageId": prompt_id, "input": self._steers[prompt_id]}
            self._thread.rpc.call("turn/steer", ids | steer)

    def _take_up_late_steer(self) -> None:
        prompt_id = next(iter(self._steers))
        input = self._steers.pop(prompt_id)
        self.begin(prompt_id)
        self.ask_model(input)

    def on_user_message(self, item: JsonObject) -> None:
        if self._steers.pop(str(item.get("clientId")), None) is not None:
            self._thread.tally.output = None  # It does not answer what the model is now told.
            self._thread.emit(reports.Started(item["clientId"]))

    def ask_model(self, input: list[JsonObject]) -> None:
        """Start a turn of Codex's, unless ours is to end."""
        self._check_limits()
        if self._thread.ending is not None:
            self._finish()
            return
        choice = {"model": self._thread.tally.model, "effort": effort_of(self._thread.options)}
        self._start("turn/start", choice | {"input": input})

    def _start(self, method: str, params: JsonObject) -> None:
        def started(_: JsonObject, error: JsonObject | None) -> None:
            if error is not None:
                self._thread.end(tally.failed(str(error.get("message"))))
                self._finish()

        self.phase, self._has_interrupted = Phase.STARTING, False
        self._thread.rpc.call(method, {"threadId": self._thread.id} | params, started)

    def on_started(self, turn: JsonObject) -> None:
        if self.phase is not Phase.STARTING:  # Nobody has asked for it.
            self._thread.rpc.call(
                "turn/interrupt", {"threadId": self._thread.id, "turnId": turn["id"]}
            )
            return
        self.phase, self.turn_id = Phase.RUNNING, turn["id"]
        if self._thread.ending is not None:
            self._interrupt()
        for prompt_id in self._steers:
            self._send_steer(prompt_id)

    # Around each request to the model.

    def before_model(self, hook: Hook) -> None:
        self._unanswered.append(hook)
        self.calls.when_quiet(lambda: self.calls.work(self._before_model(hook), hook.id))

    def _before_model(self, hook: Hook) -> Flow[None]:
        thread = self._thread
        notes = yield from self.calls.settle()
        batch, self.calls.batch = self.calls.batch, []
        if batch and thread.ending is None and not self._has_output:
            outcome = yield from thread.guards.before_model("PostToolBatch", tool_calls=batch)
            thread.heed(outcome)
            notes += outcome.notes
        if not self._has_output:
            self._check_limits()
        if notes:  # This hook cannot add to the request.
            self._next_input = [text(note) for note in notes]
        if thread.ending is not None or self._has_output or notes:
            self._interrupt()
        elif hook in self._unanswered:
            self._unanswered.remove(hook)
            hook.answer()
            if self.mirror is not None and thread.options.session_store_flush == "eager":
                thread.rpc.run(self._mirror_so_far(self.mirror))

    def after_model(self, hook: Hook) -> None:
        thread, fields = self._thread, hook.fields
        hook.answer()
        if usage := mapping(fields.get("token_usage")):
            spending.charge(thread, str(fields.get("model")), usage)
        if (usage or fields.get("status") == "completed") and fields.get("kind") == "sampling":
            self._retries = 0
            thread.tally.replies += 1
        if spending.is_over_budget(thread):
            thread.end(tally.cut_short("error_max_budget_usd"))

    def _check_limits(self) -> None:
        thread = self._thread
        if spending.is_over_budget(thread):
            thread.end(tally.cut_short("error_max_budget_usd"))
        if thread.tally.replies >= (thread.options.max_turns or float("inf")):
            thread.end(tally.cut_short("error_max_turns"))

    def on_retry(self, error: JsonObject) -> None:
        if failures.is_final(error):
            self._fail(error)
            self._interrupt()
            return
        self._retries += 1
        facts = {"error_status": failures.status_of(error)}
        if self._thread.options.max_retries is not None:
            facts["max_retries"] = self._thread.options.max_retries
        self._thread.speaker.retry(self._retries, failures.words_of(error), **facts)

    def _fail(self, error: JsonObject) -> None:
        if failures.stop_reason_of(error) is None:
            self._thread.speaker.discard_reply()
        self._thread.end(failures.ending_of(error))

    # The end.

    def stop(self) -> None:
        """Stop the turn, and drop each steer that waits."""
        if self.phase not in (Phase.IDLE, Phase.FINISHING):
            self._thread.ending = tally.cut_short()
        steers, self._steers = self._steers, {}
        for prompt_id in steers:
            self._thread.emit(reports.Dropped(prompt_id))
        self._interrupt()
        if process_id := self._thread.own_process:
            self._thread.rpc.call("command/exec/terminate", {"processId": process_id})
        self.calls.abandon()
        self._thread.flows.withdraw()

    def _interrupt(self) -> None:
        """Codex refuses an interrupt until it has said that the turn has started."""
        if self.phase is Phase.RUNNING and not self._has_interrupted:
            self._has_interrupted = True
            ids = {"threadId": self._thread.id, "turnId": self.turn_id}
            self._thread.rpc.call("turn/interrupt", ids)

    def on_completed(self, turn: JsonObject) -> None:
        thread = self._thread
        if turn["id"] != self.turn_id:
            return
        self.phase, self.turn_id = Phase.BETWEEN, None
        error = mapping(turn.get("error"))
        most = _USUAL_RETRIES if thread.options.max_retries is None else thread.options.max_retries
        may_retry = self._retries < most and not self.is_command
        will_retry = may_retry and failures.is_left_to_us(error)
        if will_retry:
            self.on_retry(error)
        elif turn.get("status") == "failed":
            self._fail(error)
        elif turn.get("status") != "completed" and not self._has_interrupted:
            thread.end(tally.cut_short())
        thread.speaker.end_reply()
        unanswered, self._unanswered = self._unanswered, []
        for hook in unanswered:
            hook.answer()
        input, self._next_input = self._next_input, None
        if thread.ending is not None or self.is_command:
            self._finish()
        elif will_retry:
            thread.flows.start(self._retry())
        elif input is not None and not self._has_output:
            self.ask_model(input)
        else:
            thread.flows.start(self._at_stop())

    def _retry(self) -> Flow[None]:
        seconds = min(0.25 * 2**self._retries, _LONGEST_BACKOFF)
        with suppress(Unanswered):  # Then the turn has been stopped.
            yield Timer(id=self._thread.flows.new_id(), seconds=seconds)
        self.ask_model([])

    def _at_stop(self) -> Flow[None]:
        thread = self._thread
        outcome = yield from thread.guards.at_stop(
            thread.tally.text, was_told_to_go_on=self._stop_blocks > 0
        )
        thread.heed(outcome)
        reasons = [reason for reason in (outcome.objection, *outcome.notes) if reason]
        lacks_output = thread.options.output_format is not None and not self._has_output
        if reasons and self._stop_blocks < _MOST_STOP_BLOCKS:
            self._stop_blocks += 1
            thread.tally.output = None
            self.ask_model([text("\n".join([STOP_FEEDBACK, *reasons]))])
        elif lacks_output and self._nudges < thread.options.output_retries:
            self._nudges += 1
            self.ask_model([text(NUDGE)])
        else:
            self._finish()

    def _finish(self) -> None:
        self.phase = Phase.FINISHING
        self._thread.rpc.run(self._send_result())

    def _send_result(self) -> Steps[None]:
        thread = self._thread
        ending = thread.ending or tally.completed() | {"stop_reason": "end_turn"}
        self.calls.end_turn()
        if thread.is_stopped and self.calls.seen:
            yield from self._end_commands()
        if self.mirror is not None:
            ending = yield from self._mirror_turn(self.mirror, ending)
        self.phase = Phase.IDLE
        thread.emit(thread.tally.result(thread.speaker.session_id, ending))
        thread.emit(reports.Idle())
        if self._steers and self.phase is Phase.IDLE:
            self._take_up_late_steer()

    def _mirror_turn(self, mirror: Mirror, ending: JsonObject) -> Steps[JsonObject]:
        """Returns how the turn ends, which is in failure if the store will lack it."""
        try:
            yield from mirror.catch_up()
        except Refused as refusal:
            if self._thread.tally.replies:  # Codex makes the file only once it has a prompt.
                return tally.failed(f"The session could not be read for the store: {refusal}")
        if self.calls.held is not None and "deferred_tool_use" in ending:
            mirror.hold(self.calls.held)
        return ending

    def _mirror_so_far(self, mirror: Mirror) -> Steps[None]:
        with suppress(Refused):
            yield from mirror.catch_up()

    def _end_commands(self) -> Steps[None]:
        """An interrupt leaves them running. Those of earlier turns are meant to."""
        ids = {"threadId": self._thread.id}
        with suppress(Refused):
            running = rows((yield "thread/backgroundTerminals/list", ids))
            yield [
                ("thread/backgroundTerminals/terminate", ids | {"processId": command["processId"]})
                for command in running
                if command.get("itemId") in self.calls.seen
            ]
