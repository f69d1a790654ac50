"""Whether a pattern that the user wrote names a tool."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from fnmatch import fnmatchcase

from .names import BUILT_IN, LOCAL_PREFIX, OUTPUT_TOOL

# Tools that have been renamed. A guard that names either form must catch both.
_SAME_TOOL = (
    ("Agent", "Task"),
    ("TaskStop", "KillShell", "KillBash"),
    ("TaskOutput", "BashOutput", "BashOutputTool", "AgentOutput", "AgentOutputTool"),
    ("ListAgents", "ListPeers"),
    ("SendUserMessage", "Brief"),
    ("ListMcpResourcesTool", "ListMcpResources"),
    ("ReadMcpResourceTool", "ReadMcpResource"),
    ("ReadMcpResourceDirTool", "ReadMcpResourceDir"),
)


class Match(IntEnum):
    NO = 0
    MAYBE = 1
    """It depends on something that is only known once the call runs."""
    YES = 2


def other_names(tool: str) -> list[str]:
    return [name for names in _SAME_TOOL if tool in names for name in names if name != tool]


def matches_any(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def names_tool(patterns: Iterable[str], tool: str) -> bool:
    """Whether any of the patterns could mean a tool. This is how a guard reads them."""
    if tool == OUTPUT_TOOL:  # It is the answer itself, which a wildcard does not mean.
        return tool in patterns
    names = [tool, *other_names(tool)]
    if tool.startswith("mcp__"):
        # A pattern may name the server, or the tool without its server. Either name may itself
        # hold a `__`, so every place where the two could meet is tried.
        parts = tool.split("__")
        for cut in range(2, len(parts)):
            names += "__".join(parts[:cut]), "__".join(parts[cut:])
    return any(matches_any(name, patterns) for name in names)


def grants_tool(patterns: Iterable[str], tool: str) -> bool:
    """Whether any of the patterns surely means a tool. This is how an allow rule is read."""
    names = [tool, *other_names(tool)]
    if tool.startswith("mcp__"):
        names.append("__".join(tool.split("__")[:2]))
    if (plain := tool.removeprefix(LOCAL_PREFIX)) not in BUILT_IN:
        names.append(plain)
    return any(matches_any(name, patterns) for name in names)
