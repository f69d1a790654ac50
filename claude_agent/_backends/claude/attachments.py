"""Gets a PDF, or an attachment by URL, from a Python tool to the model.

The CLI turns either into a line of text when it comes in an MCP result. But it passes on whatever
blocks a PostToolUse hook gives in place of that result. A hook costs a round trip, so there is one
only for the tools whose return annotation names `Image` or `Document`.
"""

from __future__ import annotations

from collections.abc import Iterator

from ..._base.json import JsonObject, listing, mapping
from ..._options.mcp import hosted
from ..._options.options import Options
from ..._options.resolve import servers_of
from ..._protocol.requests import McpMessage, McpReply
from ..._rules.names import as_the_cli_spells
from ..._tools.results import as_block, carries_attachment, warn_of_attachments, warn_of_audio
from ..._tools.server import SdkMcpServer
from ..._types.capabilities import Capabilities


def tools_with_attachments(options: Options, can: Capabilities) -> Iterator[str]:
    servers = hosted(servers_of(options)) if "updated_mcp_tool_output" in can else {}
    for name, server in servers.items():
        for tool in server.tools if isinstance(server, SdkMcpServer) else ():
            if tool._declares_attachments:
                yield as_the_cli_spells(f"mcp__{name}__{tool.name}")


class Attachments:
    def __init__(self) -> None:
        self.hooked_tools: frozenset[str] = frozenset()
        self._blocks: dict[str | None, list[JsonObject]] = {}
        """By call, each result that has such an attachment, as the model is to get it."""

    def on_reply(self, request: McpMessage, reply: McpReply) -> None:
        result = mapping(mapping(reply.message).get("result"))
        parts = [mapping(part) for part in listing(result.get("content"))]
        if request.call is None:
            return
        warn_of_audio(parts, request.call.name)
        if not any(map(carries_attachment, parts)):
            return
        is_hooked = as_the_cli_spells(request.call.name) in self.hooked_tools
        if is_hooked and request.call.id and not result.get("isError"):
            self._blocks[request.call.id] = [as_block(part) for part in parts]
        else:
            warn_of_attachments(parts, request.call.name)

    def show(self, body: JsonObject) -> None:
        """Have the user's hooks see the result as the model will."""
        fields = mapping(body.get("input"))
        if "tool_response" in fields and body.get("tool_use_id") in self._blocks:
            fields["tool_response"] = self._blocks[body["tool_use_id"]]

    def add_to(self, reply: JsonObject, call_id: str | None) -> JsonObject:
        """Put the result in a PostToolUse hook's reply, unless that has replaced it."""
        if (blocks := self._blocks.pop(call_id, None)) is not None:
            fields = reply.setdefault("hookSpecificOutput", {"hookEventName": "PostToolUse"})
            if "updatedToolOutput" not in fields:
                fields.setdefault("updatedMCPToolOutput", blocks)
        return reply
