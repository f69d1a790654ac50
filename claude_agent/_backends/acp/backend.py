"""The turns of one process that speaks the Agent Client Protocol.

The reply to `session/prompt` ends a turn, and updates carry no turn's id. Since the session sends
one prompt at a time, and these agents cannot be steered, all that comes in between is that turn's.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, TypeVar, cast

from ..._base.cautions import warn_of_option
from ..._base.errors import CLIConnectionError, invalid
from ..._base.json import JsonObject, mapping, text_or_none
from ..._options.mcp import hosted
from ..._options.provider import prices_of
from ..._options.resolve import servers_of
from ..._process.program import Program
from ..._protocol import controls, reports
from ..._protocol.backend import PromptKind
from ..._protocol.endpoint import posted_in
from ..._protocol.requests import Answer, Request
from ..._protocol.setup import Setup
from ..._protocol.verdicts import ToolUse
from ..._types.capabilities import Capabilities
from ..._types.messages import UnknownMessage
from ..._types.result import Tokens
from ..common import tally
from ..common.flows import Flows
from ..common.guards import Guards, Outcome
from ..common.refusals import check_mode
from ..common.server_requests import serve
from . import content, decode, support
from .calls import Calls
from .opening import Opening
from .requests import Requests

T = TypeVar("T")

_CHUNKS = {"agent_message_chunk": "text", "agent_thought_chunk": "thinking"}


class AcpBackend(Opening):
    program = Program(name="acp-agent", variable="CLAUDE_AGENT_ACP", minimum="")
    vendor = "acp"
    calls_type: ClassVar[type[Calls]] = Calls
    command_signs: ClassVar[tuple[str, ...]] = ("/",)
    holds_refusals: ClassVar[bool] = False
    """See `Requests`."""

    def __init__(
        self,
        setup: Setup,
        version: str | None,
        send: Callable[[JsonObject], None],
        emit: Callable[[reports.Report], None],
    ) -> None:
        super().__init__(setup, version, send, emit)
        servers = servers_of(self.options).items()
        external = [name for name, config in servers if "instance" not in config]
        self.calls = self.calls_type(self.speaker, self.cwd, external)
        self.is_running = False
        self.command: str | None = None
        """The command that the turn runs, such as `/init`, if it is no prompt."""
        self.ending: JsonObject | None = None
        """How the running turn is to end, once it has been told to stop."""
        self.session_cost: float | None = None
        """What the agent says that the session has cost, with its earlier processes."""
        self._cost_counted = 0.0
        self._flows = Flows(emit)
        self._unheard_servers = set(hosted(servers_of(self.options)))
        self._has_checked_names = False
        self._interrupts: list[str] = []
        self._is_in_reply = False
        self._message_id: object = None

    @cached_property
    def _requests(self) -> Requests:
        """Made once `check` has refused the rules that cannot be used."""
        return Requests(
            peer=self.peer,
            send=self.send,
            flows=self._flows,
            guards=Guards(self.setup, self.capabilities, self._flows, dict),
            calls=self.calls,
            servers=hosted(servers_of(self.options)),
            withheld=self.withheld_tools(),
            on_denial=self._on_denial,
            adapt_result=self.adapt_result,
            holds_refusals=self.holds_refusals,
        )

    @classmethod
    def capabilities_of(cls, version: str | None) -> Capabilities:
        return Capabilities(version, support.ANY | {"fork_session"})

    @classmethod
    def prepare(cls, setup: Setup, *, local: bool) -> Setup:
        is_named = setup.options.cli_path or os.environ.get(cls.program.variable)
        if local and cls.program.package is None and not is_named:
            raise invalid("cli_path", "backend='acp' needs the path of the agent to run")
        return setup

    @property
    def works_on_after_sigterm(self) -> bool:
        return True

    # To the agent.

    def prompt(self, prompt_id: str, blocks: list[JsonObject], kind: PromptKind) -> None:
        parts = content.prompt(blocks, self.require)
        self.is_running, self.ending, self._is_in_reply = True, None, False
        self.command = parts[0]["text"].split()[0] if kind == "command" else None
        self.tally.begin()
        self._requests.begin_turn()
        self.emit(reports.Started(prompt_id))
        mode = self._requests.guards.permissions.mode
        self.speaker.open_turn({"cwd": self.cwd, "permissionMode": mode})
        if self.command is None:
            parts = content.as_plain_text(parts, self.command_signs)
        elif not self.has_command(self.command):
            self._finish(tally.failed(f"Unknown command: {self.command}"))
            return
        self.call("session/prompt", {"prompt": parts}, self._on_prompt_answered)

    def has_command(self, name: str) -> bool:
        return any(f"/{command.get('name')}" == name for command in self.commands)

    def control(self, request_id: str, control: controls.Control[Any]) -> None:
        def reply(body: JsonObject, error: JsonObject | None = None) -> None:
            self.emit(
                reports.Reply(request_id, body, None if error is None else decode.text_of(error))
            )

        match control:
            case controls.Interrupt() if self.is_running:
                # A cancel has no reply. Only the turn's end shows that nothing more will start.
                self._interrupts.append(request_id)
                self.stop(tally.cut_short())
            case controls.SendMcpMessage():
                self._flows.start(serve(self._flows, self.options, control.server, control.message))
                reply({})
            case controls.SetModel():
                assert self.models is not None
                default = self.first_model or self.model_name(self.models.current)
                self.choose_model(control.model or default, reply)
            case controls.SetPermissionMode():
                check_mode(control.mode, self.options, self.require)
                self._requests.guards.permissions.mode = control.mode
                reply({})
            case controls.Interrupt() | controls.GetTotalCost():
                reply({})
            case _:
                self.require(f"control_request.{control.capability}", "Use the method for it.")

    def read_reply(self, control: controls.Control[T], body: JsonObject) -> T:
        is_cost = isinstance(control, controls.GetTotalCost)
        return cast(T, self.tally.total_cost if is_cost else None)

    def stop(self, ending: JsonObject) -> None:
        if self.is_running:
            self.ending = self.ending or ending
            self.cancel()
            self._requests.stop()

    def cancel(self) -> None:
        self.peer.notify("session/cancel", {"sessionId": self.speaker.session_id})

    def answer(self, request: Request, answer: Answer) -> None:
        support.check_answer(answer, self.options, self.require)
        self._flows.answer(request, answer)

    def decline(self, request: Request, error: str) -> None:
        self._flows.decline(request, error)

    def leave(self) -> None:
        self.stop(tally.cut_short())

    # From the agent.

    def receive(self, frame: JsonObject) -> None:
        method, params = frame.get("method"), mapping(frame.get("params"))
        if method == "session/update":
            self._on_update(params)
        elif posted := posted_in(frame):
            self._unheard_servers.discard(posted.server)
            self._requests.on_post(posted)
        elif method == "session/request_permission" and "id" in frame:
            self._requests.on_question(frame["id"], params)
        elif method is not None and "id" in frame:
            self.on_other_request(frame)
        elif not self.peer.takes_response(frame):
            self._deliver(frame)

    def on_other_request(self, frame: JsonObject) -> None:
        self.peer.refuse(frame["id"], decode.NO_SUCH_METHOD, "This client has no such method.")
        self._deliver(frame)

    def _on_update(self, params: JsonObject) -> None:
        update = mapping(params.get("update"))
        kind, chunk = str(update.get("sessionUpdate")), mapping(update.get("content"))
        ours = self.speaker.session_id
        if ours is not None and params.get("sessionId") != ours:
            self._deliver({"method": "session/update", "params": params})
        elif kind == "available_commands_update":
            self.on_commands(update)
        elif kind == "usage_update":
            self.on_usage(update)
        elif not self.is_ready and self.options.resume:
            pass  # The agent is replaying the conversation.
        elif self.is_running and kind in _CHUNKS and chunk.get("type") == "text":
            self.on_chunk(_CHUNKS[kind], str(chunk.get("text", "")), update)
        elif self.is_running and kind in ("tool_call", "tool_call_update"):
            self.on_call(update)
        else:
            self.speaker.say(UnknownMessage, update | {"type": f"acp_{kind}"})

    def on_call(self, update: JsonObject) -> None:
        self._note_reply()
        self._requests.on_call_changed(self.calls.on_update(update))
        if not self.calls.are_open:
            self.speaker.end_reply()  # It may have had text after its calls.
            self._is_in_reply = False

    def _deliver(self, frame: JsonObject) -> None:
        self.speaker.say(UnknownMessage, frame | {"type": "acp_frame"})

    def on_chunk(self, kind: str, text: str, update: JsonObject) -> None:
        if kind == "text":
            previous, self._message_id = self._message_id, update.get("messageId")
            if previous not in (None, self._message_id):
                self.speaker.end_reply()
        if text:
            self._note_reply()
            self.speaker.add(kind, text)

    def _note_reply(self) -> None:
        """The protocol does not mark the model's replies. One ends when all its calls have."""
        if not self._is_in_reply:
            self._is_in_reply = True
            self.tally.replies += 1
            self._check_servers()
            self._check_tool_names()

    def _check_servers(self) -> None:
        """An agent goes on without a server that it cannot reach or may not use, and says nothing.

        A preset has connected to each by the time the model speaks. Another agent may do so later.
        """
        if self._unheard_servers and self.names is not None:
            error = CLIConnectionError(
                f"{self.program.name} did not connect to the tools in this process "
                f"({', '.join(sorted(self._unheard_servers))}). Check that its settings allow MCP "
                "servers, and that it can reach this machine's loopback without a proxy."
            )
            self.emit(reports.MustStop(error))

    def _check_tool_names(self) -> None:
        """A preset joins a server's name to a tool's with one `_`, so two names can clash."""
        if self._has_checked_names or self.names is None:
            return
        self._has_checked_names = True
        owners: dict[str, str] = {}
        for server, tool in sorted(self.calls.hosted):
            name, owner = self.names.of_mcp_tool(server, tool), f"{tool} of the server {server}"
            if owners.setdefault(name, owner) != owner:
                clash = f"the tools {owners[name]} and {owner} are both named {name}"
                warn_of_option("mcp_servers", f"{clash}, so the model gets only one. Rename one")

    def on_usage(self, update: JsonObject) -> None:
        cost = mapping(update.get("cost"))
        if cost.get("currency") == "USD" and isinstance(cost.get("amount"), int | float):
            self.session_cost = cost["amount"]
            if not self.is_ready:  # Earlier processes have spent this.
                self._cost_counted = cost["amount"]

    def _on_denial(self, call: ToolUse, outcome: Outcome) -> None:
        denial = {"tool_name": call.name, "tool_use_id": call.id, "tool_input": call.input}
        self.tally.denials.append(denial)
        if outcome.ending is not None:
            self.stop(tally.cut_short(outcome.ending))

    # The end of a turn.

    def _on_prompt_answered(self, result: JsonObject, error: JsonObject | None) -> None:
        tokens = self.tokens_in(mapping(result.get("usage")))
        self.tally.spend(tokens, self._cost_of(tokens))
        ending = self.ending_of(result) if error is None else self.failure_of(error)
        self._finish(self.ending or ending)

    def _cost_of(self, tokens: Tokens) -> float:
        if self.session_cost is not None:
            counted, self._cost_counted = self._cost_counted, self.session_cost
            return max(self.session_cost - counted, 0.0)
        prices = prices_of(self.options.provider, self.tally.model)
        return prices._cost_of(tokens) if prices else 0.0

    def _finish(self, ending: JsonObject) -> None:
        self._requests.end_turn()
        if ending.get("terminal_reason") == "api_error":
            self.speaker.discard_reply()
        self.speaker.end_reply(stop_reason=self.tally.stop_reason)
        self.calls.end_turn()
        self.is_running, self._message_id = False, None
        self.emit(self.tally.result(self.speaker.session_id, ending))
        self.emit(reports.Idle())
        while self._interrupts:
            self.emit(reports.Reply(self._interrupts.pop(), {}))

    def ending_of(self, result: JsonObject) -> JsonObject:
        match reason := text_or_none(result.get("stopReason")):
            case "end_turn" | "max_tokens":
                self.tally.stop_reason = reason
                return tally.completed()
            case "cancelled":
                return tally.cut_short()
            case "max_turn_requests":
                return tally.cut_short("error_max_turns")
            case "refusal":
                self.tally.stop_reason = reason
                return tally.api_failed("The model declined to go on.", None)
        return tally.failed(f"The agent ended the turn for an unknown reason: {reason!r}")

    def failure_of(self, error: JsonObject) -> JsonObject:
        if error.get("code") == decode.NEEDS_LOGIN:
            return tally.api_failed(decode.text_of(error), 401)
        return tally.failed(decode.text_of(error))

    # More that a preset overrides.

    def tokens_in(self, usage: JsonObject) -> Tokens:
        return decode.tokens_in(usage)

    def withheld_tools(self) -> set[str]:
        return support.withheld_tools(self.options, self.names.built_in if self.names else ())

    def adapt_result(self, result: JsonObject) -> JsonObject:
        """What to send the agent for the result of a tool in this process."""
        return result
