"""Values that Claude Code would accept and then ignore, though it supports their option."""

from __future__ import annotations

from collections.abc import Callable

from ..._errors import invalid
from ..._options.options import Options
from ..._options.values import SystemPromptPreset
from .greeting import system_prompts
from .launch import inline_settings


def check_values(options: Options, require: Callable[[str], None]) -> None:
    if options.permission_mode == "auto":
        require("auto_mode")
    if isinstance(options.system_prompt, SystemPromptPreset) and system_prompts(options)[1]:
        require("initialize_prompts")
    if "sandbox" in inline_settings(options):
        require("sandbox")
    if dropped := sorted({"env", "model"}.intersection(options.managed_settings or ())):
        raise invalid("managed_settings", f"the CLI drops {dropped[0]!r} here; put it in settings")
