"""All that was seen of one scenario, from outside the SDK.

It is written only on the event loop. Each event takes the next number, so a smaller number means
that it was seen earlier.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from claude_agent.testing import ModelRequest
from tests.promises.backends import BACKENDS, abilities_of
from tests.promises.scenario import Prompt, Scenario

NEVER = float("inf")


@dataclass(eq=False)
class Attempt:
    """One `Turn`: a prompt that was sent, or a decision on a call that it left pending."""

    prompt: Prompt
    sent: int
    client: int | None
    """Which `Client` it was sent to, counted from 1."""
    spent_before: float
    deciding: Call | None = None
    is_out_of_date: bool = False
    """Whether its client had missed a turn, or its call had been decided or may have lapsed."""
    stopped: float = NEVER
    """When an interrupt or a cancel was complete."""
    steered: bool = False
    ended: float = NEVER
    spent_after: float = 0.0
    messages: list = field(default_factory=list)
    result: Any = None
    error: Exception | None = None
    turn: Any = None
    scope: Any = None
    """Cancels the reader."""
    is_stopping: bool = False

    @property
    def ending(self):
        if self.error is not None:
            return type(self.error).__name__
        return "cancelled" if self.result is None else str(self.result.termination_reason)

    def __str__(self):
        return self.prompt.name if self.deciding is None else f"the decision on {self.deciding}"


@dataclass(eq=False)
class Reply:
    """A request to the model, and what it got."""

    request: ModelRequest
    asked: int
    attempt: Attempt
    """The latest attempt at the prompt that caused it."""
    speaker: str
    """`main`, `wake`, or the tag of the call that started this agent."""
    follows: Reply | None
    """The reply whose calls it has the results of, or which started this agent."""
    calls: list[Call] = field(default_factory=list)
    is_answer: bool = False
    mishap: str | None = None
    """The mishap that spoilt it."""
    freed: float = NEVER
    """When the scenario last let go of it, or of a guard or tool that was holding its call."""
    sent: float = NEVER
    """When it last let go of the reply itself."""
    spent_before: float = 0.0
    """What the budget had been charged before the CLI could have this reply."""

    @property
    def prompt(self):
        return self.attempt.prompt

    def __str__(self):
        return f"request {self.asked} ({self.prompt.name}, {self.speaker})"


@dataclass
class Sighting:
    """A guard saw a call, or a tool ran it."""

    by: str
    when: float
    input: dict | None = None
    users: tuple = ()
    """Who it was for, by `context=` and by a context variable."""


@dataclass(eq=False)
class Call:
    tag: str
    step: str
    index: int
    reply: Reply
    seen: list[Sighting] = field(default_factory=list)
    runs: list[Sighting] = field(default_factory=list)
    freed: float = 0
    """When the scenario let go of it, if it held it before it could run."""
    refused: bool = False
    """Whether a guard denied it, or raised."""
    approved: dict | None = None
    """The input that a person approved."""
    told: Any = None
    """The result that the model was first sent."""
    task_status: str | None = None
    """How the background task that it started has ended."""

    def __str__(self):
        return f"{self.tag} ({self.step})"


@dataclass
class Change:
    name: str
    when: int
    client: int | None
    forbids: tuple[str, ...]


@dataclass
class Record:
    scenario: Scenario
    attempts: list[Attempt] = field(default_factory=list)
    replies: list[Reply] = field(default_factory=list)
    calls: dict[str, Call] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)
    kills: list[int] = field(default_factory=list)
    struck: dict[str, int] = field(default_factory=dict)
    """When its mishap struck, by the name of each prompt whose turn got that far."""
    checks: dict[str, list[Sighting]] = field(default_factory=dict)
    """Each run of `check`, by the name of the prompt."""
    spent: float = 0.0
    histories: dict[str, str] = field(default_factory=dict)
    """Each conversation as it is read back at the end, by its session id."""
    chat_history: str = ""
    stored: str = ""
    """Every entry in the store."""
    logged: list = field(default_factory=list)
    left_over: list[str] = field(default_factory=list)
    log: list[str] = field(default_factory=list)
    """A line for each event, to read when a rule is broken."""

    def note(self, event):
        """Return the event's number."""
        self.log.append(f"{len(self.log) + 1:4} {event}")
        return len(self.log)

    def note_task_ended(self, message):
        """Return the call that started the task, if the CLI names it."""
        call = self.calls.get(message.tool_use_id)
        if call is not None and call.task_status is None:
            call.task_status = message.status
            self.note(f"the task of {call} is {message.status}")
        return call

    def has(self, name):
        scenario = self.scenario
        return name in (scenario.handle, *scenario.features) or name in abilities_of(
            scenario.backend
        )

    @property
    def backend(self):
        return BACKENDS[self.scenario.backend]

    @property
    def spares_other_processes(self):
        """Whether a kill strikes only the process of its own prompt."""
        return self.has("pool") and self.backend.names_its_session

    def latest_attempt(self, prompt_name):
        return next(each for each in reversed(self.attempts) if each.prompt.name == prompt_name)

    def strikes(self, prompt, at, place):
        """Whether the prompt's mishap is due here. It is due only once."""
        if not prompt.mishap or (prompt.at, prompt.place) != (at, place):
            return False
        if prompt.name in self.struck:
            return False
        self.struck[prompt.name] = self.note(f"{prompt.mishap} strikes {prompt.name}")
        return True
