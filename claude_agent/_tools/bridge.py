"""Runs a server of the `mcp` package over memory streams. Importing this loads `mcp`."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextvars import Context, copy_context
from typing import Any, Self

import anyio
from anyio.abc import TaskGroup
from anyio.streams.memory import MemoryObjectReceiveStream
from mcp.server.lowlevel import Server
from mcp.shared.message import SessionMessage

from .._base.json import JsonObject, mapping
from .._base.log import log
from .._base.shapes import MismatchError, with_exact_integers
from .listings import note_listing
from .mcp_versions import in_senders_contexts, session_message
from .results import NO_REASON, as_sent, failure
from .server import INTERNAL, rpc_error


class _ServerInput:
    """The stream that a server reads. It handles each message in that stream's `last_context`.

    Without one, every call would run in the context variables of whoever started the server.
    """

    def __init__(self, stream: MemoryObjectReceiveStream[tuple[Context, SessionMessage]]) -> None:
        self._stream = stream
        self.last_context: Context | None = None

    async def receive(self) -> SessionMessage:
        self.last_context, message = await self._stream.receive()
        return message

    async def aclose(self) -> None:
        self._stream.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SessionMessage:
        try:
            return await self.receive()
        except anyio.EndOfStream:
            raise StopAsyncIteration from None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()


class McpBridge:
    """One run of a server, for one CLI process."""

    def __init__(self, server: Any, tasks: TaskGroup, notify: Callable[[JsonObject], None]) -> None:
        self._server = server
        self._notify = notify
        self._schemas: dict[object, JsonObject] = {}
        """The schema of each tool that the server has listed, by its name."""
        self._inbox, self._server_reads = anyio.create_memory_object_stream[Any](math.inf)
        self._server_writes, self._outbox = anyio.create_memory_object_stream[Any](math.inf)
        self._waiting: dict[object, Callable[[JsonObject], None]] = {}
        self._contexts: dict[object, Context] = {}
        """The context variables of each waiting request's sender, by the request's id."""
        self._ended = anyio.Event()
        tasks.start_soon(self._run, in_senders_contexts(_low_level(server), self._contexts))

    async def aclose(self) -> None:
        """End the server's input, and give it a moment to leave its lifespan."""
        self._inbox.close()
        with anyio.move_on_after(2):
            await self._ended.wait()

    async def _handle(self, message: JsonObject) -> JsonObject | None:
        """Have the server handle a message, in the context variables of the calling task."""
        if message.get("method") == "tools/call":
            return await self._call_tool(message)
        reply = await self._exchange(message)
        if reply and message.get("method") == "tools/list":
            tools = mapping(reply.get("result")).get("tools", [])
            for tool in tools:
                self._schemas[tool["name"]] = mapping(tool.get("inputSchema"))
                # Or the CLI would fail a result whose `structuredContent` we have made into text.
                tool.pop("outputSchema", None)
            note_listing(self._server, tools)
        return reply

    async def _call_tool(self, message: JsonObject) -> JsonObject | None:
        params = mapping(message.get("params"))
        if arguments := params.get("arguments"):
            name = params.get("name")
            try:
                arguments = with_exact_integers(arguments, self._schemas.get(name, {}))
            except MismatchError as error:
                result = failure(f"Invalid arguments for {name}:{error}")
                return {"jsonrpc": "2.0", "id": message.get("id"), "result": result}
            message = message | {"params": params | {"arguments": arguments}}
        reply = await self._exchange(message)
        if reply and "result" in reply:
            reply["result"] = as_sent(reply["result"])
        elif reply and not reply["error"]["message"].strip():
            reply["error"]["message"] = NO_REASON
        return reply

    async def _exchange(self, message: JsonObject) -> JsonObject | None:
        if self._ended.is_set():
            return rpc_error(message, INTERNAL, "The server has stopped.")
        self._post(message)
        if "id" not in message or "method" not in message:
            return None
        replies: list[JsonObject] = []
        answered = anyio.Event()

        def settle(reply: JsonObject) -> None:
            replies.append(reply | {"id": message["id"]})
            answered.set()

        self._waiting[message["id"]] = settle
        self._contexts[message["id"]] = copy_context()
        try:
            await answered.wait()
        finally:
            self._contexts.pop(message["id"], None)
            if self._waiting.pop(message["id"], None) and not self._ended.is_set():
                params = {"requestId": message["id"]}
                self._post(
                    {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}
                )
        return replies[0]

    def _post(self, message: JsonObject) -> None:
        try:
            self._inbox.send_nowait((copy_context(), session_message(message)))
        except (anyio.ClosedResourceError, anyio.BrokenResourceError):
            log.debug("An MCP server stopped before it could read %s", message.get("method"))

    async def _run(self, server: Server[Any]) -> None:
        try:
            with self._inbox, self._server_reads, self._outbox:
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._relay)
                    with self._server_writes:
                        options = server.create_initialization_options()
                        reads: Any = _ServerInput(self._server_reads)
                        await server.run(reads, self._server_writes, options)
        except Exception:
            log.exception("The MCP server %s failed", server.name)
        finally:
            self._ended.set()
            while self._waiting:
                self._waiting.popitem()[1](rpc_error({}, INTERNAL, "The server has stopped."))

    async def _relay(self) -> None:
        async for sent in self._outbox:
            message = sent.message.model_dump(by_alias=True, mode="json", exclude_unset=True)
            if "method" in message:
                self._notify(message)
            elif settle := self._waiting.pop(message.get("id"), None):
                settle(message)


def _low_level(server: Any) -> Server[Any]:
    if isinstance(server, Server):
        return server
    # MCPServer has no public way to run on streams, but its session manager names the server
    # within. Building the HTTP app opens no port; doing it twice would replace the user's manager.
    try:
        manager = server.session_manager
    except RuntimeError:
        server.streamable_http_app()
        manager = server.session_manager
    inner: Server[Any] = manager.app
    return inner
