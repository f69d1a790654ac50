"""An MCP server for plain tools. It is small enough not to need the `mcp` package."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._base.errors import invalid
from .._base.json import JsonObject
from .tool import Tool

_PROTOCOLS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")

# The codes of JSON-RPC errors.
NOT_FOUND, BAD_PARAMS, INTERNAL, CANCELLED = -32601, -32602, -32603, -32800


class SdkMcpServer:
    """Tools under one name. It holds no state, so any number of sessions can share it."""

    def __init__(self, name: str, version: str, tools: Sequence[Tool[..., Any]]) -> None:
        self.name = name
        self.version = version
        self.tools = tuple(tools)
        if not all(isinstance(tool, Tool) for tool in self.tools):
            raise invalid("tools", "each must be a function decorated with @tool")
        self._by_name = {tool.name: tool for tool in self.tools}
        if twice := [tool.name for tool in self.tools if self._by_name[tool.name] is not tool]:
            raise invalid("tools", f"two tools are named {twice[0]!r}; rename one")
        self._listing = {"tools": [tool._listing() for tool in self._by_name.values()]}

    def __repr__(self) -> str:
        return f"<SdkMcpServer {self.name}: {', '.join(self._by_name)}>"

    def _greeting(self, protocol: object = None) -> JsonObject:
        return {
            "protocolVersion": protocol if protocol in _PROTOCOLS else _PROTOCOLS[0],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": self.name, "version": self.version},
        }

    async def _handle(self, message: JsonObject) -> JsonObject | None:
        """Answer one JSON-RPC message. A notification has no answer."""
        if "id" not in message:
            return None
        params = message.get("params") or {}
        match message.get("method"):
            case "tools/call":
                if (tool := self._by_name.get(params.get("name", ""))) is None:
                    return rpc_error(message, BAD_PARAMS, f"Unknown tool: {params.get('name')}")
                result = await tool._run(params.get("arguments") or {})
            case "tools/list":
                result = self._listing
            case "initialize":
                result = self._greeting(params.get("protocolVersion"))
            case "ping":
                result = {}
            case method:
                return rpc_error(message, NOT_FOUND, f"Method not found: {method}")
        return {"jsonrpc": "2.0", "id": message["id"], "result": result}


def rpc_error(request: JsonObject, code: int, text: str) -> JsonObject:
    return {"jsonrpc": "2.0", "id": request.get("id"), "error": {"code": code, "message": text}}


def create_sdk_mcp_server(
    name: str, version: str = "1.0.0", tools: Sequence[Tool[..., Any]] = ()
) -> SdkMcpServer:
    """Group tools into a server for `Options.mcp_servers`.

    The model sees `mcp__<key in mcp_servers>__<tool>`. These tools are not pre-approved.
    """
    if not isinstance(version, str):
        raise invalid("version", "expected text; pass the tools as tools=[...]")
    return SdkMcpServer(name, version, tools)
