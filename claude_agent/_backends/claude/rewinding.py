"""Finds the files that a rewind leaves as they are, although the CLI reports success.

The CLI copies a file just before the main agent first edits it, and from then on at each prompt.
A subagent's edit makes no copy. So it is undone only if the main agent had edited that file first.
"""

from __future__ import annotations

import os

from ..._base.paths import StrPath
from ..._types.blocks import ToolResultBlock, ToolUseBlock
from ..._types.messages import AssistantMessage, Message, UserMessage
from ..._types.replies import RewindFilesResult

_PATH_FIELDS = {
    "Write": "file_path",
    "Edit": "file_path",
    "MultiEdit": "file_path",
    "NotebookEdit": "notebook_path",
}


class Edits:
    """The edits that one process has made, as its messages tell of them."""

    def __init__(self, cwd: StrPath | None) -> None:
        self._cwd = os.path.abspath(cwd or "")
        self._path_of_call: dict[str, str] = {}
        self._copied: set[str] = set()
        self._uncopied: list[str] = []
        """The file of each edit that the CLI cannot undo, in order."""
        self._count_at_prompt: dict[str, int] = {}

    def on_prompt(self, prompt_id: str) -> None:
        self._count_at_prompt[prompt_id] = len(self._uncopied)

    def on_message(self, message: Message) -> None:
        if not isinstance(message, AssistantMessage | UserMessage):
            return
        for block in message.content:
            if isinstance(block, ToolUseBlock) and block.name in _PATH_FIELDS:
                given = str(block.input.get(_PATH_FIELDS[block.name]))
                self._path_of_call[block.id] = os.path.normpath(os.path.join(self._cwd, given))
            elif isinstance(block, ToolResultBlock):
                path = self._path_of_call.pop(block.tool_use_id, None)
                if path is None or block.is_error:
                    continue
                if message.parent_tool_use_id is None:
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
