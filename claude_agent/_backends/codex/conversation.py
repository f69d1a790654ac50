"""Sorts what Codex sends, on its pipe and to the endpoint, and hands each to the part that acts."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from ..._base.cautions import warn_of_option
from ..._base.json import JsonObject, mapping
from ..._base.log import log
from ..._options.resolve import servers_of
from ..._protocol.endpoint import Posted, posted_in
from ..._protocol.reports import Report
from ..._protocol.setup import Setup
from ..._protocol.verdicts import STOPPED
from ..._tools.server import NOT_FOUND
from ..._types.capabilities import Capabilities
from ..._types.interaction import ElicitationResult
from ..._types.messages import CompactBoundaryMessage, UnknownMessage
from ..common.flows import Flow, Unanswered
from ..common.server_requests import input_wanted
from . import calls, hooks, opening, own_tools, startup
from .hooks import Hook
from .names import Names, as_guards_spell
from .rpc import Refused, Steps
from .servers import Servers
from .thread import Thread
from .turns import Turns

_COMMANDS = [{"name": "compact", "description": "Summarise the conversation so far"}]
_DELTAS = {
    "item/agentMessage/delta": "text",
    "item/reasoning/summaryTextDelta": "thinking",
    "item/reasoning/textDelta": "thinking",
}


class Conversation:
    def __init__(
        self,
        setup: Setup,
        can: Capabilities,
        send: Callable[[JsonObject], None],
        emit: Callable[[Report], None],
    ) -> None:
        self.names = Names()
        self.thread = Thread(setup, can, send, emit)
        self.turns = Turns(self.thread, self.names, self._facts)
        self.servers = Servers(self.thread, self.names, self.turns.calls)
        self.events = [hooks.BEFORE_TOOL, hooks.BEFORE_MODEL, hooks.AFTER_MODEL]
        """Those at which Codex is to call its hook."""
        if self.turns.calls.has_result_hooks:
            self.events.append(hooks.AFTER_TOOL)
        self.token_usage: JsonObject = {}
        self._arrivals = hooks.Arrivals(self._on_hook)
        self._server_states = dict.fromkeys(servers_of(setup.options), "connected")
        self._startup = startup.Startup(setup.options)
        self._streamed: set[str] = set()
        """The ids of the open items whose text has come in deltas."""

    def open(self) -> Steps[JsonObject]:
        """Returns what `Ready` is to say."""
        thread = self.thread
        yield from opening.open_thread(thread, self.servers, self.events)
        self.servers.check_names()
        if thread.options.session_store is not None:
            from .mirror import Mirror  # It loads all of `_history/`.

            self.turns.mirror = Mirror(thread)
            if thread.is_resumed:
                yield from self.turns.mirror.skip_past()
        yield from self._await_servers()
        return (yield from opening.describe(thread)) | {"commands": _COMMANDS}

    def _await_servers(self) -> Steps[None]:
        yield self._startup.when_over
        for name, why in self._startup.failed.items():
            self._server_states[name] = "failed"
            fault = f"the server did not connect ({why}), so the model has none of its tools"
            warn_of_option(f"mcp_servers.{name}", fault)
        # Asked about all servers, Codex would try the failed ones again.
        for name in sorted(self._startup.ready):
            yield from self.learn_servers(name)

    def learn_servers(self, only: str | None = None) -> Steps[list[JsonObject]]:
        states = yield from opening.server_states(self.thread, only)
        states = [state for state in states if state["name"] != own_tools.SERVER]
        for state in states:
            self.names.learn(state["name"], (tool["name"] for tool in state["tools"]))
            self._server_states[state["name"]] = state["status"]
        return states

    def _facts(self) -> JsonObject:
        thread, states = self.thread, self._server_states
        served = (as_guards_spell(*tool) for tool in self.names.tools())
        return {
            "cwd": thread.cwd,
            "permissionMode": thread.permissions.mode,
            "tools": list(dict.fromkeys([*thread.offered, *served])),
            "mcp_servers": [{"name": name, "status": state} for name, state in states.items()],
            "skills": list(thread.skills),
            "slash_commands": [command["name"] for command in _COMMANDS],
        }

    def receive(self, frame: JsonObject) -> None:
        method, params = frame.get("method"), mapping(frame.get("params"))
        if not isinstance(method, str):
            if posted := posted_in(frame):
                self._on_posted(posted)
            elif not self.thread.rpc.takes_response(frame):
                self.thread.speaker.say(UnknownMessage, frame | {"type": "codex"})
        elif kind := _DELTAS.get(method):
            if params.get("turnId") == self.turns.turn_id:
                self._streamed.add(params["itemId"])
                self.thread.speaker.add(kind, params["delta"])
        elif "id" in frame:
            self._on_request(frame["id"], method, params)
        else:
            self._on_notice(method, params)

    # The endpoint.

    def _on_posted(self, posted: Posted) -> None:
        if posted.message is None:
            self._arrivals.on_hang_up(posted.id)
            self.thread.flows.withdraw(posted.id)
        elif posted.server == hooks.SERVER and posted.message.get("method") == "tools/call":
            self._arrivals.on_call(Hook(posted, self.thread.send))
        else:
            self.servers.receive(posted)

    def _on_hook(self, hook: Hook) -> None:
        name = str(hook.fields.get("tool_name"))
        if name.startswith("mcp__") and self.names.find(name) is None:
            self.thread.rpc.run(self._learn_and_dispatch(hook))
        else:
            self._dispatch(hook)

    def _learn_and_dispatch(self, hook: Hook) -> Steps[None]:
        """For a tool of a server in the user's own config, or one that a server has added."""
        with suppress(Refused):
            yield from self.learn_servers()
        self._dispatch(hook)

    def _dispatch(self, hook: Hook) -> None:
        turns = self.turns
        if hook.turn_id != turns.turn_id:  # Such as from a script that has outlived its turn.
            if hook.event == hooks.BEFORE_TOOL:
                hook.deny(STOPPED)
            elif hook.event != hooks.BEFORE_MODEL:
                hook.answer()
        elif hook.event == hooks.BEFORE_TOOL:
            turns.calls.before(hook)
        elif hook.event == hooks.AFTER_TOOL:
            turns.calls.after(hook)
        elif hook.event == hooks.BEFORE_MODEL:
            turns.before_model(hook)
        else:
            turns.after_model(hook)

    # The pipe.

    def _on_request(self, request_id: object, method: str, params: JsonObject) -> None:
        rpc, approves = self.thread.rpc, self.turns.calls.approves
        if method in ("item/commandExecution/requestApproval", "item/fileChange/requestApproval"):
            rpc.respond(request_id, {"decision": "accept" if approves(params) else "decline"})
        elif method != "mcpServer/elicitation/request":
            rpc.refuse(request_id, NOT_FOUND, "Nobody is there to answer.")
        elif mapping(params.get("_meta")).get("codex_approval_kind") == "mcp_tool_call":
            action = "accept" if approves(params) else "decline"
            rpc.respond(request_id, {"action": action, "content": {}})
        else:
            self.thread.flows.start(self._elicit(request_id, params))

    def _elicit(self, request_id: object, params: JsonObject) -> Flow[None]:
        try:
            answer = yield input_wanted(self.thread.flows.new_id(), params["serverName"], params)
        except Unanswered:
            answer = ElicitationResult(action="cancel")
        self.thread.rpc.respond(request_id, answer._to_wire())

    def _on_notice(self, method: str, params: JsonObject) -> None:
        turns, item = self.turns, mapping(params.get("item"))
        match method:
            case "hook/started":
                self._arrivals.on_started(params)
            case "hook/completed":
                self._arrivals.on_completed(params)
            case "turn/started":
                turns.on_started(params["turn"])
            case "turn/completed":
                self._arrivals.forget()
                turns.on_completed(params["turn"])
            case startup.NOTICE:
                self._startup.on_notice(params)
            case "thread/tokenUsage/updated":
                self.token_usage = mapping(params.get("tokenUsage"))
            case "warning" | "configWarning":
                log.info("Codex says: %s", params.get("message") or params.get("summary"))
            case "item/started" | "item/completed" | "error" if (
                params.get("turnId") != turns.turn_id
            ):
                pass  # A command has outlived its turn.
            case "error":
                if params.get("willRetry"):  # Otherwise the end of the turn repeats it.
                    turns.on_retry(mapping(params.get("error")))
            case "item/started":
                if item.get("type") in calls.ITEMS:
                    turns.calls.on_started(item)
            case "item/completed":
                self._on_item(item)
            case _:
                self.thread.speaker.say(UnknownMessage, params | {"type": method})

    def _on_item(self, item: JsonObject) -> None:
        speaker, kind = self.thread.speaker, item.get("type")
        was_streamed = item.get("id") in self._streamed
        self._streamed.discard(item["id"])
        if kind in calls.ITEMS:
            self.turns.calls.on_completed(item)
        elif kind == "userMessage":
            self.turns.on_user_message(item)
        elif kind == "agentMessage":
            if not was_streamed and item.get("text"):
                speaker.add("text", item["text"])
            speaker.end_reply()
        elif kind == "reasoning":
            thought = "\n\n".join(item.get("summary") or item.get("content") or ())
            if not was_streamed and thought:
                speaker.add("thinking", thought)
        elif kind == "contextCompaction":
            facts = {"trigger": "manual" if self.turns.is_command else "auto"}
            notice = {"type": "system", "subtype": "compact_boundary", "compact_metadata": facts}
            speaker.say(CompactBoundaryMessage, notice)
        else:
            speaker.say(UnknownMessage, item)
