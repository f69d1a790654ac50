"""The tools in a request from Codex, which offers them in one of two shapes.

Most models get *code mode*: one tool, `exec`, whose JavaScript calls the others. The rest get the
tools themselves, with those of each MCP server grouped in a namespace.
"""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from .._base.json import JsonObject

_OF_THE_BACKEND = "mcp__agent__"
"""Starts the name of each tool that the SDK adds to Codex's, such as `Read`."""


class Offered(NamedTuple):
    kind: Literal["function", "custom", "script"]
    """`script` is for one that only the JavaScript of `exec` can call."""
    name: str
    namespace: str | None = None


def tools_in(body: JsonObject) -> dict[str, Offered]:
    """By the names that a script uses."""
    items = (item for item in body.get("input", []) if item.get("type") == "additional_tools")
    offered = {}
    for group in [*body.get("tools", []), *(tool for item in items for tool in item["tools"])]:
        namespace = group["name"] if "tools" in group and group["name"] != "functions" else None
        for tool in group.get("tools", [group]):
            if "name" not in tool or tool.get("defer_loading"):
                continue
            name = f"{namespace}__{tool['name']}" if namespace else tool["name"]
            offered[name] = Offered(tool["type"], tool["name"], namespace)
            if name == "exec":
                inner = re.findall(r"^### `(\w+)`", tool["description"], re.MULTILINE)
                offered |= {each: Offered("script", each) for each in inner}
    return {name.removeprefix(_OF_THE_BACKEND): tool for name, tool in offered.items()}


def names_in(body: JsonObject) -> list[str]:
    """Less the three for MCP resources, which no option takes away."""
    return [name for name in tools_in(body) if "_mcp_resource" not in name]


def result_in(item: JsonObject) -> JsonObject:
    """The output of a call as a `tool_result` block, less the words that Codex puts before it."""
    from .._backends.codex.outputs import without_preamble

    content, is_error = without_preamble(item.get("output"))
    block = {"type": "tool_result", "tool_use_id": item.get("call_id"), "content": content}
    return block | {"is_error": is_error}
