"""What `Turn.events()` yields. Events are the same on every backend, and fit to send as JSON."""

from .._base.exports import publish
from ._models import (
    AnsweredEvent,
    ApprovalAskedEvent,
    Event,
    EventsExpiredError,
    PolicyDecisionEvent,
    QuestionAskedEvent,
    RetractedEvent,
    SteeredEvent,
    TextEvent,
    ThinkingEvent,
    ToolFinishedEvent,
    ToolProgressEvent,
    ToolStartedEvent,
    TurnFinishedEvent,
    TurnStartedEvent,
)

__all__ = [
    "AnsweredEvent",
    "ApprovalAskedEvent",
    "Event",
    "EventsExpiredError",
    "PolicyDecisionEvent",
    "QuestionAskedEvent",
    "RetractedEvent",
    "SteeredEvent",
    "TextEvent",
    "ThinkingEvent",
    "ToolFinishedEvent",
    "ToolProgressEvent",
    "ToolStartedEvent",
    "TurnFinishedEvent",
    "TurnStartedEvent",
]

publish(__name__)
