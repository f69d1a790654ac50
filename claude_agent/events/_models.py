"""One model for each type of event."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from .._base.errors import ClaudeAgentError
from .._types.interaction import Question
from .._types.result import TerminationReason


class _Event(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    id: int
    """It rises by one with each event of a turn, from 1."""
    parent_tool_use_id: str | None = None
    """For an event of a subagent, the call that started that subagent."""


class _CallEvent(_Event):
    tool_use_id: str
    tool_name: str
    """A function in `Options.tools` goes by its own name, with no prefix."""


class TurnStartedEvent(_Event):
    """The first event of every turn. The turn may still have to wait for earlier ones."""

    type: Literal["turn_started"] = "turn_started"
    prompt_id: str
    prompt: str
    """The text of the prompt. It is empty for a series of prompts, and for `resume_approval`."""


class SteeredEvent(_Event):
    """`steer` has added to the prompt."""

    type: Literal["steered"] = "steered"
    text: str


class TextEvent(_Event):
    """More of a reply: a delta under `include_partial_messages`, and else a whole block."""

    type: Literal["text"] = "text"
    text: str
    message_id: str | None = None


class ThinkingEvent(_Event):
    """More of the model's thinking, in the same way."""

    type: Literal["thinking"] = "thinking"
    text: str
    message_id: str | None = None


class RetractedEvent(_Event):
    """An attempt at a reply has failed. The text and thinking of this message are void."""

    type: Literal["retracted"] = "retracted"
    message_id: str | None = None


class ToolStartedEvent(_CallEvent):
    """The model has called a tool. The guards may yet refuse the call, or change its input."""

    type: Literal["tool_started"] = "tool_started"
    tool_input: dict[str, Any]


class ToolProgressEvent(_CallEvent):
    """A Python tool has called `ToolContext.progress`."""

    type: Literal["tool_progress"] = "tool_progress"
    text: str


class ToolFinishedEvent(_CallEvent):
    """A call has its result. One that was refused has the reason, as an error."""

    type: Literal["tool_finished"] = "tool_finished"
    text: str
    is_error: bool = False


class ApprovalAskedEvent(_CallEvent):
    """A call waits for `can_use_tool`, or is held for `resume_approval`."""

    type: Literal["approval_asked"] = "approval_asked"
    request_id: str
    tool_input: dict[str, Any]


class QuestionAskedEvent(_CallEvent):
    """The model has put a form of questions to the user."""

    type: Literal["question_asked"] = "question_asked"
    request_id: str
    questions: list[Question]


class AnsweredEvent(_CallEvent):
    """The approval or the form with this `request_id` is no longer open."""

    type: Literal["answered"] = "answered"
    request_id: str
    outcome: Literal["allowed", "denied", "answered", "withdrawn"]
    """`answered` is for text in reply. `withdrawn` means that the turn was stopped first."""


class PolicyDecisionEvent(_CallEvent):
    """A policy, such as the `tools` of an MCP server's config, has decided a call."""

    type: Literal["policy_decision"] = "policy_decision"
    decision: Literal["allow", "ask", "deny"]
    reason: str


class TurnFinishedEvent(_Event):
    """The last event of every turn, also of one that has failed."""

    type: Literal["turn_finished"] = "turn_finished"
    termination_reason: TerminationReason
    result: str | None = None
    structured_output: Any = None
    cost_usd: float = 0.0
    session_id: str | None = None
    error: str | None = None
    """The text of the error, if the turn has failed. It is meant for developers."""
    error_type: str | None = None
    """The name of that error's class."""


Event = Annotated[
    TurnStartedEvent
    | SteeredEvent
    | TextEvent
    | ThinkingEvent
    | RetractedEvent
    | ToolStartedEvent
    | ToolProgressEvent
    | ToolFinishedEvent
    | ApprovalAskedEvent
    | QuestionAskedEvent
    | AnsweredEvent
    | PolicyDecisionEvent
    | TurnFinishedEvent,
    Field(discriminator="type"),
]
"""Any event. Its `type` says which."""


class EventsExpiredError(ClaudeAgentError):
    """A reader wants events that are no longer kept. `oldest_id` is the first that still is."""

    def __init__(self, oldest_id: int) -> None:
        super().__init__(
            f"The events before {oldest_id} are no longer kept. "
            f"To read the rest, ask for those after {oldest_id - 1}."
        )
        self.oldest_id = oldest_id


_BY_TYPE = {model.model_fields["type"].default: model for model in get_args(get_args(Event)[0])}


def build(fields: dict[str, Any]) -> Event:
    event: Event = _BY_TYPE[fields["type"]].model_validate(fields)
    return event
