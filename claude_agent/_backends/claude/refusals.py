"""Values of options that only some versions of Claude Code honour."""

from __future__ import annotations

from collections.abc import Callable

from ..._options.options import Options
from ..._options.resolve import system_prompts
from ..._options.values import SystemPromptPreset
from .checks import subagent_fields
from .launch import inline_settings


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
    for agent in options.agents.values():
        for field in subagent_fields(agent):
            require(field)
    for event, matchers in options.hooks.items():
        if matchers:
            require(event)
