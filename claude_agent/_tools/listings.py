"""The tools that each server in this process lists, as MCP describes them.

A server of the `mcp` package says so only when a CLI asks, so its answers are kept here.
"""

from __future__ import annotations

from collections.abc import Iterable
from weakref import WeakKeyDictionary

from .._base.json import JsonObject
from .server import SdkMcpServer

_listed: WeakKeyDictionary[object, dict[str, JsonObject]] = WeakKeyDictionary()


def note_listing(server: object, tools: Iterable[JsonObject]) -> None:
    _listed.setdefault(server, {}).update((tool["name"], tool) for tool in tools)


def tools_listed_by(server: object) -> list[JsonObject]:
    if isinstance(server, SdkMcpServer):
        return server._listing["tools"]
    return list(_listed.get(server, {}).values())
