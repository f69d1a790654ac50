"""The MCP servers that Codex finds on the endpoint: the user's, and the backend's own tools."""

from __future__ import annotations

from ..._base.errors import invalid
from ..._base.json import JsonObject, mapping
from ..._options.mcp import hosted
from ..._options.resolve import servers_of
from ..._protocol.endpoint import Posted, response_to
from ..._protocol.requests import McpMessage, McpReply
from ..._rules.names import LOCAL_SERVER, OUTPUT_TOOL
from ..._tools.server import CANCELLED, NOT_FOUND, rpc_error
from ..common.flows import Flow, Unanswered
from ..common.results import ROOM_FOR_NOTES, for_the_model, limits_of
from . import hooks, own_tools
from .calls import Call, Calls, Stage
from .content import as_mcp, from_mcp, text
from .intents import McpCall
from .names import LONGEST, Names, as_codex_spells, as_guards_spell
from .rpc import Steps, rows
from .thread import Thread

_WE_CAN: JsonObject = {"capabilities": {"elicitation": {"form": {}, "url": {}}, "roots": {}}}


class Servers:
    def __init__(self, thread: Thread, names: Names, calls: Calls) -> None:
        self._thread = thread
        self._names = names
        self._calls = calls
        self._hosted = hosted(servers_of(thread.options))
        hook = {"name": hooks.TOOL, "inputSchema": {"type": "object"}}
        self._own = {hooks.SERVER: [hook]}
        """The tools of each of the backend's own servers."""

    def offer_own_tools(self) -> None:
        if tools := list(own_tools.listed(self._thread)):
            self._own[own_tools.SERVER] = tools
            self._names.learn(own_tools.SERVER, (tool["name"] for tool in tools))

    @property
    def names(self) -> list[str]:
        return [*self._own, *self._hosted]

    def output_limits(self, server: str) -> JsonObject:
        """A server's `tools` setting. By default, Codex may cut an output at 12,000 bytes."""
        if server == own_tools.SERVER:
            limits = own_tools.output_limits()
        else:  # Codex counts four bytes as a token, and no character has more than four.
            limits = limits_of(self._hosted[server]) if server in self._hosted else {}
        return {name: {"output_token_limit": n + ROOM_FOR_NOTES} for name, n in limits.items()}

    def check_names(self) -> None:
        """Codex would add a hash to a name that is long, or that clashes with another."""
        for server, tool in self._names.tools():
            spelling = as_codex_spells(server, tool)
            option = "tools" if server == LOCAL_SERVER else f"mcp_servers.{server}"
            if server in self._hosted and len(spelling) > LONGEST:
                raise invalid(option, f"{spelling} has over {LONGEST} characters. Shorten it")
            if server in self._hosted and self._names.find(spelling) is None:
                raise invalid(option, f"to Codex, two tools are named {spelling}. Rename one")

    def receive(self, posted: Posted) -> None:
        message = mapping(posted.message)
        if message.get("method") == "tools/call":
            self._on_call(posted, mapping(message.get("params")))
        elif posted.server in self._hosted:
            if message.get("method") == "initialize":  # It is we who answer the server's requests.
                message = message | {"params": mapping(message.get("params")) | _WE_CAN}
            self._thread.flows.start(self._relay(posted, message), posted.id)
        elif "id" in message:
            self._reply(posted, self._own_reply(posted.server, message))

    def _own_reply(self, server: str, message: JsonObject) -> JsonObject:
        match message.get("method"):
            case "initialize":
                version = mapping(message.get("params")).get("protocolVersion")
                about = {"serverInfo": {"name": server, "version": "1"}}
                return {
                    "result": about | {"protocolVersion": version, "capabilities": {"tools": {}}}
                }
            case "tools/list":
                return {"result": {"tools": self._own.get(server, [])}}
        return rpc_error(message, NOT_FOUND, "Method not found.")

    def _relay(self, posted: Posted, message: JsonObject) -> Flow[None]:
        reply = yield from self._ask(posted.server, message, None)
        result = mapping(reply.get("result"))
        if message.get("method") == "tools/list" and result:
            offers = self._thread.permissions.offers
            tools = rows(result, "tools")
            tools = [tool for tool in tools if offers(as_guards_spell(posted.server, tool["name"]))]
            self._names.learn(posted.server, (tool["name"] for tool in tools))
            reply = {"result": result | {"tools": tools}}
        if "id" in message:
            self._reply(posted, reply)

    def _ask(self, server: str, message: JsonObject, call_id: str | None) -> Flow[JsonObject]:
        try:
            reply: McpReply = yield McpMessage.of(
                self._thread.flows.new_id(), server, message, call_id
            )
        except Unanswered as error:
            return rpc_error(message, CANCELLED, str(error))
        return reply.message or {}

    def _reply(self, posted: Posted, reply: JsonObject) -> None:
        head = {"jsonrpc": "2.0", "id": mapping(posted.message).get("id")}
        self._thread.send(response_to(posted, reply | head))

    # A call runs with the input that the gate let through, whatever Codex has posted.

    def _on_call(self, posted: Posted, params: JsonObject) -> None:
        call = self._calls.find(mapping(params.get("_meta")).get("callId"))
        intent = call.intent if call and call.stage in (Stage.ALLOWED, Stage.RUNNING) else None
        if call is None or not isinstance(intent, McpCall) or intent.server != posted.server:
            self._reply(posted, {"result": _failure("The call has not passed the guards.")})
        elif intent.server in self._hosted:
            self._calls.work(self._serve_hosted(posted, call, intent), posted.id)
        elif intent.tool == OUTPUT_TOOL:
            self._calls.work(
                self._finish(posted, call, {"content": [text("Received.")]}), posted.id
            )
        else:
            self._thread.rpc.run(self._call_own(posted, call, intent))

    def _call_own(self, posted: Posted, call: Call, intent: McpCall) -> Steps[None]:
        result = yield from own_tools.run(self._thread, intent.tool, intent.input)
        if self._calls.find(call.id) is call:  # Otherwise its turn has been stopped.
            self._calls.work(self._finish(posted, call, result), posted.id)

    def hosts(self, server: str) -> bool:
        return server in self._hosted

    def call_hosted(self, call: Call, intent: McpCall, head: JsonObject) -> Flow[JsonObject]:
        """Returns the tool's result. `head` has the `id` of the JSON-RPC request."""
        params = {"name": intent.tool, "arguments": intent.input}
        message = head | {"jsonrpc": "2.0", "method": "tools/call", "params": params}
        reply = yield from self._ask(intent.server, message, call.id)
        if error := mapping(reply.get("error")):
            return _failure(str(error.get("message")))
        server, name = self._hosted[intent.server], as_guards_spell(intent.server, intent.tool)
        return for_the_model(mapping(reply.get("result")), server, intent.tool, name)

    def _serve_hosted(self, posted: Posted, call: Call, intent: McpCall) -> Flow[None]:
        result = yield from self.call_hosted(call, intent, mapping(posted.message))
        yield from self._finish(posted, call, result)

    def _finish(self, posted: Posted, call: Call, result: JsonObject) -> Flow[None]:
        """Codex's own hook would not be called for a failure, and cannot give an image."""
        call.output, call.is_error = from_mcp(result), result.get("isError") is True
        outcome = yield from self._calls.review(call)
        if outcome.replacement is not None or outcome.notes:
            content = [*as_mcp(call.output), *map(text, outcome.notes)]
            result = {"content": content, "isError": call.is_error}
        self._reply(posted, {"result": result})


def _failure(reason: str) -> JsonObject:
    return {"content": [text(reason)], "isError": True}
