"""A chat's state as the store keeps it, and the edits that are made to it. There is no I/O here.

An edit may be made several times, each on a newer state, until the store accepts one. So it must
have no effect but on the `Edit` that it is given.

Events are kept as the JSON of their models, with the `prompt_id` of their turn added to each.
"""

from __future__ import annotations

import math
import time
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from ..._base.errors import AbortError
from ..._base.json import JsonObject
from ..._protocol.feature import Outcome
from ..._records import lease
from ..._records.chats import StoredChat
from ..._records.store import check_format
from ..._types.prompts import text_of_prompt
from .values import ChatInfo, ChatQueueFullError, Status

ASKING = ("approval_asked", "question_asked")
_FORMAT = 1
_TITLE_LENGTH = 100
_MOST_STEERS = 50
_EVENTS_KEPT = 10_000
"""The most events from before its last turn that a chat keeps, however new they are."""


class LostChatError(Exception):
    """An owner has found that the chat is no longer its own."""


class _Stored(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Answer(_Stored):
    kind: str
    """The name of the decision's class."""
    arguments: JsonObject
    outcome: Outcome


class Request(_Stored):
    event: JsonObject
    """The event that asked."""
    answer: Answer | None = None
    pending: JsonObject | None = None
    context: Any = None
    """For a durable approval, its `PendingApproval` and the context of the turn that held it."""

    def closing_event(self, outcome: Outcome | None = None) -> JsonObject:
        names = "request_id", "tool_use_id", "tool_name", "parent_tool_use_id"
        outcome = outcome or (self.answer.outcome if self.answer else "withdrawn")
        event = {"type": "answered", "outcome": outcome} | {key: self.event[key] for key in names}
        changed_input = self.answer.arguments.get("updated_input") if self.answer else None
        if outcome == "allowed" and changed_input is not None:
            event["tool_input"] = changed_input  # The history is to show what ran.
        return event


class Job(_Stored):
    """What one turn is to do: answer a prompt, or carry out the answer to a durable approval."""

    prompt_id: str = Field(default_factory=lambda: str(uuid.uuid4()))
    sent_at: float = Field(default_factory=time.time)
    blocks: list[JsonObject] = Field(default_factory=list)
    context: Any = None
    decides: Request | None = None
    steers: list[list[JsonObject]] = Field(default_factory=list)
    is_stopped: bool = False

    @property
    def text(self) -> str:
        return text_of_prompt(self.blocks)


class ChatState(_Stored):
    version: int = _FORMAT
    revisions: list[str] = Field(default_factory=list)
    """The latest ones. A writer whose reply was lost looks for its own here."""
    title: str = ""
    created: float = Field(default_factory=time.time)
    modified: float = 0.0
    cost_usd: float = 0.0
    sessions: list[str] = Field(default_factory=list)
    """The ids of its sessions. It goes on in the last."""
    has_conversation: bool = False
    """Whether that session is known to have been saved, so that it is an error if it is gone."""
    owner: str | None = None
    running: Job | None = None
    queue: list[Job] = Field(default_factory=list)
    requests: dict[str, Request] = Field(default_factory=dict)
    finished_id: int = 0
    """The id of the last `turn_finished`. Later events are those of the running turn."""
    expired_id: int = 0
    """The id of the last event that is no longer kept."""
    is_deleted: bool = False
    """It is removed from the store once it has no owner."""

    @classmethod
    def of(cls, stored: StoredChat) -> ChatState:
        check_format(stored.state.get("version"), _FORMAT, "The state of this chat")
        return cls.model_validate(stored.state)

    @property
    def jobs(self) -> list[Job]:
        """Those that have not finished, oldest first."""
        return [self.running, *self.queue] if self.running else self.queue

    @property
    def waiting_since(self) -> float | None:
        return self.queue[0].sent_at if self.queue and self.owner is None else None

    @property
    def status(self) -> Status:
        if self.running is None and self.queue:
            return "queued"
        if any(request.answer is None for request in self.requests.values()):
            return "waiting"
        return "running" if self.running else "idle"

    def has_job(self, prompt_id: str) -> bool:
        return any(job.prompt_id == prompt_id for job in self.jobs)

    def info(self, chat_id: str) -> ChatInfo:
        return ChatInfo(
            chat_id=chat_id,
            title=self.title,
            created=datetime.fromtimestamp(self.created, UTC),
            modified=datetime.fromtimestamp(self.modified, UTC),
            cost_usd=self.cost_usd,
            status=self.status,
        )


@dataclass
class Edit:
    """One write: the new state, and what goes to the store along with it."""

    state: ChatState
    is_overdue: bool = False
    timer: float | None = None
    events: list[JsonObject] = field(default_factory=list)
    turns: list[JsonObject] = field(default_factory=list)

    # By any worker.

    def enqueue(self, job: Job, most: int) -> None:
        state = self.state
        # The first in the queue is as good as running, if no turn is.
        if len(state.jobs) > most:
            raise _queue_full(most)
        state.queue.append(job)
        state.title = state.title or " ".join(job.text[:1000].split())[:_TITLE_LENGTH]
        state.modified = job.sent_at

    def steer(self, blocks: list[JsonObject]) -> None:
        job = next(iter(self.state.jobs), None)
        if job is None or job.is_stopped:
            raise AbortError("No turn is running, so none can be steered. Use send().")
        if len(job.steers) >= _MOST_STEERS:
            raise ChatQueueFullError(f"A turn can be steered {_MOST_STEERS} times. Use send().")
        job.steers.append(blocks)

    def stop(self, keep_events: float) -> str | None:
        """Stop the oldest job. Return its id if it is running, so that its owner has to end it."""
        state = self.state
        if state.running is not None:
            state.running.is_stopped = True
            return state.running.prompt_id
        if state.queue:
            # No turn is running, so no owner is adding events, and this worker may.
            self.begin_turn()
            self.finish_turn(self.events.copy(), [], ending("interrupted"))
            if state.owner is None:
                self.timer = keep_events
        return None

    def stop_if_asking(self) -> None:
        """Stop the running turn if it waits for a person."""
        if self.state.running is not None and self.state.status == "waiting":
            self.state.running.is_stopped = True

    def mark_deleted(self) -> None:
        self.state.is_deleted, self.state.queue = True, []
        if self.state.running is not None:
            self.state.running.is_stopped = True
        if self.state.owner is None:
            self.timer = lease.SECONDS  # If this worker dies now, another removes the chat.

    def expire_events(self) -> None:
        if self.is_overdue and self.state.owner is None and not self.state.is_deleted:
            self.state.expired_id, self.timer = self.state.finished_id, math.inf

    # Owning.

    def claim(self, owner: str) -> bool:
        if self.state.waiting_since is None:
            return False
        self.state.owner, self.timer = owner, lease.SECONDS
        return True

    def take_over(self, old: str, owner: str) -> bool:
        """It need not be overdue still: the old owner has lost its session's lease by now."""
        if self.state.owner != old:
            return False
        self.state.owner, self.timer = owner, lease.SECONDS
        return True

    def renew(self, owner: str) -> None:
        """Every edit by an owner begins with this."""
        if self.state.owner != owner:
            raise LostChatError
        self.timer = lease.SECONDS

    def release(self, keep_events: float) -> None:
        self.state.owner = None
        self.timer = 0 if self.state.is_deleted else keep_events

    # Turns.

    def begin_turn(self) -> Job:
        """Take the first job from the queue. Its first events are then in `events`."""
        state = self.state
        job = state.queue.pop(0)
        state.running = job.model_copy(update={"blocks": []})
        started = {"type": "turn_started", "prompt": job.text, "resumes": job.decides is not None}
        # Between turns, only a durable approval can be open. A new prompt abandons it.
        closed = [job.decides] if job.decides else state.requests.values()
        events = [started, *(request.closing_event() for request in closed)]
        self.add_events(numbered(events, job.prompt_id, state.finished_id))
        return job

    def add_events(self, events: Sequence[JsonObject]) -> None:
        """A request opens and closes in the same write as the event that says so."""
        for event in events:
            if event["type"] in ASKING:
                self.state.requests[event["request_id"]] = Request(event=event)
            elif event["type"] == "answered":
                self.state.requests.pop(event["request_id"], None)
        self.events += events

    def finish_turn(
        self,
        written: Sequence[JsonObject],
        unwritten: Sequence[JsonObject],
        last: JsonObject,
        held: Request | None = None,
    ) -> None:
        """Add the turn's remaining events, and put the whole turn in the history."""
        state, job = self.state, self.state.running
        assert job is not None
        rest = numbered(unwritten, job.prompt_id, written[-1]["id"])
        self.add_events(rest)
        closing = [request.closing_event() for request in state.requests.values()]
        closing += [held.event, last] if held else [last]
        closing = numbered(closing, job.prompt_id, (rest or written)[-1]["id"])
        self.add_events(closing)
        if held is not None:
            state.requests[held.event["request_id"]] = held

        last_id = closing[-1]["id"]
        lasting = (e for e in (*written, *rest, *closing) if e["type"] != "tool_progress")
        self.turns.append({"id": last_id, "events": joined(lasting)})
        state.expired_id = max(state.expired_id, state.finished_id - _EVENTS_KEPT)
        state.running, state.finished_id, state.modified = None, last_id, time.time()
        state.cost_usd += last.get("cost_usd", 0.0)
        if session_id := last.get("session_id"):
            if session_id not in state.sessions:
                state.sessions.append(session_id)
            state.has_conversation |= last["termination_reason"] == "completed"


def ending(reason: str, error: BaseException | None = None) -> JsonObject:
    """The `turn_finished` of a turn that no session has ended."""
    event: JsonObject = {"type": "turn_finished", "termination_reason": reason}
    if error is not None:
        event |= {"error": str(error), "error_type": type(error).__name__}
    return event


def numbered(events: Iterable[JsonObject], prompt_id: str, after: int) -> list[JsonObject]:
    return [e | {"id": n, "prompt_id": prompt_id} for n, e in enumerate(events, after + 1)]


def joined(events: Iterable[JsonObject]) -> list[JsonObject]:
    """The events, with each run of deltas of one message as one event, under the last id."""
    result: list[JsonObject] = []
    for event in events:
        join_to(result, event)
    return result


def join_to(events: list[JsonObject], event: JsonObject) -> None:
    same = "type", "message_id", "parent_tool_use_id"
    is_delta = event["type"] in ("text", "thinking")
    if is_delta and events and all(events[-1].get(name) == event.get(name) for name in same):
        events[-1] = event | {"text": events[-1]["text"] + event["text"]}
    else:
        events.append(event)


def _queue_full(most: int) -> ChatQueueFullError:
    return ChatQueueFullError(
        f"This chat has {most} prompts waiting behind the one that is being answered. Send this "
        "one again once a turn has ended, or raise max_queued."
    )
