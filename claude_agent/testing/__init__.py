"""Test an agent with no key and no network: the real CLI, talking to a scripted model."""

from ._model import ScriptedModel
from ._request import ModelRequest
from ._script import Delay, HttpError, Pause, Text, Thinking, ToolCall, Usage

__all__ = [
    "Delay",
    "HttpError",
    "ModelRequest",
    "Pause",
    "ScriptedModel",
    "Text",
    "Thinking",
    "ToolCall",
    "Usage",
]
