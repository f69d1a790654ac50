"""The conversation with one pi process, which has loaded the SDK's extension."""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..._base.cautions import warn_of_option
from ..._base.errors import (
    ClaudeAgentError,
    CLIConnectionError,
    ProcessError,
    invalid,
)
from ..._base.json import JsonObject, dumps, listing, loads, mapping
from ..._options.mcp import name_clashes
from ..._options.options import Options
from ..._options.resolve import servers_of
from ..._process.program import Program, check_node
from ..._protocol import controls, reports
from ..._protocol.requests import Answer, Request
from ..._protocol.setup import Setup
from ..._records.store import keeps_records
from ..._types.capabilities import Capabilities
from ..._types.launch import Launch
from ..._types.messages import AssistantMessage
from ..common.flows import Flows
from ..common.refusals import check_answer, check_mode
from ..common.searches import SearchPermissions
from ..common.server_requests import serve
from ..common.tally import cut_short, held
from . import launch, support
from .questions import Questions
from .rpc import RpcBackend, Then

if TYPE_CHECKING:
    from ..._history.formats import Format

_BY_EXTENSION = ("set_model", "set_label", "navigate_tree")
_GREETING_ID = "initialize"
_HELD_CALL_ID = "take_up"
_HOW_TO_PRICE = "Give Provider.prices, or install genai-prices."


class PiBackend(RpcBackend):
    program = Program(
        name="pi",
        variable="CLAUDE_AGENT_PI",
        minimum="1.10.0",
        package="@earendil-works/pi-coding-agent",
        installer="claude-agent install --backend pi",
        pin="1.10.0",
        node="22.19.0",
        places=("~/.local/bin", "~/.npm-global/bin", "/usr/local/bin", "/opt/homebrew/bin"),
    )
    vendor = "pi"

    def __init__(
        self,
        setup: Setup,
        version: str | None,
        send: Callable[[JsonObject], None],
        emit: Callable[[reports.Report], None],
    ) -> None:
        super().__init__(setup, version, send, emit)
        # No prompt can pass for a request to the extension, since none can guess this.
        self._channel = f"claude-agent-{uuid.uuid4().hex}"
        self._questions = Questions(setup.options, send, emit)
        self._flows = Flows(emit)
        self._extension_loaded = False
        self._state: JsonObject = {}
        self._is_priced = False
        self._is_taking_up = False
        """Whether the guards have yet to judge the held call that the session goes on from."""

    @cached_property
    def _permissions(self) -> SearchPermissions:
        """Made once `check` has refused the rules that cannot be used."""
        return SearchPermissions.for_tools_of(self.setup, support.built_ins(self.setup.options))

    @classmethod
    def capabilities_of(cls, version: str | None) -> Capabilities:
        return Capabilities(version, support.PI)

    @classmethod
    def isolation(cls, home: Path, url: str, key: str) -> dict[str, str] | None:
        return {"PI_CODING_AGENT_DIR": str(home / ".pi" / "agent"), "PI_OFFLINE": "1"}

    @classmethod
    def transcripts(cls) -> Format:
        from .transcripts import PiFormat

        return PiFormat()

    @classmethod
    def saves_reply(cls, message: AssistantMessage) -> bool:
        return True

    @classmethod
    def resuming(cls, options: Options, session_id: str) -> Options:
        # pi writes to a file that it resumes, wherever that is, and finds only its own by id.
        path = options.resume
        if isinstance(path, Path) and cls.transcripts().id_of(path) == session_id:
            return options._resuming(path)
        return options._resuming(session_id)

    def check(self) -> None:
        super().check()
        options = self.options
        support.check_values(options, self.require)
        if options.fork_session and options.continue_conversation:
            self.require("fork_session.continue", "Name the session to fork, with `resume`.")
        if model := mapping(self._state.get("model")):
            if launch.needs_price(options) and not self._is_priced:
                self.require(
                    "budget.unpriced", f"There is no price for {model['id']}. {_HOW_TO_PRICE}"
                )
            if options.effort and self._state.get("thinkingLevel") == "off":
                self.require("effort.no_thinking", f"{model['id']} does not think.")

    def launch(self, executable: str, env: Mapping[str, str], scratch: Path) -> Launch:
        return launch.build(self.setup, self._channel, executable, env, scratch)

    def explain(self, error: ProcessError) -> ClaudeAgentError:
        try:
            if found := re.search(r"^Node\.js v([\d.]+)$", error.stderr, re.MULTILINE):
                check_node(self.program, found[1])
            elif error.exit_code == 127 and "node" in error.stderr:
                check_node(self.program, None)
        except ClaudeAgentError as cause:
            return cause
        return super().explain(error)

    # To the CLI.

    def on_state(self, state: JsonObject) -> None:
        if not self._extension_loaded:
            raise CLIConnectionError(
                "pi did not load the SDK's extension, so no guard would hold. "
                "If Options.spawn runs it elsewhere, bring Launch.files along."
            )
        if self.options.session_id and state.get("messageCount") and not self.options.fork_session:
            raise invalid("session_id", "pi already has that session; to go on with it, use resume")
        commands = map(mapping, listing(state.get("commands")))
        self._state = state | {"commands": [c for c in commands if c.get("name") != self._channel]}
        if self.options.provider:  # No model of another provider can be chosen.
            models = map(mapping, listing(state.get("models")))
            self._state["models"] = [m for m in models if m.get("provider") == launch.PROVIDER]
        self._ask_extension(_GREETING_ID, "initialize", {})

    def take_up_held_call(self) -> None:
        self._running = self._is_taking_up = True
        self.tally.begin()
        self._ask_extension(_HELD_CALL_ID, "take_up", {})

    def control(self, request_id: str, control: controls.Control[Any]) -> None:
        if isinstance(control, controls.SendMcpMessage):
            self._flows.start(serve(self._flows, self.options, control.server, control.message))
            self.emit(reports.Reply(request_id, {}))
        else:
            super().control(request_id, control)

    def _request(self, request_id: str, subtype: str, body: JsonObject) -> None:
        if subtype == "set_permission_mode":
            check_mode(str(body.get("mode")), self.options, self.require)
        if subtype == "cycle_model" and launch.adjusts_model(self.options):
            remedy = "With a provider, a budget or max_output_tokens, use set_model."
            self.require("cycle_model.restricted", remedy)
        if subtype == "switch_session" and self.options.session_store is not None:
            self.require("switch_session.stored", "With a store, resume it in a new client.")
        if subtype == "set_model" and "modelId" in body:
            body = {"model": f"{body.get('provider')}/{body['modelId']}"}
        if subtype == "set_permission_mode":
            self._permissions.mode = body["mode"]
            self.emit(reports.Reply(request_id, {}))
        elif subtype == "get_usage":
            self.emit(
                reports.Reply(request_id, {"session": {"total_cost_usd": self.tally.total_cost}})
            )
        elif subtype in _BY_EXTENSION:
            self._ask_extension(request_id, subtype, body)
        else:
            super()._request(request_id, subtype, body)

    def stop(self, then: Then | None = None) -> None:
        super().stop(then)
        self._questions.withdraw_all()
        self._flows.withdraw()

    def answer(self, request: Request, answer: Answer) -> None:
        check_answer(answer, self.options, self._require_for_answer)
        if self._questions.is_open(request):
            for update in getattr(answer, "updated_permissions", None) or ():
                self._permissions.update(update)
        self._questions.answer(request, answer)
        self._flows.answer(request, answer)

    def _require_for_answer(self, capability: str, remedy: str | None = None) -> None:
        # Only `resume_approval` can take a deferred call up again, and that needs such a store.
        store = self.options.session_store
        if capability != "defer" or store is None or not keeps_records(store):
            self.require(capability, remedy)

    def decline(self, request: Request, error: str) -> None:
        self._questions.decline(request.id, error)
        self._flows.decline(request, error)

    def _ask_extension(self, request_id: str, subtype: str, body: JsonObject) -> None:
        line = dumps({"id": request_id, "subtype": subtype, "body": body})
        self.call("prompt", {"message": f"/{self._channel} {line}"})

    # From the CLI.

    def receive(self, frame: JsonObject) -> None:
        if frame.get("type") != "extension_ui_request":
            super().receive(frame)
        elif frame.get("title") == self._channel:
            question = loads(frame["placeholder"].encode())
            self._on_question(frame["id"], question["subtype"], question["body"])
        elif str(frame.get("message")).startswith(self._channel):
            notice = loads(frame["message"].removeprefix(self._channel).encode())
            self._on_notice(notice["kind"], notice["body"])
        else:
            super().receive(frame)

    def on_settled(self, *, aborted: bool) -> None:
        self._is_taking_up = False
        self._permissions.end_turn()
        self._questions.withdraw_all()
        super().on_settled(aborted=aborted)

    def _on_question(self, dialog: str, kind: str, body: JsonObject) -> None:
        permissions = self._permissions
        match kind:
            case "judge":
                self._questions.reply(dialog, lambda: permissions.judge(body))
            case "forbids":
                self._questions.reply(dialog, lambda: permissions.forbids(body))
            case "offered":
                self._questions.reply(dialog, lambda: [*filter(permissions.offers, body["names"])])
            case "guarded":
                self._questions.reply(dialog, lambda: permissions.guarded(body))
            case "grant":
                self._questions.reply(dialog, lambda: permissions.grant_for_turn(body["rules"]))
            case "prices":
                self._questions.reply(dialog, lambda: launch.cost_of(self.options, **body))
            case "hooks" if self._is_taking_up and self._interrupted:
                self.stop()  # The first abort came before the run began, and so did nothing.
            case "hooks":
                self._questions.ask(dialog, kind, body | {"permission_mode": permissions.mode})
            case _:
                self._questions.ask(dialog, kind, body)

    def _on_written(self, body: JsonObject) -> None:
        from .transcripts import entry_of

        entry = entry_of(body["line"], body["header"], body["parent"])
        failures = [entry] if "errorMessage" in mapping(body["line"].get("message")) else []
        self.emit(reports.Transcribed(entry["sessionId"], "", [entry], body["file"], failures))

    def _on_notice(self, kind: str, body: JsonObject) -> None:
        match kind:
            case "hello":
                self._extension_loaded, self.session_id = True, body["session_id"]
            case "warning":
                warn_of_option(body["option"], body["words"])
            case "written":
                self._on_written(body)
            case "ending":
                self.tally.ending = cut_short(body["reason"], body.get("detail"))
            case "held":
                self.tally.ending = held(body["id"], body["name"], body["input"])
            case "taken_up":
                self._is_taking_up = False
                self._open_turn()
            case "message":
                self._on_message(body)
            case "denied":
                self.tally.denials.append(body)
            case "reply" if body["id"] == _HELD_CALL_ID:
                if "error" in body:
                    self._finish(error=body["error"])
            case "reply" if body["id"] != _GREETING_ID:
                data = mapping(body.get("data"))
                self.tally.model = data.get("model", self.tally.model)
                self.emit(reports.Reply(body["id"], data, body.get("error")))
            case "reply" if option := body.get("option"):
                raise invalid(option, body["error"])
            case _ if "error" in body:
                raise CLIConnectionError(f"pi could not be set up: {body['error']}")
            case "reply":
                for option, text in name_clashes(servers_of(self.options)):
                    warn_of_option(option, text)
                self.facts = body["data"]
                self._is_priced = self.facts.pop("priced")
                super().on_state(self._state)
