"""The seam between a session and a feature, such as typed output, a store or a budget.

A feature overrides the methods of `Feature` that it needs. It sees the session as a `Host` and a
turn as a `TurnView`, and knows nothing of any backend or other feature.
"""

from __future__ import annotations

import contextvars
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

from .._base.json import JsonObject
from .._options.options import Options
from .._types.capabilities import Capabilities
from .._types.prompts import Content
from .._types.result import ResultMessage
from .verdicts import Cause, Checkpoint, Stop, ToolUse, Verdict

if TYPE_CHECKING:
    from .._records.lease import StoreLease
    from .backend import Backend, PromptKind
    from .controls import Control
    from .reports import Report
    from .requests import Answer, Request

T = TypeVar("T")

Proceed = Callable[[], Awaitable[T]]
Outcome = Literal["allowed", "denied", "answered", "withdrawn"]


class NarratorView(Protocol):
    """Adds the events to a turn's log that no message from the CLI gives rise to."""

    def approval_asked(self, call: ToolUse) -> str:
        """Return the id of the request. A question's call is announced as `question_asked`."""

    def answered(self, call: ToolUse, request_id: str, outcome: Outcome) -> None: ...

    def policy_decision(self, call: ToolUse, decision: str, reason: str) -> None: ...


class TurnView(Protocol):
    """A turn, as a feature sees it."""

    blocks: list[JsonObject]
    """The prompt to send next. There is none if the CLI is to go on by itself: with a held call at
    launch, or with work in the background after a series of prompts."""
    kind: PromptKind
    context: Any
    """What the prompt's sender gave as `context=`."""
    variables: contextvars.Context
    """The sender's context variables. The turn's callbacks run in copies of them."""
    result: ResultMessage | None
    """The latest that its reader has been given. Only a series has one before it ends."""
    error: Exception | None
    """Raised to the reader after the result."""
    stop_block: str | None
    """Why a Stop hook has blocked the model's latest stop, if one has."""
    stopping: bool
    finished: bool

    @property
    def narrator(self) -> NarratorView: ...

    def continue_with(self, prompt: Content) -> None:
        """Set what the next `proceed()` sends. To the caller it is still the same prompt."""

    def until_stopped(self) -> AbstractContextManager[None]:
        """A block that is cancelled when the turn is told to stop."""


class Work(Protocol):
    """What the CLI has under way, for any turn. A report is entered before features observe it."""

    @property
    def open_calls(self) -> set[str]:
        """The ids of the main agent's calls that have no result yet."""

    @property
    def has_background_task(self) -> bool: ...

    @property
    def is_wake_due(self) -> bool:
        """Whether such a task has ended, so that the CLI may begin a turn to tell the model."""


class Approvals(Protocol):
    """Durable approvals, for another feature that wants a person to decide a call."""

    def hold(self, call: ToolUse, turn: TurnView | None) -> Verdict:
        """The verdict that holds this call, or that denies it if it cannot wait."""

    def is_decided(self, call: ToolUse) -> bool:
        """Whether this is the held call whose decision the session is carrying out."""


class Host(Protocol):
    """A session, as a feature sees it."""

    options: Options
    """As the running process was launched. `Feature.open` must use its own argument instead."""
    backend: type[Backend]
    held_call: tuple[str, str] | None
    """If the session is resumed at a held call, the ids of the session and of its approval.

    The feature that loads the session sets it in `open`. Others can read it in `before_launch`.
    """
    lease: StoreLease | None
    """Its lease in the store, if that has leases. The lease's feature sets it in `open`."""
    approvals: Approvals | None
    """If its store can keep approvals, their feature sets this in `open`."""
    failure: Exception | None
    """The error that has ended the session, if one has."""

    @property
    def capabilities(self) -> Capabilities: ...

    @property
    def session_id(self) -> str | None: ...

    @property
    def closing(self) -> bool: ...

    @property
    def work(self) -> Work: ...

    @property
    def has_prompt(self) -> bool:
        """Whether a turn is ready to begin. A series may take hours to give its first prompt."""

    @property
    def can_halt(self) -> bool:
        """Whether a prompt is being answered, with no steer still queued that `halt` would drop."""

    def halt(self, error: Exception | None) -> None:
        """Interrupt the prompt that is being answered. `proceed()` returns, with `error` set."""

    def fail(self, error: Exception) -> None:
        """End the session, and fail every turn with this error."""

    def spawn(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Run work in the background until the session ends. An error from it ends the session."""

    def save_changes(self) -> JsonObject:
        """What was changed in mid-session, as far as that is JSON and holds no secret."""

    def restore_changes(self, saved: JsonObject) -> None:
        """Take up what another session has saved. It is for `before_launch`."""

    async def ready(self) -> object:
        """Wait until the first process has started, and has been given every change."""

    async def control(self, control: Control[T]) -> T: ...

    async def restart(self, options: Options) -> None:
        """Replace the process by one with these options, which goes on with the conversation."""

    async def wait_ended(self, seconds: float) -> None:
        """Wait this long for a session that is closing to have ended."""


class Feature:
    """One instance serves one session. Earlier features in the table wrap later ones."""

    option: str = ""
    """The option that the user set to get this feature. Refusals name it."""
    needs: frozenset[str] = frozenset()
    """Capabilities that it needs, besides those of its checkpoints and of the options it sets."""
    checkpoints: frozenset[Checkpoint] = frozenset()
    """Where the gate is to ask it. `open` may still change this and `needs`."""
    needs_checkpoints: bool = True
    """With false, a CLI that cannot wait at one of them is not refused."""

    async def open(self, host: Host, options: Options) -> Options:
        """Return the options to launch with. An error here ends the session."""
        return options

    async def before_launch(self, options: Options) -> None:
        """Called once every feature has been opened, with the options that they have made."""

    async def around_turn(self, turn: TurnView, proceed: Proceed[ResultMessage]) -> ResultMessage:
        """Wrap one prompt, in its sender's context. The reader gets the result that this returns.

        Raise to fail the turn with no result, or set `turn.error` to fail it after its result.
        To try again, clear `turn.error`, call `turn.continue_with`, and proceed once more.
        """
        return await proceed()

    async def before_tool(self, call: ToolUse, turn: TurnView | None) -> Verdict | None:
        """Judge a call, at `Checkpoint.TOOL`. It is asked again if a guard changes the input.

        `turn` is the one that caused the call, and may have finished. An error denies the call.
        """
        return None

    async def before_model(self, cause: Cause, turn: TurnView | None) -> Stop | None:
        """Say whether the model may be asked, at `Checkpoint.MODEL`. An error stops the turn."""
        return None

    async def at_stop(self, turn: TurnView | None) -> Stop | None:
        """Say whether the CLI may ask a finished model to continue, at `Checkpoint.STOP`."""
        return None

    async def around_callback(
        self, request: Request, turn: TurnView | None, proceed: Proceed[Answer]
    ) -> Answer:
        """Wrap the answer to one request from the CLI."""
        return await proceed()

    def observe(self, report: Report, turn: TurnView | None) -> None:
        """See each report before any reader does, except deltas, requests and replies."""

    async def aclose(self) -> None:
        """Called once the CLI has ended, if `open` was called. An error reaches whoever closes."""
