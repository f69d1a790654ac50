"""The names of MCP tools. Codex respells them, and rules must match what the user wrote."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..._rules.names import as_the_cli_spells
from . import own_tools

LONGEST = 126
"""Codex replaces the end of a longer name with a hash."""


def respelt(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", name)


def as_codex_spells(server: str, tool: str) -> str:
    return respelt(f"mcp__{server}__{tool}")


def as_guards_spell(server: str, tool: str) -> str:
    return tool if server == own_tools.SERVER else as_the_cli_spells(f"mcp__{server}__{tool}")


class Names:
    def __init__(self) -> None:
        self._tools: dict[str, set[tuple[str, str]]] = {}

    def learn(self, server: str, tools: Iterable[str]) -> None:
        for tool in tools:
            self._tools.setdefault(as_codex_spells(server, tool), set()).add((server, tool))

    def find(self, spelling: str) -> tuple[str, str] | None:
        """The server and tool behind Codex's name, if there is just one that it can mean."""
        found = self._tools.get(spelling, set())
        return next(iter(found)) if len(found) == 1 else None

    def tools(self) -> list[tuple[str, str]]:
        return [tool for tools in self._tools.values() for tool in sorted(tools)]
