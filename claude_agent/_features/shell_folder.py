"""Keeps a command from running in another folder than the one that the model left its shell in.

A new process starts its shell in the project's root. Claude Code can be told to change folder, but
it then takes that folder for the project, with its settings and its permissions. So the folder is
not restored. Shell commands are denied instead, until the model has read where the shell now is.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio.to_thread

from .._base.jsonl import read_lines
from .._history.shell_folder import folder_moved_to
from .._options.options import Options
from .._protocol.feature import Feature, Host, TurnView
from .._protocol.reports import Report
from .._protocol.verdicts import Checkpoint, Deny, ToolUse
from .._rules.shell import FOLDER_RESET, SHELL_TOOLS, enters_folder
from .._types.messages import AssistantMessage, SystemMessage, UserMessage


@dataclass
class _Reset:
    """A shell that is not where the model left it."""

    was_in: str
    is_in: str
    is_reported: bool = False
    """Whether the notice is in a result. Other guards may have given their own reason instead."""
    mended_by: str | None = None
    """A held call that begins by going back. If it succeeds, the shell is where it should be."""


class ShellFolderFeature(Feature):
    option = "resume"
    checkpoints = frozenset({Checkpoint.TOOL})
    needs_checkpoints = False

    def __init__(self) -> None:
        self._checked_launch: Options | None = None
        """The options of the process whose shell has been compared with the transcript."""
        self._reset: _Reset | None = None
        self._reply_id: str | None = None
        self._starting = True
        """Whether no turn has begun, so that any call must be a held one."""

    async def open(self, host: Host, options: Options) -> Options:
        self._host = host
        return options

    async def before_tool(self, call: ToolUse, turn: TurnView | None) -> Deny | None:
        # A subagent is told its folder as it starts, and does not outlive its process.
        if call.name not in SHELL_TOOLS or call.agent_id or call.in_skill:
            return None
        if self._checked_launch is not (launch := self._host.options):
            was_in = await anyio.to_thread.run_sync(_folder_in, Path(call.transcript))
            self._reset = _Reset(was_in, call.folder) if was_in not in ("", call.folder) else None
            self._checked_launch = launch
        if self._reset is not None and self._reset.is_in != call.folder:
            self._reset = None  # An approved command has taken the shell back.
        if self._reset is None:
            return None
        if self._starting and enters_folder(call.input):
            self._reset.mended_by = call.id
            return None
        return Deny(
            f"{FOLDER_RESET} It is now in {self._reset.is_in}, and no longer in "
            f"{self._reset.was_in}. Repeat the command, after a cd if it needs one."
        )

    def observe(self, report: Report, turn: TurnView | None) -> None:
        if isinstance(report, SystemMessage) and report._opens_turn:
            self._starting = False
        elif isinstance(report, UserMessage) and self._reset is not None:
            self._reset.is_reported |= any(FOLDER_RESET in r.text for r in report.tool_results)
            succeeded = {r.tool_use_id for r in report.tool_results if not r.is_error}
            if self._reset.mended_by in succeeded:
                self._reset = None
        elif isinstance(report, AssistantMessage) and report.parent_tool_use_id is None:
            # The other calls of the same reply were written before the model read the notice.
            is_new_reply = report.message_id is None or report.message_id != self._reply_id
            if is_new_reply and self._reset is not None and self._reset.is_reported:
                self._reset = None
            self._reply_id = report.message_id


def _folder_in(transcript: Path) -> str:
    with suppress(OSError):  # Under `spawn`, the file may be another user's.
        return folder_moved_to(read_lines(transcript), SHELL_TOOLS, FOLDER_RESET) or ""
    return ""
