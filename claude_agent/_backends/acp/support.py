"""What these agents can do, and the values whose promise they could not keep."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from ..._options.mcp import hosted
from ..._options.options import Options
from ..._options.resolve import servers_of, system_prompts
from ..._options.values import SystemPromptPreset, ToolsPreset
from ..._protocol.requests import Answer
from ..._rules.names import rule_parts
from ..common import refusals
from ..common.refusals import Require
from .names import Names

_ANY = """
    allow_unguarded interrupt model set_model supported_models supported_commands get_usage
    mcp_message resume images include_partial_messages idle_timeout
    tools python_tools mcp_servers external_mcp_servers mcp_servers.stdio mcp_servers.http
    mcp_servers.sse can_use_tool allowed_tools disallowed_tools
    permission_mode set_permission_mode allow_dangerously_skip_permissions permission_mode.default
    permission_mode.acceptEdits permission_mode.dontAsk permission_mode.bypassPermissions
"""
_PRESET = """
    provider provider.headers provider.prices system_prompt append_system_prompt add_dirs
    setting_sources
"""
ANY = frozenset(_ANY.split())
"""The most that an unknown agent can do. Its handshake takes away what it lacks."""

_MINIMAL = "You are a helpful agent."
_SERVER_KEYS = {"type", "command", "args", "env", "url", "headers", "tools", "instance", "name"}
_MAY_RUN_UNASKED = "The agent may run such a call without asking."


def of_preset(names: Names, *more: str) -> frozenset[str]:
    return ANY.union(_PRESET.split(), (f"tools.{name}" for name in names.built_in), more)


def chosen_tools(options: Options) -> list[str] | None:
    """The only built-in tools to offer, or `None` for all."""
    given = options.tools
    if not isinstance(given, tuple) or any(isinstance(item, ToolsPreset) for item in given):
        return None
    return [item for item in given if isinstance(item, str)]


def withheld_tools(options: Options, names: Iterable[str]) -> set[str]:
    """Those of the built-in tools, by our names, that `tools` or `disallowed_tools` takes away."""
    chosen = chosen_tools(options)
    disallowed = {rule_parts(rule)[0] for rule in options.disallowed_tools}
    return {n for n in names if n in disallowed or (chosen is not None and n not in chosen)}


def trusts_project(options: Options) -> bool:
    return "project" in options.setting_sources


def whole_system_prompt(options: Options) -> str | None:
    """The text that replaces the program's own, unless the preset asks to keep that."""
    if isinstance(options.system_prompt, SystemPromptPreset):
        return None
    prompt, append = system_prompts(options)
    return "\n\n".join(filter(None, (prompt or _MINIMAL, append)))


def check_values(options: Options, names: Names | None, require: Require) -> None:
    """`names` are those of a preset, which alone can take a built-in tool away."""
    _check_tools(options, names, require)
    refusals.check_guards(options, require)
    for name, config in servers_of(options).items():
        if "instance" not in config:
            require(f"mcp_servers.{config['type']}", "Use another transport.")
        for key in config.keys() - _SERVER_KEYS:
            require(f"mcp_servers.{name}.{key}", "The protocol has no field for it.")
    if hosted(servers_of(options)):
        require("python_tools", "They are served over HTTP, and this agent takes no such server.")
    if isinstance(options.resume, Path):
        require("resume.path", "Give the session's id.")
    prompt = options.system_prompt
    if isinstance(prompt, SystemPromptPreset) and prompt.exclude_dynamic_sections:
        require("exclude_dynamic_sections")
    if "user" not in options.setting_sources or "local" in options.setting_sources:
        sources = "+".join(options.setting_sources) or "none"
        require(f"setting_sources.{sources}", "It takes ['user'] or ['user', 'project'].")


def check_answer(answer: Answer, options: Options, require: Require) -> None:
    refusals.check_answer(answer, options, require)
    for update in getattr(answer, "updated_permissions", None) or ():
        if update.behavior in ("ask", "deny"):
            require(f"updated_permissions.{update.behavior}", _MAY_RUN_UNASKED)


def _check_tools(options: Options, names: Names | None, require: Require) -> None:
    built_in = names.built_in if names else {}
    if names is None and chosen_tools(options) is not None:
        remedy = "Its own tools cannot be taken away. Write tools=[ToolsPreset(), your_tool]."
        require("tools.without_preset", remedy)
    for name in options.tools if isinstance(options.tools, tuple) else ():
        if isinstance(name, str):
            require(f"tools.{name}", f"It can be given {', '.join(built_in) or 'none'} by name.")
    ours = tuple(f"mcp__{server}__" for server in hosted(servers_of(options)))
    for rule in options.disallowed_tools:
        name, content = rule_parts(rule)
        if content is not None or not (name in built_in or f"{name}__".startswith(ours)):
            whole = ", ".join([*built_in, "a tool in this process"])
            require(f"disallowed_tools.{rule}", f"{_MAY_RUN_UNASKED} Name a whole tool: {whole}.")
