"""Finds the files that a rewind leaves as they are, although the CLI reports success.

The CLI copies a file just before the main agent first edits it, and from then on at each prompt.
A subagent's edit makes no copy. So it is undone only if the main agent had edited that file first.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ..._base.json import JsonObject, mapping
from ..._types.blocks import ToolUseBlock
from ..._types.messages import AssistantMessage, Message

if TYPE_CHECKING:
    from ..._types.replies import RewindFilesResult

EDIT_TOOLS = {
    "Write": "file_path",
    "Edit": "file_path",
    "MultiEdit": "file_path",
    "NotebookEdit": "notebook_path",
}
"""The tools whose edits a rewind is to undo, and the field in which each names its file."""


class Edits:
    """The edits that one process has made, as a PostToolUse hook is told of them.

    Messages would not do, since the CLI sends none for a subagent within a subagent.
    """

    def __init__(self) -> None:
        self._main_calls: set[str] = set()
        self._copied: set[str] = set()
        self._uncopied: list[str] = []
        """The file of each edit that the CLI cannot undo, in order."""
        self._count_at_prompt: dict[str, int] = {}

    def on_prompt(self, prompt_id: str) -> None:
        self._count_at_prompt[prompt_id] = len(self._uncopied)

    def on_message(self, message: Message) -> None:
        if isinstance(message, AssistantMessage) and message.parent_tool_use_id is None:
            calls = (block for block in message.content if isinstance(block, ToolUseBlock))
            self._main_calls.update(call.id for call in calls if call.name in EDIT_TOOLS)

    def on_hook(self, body: JsonObject) -> None:
        fields = mapping(body.get("input"))
        tool = str(fields.get("tool_name"))
        if fields.get("hook_event_name") != "PostToolUse" or tool not in EDIT_TOOLS:
            return
        given = str(mapping(fields.get("tool_input")).get(EDIT_TOOLS[tool]))
        path = os.path.normpath(os.path.join(str(fields.get("cwd")), given))
        # Older versions do not tell a hook which agent made the call.
        if body.get("tool_use_id") in self._main_calls and not fields.get("agent_id"):
            self._copied.add(path)
        elif path not in self._copied:
            self._uncopied.append(path)

    def correct(self, result: RewindFilesResult, prompt_id: str) -> None:
        """Make the CLI's reply to a rewind tell the truth."""
        # A prompt that this process never saw is older than all of its edits.
        left = self._uncopied[self._count_at_prompt.get(prompt_id, 0) :]
        if left and result.can_rewind:
            result.can_rewind = False
            result.files_not_rewound = list(dict.fromkeys(left))
            result.error = (
                "The CLI can undo the main agent's edits, but not what a subagent did to "
                f"{', '.join(result.files_not_rewound)}."
            )
