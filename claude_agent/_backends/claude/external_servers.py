"""Warns of what goes wrong with an external MCP server, for as long as the session lasts.

The CLI has no one way of saying so. A server that did not connect shows in the status that opens
each turn. One that dies later is still called connected, and shows only in the results of its
tools. A tool that the CLI drops is mentioned to the model alone, in an entry of the transcript.
"""

from __future__ import annotations

import re

from ..._base.cautions import warn_of_option
from ..._base.json import JsonObject, listing, mapping
from ..._options.options import Options
from ..._options.resolve import servers_of
from ..._rules.names import as_the_cli_spells
from ..._types.blocks import ToolResultBlock, ToolUseBlock
from ..._types.messages import AssistantMessage, Message, UserMessage

_UNREACHABLE = re.compile(
    r"(MCP error -32000: )?Connection closed|Not connected|MCP server .+ is not connected"
)
_DROPPED = re.compile(r'"(?P<tool>.*?)" \(MCP server "(?P<server>.*?)"\): "?(?P<why>.*?)"?', re.S)


class ServerWatch:
    def __init__(self, options: Options) -> None:
        self._given = servers_of(options)
        self._external = [name for name, config in self._given.items() if "instance" not in config]
        self._server_of_call: dict[str, str] = {}
        self._failed: set[str] = set()
        """The servers that have been warned of. Once is enough."""

    def on_init(self, frame: JsonObject) -> None:
        for server in map(mapping, listing(frame.get("mcp_servers"))):
            name, status = str(server.get("name")), server.get("status")
            if name in self._given and status in ("failed", "needs-auth"):
                self._warn_once(
                    name,
                    f"the server did not connect ({status}), so the model has none of its tools. "
                    "Client.mcp_server_status() may say why",
                )

    def on_message(self, message: Message) -> None:
        if not self._external or not isinstance(message, AssistantMessage | UserMessage):
            return
        for block in message.content:
            if isinstance(block, ToolUseBlock):
                for name in self._external:
                    if block.name.startswith(as_the_cli_spells(f"mcp__{name}__")):
                        self._server_of_call[block.id] = name
            elif isinstance(block, ToolResultBlock):
                server = self._server_of_call.pop(block.tool_use_id, None)
                if server and block.is_error and _UNREACHABLE.fullmatch(block.text):
                    self._warn_once(
                        server,
                        f"a call could not reach the server ({block.text}). "
                        "Client.reconnect_mcp_server() connects afresh",
                    )

    def on_entries(self, entries: list[JsonObject]) -> None:
        for attachment in (mapping(entry.get("attachment")) for entry in entries):
            if attachment.get("type") != "mcp_dropped_tools_delta":
                continue
            for line in listing(attachment.get("addedEntries")):
                found = _DROPPED.fullmatch(str(line))
                if found and found["server"] in self._external:
                    warn_of_option(
                        f"mcp_servers.{found['server']}",
                        f"the CLI does not offer the tool {found['tool']}: {found['why']}",
                    )

    def _warn_once(self, server: str, text: str) -> None:
        if server not in self._failed:
            self._failed.add(server)
            warn_of_option(f"mcp_servers.{server}", text)
