"""Warns of callbacks that are valid, and yet will not be called when their author expects."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..._options.values import ToolsPreset

if TYPE_CHECKING:
    from ..._options.options import Options

_NEVER = ("Setup", "CwdChanged", "FileChanged")
_LATE = {"SessionStart": ("compact", "clear"), "SessionEnd": ("clear",)}
_UNMATCHED = (
    "UserPromptSubmit", "Stop", "PostToolBatch", "MessageDisplay", "TaskCreated", "TaskCompleted",
    "TeammateIdle", "WorktreeCreate", "WorktreeRemove",
)  # fmt: skip


def warn_of_unfired(options: Options) -> None:
    for caution in _cautions(options) if options.backend == "claude" else ():
        warnings.warn(caution, UserWarning, stacklevel=_caller())


def _cautions(options: Options) -> Iterator[str]:
    for event, matchers in options.hooks.items():
        for matcher in matchers:
            if event in _NEVER:
                yield f"{event} does not reach a Python hook. Use a command hook in settings."
            elif event in _LATE and not any(cause in matcher._names for cause in _LATE[event]):
                yield (
                    f"{event} does not reach a Python hook when the CLI starts or exits, but only "
                    f"on /{' and /'.join(_LATE[event])}. If that is what you want, say so with "
                    f"matcher={'|'.join(_LATE[event])!r}."
                )
            elif event in _UNMATCHED and matcher.matcher:
                yield f"{event} has nothing to match, so its hooks run every time. Drop matcher."
    offered = options.tools if options.on_question else None
    if isinstance(offered, tuple) and {"AskUserQuestion", ToolsPreset()}.isdisjoint(offered):
        yield "on_question is never called unless tools names AskUserQuestion."
    asked = options.can_use_tool or options.hooks.get("PermissionRequest")
    if asked and options.permission_mode == "bypassPermissions" and not options.ask_every_tool:
        yield "Under bypassPermissions, tools run without asking. Set ask_every_tool=True."


def _caller() -> int:
    """The stack level of the code that built the options."""
    frame, level = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").startswith(("claude_agent.", "pydantic.")):
        frame, level = frame.f_back, level + 1
    return level
