"""What can be said of options on Claude Code as soon as they are built."""

from __future__ import annotations

import inspect
import re
import warnings
from collections.abc import Iterator

from ..._base.errors import invalid
from ..._options.options import Options
from ..._options.values import AgentDefinition, ToolsPreset

# The CLI keeps only restrictions in managed settings. They go in argv, so this is checked first.
_RESTRICTION = re.compile(
    r"permissions|sandbox|(allow|available|blocked|denied|disable|enforce|force|strict)\w+"
)
_NEVER = ("Setup", "CwdChanged", "FileChanged")
_LATE = {"SessionStart": ("compact", "clear"), "SessionEnd": ("clear",)}
_OPT_IN = {
    "SessionStart": "With 'startup|resume|fork' it runs at the start",
    "SessionEnd": "With 'other' it runs at the end",
}
_UNMATCHED = (
    "UserPromptSubmit", "Stop", "PostToolBatch", "MessageDisplay", "TaskCreated", "TaskCompleted",
    "TeammateIdle", "WorktreeCreate", "WorktreeRemove",
)  # fmt: skip


def check_options(options: Options) -> None:
    refuse_ignored_values(options)
    for caution in _cautions(options):
        warnings.warn(caution, UserWarning, stacklevel=_caller())


def refuse_ignored_values(options: Options) -> None:
    """Refuse the values that every version would accept and then ignore."""
    for key in options.managed_settings or ():
        if not _RESTRICTION.fullmatch(key):
            raise invalid(f"managed_settings.{key}", "the CLI drops this here; put it in settings")
    offered = options.tools if isinstance(options.tools, tuple) else ()
    has_preset = any(isinstance(tool, ToolsPreset) for tool in offered)
    if has_preset and any(isinstance(tool, str) for tool in offered):
        raise invalid("tools", "give ToolsPreset() or names of built-in tools, not both")
    if options.agent is not None and options.agent in options.agents:
        for field in subagent_fields(options.agents[options.agent]):
            raise invalid(
                f"agents.{options.agent}.{field}",
                "this applies only to a subagent, and `agent` makes this one the main agent",
            )


def subagent_fields(agent: AgentDefinition) -> list[str]:
    """Those in use of the fields that only newer versions know, each of which is a capability."""
    return [field for field in ("omit_claude_md", "auto_compact_window") if getattr(agent, field)]


def _cautions(options: Options) -> Iterator[str]:
    """Callbacks that are valid, and yet will not be called when their author expects."""
    for event, matchers in options.hooks.items():
        for matcher in matchers:
            if event in _NEVER:
                yield f"{event} does not reach a Python hook. Use a command hook in settings."
            elif event in _LATE and not any(cause in matcher._names for cause in _LATE[event]):
                if not matcher._causes_for_the_sdk(event):
                    yield (
                        f"{event} does not reach a Python hook when the CLI starts or exits, but "
                        f"only on /{' and /'.join(_LATE[event])}. If that is what you want, say so "
                        f"with matcher={'|'.join(_LATE[event])!r}. {_OPT_IN[event]}, except in "
                        "compat."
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
