"""Test an agent with no key and no network: a scripted model, or a recorded session."""

from .._base.exports import publish
from ._model import ScriptedModel
from ._record_replay import Replayer, ReplayError
from ._recorder import Recorder
from ._request import ModelRequest
from ._script import Delay, HttpError, Pause, Stop, Text, Thinking, ToolCall, Usage

__all__ = [
    "Delay",
    "HttpError",
    "ModelRequest",
    "Pause",
    "Recorder",
    "ReplayError",
    "Replayer",
    "ScriptedModel",
    "Stop",
    "Text",
    "Thinking",
    "ToolCall",
    "Usage",
]

publish(__name__)
