"""Answers what an agent asks of us: permission for a call, and the servers in this process.

A tool in this process is judged when the agent calls it over HTTP, because only that request is
sure to come, and to hold the arguments. The agent's own question about such a call gets a yes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

from ..._base.json import JsonObject, listing, mapping
from ..._base.log import log
from ..._protocol.endpoint import Posted, response_to
from ..._protocol.jsonrpc import Peer
from ..._protocol.requests import McpMessage, McpReply
from ..._protocol.verdicts import STOPPED, ToolUse
from ..._rules.names import as_the_cli_spells
from ..._tools.server import CANCELLED, rpc_error
from ..common.flows import Flow, Flows, Unanswered
from ..common.guards import Guards, Outcome
from ..common.results import for_the_model
from . import content
from .calls import Call, Calls

_CANNOT_CHANGE = "A guard changed the input, which this agent cannot be told, so it did not run."


@dataclass(eq=False)
class _Question:
    """One `session/request_permission`."""

    id: object
    call: Call
    options: list[JsonObject]

    def choice(self, *kinds: str) -> JsonObject:
        for kind in kinds:
            for option in self.options:
                if option.get("kind") == kind:
                    return {"outcome": "selected", "optionId": option.get("optionId")}
        return {"outcome": "cancelled"}


@dataclass(eq=False, kw_only=True)
class Requests:
    peer: Peer
    send: Callable[[JsonObject], None]
    flows: Flows
    guards: Guards
    calls: Calls
    servers: Mapping[str, object]
    """Those in this process, by name."""
    withheld: set[str]
    """The built-in tools that may not run, in case the agent offers one all the same."""
    on_denial: Callable[[ToolUse, Outcome], None]
    adapt_result: Callable[[JsonObject], JsonObject]
    holds_refusals: bool
    """Whether a refusal could overtake a cancel, and so let the agent ask the model again."""

    def __post_init__(self) -> None:
        self._may_run = False
        """Whether a turn is running, and has not been stopped."""
        self._held: list[Callable[[], None]] | None = None
        """The refusals to send when the turn has ended, if they are being held back."""
        self._unread: list[_Question] = []
        """The questions about calls whose input is still to come."""
        self._calling: dict[object, object] = {}
        """The key of each flow that judges or runs a call, with its `Call` or its JSON-RPC id."""

    def begin_turn(self) -> None:
        self._may_run = True

    def stop(self) -> None:
        """Refuse all that is open, and all that comes until the next turn."""
        self._may_run = False
        if self.holds_refusals and self._held is None:
            self._held = []
        for question in self._unread:
            self._choose(question)
        self._unread.clear()
        # A server's handshake may still be going on, and is left alone.
        for key in list(self._calling):
            self.flows.withdraw(key)

    def end_turn(self) -> None:
        self.stop()
        held, self._held = self._held, None
        for refuse in held or ():
            refuse()

    def _reply(self, send: Callable[[], None]) -> None:
        if self._held is None:
            send()
        else:
            self._held.append(send)

    def _start_call(self, flow: Flow[None], key: object, about: object) -> None:
        def tracked() -> Flow[None]:
            self._calling[key] = about
            yield from flow
            del self._calling[key]

        self.flows.start(tracked(), key)

    def _withdraw(self, about: object) -> None:
        for key in [key for key, each in self._calling.items() if each == about]:
            self.flows.withdraw(key)

    # Permission.

    def on_question(self, request_id: object, params: JsonObject) -> None:
        call = self.calls.on_request(mapping(params.get("toolCall")))
        question = _Question(request_id, call, [*map(mapping, listing(params.get("options")))])
        if not self._may_run or call.is_over:
            self._choose(question)
        elif self.calls.hosted_tool(call):
            self._choose(question, "allow_once")
        else:
            self._unread.append(question)
            self.on_call_changed(call)

    def on_call_changed(self, call: Call) -> None:
        if call.is_over:
            self._withdraw(call)
        if call.is_over or self.calls.can_be_judged(call):
            for question in [each for each in self._unread if each.call is call]:
                self._unread.remove(question)
                self._start_call(self._decide(question), question, call)

    def _decide(self, question: _Question) -> Flow[None]:
        call = question.call
        use = self.calls.use_of(call)
        self.calls.announce(call, use)
        if call.is_over:
            outcome = Outcome(objection=STOPPED)
        elif use.name in self.withheld:
            outcome = Outcome(objection=f"Permission to use {use.name} has been denied.")
        elif call.permitted and (call.permitted.name, call.permitted.input) == (
            use.name,
            use.input,
        ):
            outcome = Outcome(input=use.input)
        else:
            outcome = yield from self._judge(use)
        if outcome.objection is None and outcome.input != use.input:
            log.error("%s was denied. %s", use.name, _CANNOT_CHANGE)
            outcome = Outcome(objection=_CANNOT_CHANGE)
        if outcome.objection is None:
            call.permitted = use
            # Never `allow_always`: the agent would stop asking, and might save that.
            self._choose(question, "allow_once")
        else:
            self._deny(call, use, outcome)
            self._choose(question, "reject_once")

    def _judge(self, use: ToolUse) -> Flow[Outcome]:
        """The guards get a copy, or a change that they make in place would go unnoticed."""
        return (yield from self.guards.before_tool(replace(use, input=deepcopy(use.input))))

    def _deny(self, call: Call | None, use: ToolUse, outcome: Outcome) -> None:
        if call is not None:
            call.outcome = [content.text(str(outcome.objection))], True
        if outcome.objection != STOPPED:
            self.on_denial(use, outcome)

    def _choose(self, question: _Question, *kinds: str) -> None:
        choice = question.choice(*kinds) if self._may_run else question.choice()
        self._reply(partial(self.peer.respond, question.id, {"outcome": choice}))

    # The servers in this process.

    def on_post(self, posted: Posted) -> None:
        message = posted.message
        if message is None:
            self.flows.withdraw(posted.id)
        elif message.get("method") == "notifications/cancelled":
            self._withdraw((posted.server, mapping(message.get("params")).get("requestId")))
        elif message.get("method") == "tools/call":
            about = posted.server, message.get("id")
            self._start_call(self._serve(posted, message), posted.id, about)
        else:
            self.flows.start(self._serve(posted, message), posted.id)

    def _serve(self, posted: Posted, message: JsonObject) -> Flow[None]:
        response: JsonObject | None
        try:
            if message.get("method") == "tools/call":
                response = yield from self._call_tool(posted.server, message)
            else:
                response = yield from self._pass_on(posted.server, message, None)
        except Unanswered as error:
            response = rpc_error(message, CANCELLED, str(error))
        if response is None:
            return
        if message.get("method") == "tools/list" and "result" in response:
            response = response | {"result": self._offered(posted.server, response["result"])}
        self._reply(partial(self.send, response_to(posted, response)))

    def _pass_on(
        self, server: str, message: JsonObject, call_id: str | None
    ) -> Flow[JsonObject | None]:
        reply: McpReply = yield McpMessage.of(self.flows.new_id(), server, message, call_id)
        return reply.message

    def _offered(self, server: str, result: JsonObject) -> JsonObject:
        offers = self.guards.permissions.offers
        listed = map(mapping, listing(result.get("tools")))
        tools = [tool for tool in listed if offers(_full_name(server, tool.get("name")))]
        self.calls.hosted.update((server, str(tool.get("name"))) for tool in tools)
        return result | {"tools": tools}

    def _call_tool(self, server: str, message: JsonObject) -> Flow[JsonObject | None]:
        if not self._may_run:
            raise Unanswered(STOPPED)
        params = mapping(message.get("params"))
        tool, arguments = str(params.get("name")), mapping(params.get("arguments"))
        call = self.calls.behind(server, tool, arguments)
        use = ToolUse(self.calls.id_of(call) if call else None, _full_name(server, tool), arguments)
        if call is not None:
            self.calls.announce(call, use)

        outcome = yield from self._judge(use)
        if outcome.objection is not None:
            self._deny(call, use, outcome)
            denial = {"content": [content.text(outcome.objection)], "isError": True}
            return {"jsonrpc": "2.0", "id": message.get("id"), "result": denial}

        permitted = message | {"params": params | {"arguments": outcome.input}}
        response = yield from self._pass_on(server, permitted, use.id)
        if response is None or "result" not in response:
            return response
        result = for_the_model(mapping(response["result"]), self.servers[server], tool, use.name)
        parts = listing(result.get("content"))
        if call is not None:
            call.outcome = content.output(parts), result.get("isError") is True
        return response | {"result": self.adapt_result(result)}


def _full_name(server: str, tool: object) -> str:
    return as_the_cli_spells(f"mcp__{server}__{tool}")
