"""Conversations as Temporal workflows, whose turns run on any of many workers. Needs asyncio."""

from importlib.util import find_spec

if find_spec("temporalio") is None:
    raise ModuleNotFoundError(
        "claude_agent.temporal needs temporalio. Run `pip install temporalio`.",
        name="temporalio",
    )

from .._base.exports import publish
from ._activity import AgentActivities
from ._data import Conversation, Decision, PendingCall, TurnOutcome, TurnRequest
from ._workflow import ConversationWorkflow

__all__ = [
    "AgentActivities",
    "Conversation",
    "ConversationWorkflow",
    "Decision",
    "PendingCall",
    "TurnOutcome",
    "TurnRequest",
]

publish(__name__)
