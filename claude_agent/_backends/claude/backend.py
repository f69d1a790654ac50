"""The conversation with one Claude Code process."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import ValidationError

from ..._base.api_errors import api_error
from ..._base.errors import (
    ClaudeAgentError,
    CLIConnectionError,
    ControlError,
    OptionsValidationError,
    ProcessError,
    SessionNotFoundError,
    invalid,
)
from ..._base.json import JsonObject, listing, mapping
from ..._base.log import log
from ..._base.models import validator_of
from ..._base.weak import weakly
from ..._options.options import Options
from ..._process.program import Program, version_key
from ..._protocol import reports
from ..._protocol.backend import Backend, PromptKind, SendControl
from ..._protocol.controls import Control, GetTotalCost, Raw, RewindFiles
from ..._protocol.requests import (
    Answer,
    McpMessage,
    McpReply,
    PermissionAsked,
    Request,
    ResultCheck,
    ToolCheck,
)
from ..._protocol.setup import Setup
from ..._protocol.verdicts import ToolUse
from ..._types.capabilities import Capabilities, UnsupportedCapabilityError
from ..._types.launch import Launch
from ..._types.messages import (
    APIRetryMessage,
    AssistantMessage,
    CompactBoundaryMessage,
    Message,
    StatusMessage,
    StreamEvent,
    TaskNotificationMessage,
    TaskStartedMessage,
    UserMessage,
)
from ..._types.result import TerminationReason
from . import attachments, audit, controls, decode, launch, preflight, requests, versions
from .changed_inputs import RECHECK_HOOK, ChangedInputs
from .commands import change_made_by
from .external_servers import ServerWatch
from .greeting import OWN_HOOK, greeting, rechecks_inputs
from .limits import warn_of_long_context
from .pairing import Pairing
from .refusals import check_values
from .replacing import Replacements
from .rewinding import Edits
from .saving import warn_if_unsaved
from .session_end import session_end_timeout
from .settings_watch import WATCH_HOOK, SettingsWatch

T = TypeVar("T")

_GREETING_ID = "initialize"
_BACKGROUND_CRASH = "only prompt commands are supported in streaming mode"
_NO_SESSION = re.compile(
    r"No conversation found[^\n]*|No message found with[^\n]*"
    r"|Provided value [^\n]* is not a UUID[^\n.]*"
)
_ID_IN_USE = re.compile(r"Session ID \S+ is already in use")
_HARMLESS_SETTINGS = ("permissions", "model", "effortLevel")
_INTERPRETED = re.compile(r"\A\s*/|(?<![A-Za-z0-9])@\S")


class ClaudeBackend(Backend):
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
    vendor = "anthropic"
    keeps_transcripts = True
    lasting_requests = frozenset({
        "set_model", "set_permission_mode", "set_max_thinking_tokens", "apply_flag_settings",
        "set_mcp_permission_mode_override",
    })  # fmt: skip

    def __init__(
        self,
        setup: Setup,
        version: str | None,
        send: Callable[[JsonObject], None],
        emit: Callable[[reports.Report], None],
    ) -> None:
        super().__init__(setup, version, send, emit)
        request = weakly(self._request)
        self._pairing = Pairing(emit)
        self._read_delta = validator_of(StreamEvent)
        self._results = decode.Results(self.options.provider)
        self._replacements = Replacements()
        self._attachments = attachments.Attachments()
        self._changed_inputs = ChangedInputs(weakly(self._reply), request, self.options)
        self._command = ""
        """The last prompt, if the CLI may take it for a command."""
        self._servers = ServerWatch(self.options)
        self._settings = SettingsWatch(setup, request, weakly(self._respond))
        self._edits = Edits() if self.options.enable_file_checkpointing else None
        self._reports_streaming = setup.follows_stream
        self._hides_deltas = setup.follows_stream and not (
            self.options.include_partial_messages
            or "include-partial-messages" in self.options.extra_args
        )
        self._subagents: set[str] = set()
        self._due: tuple[str, decode.Effect] | None = None
        """The last prompt's id, and what it has yet to bring about to count as a success."""
        self._ready = False
        self._has_seen_init = False
        self._was_interrupted = False
        self._resumes_held_call = False
        """Whether the result of the turn that begins with a held call is still to come."""

    @classmethod
    def capabilities_of(cls, version: str | None) -> Capabilities:
        return versions.capabilities_of(version)

    @classmethod
    def with_api_key(cls, options: Options, key: str) -> Options:
        if options.provider is not None:
            return super().with_api_key(options, key)
        return options._with(env={**options.env, **launch.key_variables(key)})

    @classmethod
    def writes_plan(cls, call: ToolUse) -> bool:
        if call.mode != "plan" or call.name not in ("Write", "Edit"):
            return False
        file = Path(str(call.input.get("file_path")))
        plans = Path(call.transcript).parent.parent.with_name("plans") if call.transcript else None
        return file.suffix == ".md" and file.parent == plans

    @classmethod
    def resuming(cls, options: Options, session_id: str) -> Options:
        # The CLI writes beside a transcript that it resumes, but not beside one that it forks.
        if isinstance(options.resume, Path) and not options.fork_session:
            return options._resuming(options.resume.with_name(f"{session_id}.jsonl"))
        return options._resuming(session_id)

    @classmethod
    def without_secrets(cls, request: Raw) -> Raw | None:
        if request.name != "apply_flag_settings":
            return request
        settings = mapping(request.body.get("settings"))
        kept = {key: settings[key] for key in _HARMLESS_SETTINGS if key in settings}
        return Raw(request.name, {"settings": kept}) if kept else None

    @classmethod
    def isolation(cls, home: Path, url: str, key: str) -> dict[str, str] | None:
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": key,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    @classmethod
    def prepare(cls, setup: Setup, *, local: bool) -> Setup:
        if local:
            warn_if_unsaved(setup.options)
        return preflight.prepare(setup, local=local)

    def check(self) -> None:
        super().check()
        check_values(self.options, self.require)

    async def confirm(self, info: JsonObject, ask: SendControl) -> None:
        await audit.confirm(self.setup, self.capabilities, info, ask)

    def launch(self, executable: str, env: Mapping[str, str], scratch: Path) -> Launch:
        return launch.build(self.setup, self.capabilities, executable, env, scratch)

    @classmethod
    def saves_reply(cls, message: AssistantMessage) -> bool:
        # It makes up replies for a command's output and for errors, and need not keep those.
        is_made_up = message.model == "<synthetic>" or message.error is not None
        return cls.keeps_transcripts and message.parent_tool_use_id is None and not is_made_up

    def explain(self, error: ProcessError) -> ClaudeAgentError:
        if _ID_IN_USE.search(error.stderr):
            return invalid("session_id", "a session has this id; to go on with it, use resume")
        return _no_session(error.stderr) or error

    # To the CLI.

    def greet(self) -> None:
        hooked = attachments.tools_with_attachments(self.options, self.capabilities)
        self._attachments.hooked_tools = frozenset(hooked)
        self._changed_inputs.is_hooked = rechecks_inputs(self.setup, self.capabilities)
        body = greeting(self.setup, self.capabilities)
        self._settings.add_hook(body, self.capabilities)
        self._request(_GREETING_ID, "initialize", body)

    def prompt(self, prompt_id: str, blocks: list[JsonObject], kind: PromptKind) -> None:
        frame: JsonObject = {"type": "user", "uuid": prompt_id, "parent_tool_use_id": None}
        literal = kind != "command" and not self.options.interpret_prompts
        if literal and any(_INTERPRETED.search(block.get("text", "")) for block in blocks):
            if "client_composed" in self.capabilities:
                frame["client_composed"] = True
            else:  # These versions interpret the last block alone.
                blocks = [*blocks, {"type": "text", "text": "(end of message)"}]
        if kind != "steer" and self._pairing.may_wake:
            frame["priority"] = "later"  # Do not join a turn that the CLI began by itself.
        content = blocks[0].get("text", blocks) if len(blocks) == 1 else blocks
        self._pairing.waiting[prompt_id] = kind
        if kind != "steer":
            self._command = "" if literal else str(content)
        if self._edits is not None:
            self._edits.on_prompt(prompt_id)
        if kind == "command" and str(content).split()[0] == "/compact":
            self._due = prompt_id, "compaction"
        elif kind != "steer":
            self._due = (prompt_id, "reply") if literal else None
        self.send(frame | {"session_id": "", "message": {"role": "user", "content": content}})

    def control(self, request_id: str, control: Control[Any]) -> None:
        self._request(request_id, control.capability, controls.encode(control, self.options))

    def read_reply(self, control: Control[T], body: JsonObject) -> T:
        if isinstance(control, GetTotalCost):
            usages = mapping(body.get("session")).get("model_usage")
            self._emit_each(self._results.unpriced(usages))
            return cast(T, self._results.total_in(body))
        from . import replies  # A plain query needs none of their models.

        value: T = replies.decode(control, body)
        if isinstance(control, RewindFiles) and self._edits is not None:
            self._edits.correct(cast(Any, value), control.prompt_id)
        return value

    def _request(self, request_id: str, subtype: str, body: JsonObject) -> None:
        self._was_interrupted |= subtype == "interrupt"
        if subtype == "interrupt" and "interrupt_cancel_queued_v1" in self.capabilities:
            body = {"cancel_queued": True} | body  # Or a prompt that has not started would run.
        elif subtype == "set_permission_mode" and body.get("mode") == "auto":
            self.require("auto_mode")
        request = body | {"subtype": subtype}
        self.send({"type": "control_request", "request_id": request_id, "request": request})

    def answer(self, request: Request, answer: Answer) -> None:
        body = requests.encode(request, answer, self.setup, self.capabilities)
        if "hookSpecificOutput" in body:
            self._check_context(body["hookSpecificOutput"])
        if type(request) is ResultCheck:
            self._end_if(self._replacements.prepare(body, request, self.capabilities))
            self._attachments.add_to(body, request.tool_use_id)
        elif type(request) is McpMessage and type(answer) is McpReply:
            self._attachments.on_reply(request, answer)
        if type(request) is ToolCheck and body.get("continue") is False and not request.agent_id:
            # Once a call is denied, older versions overlook that the turn is to end as well.
            version = self.capabilities.cli_version
            if version and version_key(version) < (2, 1, 248) and not request.call.in_skill:
                self.emit(reports.MustStop())
        if type(request) is PermissionAsked:
            self._changed_inputs.answer(request, body)
        else:
            self._reply(request.id, body)

    def decline(self, request: Request, error: str) -> None:
        if type(request) is ResultCheck:  # After an error, the CLI would use the original output.
            from ...hooks._wire import refusal

            self.answer(request, refusal(request.event, error))
        else:
            self._respond({"subtype": "error", "request_id": request.id, "error": error})

    def _check_context(self, output: JsonObject) -> None:
        if context := output.get("additionalContext"):
            try:
                event = output["hookEventName"]
                warn_of_long_context(event, context, self.capabilities.cli_version)
            except OptionsValidationError as error:  # The hook's decision must still be sent.
                self._end_if(error)

    def _end_if(self, error: ClaudeAgentError | None) -> None:
        if error is not None:
            self.emit(reports.MustEnd(error))

    def _reply(self, request_id: str, body: JsonObject) -> None:
        self._respond({"subtype": "success", "request_id": request_id, "response": body})

    def _respond(self, response: JsonObject) -> None:
        self.send({"type": "control_response", "response": response})

    def leave(self) -> None:
        subtype = "end_session" if "end_session" in self.capabilities else "interrupt"
        self._request("leave", subtype, {})

    @classmethod
    def time_for_exit_hooks(cls, options: Options) -> float:
        return session_end_timeout(options)

    @property
    def works_on_after_sigterm(self) -> bool:
        version = self.capabilities.cli_version
        return version is not None and version_key(version) < (2, 1, 248)

    # From the CLI.

    def receive(self, frame: JsonObject) -> None:
        match frame.get("type"):
            case "stream_event":
                if self._pairing.waiting:
                    self._pairing.on_output()
                if self._reports_streaming:
                    self.emit(decode.streaming(frame))
                    if self._hides_deltas:
                        return
                try:
                    delta = self._read_delta(frame)
                except ValidationError:
                    delta = StreamEvent._from_wire(frame)
                self.emit(delta)
            case "control_request":
                self._on_request(str(frame.get("request_id")), mapping(frame.get("request")))
            case "control_response":
                self._on_response(mapping(frame.get("response")))
            case "control_cancel_request":
                self._changed_inputs.on_withdrawn(str(frame.get("request_id")))
                self.emit(reports.Withdrawn(str(frame.get("request_id"))))
            case "command_lifecycle":
                self._pairing.on_lifecycle(frame)
            case "transcript_mirror":
                self._on_transcribed(decode.transcribed(frame))
            case "result":
                self._on_result(frame)
            case "keep_alive":
                pass
            case "system" if frame.get("subtype") == "session_state_changed":
                # Some versions call themselves idle while a subagent is still at work.
                if frame.get("state") == "idle" and not self._subagents:
                    self.emit(reports.Idle())
            case "system" if self._hides_deltas and frame.get("status") == "requesting":
                self.emit(reports.Streaming())  # This notice comes only along with deltas.
            case "user" if frame.get("isReplay") and self._pairing.on_echo(frame):
                if "replay-user-messages" in self.options.extra_args:
                    self.emit(decode.message(frame))
            case kind:
                opens_turn = kind == "system" and frame.get("subtype") == "init"
                if opens_turn:
                    self._on_init(frame)
                self._pairing.on_output(opens_turn=opens_turn)
                if kind == "user":
                    self._end_if(self._replacements.confirm(frame))
                    self._emit_each(decode.rulings(frame))
                self._on_message(decode.message(frame))

    def _emit_each(self, found: Iterable[reports.Report]) -> None:
        for report in found:
            self.emit(report)

    def _on_request(self, request_id: str, body: JsonObject) -> None:
        self._attachments.show(body)
        if self._edits is not None:
            self._edits.on_hook(body)
        if body.get("callback_id") == OWN_HOOK:
            self._reply(request_id, self._attachments.add_to({}, body.get("tool_use_id")))
        elif body.get("callback_id") == RECHECK_HOOK:
            self._changed_inputs.on_hook(request_id, body)
        elif body.get("callback_id") == WATCH_HOOK:
            self._settings.on_edit(request_id)
        elif request := requests.decode(request_id, body):
            self._changed_inputs.on_request(request)
            self.emit(request)
        else:
            log.error("The CLI's %s request is of an unknown kind", body.get("subtype"))
            self.decline(Request(id=request_id), "The host does not know this kind of request.")

    def _on_response(self, response: JsonObject) -> None:
        request_id, body = str(response.get("request_id")), mapping(response.get("response"))
        error = str(response.get("error")) if response.get("subtype") == "error" else None
        code = str(response["error_code"]) if response.get("error_code") else None
        if self._changed_inputs.takes_reply(request_id, body):
            return
        if self._settings.awaits(request_id):
            self._settings.on_reply(request_id, body, self.capabilities)
        elif request_id != _GREETING_ID:
            unknown = code == "unsupported_request" or "Unsupported control request" in str(error)
            self.emit(reports.Reply(request_id, body, error, code, unknown))
        elif error is not None:
            raise ControlError(error, subtype="initialize", code=code)
        elif not self._ready:
            self._ready = True
            self._resumes_held_call = body.get("resumes_deferred_tool") is True
            self._pairing.may_wake |= self._resumes_held_call
            self._changed_inputs.is_hooked &= body.get("hooks_applied") is True
            self._declare(body)
            self.emit(reports.Ready(body))
            self._emit_each(self._results.unlisted(body))

    def _on_transcribed(self, written: reports.Transcribed) -> None:
        self._servers.on_entries(written.entries)
        self.emit(written)

    def _on_init(self, frame: JsonObject) -> None:
        self._declare(frame)
        self._servers.on_init(frame)
        if not self._has_seen_init:
            self._has_seen_init = True
            audit.confirm_turn(self.setup, frame)

    def _declare(self, frame: JsonObject) -> None:
        """Take in what the CLI says of itself."""
        if isinstance(version := frame.get("claude_code_version"), str):
            self.identify(version)
        names = (name for name in listing(frame.get("capabilities")) if isinstance(name, str))
        self.capabilities = self.capabilities._with(names)

    def _on_message(self, message: Message) -> None:
        self._servers.on_message(message)
        if self._edits is not None:
            self._edits.on_message(message)
        if self._command and isinstance(message, AssistantMessage):
            self._emit_each(filter(None, [change_made_by(self._command, message.text)]))
        self.emit(message)
        match message:
            case TaskStartedMessage():
                self._pairing.may_wake = True
                if message.task_type in ("local_agent", "local_workflow"):
                    self._subagents.add(message.task_id)
                    self.emit(reports.SubagentStarted(message.task_id))
                elif message.task_type == "local_bash":
                    self.emit(reports.CommandStarted())
            case TaskNotificationMessage():
                self._pairing.may_wake = True  # The task may be one of an earlier process.
                self._subagents.discard(message.task_id)
            case UserMessage() if decode.asks_for_the_rest(message):
                self.emit(reports.Continuing())
            case AssistantMessage() if self._due and self._due[1] == "reply":
                self._due = None
            case StatusMessage() if isinstance(mode := getattr(message, "permissionMode", 0), str):
                self.emit(reports.ModeChanged(mode))
            case CompactBoundaryMessage():
                self._due = None
            # The CLI would retry for minutes. One retry leaves room to refresh a token.
            case APIRetryMessage(error_status=401 | 403 as status) if message.attempt > 1:
                self.emit(reports.MustStop(api_error(status, f"the API answered {status} twice.")))

    def _on_result(self, frame: JsonObject) -> None:
        self._emit_each(self._results.unpriced(frame.get("modelUsage")))
        result = self._results.read(frame)
        if self.options.max_budget_usd:
            audit.warn_of_guessed_limit(self._results.newly_repriced)
        if _BACKGROUND_CRASH in result.errors:
            remedy = "It exits when one ends. Upgrade it (`claude-agent install`)."
            raise UnsupportedCapabilityError("background_tasks", self.capabilities, remedy)
        if not self._ready and result.is_error:
            said = "; ".join(result.errors) or result.result or result.subtype
            raise _no_session(said) or CLIConnectionError(f"The CLI could not start: {said}")
        asked = self._pairing.on_result(frame)
        if self._resumes_held_call and result._only_files_a_notice:
            # The task is one that ended with an earlier process. The held call's result is still
            # to come, unless that was interrupted: then this is the only one.
            asked = self._was_interrupted
            if asked:
                result.termination_reason = TerminationReason.INTERRUPTED
        else:
            self._resumes_held_call = False
        if asked and self._due and self._due[0] not in self._pairing.waiting:
            decode.correct_success(result, self._due[1])
            self._due = None
        self.emit(result if asked else reports.Unasked(result))


def _no_session(said: str) -> SessionNotFoundError | None:
    if found := _NO_SESSION.search(said):
        remedy = "Check the id. Before 2.1.248, the CLI also needs the session's own cwd."
        return SessionNotFoundError(f"{found[0]}. {remedy}")
    return None
