"""Sends every call to `can_use_tool`, even one that the CLI would approve by itself."""

from __future__ import annotations

from .._protocol.feature import Feature, TurnView
from .._protocol.verdicts import Ask, Checkpoint, ToolUse
from .._rules.names import OUTPUT_TOOL


class AskEveryToolFeature(Feature):
    option = "ask_every_tool"
    checkpoints = frozenset({Checkpoint.TOOL})

    async def before_tool(self, call: ToolUse, turn: TurnView | None) -> Ask | None:
        # Typed output is the answer, and no action. A skill's command is no call of the model's.
        return None if call.name == OUTPUT_TOOL or call.in_skill else Ask()
