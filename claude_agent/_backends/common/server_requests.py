"""Answers what an MCP server in this process asks of its client. The CLI never hears of it."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from ..._base.json import JsonObject, mapping
from ..._options.options import Options
from ..._protocol.requests import InputWanted, McpMessage
from ..._tools.server import NOT_FOUND, rpc_error
from ..._types.interaction import ElicitationRequest
from .flows import Flow, Flows, Unanswered


def roots_of(options: Options) -> list[Path]:
    cwd = Path(options.cwd or os.getcwd()).absolute()
    return [cwd, *(cwd / folder for folder in options.add_dirs)]


def input_wanted(request_id: str, server: str, params: JsonObject) -> InputWanted:
    fields: JsonObject = {
        name: params[name] for name in ("message", "mode", "url") if name in params
    }
    fields |= {"mcp_server_name": server, "requested_schema": params.get("requestedSchema")}
    return InputWanted(id=request_id, question=ElicitationRequest._from_wire(fields))


def serve(flows: Flows, options: Options, server: str, message: JsonObject) -> Flow[None]:
    """If the turn is stopped meanwhile, so is the call that was waiting for the answer."""
    if "id" not in message:
        return
    reply: JsonObject = {"jsonrpc": "2.0", "id": message["id"]}
    with suppress(Unanswered):
        match message["method"]:
            case "ping":
                reply["result"] = {}
            case "roots/list":
                reply["result"] = {"roots": [{"uri": root.as_uri()} for root in roots_of(options)]}
            case "elicitation/create":
                answer = yield input_wanted(flows.new_id(), server, mapping(message.get("params")))
                reply["result"] = answer._to_wire()
            case method:
                reply = rpc_error(message, NOT_FOUND, f"The client does not support {method}.")
        yield McpMessage.of(flows.new_id(), server, reply, None)
