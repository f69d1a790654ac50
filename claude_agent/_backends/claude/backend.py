"""The conversation with one Claude Code process."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from ..._base.errors import (
    ClaudeAgentError,
    CLIConnectionError,
    ControlError,
    ProcessError,
    SessionNotFoundError,
    api_error,
)
from ..._base.json import JsonObject, listing, mapping
from ..._options.options import Options
from ..._process.program import Program, version_key
from ..._protocol import reports as e
from ..._protocol.backend import Dialect, PromptKind
from ..._types.capabilities import Capabilities, UnsupportedCapabilityError
from ..._types.launch import Launch
from ..._types.messages import (
    APIRetryMessage,
    AssistantMessage,
    CompactBoundaryMessage,
    Message,
    StreamEvent,
    TaskNotificationMessage,
    TaskStartedMessage,
)
from . import audit, decode, launch, versions
from .greeting import greeting, wire_servers
from .pairing import Pairing
from .refusals import check_values, fail_closed

_stream_event = StreamEvent._from_wire
_GREETING_ID = "initialize"
_BACKGROUND_CRASH = "only prompt commands are supported in streaming mode"
_NO_SESSION = re.compile(r"No conversation found[^\n]*|No message found with[^\n]*")
_INTERPRETED = re.compile(r"\A\s*/|(?<![A-Za-z0-9])@\S")


class ClaudeDialect(Dialect):
    program = Program(
        name="claude",
        variable="CLAUDE_AGENT_CLI",
        minimum="2.0.0",
        package="@anthropic-ai/claude-code",
        installer="claude-agent install",
        pin="2.1.358",
        places=(
            "~/.local/bin",
            "~/.claude/local",
            "~/.npm-global/bin",
            "/usr/local/bin",
            "/opt/homebrew/bin",
        ),
    )

    def __init__(
        self,
        options: Options,
        version: str | None,
        send: Callable[[JsonObject], None],
        emit: Callable[[e.Event], None],
    ) -> None:
        super().__init__(options, version, send, emit)
        self._pairing = Pairing(emit)
        self._results = decode.Results()
        self._subagents: set[str] = set()
        self._due: tuple[str, decode.Effect] | None = None
        """The last prompt's id, and what it has yet to bring about to count as a success."""
        self._ready = False
        self._confirmed = False

    @classmethod
    def capabilities_of(cls, version: str | None) -> Capabilities:
        return versions.capabilities_of(version)

    @property
    def heeds_final_denial(self) -> bool:
        version = self.capabilities.cli_version
        return version is None or version_key(version) >= (2, 1, 248)

    def check(self, options: Options) -> None:
        super().check(options)
        check_values(options, self.require)

    async def confirm(self, info: JsonObject, ask: audit.Ask) -> None:
        await audit.confirm(self.options, self.capabilities, info, ask)

    def launch(self, executable: str, env: Mapping[str, str], scratch: Path) -> Launch:
        return launch.build(self.options, self.capabilities, executable, env, scratch)

    def explain(self, error: ProcessError) -> ClaudeAgentError:
        return _no_session(error.stderr) or error

    # To the CLI.

    def greet(self) -> None:
        self.request(_GREETING_ID, "initialize", greeting(self.options, self.capabilities))

    def prompt(self, prompt_id: str, blocks: list[JsonObject], kind: PromptKind) -> None:
        frame: JsonObject = {"type": "user", "uuid": prompt_id, "parent_tool_use_id": None}
        literal = kind != "command" and not self.options.interpret_prompts
        if literal and any(_INTERPRETED.search(block.get("text", "")) for block in blocks):
            if "client_composed" in self.capabilities:
                frame["client_composed"] = True
            else:  # These versions interpret the last block alone.
                blocks = [*blocks, {"type": "text", "text": "(end of message)"}]
        if kind != "steer" and self._pairing.wary:
            frame["priority"] = "later"  # Do not join a turn that the CLI began by itself.
        content = blocks[0].get("text", blocks) if len(blocks) == 1 else blocks
        self._pairing.waiting[prompt_id] = kind
        if kind == "command" and str(content).split()[0] == "/compact":
            self._due = prompt_id, "compaction"
        elif kind != "steer":
            self._due = (prompt_id, "reply") if literal else None
        self.send(frame | {"session_id": "", "message": {"role": "user", "content": content}})

    def request(self, request_id: str, subtype: str, body: JsonObject) -> None:
        if subtype == "interrupt" and "interrupt_cancel_queued_v1" in self.capabilities:
            body = {"cancel_queued": True} | body  # Or a prompt that has not started would run.
        elif subtype == "set_permission_mode" and body.get("mode") == "auto":
            self.require("auto_mode")
        elif subtype == "mcp_set_servers":
            servers = body["servers"]
            wire = wire_servers(servers, hosted=True) | wire_servers(servers, hosted=False)
            body = body | {"servers": wire}
        request = body | {"subtype": subtype}
        self.send({"type": "control_request", "request_id": request_id, "request": request})

    def answer(self, request_id: str, body: JsonObject) -> None:
        body = fail_closed(body, self.capabilities)
        self._respond({"subtype": "success", "request_id": request_id, "response": body})

    def decline(self, request_id: str, error: str) -> None:
        self._respond({"subtype": "error", "request_id": request_id, "error": error})

    def _respond(self, response: JsonObject) -> None:
        self.send({"type": "control_response", "response": response})

    def leave(self) -> None:
        subtype = "end_session" if "end_session" in self.capabilities else "interrupt"
        self.request("leave", subtype, {})

    # From the CLI.

    def receive(self, frame: JsonObject) -> None:
        match frame.get("type"):
            case "stream_event":
                if self._pairing.waiting:
                    self._pairing.on_output()
                self.emit(_stream_event(frame))
            case "control_request":
                body = mapping(frame.get("request"))
                self.emit(e.Request(str(frame.get("request_id")), str(body.get("subtype")), body))
            case "control_response":
                self._on_response(mapping(frame.get("response")))
            case "control_cancel_request":
                self.emit(e.Withdrawn(str(frame.get("request_id"))))
            case "command_lifecycle":
                self._pairing.on_lifecycle(frame)
            case "transcript_mirror":
                entries = [item for item in listing(frame.get("entries")) if isinstance(item, dict)]
                self.emit(e.Transcribed(str(frame.get("filePath")), entries))
            case "result":
                self._on_result(frame)
            case "keep_alive":
                pass
            case "system" if frame.get("subtype") == "session_state_changed":
                # Some versions call themselves idle while a subagent is still at work.
                if frame.get("state") == "idle" and not self._subagents:
                    self.emit(e.Idle())
            case "user" if frame.get("isReplay") and self._pairing.on_echo(frame):
                if "replay-user-messages" in self.options.extra_args:
                    self.emit(decode.message(frame))
            case kind:
                opens_turn = kind == "system" and frame.get("subtype") == "init"
                if opens_turn:
                    self._on_init(frame)
                self._pairing.on_output(opens_turn=opens_turn)
                self._on_message(decode.message(frame))

    def _on_response(self, response: JsonObject) -> None:
        request_id, body = str(response.get("request_id")), mapping(response.get("response"))
        error = str(response.get("error")) if response.get("subtype") == "error" else None
        code = str(response["error_code"]) if response.get("error_code") else None
        if request_id != _GREETING_ID:
            unknown = code == "unsupported_request" or "Unsupported control request" in str(error)
            self.emit(e.Reply(request_id, body, error, code, unknown))
        elif error is not None:
            raise ControlError(error, subtype="initialize", code=code)
        elif not self._ready:
            self._ready = True
            self._pairing.wary |= body.get("resumes_deferred_tool") is True
            self._declare(body)
            self.emit(e.Ready(body))

    def _on_init(self, frame: JsonObject) -> None:
        self._declare(frame)
        if not self._confirmed:
            self._confirmed = True
            audit.confirm_turn(self.options, frame)

    def _declare(self, frame: JsonObject) -> None:
        """Take in what the CLI says of itself."""
        if isinstance(version := frame.get("claude_code_version"), str):
            self.identify(version)
        names = (name for name in listing(frame.get("capabilities")) if isinstance(name, str))
        self.capabilities = self.capabilities._with(names)

    def _on_message(self, message: Message) -> None:
        self.emit(message)
        match message:
            case TaskStartedMessage():
                self._pairing.wary = True
                if message.task_type in ("local_agent", "local_workflow"):
                    self._subagents.add(message.task_id)
                    self.emit(e.Delegated())
            case TaskNotificationMessage():
                self._subagents.discard(message.task_id)
            case AssistantMessage() if self._due and self._due[1] == "reply":
                self._due = None
            case CompactBoundaryMessage():
                self._due = None
            # The CLI would retry for minutes. One retry leaves room to refresh a token.
            case APIRetryMessage(error_status=401) if message.attempt > 1:
                self.emit(e.Doomed(api_error(401, "the API answered 401 twice.")))

    def _on_result(self, frame: JsonObject) -> None:
        result = self._results.read(frame)
        if _BACKGROUND_CRASH in result.errors:
            remedy = "It exits when one ends. Upgrade it (`claude-agent install`)."
            raise UnsupportedCapabilityError("background_tasks", self.capabilities, remedy)
        if not self._ready and result.is_error:
            said = "; ".join(result.errors) or result.result or result.subtype
            raise _no_session(said) or CLIConnectionError(f"The CLI could not start: {said}")
        asked = self._pairing.on_result(frame)
        if asked and self._due and self._due[0] not in self._pairing.waiting:
            decode.unmask(result, self._due[1])
            self._due = None
        self.emit(result if asked else e.Unasked(result))


def _no_session(said: str) -> SessionNotFoundError | None:
    if found := _NO_SESSION.search(said):
        return SessionNotFoundError(f"{found[0]}. Check the id, and use the session's own cwd.")
    return None
