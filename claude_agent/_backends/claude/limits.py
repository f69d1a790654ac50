"""The lengths at which Claude Code cuts a text for the model. It never says that it has."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..._base.cautions import warn_of_option
from ..._base.errors import Issue
from ..._options.mcp import instructions_of
from ..._options.options import Options
from ..._options.resolve import servers_of
from ..._process.program import version_key

_DESCRIPTION_LIMITS = {"2.1.358": 4096, "2.1.104": 2048}
"""Where the CLI cuts a tool's description, from each version on. The newest comes first."""
_DESCRIPTION_VARIABLE = "CLAUDE_CODE_MAX_MCP_DESCRIPTION_LENGTH"
_LONGEST_CONTEXT = 10_000


def description_limit(options: Options, version: tuple[int, ...]) -> int | None:
    """The limit on a tool's description, and on a server's instructions."""
    inherited = os.environ.get(_DESCRIPTION_VARIABLE) if options.inherit_env else None
    chosen = options.env.get(_DESCRIPTION_VARIABLE, inherited)
    if chosen and chosen.isdecimal() and version > version_key("2.1.248"):  # Older ones ignore it.
        return int(chosen)
    for since, limit in _DESCRIPTION_LIMITS.items():
        if version >= version_key(since):
            return limit
    return None


def cut_instructions(options: Options, version: tuple[int, ...]) -> Iterator[Issue]:
    """The servers in this process whose instructions the model does not get whole."""
    for name, instructions in instructions_of(servers_of(options)).items():
        length = _length(instructions)
        if version < version_key("2.1.248"):
            yield Issue(
                f"mcp_servers.{name}",
                "this CLI does not give the model the server's instructions. Upgrade it, or "
                "move them to the system prompt",
            )
        elif (limit := description_limit(options, version)) and length > limit:
            yield Issue(
                f"mcp_servers.{name}",
                f"the CLI cuts the server's instructions from {length} characters to {limit}. "
                "Move the rest to the system prompt",
            )


def warn_of_long_context(event: str, context: str, version: str | None) -> None:
    if (length := _length(context)) <= _LONGEST_CONTEXT:
        return
    is_old = version is not None and version_key(version) < version_key("2.1.104")
    if is_old and event != "UserPromptSubmit":  # Older versions cut only that event's.
        return
    warn_of_option(
        f"hooks.{event}",
        f"additional_context has {length} characters, and the CLI gives the model only the "
        f"start of one over {_LONGEST_CONTEXT}. Shorten it, or move it to the prompt",
    )


def _length(text: str) -> int:
    """As JavaScript counts it: an emoji is two characters."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
