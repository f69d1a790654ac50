"""Values that Claude Code would accept and then ignore, though it supports their option."""

from __future__ import annotations

import re
from collections.abc import Callable

from ..._base.errors import invalid
from ..._base.json import JsonObject
from ..._base.log import log
from ..._options.options import Options
from ..._options.resolve import system_prompts
from ..._options.values import SystemPromptPreset, ToolsPreset
from ..._types.capabilities import Capabilities
from .launch import inline_settings

# The CLI keeps only restrictions in managed settings. They go in argv, so this is checked first.
_RESTRICTION = re.compile(
    r"permissions|sandbox|(allow|available|blocked|denied|disable|enforce|force|strict)\w+"
)


def check_values(options: Options, require: Callable[[str], None]) -> None:
    if options.permission_mode == "auto":
        require("auto_mode")
    if isinstance(options.system_prompt, SystemPromptPreset):
        if system_prompts(options)[1]:
            require("initialize_prompts")
        if options.system_prompt.exclude_dynamic_sections:
            require("exclude_dynamic_sections")
    if "sandbox" in inline_settings(options):
        require("sandbox")
    if options.provider is not None and options.provider.api != "anthropic":
        require(f"provider.{options.provider.api}")
    for event, matchers in options.hooks.items():
        if matchers:
            require(event)
    for key in options.managed_settings or ():
        if not _RESTRICTION.fullmatch(key):
            raise invalid(f"managed_settings.{key}", "the CLI drops this here; put it in settings")
    offered = options.tools if isinstance(options.tools, tuple) else ()
    if ToolsPreset() in offered and any(isinstance(tool, str) for tool in offered):
        raise invalid("tools", "give ToolsPreset() or names of built-in tools, not both")


def fail_closed(answer: JsonObject, can: Capabilities) -> JsonObject:
    """Deny a call that a hook has held back, on a CLI that would run it all the same."""
    specific = answer.get("hookSpecificOutput", {})
    decision = specific.get("permissionDecision")
    if decision not in ("ask", "defer") or decision in can:
        return answer
    reason = f"A hook answered {decision!r}, which CLI {can.cli_version} does not support."
    log.error("%s The call was denied.", reason)
    denial = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return answer | {"hookSpecificOutput": specific | denial}
