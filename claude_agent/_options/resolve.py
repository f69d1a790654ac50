"""The two steps that *resolve* options: reading the files they name, and wiring in Python tools.

Afterwards `tools` holds only names, every server is in `mcp_servers`, `settings` is a mapping,
and rules and matchers call each Python tool by its full name.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._base.errors import Issue, OptionsValidationError, invalid
from .._base.json import read_object
from .._base.text import read_text
from .._rules.names import LOCAL_PREFIX, LOCAL_SERVER
from .._tools.server import create_sdk_mcp_server
from .._tools.tool import Tool
from .._types.hooks import HookMatcher
from .mcp import Servers, check_servers
from .options import Options
from .settings import read_settings
from .settings_paths import with_absolute_paths
from .values import SystemPromptPreset


def servers_of(options: Options) -> Servers:
    """The servers of resolved options."""
    assert isinstance(options.mcp_servers, Mapping)
    return options.mcp_servers


def python_tools(options: Options) -> list[Tool[..., Any]]:
    offered = options.tools if isinstance(options.tools, tuple) else ()
    return [item for item in offered if isinstance(item, Tool)]


def full_name(name: str, options: Options) -> str:
    """The name that the CLI knows: a Python tool may be named without its prefix."""
    return LOCAL_PREFIX + name if any(t.name == name for t in python_tools(options)) else name


def read_files(options: Options) -> Options:
    """Raises `OptionsValidationError` for a file or folder that cannot be used."""
    for option in ("add_dirs", "plugins") if options.spawn is None else ():
        for folder in getattr(options, option):
            if not folder.exists():
                raise invalid(option, f"{folder} does not exist")
    if isinstance(saved := options.settings, Path):
        settings = with_absolute_paths(read_settings(saved, "settings"), saved)
        options = options._with(settings=settings)
    if isinstance(path := options.mcp_servers, Path):
        document = read_object(path, "mcp_servers")
        try:
            options = options._with(mcp_servers=check_servers(document.get("mcpServers", document)))
        except OptionsValidationError as error:
            issues = (Issue("mcp_servers", f"{path}: {issue}") for issue in error.issues)
            raise OptionsValidationError(issues) from None
    if isinstance(file := options.system_prompt, Path):
        text = read_text(file, "system_prompt")
        options = options._with(system_prompt=text.replace("\r\n", "\n"))
    return options


def host_tools(options: Options) -> Options:
    """Put the functions in `tools` on a server of their own. They need no permission."""
    if not (tools := python_tools(options)):
        return options
    assert isinstance(options.tools, tuple)

    def full(names: Any) -> Any:
        return names and tuple(full_name(name, options) for name in names)

    def matching(matcher: HookMatcher) -> HookMatcher:
        if not matcher._names:
            return matcher
        return matcher.model_copy(update={"matcher": "|".join(full(matcher._names))})

    local = full([tool.name for tool in tools])
    held = tuple(
        full_name(x, options) if isinstance(x, str) else x for x in options.require_approval
    )
    server = {"type": "sdk", "instance": create_sdk_mcp_server(LOCAL_SERVER, tools=tools)}
    return options._with(
        tools=tuple(item for item in options.tools if not isinstance(item, Tool)),
        mcp_servers={**servers_of(options), LOCAL_SERVER: server},
        allowed_tools=(*full(options.allowed_tools), *(name for name in local if name not in held)),
        require_approval=held,
        disallowed_tools=full(options.disallowed_tools),
        hooks={event: tuple(map(matching, group)) for event, group in options.hooks.items()},
        agents={
            name: agent.model_copy(
                update={
                    "tools": full(agent.tools),
                    "disallowed_tools": full(agent.disallowed_tools),
                }
            )
            for name, agent in options.agents.items()
        },
    )


def system_prompts(options: Options) -> tuple[str | None, str | None]:
    """The text that replaces the CLI's system prompt, and the text that follows it."""
    prompt = options.system_prompt
    appended = [prompt.append] if isinstance(prompt, SystemPromptPreset) else []
    append = "\n\n".join(filter(None, [*appended, options.append_system_prompt]))
    return prompt if isinstance(prompt, str) else None, append or None
