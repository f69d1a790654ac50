"""Withholds the tools that promise the model a later turn, from a process that will have none."""

from __future__ import annotations

from dataclasses import replace

from ..._options.values import ToolsPreset
from ..._protocol.setup import Setup

_TOOLS = ("CronCreate", "ScheduleWakeup")


def without_scheduling(setup: Setup) -> Setup:
    """A tool that the user has named stays, since a job can also be saved for a later session."""
    options = setup.options
    if not setup.single or (isinstance(options.tools, tuple) and not _has_preset(options.tools)):
        return setup
    named = (*options.allowed_tools, *options.disallowed_tools, *options.require_approval)
    withheld = (*options.disallowed_tools, *(name for name in _TOOLS if name not in named))
    return replace(setup, options=options._with(disallowed_tools=withheld))


def _has_preset(tools: tuple[object, ...]) -> bool:
    return any(isinstance(tool, ToolsPreset) for tool in tools)
