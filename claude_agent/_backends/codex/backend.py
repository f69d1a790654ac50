"""The conversation with one Codex process. This is its side towards the session."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ..._base.errors import CLIConnectionError, invalid
from ..._base.json import JsonObject, dumps
from ..._options.options import Options
from ..._options.provider import prices_of
from ..._options.resolve import servers_of
from ..._process.program import Program
from ..._protocol import controls, reports
from ..._protocol.backend import Backend, PromptKind
from ..._protocol.requests import Answer, McpReply, Request
from ..._protocol.setup import Setup
from ..._records.store import keeps_records
from ..._types.capabilities import Capabilities, UnsupportedCapabilityError
from ..._types.launch import Launch
from ..._types.replies import ContextUsage, McpServerStatus
from ..common.refusals import check_answer, check_mode
from ..common.server_requests import serve
from . import content, hooks, launch, opening, own_tools, spending, support
from .conversation import Conversation
from .rpc import Refused, Steps

if TYPE_CHECKING:
    from ..._history.formats import Format

T = TypeVar("T")


class CodexBackend(Backend):
    program = Program(
        name="codex",
        variable="CLAUDE_AGENT_CODEX",
        minimum="0.177.3",
        package="@openai/codex",
        builds=("@openai/codex-*/vendor/*/bin",),
        installer="claude-agent install --backend codex",
        pin="0.177.3",
        places=("~/.local/bin", "~/.npm-global/bin", "/usr/local/bin", "/opt/homebrew/bin"),
    )
    vendor = "openai"
    takes_api_key = False
    usual_api = "openai-responses"

    @cached_property
    def _conversation(self) -> Conversation:
        """Made once `check` has refused the rules that cannot be used."""
        return Conversation(self.setup, self.capabilities, self.send, self.emit)

    @classmethod
    def capabilities_of(cls, version: str | None) -> Capabilities:
        return Capabilities(version, support.CODEX)

    @classmethod
    def isolation(cls, home: Path, url: str, key: str) -> dict[str, str] | None:
        return {}  # Its folder is `~/.codex`. It would refuse a CODEX_HOME that does not exist.

    @classmethod
    def transcripts(cls) -> Format:
        from .transcripts import CodexFormat

        return CodexFormat()

    @classmethod
    def resuming(cls, options: Options, session_id: str) -> Options:
        # Codex writes to a file that it resumes, wherever that is.
        path = options.resume
        if isinstance(path, Path) and cls.transcripts().id_of(path) == session_id:
            return options._resuming(path)
        return options._resuming(session_id)

    @classmethod
    def needs_endpoint(cls, setup: Setup) -> bool:
        return True

    @property
    def works_on_after_sigterm(self) -> bool:
        """When the endpoint has gone, Codex tells the model that a hook has failed."""
        return True

    def identify(self, version: str | None) -> None:
        super().identify(version and version.partition("-")[0])  # A build's ends in its platform.

    def require(self, capability: str, remedy: str | None = None) -> None:
        super().require(capability, remedy or "Codex has no such feature; do without.")

    def check(self) -> None:
        super().check()
        support.check_values(self.options, self.require)
        for name in {own_tools.SERVER, hooks.SERVER} & servers_of(self.options).keys():
            raise invalid(f"mcp_servers.{name}", "on Codex, that name is the SDK's. Use another")
        if model := self._conversation.thread.tally.model:
            self._check_price(model)

    def _check_price(self, model: str) -> None:
        options = self.options
        if (options.budget or options.max_budget_usd) and not prices_of(options.provider, model):
            remedy = "Give Provider.prices, or install genai-prices."
            self.require("budget.unpriced", f"No price is known for {model}. {remedy}")

    def launch(self, executable: str, env: Mapping[str, str], scratch: Path) -> Launch:
        self._executable = executable
        return launch.build(self.options, self._conversation.events, executable, env)

    # To the CLI.

    def greet(self) -> None:
        self._conversation.thread.rpc.run(self._greet())

    def _greet(self) -> Steps[None]:
        conversation = self._conversation
        try:
            self.identify((yield from opening.initialize(conversation.thread)))
            self.check()
            info = yield from conversation.open()
        except Refused as refusal:
            raise CLIConnectionError(f"Codex could not be set up: {refusal}") from None
        self.emit(reports.Ready(info))

    def prompt(self, prompt_id: str, blocks: list[JsonObject], kind: PromptKind) -> None:
        turns = self._conversation.turns
        try:
            input = content.as_input(blocks, self.require)
        except UnsupportedCapabilityError:
            if kind == "steer":
                self.emit(reports.Dropped(prompt_id))
            raise
        if kind == "command":
            turns.command(prompt_id, content.text_of(input))
        elif kind == "steer":
            turns.steer(prompt_id, input)
        else:
            turns.prompt(prompt_id, input)

    def take_up_held_call(self) -> None:
        from .held import HeldCall

        parts = self._conversation
        HeldCall(parts.thread, parts.turns, parts.servers, self._executable).take_up(parts.names)

    def control(self, request_id: str, control: controls.Control[Any]) -> None:
        conversation = self._conversation
        thread = conversation.thread
        body: JsonObject = {}
        match control:
            case controls.Interrupt():
                conversation.turns.stop()
            case controls.SetModel():
                self._check_price(model := control.model or thread.first_model)
                thread.tally.model = model
            case controls.SetPermissionMode():
                check_mode(control.mode, self.options, self.require)
                thread.permissions.mode = control.mode
            case controls.GetTotalCost() | controls.Raw(name="get_usage"):
                body = {"session": {"total_cost_usd": thread.tally.total_cost}}
            case controls.GetContextUsage():
                body = spending.context_usage(conversation.token_usage)
            case controls.SendMcpMessage():
                thread.flows.start(
                    serve(thread.flows, self.options, control.server, control.message)
                )
            case controls.ListMcpServers():
                thread.rpc.run(self._list_servers(request_id))
                return
            case _:  # One of Codex's own requests could run a command past every guard.
                self.require(f"control_request.{control.capability}")
        self.emit(reports.Reply(request_id, body))

    def _list_servers(self, request_id: str) -> Steps[None]:
        try:
            states = yield from self._conversation.learn_servers()
        except Refused as refusal:
            self.emit(reports.Reply(request_id, {}, str(refusal)))
        else:
            self.emit(reports.Reply(request_id, {"servers": states}))

    def read_reply(self, control: controls.Control[T], body: JsonObject) -> T:
        value: Any = None
        if isinstance(control, controls.GetContextUsage):
            value = ContextUsage._from_wire(body)
        elif isinstance(control, controls.GetTotalCost):
            value = body["session"]["total_cost_usd"]
        elif isinstance(control, controls.Raw):
            value = body
        elif isinstance(control, controls.ListMcpServers):
            value = [McpServerStatus._from_wire(state) for state in body["servers"]]
        return cast(T, value)

    def answer(self, request: Request, answer: Answer) -> None:
        check_answer(answer, self.options, self._require_for_answer)
        # What cannot be sent must raise here, while the request can still be declined.
        dumps(
            answer.message
            if isinstance(answer, McpReply)
            else getattr(answer, "updated_input", None)
        )
        self._conversation.thread.flows.answer(request, answer)

    def _require_for_answer(self, capability: str, remedy: str | None = None) -> None:
        # Only `resume_approval` can take a deferred call up again, and that needs such a store.
        store = self.options.session_store
        if capability != "defer" or store is None or not keeps_records(store):
            self.require(capability, remedy)

    def decline(self, request: Request, error: str) -> None:
        self._conversation.thread.flows.decline(request, error)

    def leave(self) -> None:
        self._conversation.turns.stop()

    # From the CLI.

    def receive(self, frame: JsonObject) -> None:
        self._conversation.receive(frame)
