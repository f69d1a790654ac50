"""All that differs between versions 1 and 2 of the `mcp` package. Importing this loads it."""

from __future__ import annotations

import copy
from collections.abc import Awaitable, Callable, Mapping
from contextvars import Context
from functools import partial
from typing import Any

import anyio
import anyio.lowlevel
import mcp.server
import mcp.types
from mcp.server.lowlevel import server as lowlevel
from mcp.shared.message import SessionMessage
from pydantic import TypeAdapter

from .._base.json import JsonObject

IS_VERSION_1 = not hasattr(mcp.server, "MCPServer")
SERVERS: tuple[type, ...] = (
    mcp.server.Server,
    getattr(mcp.server, "FastMCP" if IS_VERSION_1 else "MCPServer"),
)

_MESSAGE: TypeAdapter[Any] = TypeAdapter(mcp.types.JSONRPCMessage)


def session_message(message: JsonObject) -> SessionMessage:
    return SessionMessage(_MESSAGE.validate_python(message, by_name=False))


def serve_tools(
    server: Any, listing: JsonObject, run: Callable[[str, JsonObject], Awaitable[JsonObject]]
) -> None:
    """Have a low-level server list these tools, and pass each call to `run` unchecked."""

    async def list_tools(*_: object) -> mcp.types.ListToolsResult:
        return mcp.types.ListToolsResult.model_validate(listing)

    async def call_tool(name: str, arguments: JsonObject | None) -> mcp.types.CallToolResult:
        return mcp.types.CallToolResult.model_validate(await run(name, arguments or {}))

    async def list_only_tools() -> list[mcp.types.Tool]:
        return (await list_tools()).tools

    if IS_VERSION_1:
        server.list_tools()(list_only_tools)
        server.call_tool(validate_input=False)(call_tool)
    else:
        server.add_request_handler("tools/list", mcp.types.PaginatedRequestParams, list_tools)
        server.add_request_handler(
            "tools/call",
            mcp.types.CallToolRequestParams,
            lambda _, params: call_tool(params.name, params.arguments),
        )


def in_senders_contexts(server: Any, contexts: Mapping[object, Context]) -> Any:
    """The server, made to handle each request in the context that `contexts` has for its id.

    Version 2 takes that context from the stream that it reads. Version 1 would run every call in
    the context of whoever started the server, so one user's call could see another's variables.
    Its handlers are wrapped in a copy, since other sessions may be running the same server.
    """
    if not IS_VERSION_1:
        return server
    wrapped = copy.copy(server)
    wrapped.request_handlers = {
        kind: partial(_handle_in_context, handler, contexts)
        for kind, handler in server.request_handlers.items()
    }
    return wrapped


async def _handle_in_context(
    handler: Callable[[Any], Awaitable[Any]], contexts: Mapping[object, Context], request: object
) -> Any:
    current_request = vars(lowlevel)["request_ctx"]
    about = current_request.get()
    outcome: list[Any] = []

    async def handle() -> None:
        current_request.set(about)
        try:
            outcome.append(await handler(request))
        except Exception as error:  # The server must get it bare, and not in a group.
            outcome.append(error)

    async with anyio.create_task_group() as tasks:
        contexts.get(about.request_id, Context()).run(tasks.start_soon, handle)
    # The server has already answered a cancelled request, and would crash on a second answer.
    await anyio.lowlevel.checkpoint_if_cancelled()
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]
