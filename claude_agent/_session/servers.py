"""The MCP servers that run in this process, for one session."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import anyio
from anyio.abc import TaskGroup

from .._base.json import JsonObject
from .._base.log import log
from .._protocol.controls import SendMcpMessage
from .._protocol.requests import McpMessage
from .._tools.server import CANCELLED, NOT_FOUND, SdkMcpServer, rpc_error

if TYPE_CHECKING:
    from .._tools.bridge import McpBridge


class HostedServers:
    """`timeout` limits each tool call. `notify` passes on what a server says unasked."""

    def __init__(
        self, tasks: TaskGroup, timeout: float | None, notify: Callable[[SendMcpMessage], None]
    ) -> None:
        self.by_name: Mapping[str, Any] = {}
        self._tasks = tasks
        self._timeout = timeout
        self._notify = notify
        self._bridges: dict[tuple[str, int], McpBridge] = {}
        self._calls: dict[tuple[str, str], anyio.CancelScope] = {}
        """The running tool calls, by server and JSON-RPC id."""

    async def serve(self, request: McpMessage) -> JsonObject | None:
        name, message = request.server, request.message
        if name not in self.by_name:
            return rpc_error(message, NOT_FOUND, f"No server is named {name}.")
        if request.call is not None:
            return await self._call_tool(name, message)
        if message.get("method") == "notifications/cancelled":
            if scope := self._calls.get((name, str(message.get("params", {}).get("requestId")))):
                scope.cancel()
            return None
        return await self._server(name)._handle(message)

    async def aclose(self) -> None:
        for bridge in list(self._bridges.values()):
            await bridge.aclose()

    async def _call_tool(self, name: str, message: JsonObject) -> JsonObject | None:
        key = name, str(message.get("id"))
        with anyio.move_on_after(self._timeout) as scope:
            self._calls[key] = scope
            try:
                return await self._server(name)._handle(message)
            finally:
                self._calls.pop(key, None)
        if anyio.current_time() < scope.deadline:
            return rpc_error(message, CANCELLED, "The call was cancelled.")
        log.error("A tool of the server %s ran past callback_timeout", name)
        return rpc_error(message, CANCELLED, f"The tool timed out after {self._timeout:g} s.")

    def _server(self, name: str) -> SdkMcpServer | McpBridge:
        server = self.by_name[name]
        if isinstance(server, SdkMcpServer):
            return server
        key = name, id(server)  # `set_mcp_servers` may give the name to another server.
        if key not in self._bridges:
            from .._tools.bridge import McpBridge  # This imports `mcp`, which takes a second.

            self._bridges[key] = McpBridge(server, self._tasks, partial(self._pass_on, name))
        return self._bridges[key]

    def _pass_on(self, name: str, message: JsonObject) -> None:
        self._notify(SendMcpMessage(name, message))
