"""The MCP servers that run in this process, for one session."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import anyio
from anyio.abc import TaskGroup

from .._base.json import JsonObject
from .._base.log import log
from .._tools.server import SdkMcpServer, rpc_error
from .guards import STOPPED

if TYPE_CHECKING:
    from .._tools.bridge import McpBridge


class Hosting:
    def __init__(
        self, tasks: TaskGroup, timeout: float | None, notify: Callable[[JsonObject], None]
    ) -> None:
        self.servers: Mapping[str, Any] = {}
        self._tasks = tasks
        self._timeout = timeout
        self._notify = notify
        self._bridges: dict[tuple[str, int], McpBridge] = {}
        self._calls: dict[tuple[str, str], anyio.CancelScope] = {}

    async def serve(self, body: JsonObject, halted: Callable[[], bool]) -> JsonObject:
        name, message = body["server_name"], body["message"]
        method = message.get("method")
        if name not in self.servers:
            response = rpc_error(message, -32601, f"No server is named {name}.")
        elif method == "tools/call":
            stopped = halted()
            response = (
                rpc_error(message, -32800, STOPPED) if stopped else await self._call(name, message)
            )
        elif method == "notifications/cancelled":
            if scope := self._calls.get((name, str(message.get("params", {}).get("requestId")))):
                scope.cancel()
            response = {}
        else:
            response = await self._server(name)._handle(message) or {}
        # The CLI waits for a reply even to a notification.
        return {"mcp_response": response or {"jsonrpc": "2.0", "id": 0, "result": {}}}

    async def aclose(self) -> None:
        for bridge in list(self._bridges.values()):
            await bridge.aclose()

    async def _call(self, name: str, message: JsonObject) -> JsonObject:
        key = name, str(message.get("id"))
        with anyio.move_on_after(self._timeout) as self._calls[key]:
            scope = self._calls[key]
            try:
                return await self._server(name)._handle(message) or {}
            finally:
                self._calls.pop(key, None)
        if anyio.current_time() < scope.deadline:
            return rpc_error(message, -32800, "The call was cancelled.")
        log.error("A tool of the server %s ran past callback_timeout", name)
        return rpc_error(message, -32800, f"The tool timed out after {self._timeout:g} s.")

    def _server(self, name: str) -> SdkMcpServer | McpBridge:
        server = self.servers[name]
        if isinstance(server, SdkMcpServer):
            return server
        key = name, id(server)
        if key not in self._bridges:
            from .._tools.bridge import McpBridge

            self._bridges[key] = McpBridge(
                server,
                self._tasks,
                lambda message: self._notify({"server_name": name, "message": message}),
            )
        return self._bridges[key]
