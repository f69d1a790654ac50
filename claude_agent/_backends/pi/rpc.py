"""The conversation with a program that speaks pi's RPC, as far as it needs no extension."""

from __future__ import annotations

import itertools
import re
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from ..._base.errors import ClaudeAgentError, ControlError, ProcessError, SessionNotFoundError
from ..._base.json import JsonObject, listing, mapping
from ..._protocol import controls, reports
from ..._protocol.backend import Backend, PromptKind
from ..._protocol.requests import Answer, Request
from ..._protocol.setup import Setup
from ..._types.capabilities import UnsupportedCapabilityError
from ..._types.messages import StreamEvent
from ..._types.replies import ContextUsage
from . import decode, encode
from .tally import PiTally

T = TypeVar("T")
Then = Callable[[JsonObject, str | None], None]
"""Takes a reply's data, and its error if it failed."""

_NO_SESSION = re.compile(r"No session found matching '[^'\n]*'|Session found in different project")
_DIALOGS = ("select", "confirm", "input", "editor")
# These say nothing that the messages and the result do not.
_REDUNDANT = frozenset({
    "agent_start", "agent_end", "turn_start", "turn_end", "queue_update", "auto_retry_end",
    "tool_execution_start", "tool_execution_update", "tool_execution_end", "compaction_start",
    "entry_appended", "session_info_changed", "thinking_level_changed",
})  # fmt: skip


class RpcBackend(Backend):
    takes_api_key = False
    lasting_requests = frozenset({
        "set_model", "set_permission_mode", "set_thinking_level", "set_auto_compaction",
        "set_auto_retry", "set_steering_mode", "set_follow_up_mode",
    })  # fmt: skip

    def __init__(
        self,
        setup: Setup,
        version: str | None,
        send: Callable[[JsonObject], None],
        emit: Callable[[reports.Report], None],
    ) -> None:
        super().__init__(setup, version, send, emit)
        self.session_id: str | None = None
        self.facts: JsonObject = {}
        """What the notice that opens each turn says, besides the model."""
        self.tally = PiTally()
        self._ids = itertools.count(1)
        self._awaited: dict[str, Then] = {}
        self._commands: list[JsonObject] = []
        self._running = False
        self._interrupted = False
        self._gave_up = False
        self._message_id = ""

    def require(self, capability: str, remedy: str | None = None) -> None:
        lacking = f"{self.program.name} has no such feature; do without."
        super().require(capability, remedy or lacking)

    def explain(self, error: ProcessError) -> ClaudeAgentError:
        return self._no_session() if _NO_SESSION.search(error.stderr) else error

    # To the CLI.

    def call(self, command: str, body: JsonObject | None = None, then: Then | None = None) -> None:
        call_id = str(next(self._ids))
        if then is not None:
            self._awaited[call_id] = then
        self.send({**(body or {}), "id": call_id, "type": command})

    def greet(self) -> None:
        info: JsonObject = {}
        wanted = {"get_state", "get_available_models", "get_commands"}

        def gather(command: str, data: JsonObject, error: str | None) -> None:
            if error is not None:
                raise ControlError(error, subtype=command)
            info.update(data)
            wanted.remove(command)
            if not wanted:
                self.on_state(info)

        for command in sorted(wanted):
            self.call(command, then=partial(gather, command))

    def on_state(self, state: JsonObject) -> None:
        self.session_id = str(state.get("sessionId"))
        self.tally.model = str(mapping(state.get("model")).get("id"))
        # pi takes an id as a prefix, and a missing file as an empty session.
        resume = self.options.resume
        other = isinstance(resume, str) and not self.options.fork_session
        if (other and resume != self.session_id) or (
            isinstance(resume, Path) and not state.get("messageCount")
        ):
            raise self._no_session()
        compact = {"name": "compact", "description": "Summarise the conversation so far"}
        self._commands = [compact, *map(mapping, listing(state.get("commands")))]
        models = [
            {
                "value": f"{model.get('provider')}/{model.get('id')}",
                "displayName": model.get("name"),
            }
            for model in map(mapping, listing(state.get("models")))
        ]
        self.emit(reports.Ready(state | {"commands": self._commands, "models": models}))

    def prompt(self, prompt_id: str, blocks: list[JsonObject], kind: PromptKind) -> None:
        try:
            body = encode.prompt(blocks, self.require, literal=kind != "command")
        except UnsupportedCapabilityError:
            if kind == "steer":
                self.emit(reports.Dropped(prompt_id))
            raise
        if kind == "steer":  # Unlike `steer`, this also works if the run has just ended.
            body["streamingBehavior"] = "steer"
        else:
            self._interrupted = False
        name, _, rest = body["message"][1:].partition(" ")
        if kind == "command" and name == "compact":
            self._start(prompt_id)
            self.call("compact", {"customInstructions": rest} if rest else {}, self._on_compacted)
        elif kind == "command" and all(name != known.get("name") for known in self._commands):
            self._start(prompt_id)
            self._finish(error=f"Unknown command: /{name}")
        else:
            self.call("prompt", body, partial(self._on_taken, prompt_id, kind))

    def control(self, request_id: str, control: controls.Control[Any]) -> None:
        body: JsonObject = {}
        match control:
            case controls.Raw():
                body = control.body
            case controls.SetModel():
                body = {"model": control.model}
            case controls.SetPermissionMode():
                body = {"mode": control.mode}
        self._request(request_id, control.capability, body)

    def read_reply(self, control: controls.Control[T], body: JsonObject) -> T:
        value: Any = None
        if isinstance(control, controls.Raw):
            value = body
        elif isinstance(control, controls.GetContextUsage):
            value = ContextUsage._from_wire(body)
        elif isinstance(control, controls.GetTotalCost):
            value = self.tally.total_cost
        return cast(T, value)

    def _request(self, request_id: str, subtype: str, body: JsonObject) -> None:
        def reply(data: JsonObject, error: str | None) -> None:
            unknown = str(error).startswith("Unknown command")
            if subtype == "get_context_usage":
                data = encode.context_usage(data)
            self.emit(reports.Reply(request_id, data, error, unsupported=unknown))

        if subtype in ("interrupt", "abort"):
            self.stop(reply)
        else:
            self.call(*encode.command(subtype, body, running=self._running), reply)

    def stop(self, then: Then | None = None) -> None:
        self._interrupted = True
        self.call("clear_queue")
        self.call("abort", then=then)

    def answer(self, request: Request, answer: Answer) -> None:
        """Without an extension, nothing is ever asked of the host."""

    def decline(self, request: Request, error: str) -> None:
        """As with `answer`."""

    def leave(self) -> None:
        self.stop()

    # From the CLI.

    def receive(self, frame: JsonObject) -> None:
        message = mapping(frame.get("message"))
        match str(frame.get("type")):
            case "message_update":
                if self.options.idle_timeout is not None:
                    self.emit(reports.Streaming())
                if self.options.include_partial_messages:
                    self._stream(*decode.stream_events(mapping(frame.get("assistantMessageEvent"))))
            case "response":
                if then := self._awaited.pop(str(frame.get("id")), None):
                    error = None if frame.get("success") else str(frame.get("error"))
                    then(mapping(frame.get("data")), error)
            case "message_start":
                if message.get("role") == "assistant":
                    self._message_id = str(uuid.uuid4())
                    opening = {"id": self._message_id, "model": message.get("model")}
                    self._stream({"type": "message_start", "message": opening})
            case "message_end":
                self._on_message(message)
            case "agent_settled":
                self.on_settled(aborted=frame.get("aborted") is True)
            case "auto_retry_start":
                self._on_retry(decode.retry(frame))
            case "compaction_end":
                if result := mapping(frame.get("result")):
                    self.tally.count(result.get("usage"))
                    self.say(decode.compaction(frame))
            case "extension_ui_request" if frame.get("method") in _DIALOGS:
                self.dismiss(frame.get("id"))  # Nobody is there to answer, and pi would wait.
            case kind if kind not in _REDUNDANT:
                self.say(frame | {"type": f"pi_{kind}"} if kind == "result" else frame)

    def say(self, frame: JsonObject) -> None:
        ids = {"uuid": str(uuid.uuid4()), "session_id": self.session_id}
        self.emit(decode.message(ids | frame))

    def dismiss(self, dialog_id: object) -> None:
        self.send({"type": "extension_ui_response", "id": dialog_id, "cancelled": True})

    def on_settled(self, *, aborted: bool) -> None:
        if aborted:  # Or a steer that was never read would join the next prompt.
            self.call("clear_queue")
        self._finish(aborted=aborted and (self._interrupted or not self._gave_up))

    def _on_taken(
        self, prompt_id: str, kind: PromptKind, data: JsonObject, error: str | None
    ) -> None:
        how = data.get("disposition", "queued" if self._running else "started")
        if error is None and how == "queued":
            self.emit(reports.Started(prompt_id))
        elif error is None and how == "started":
            self._start(prompt_id)
        elif kind == "steer" or self._interrupted:
            self.emit(reports.Dropped(prompt_id))
            if not self._running:
                self.tally.begin()
        else:
            ending = self.tally.ending
            self._start(prompt_id)
            self.tally.ending = ending
            self._finish(error=error)

    def _on_compacted(self, data: JsonObject, error: str | None) -> None:
        self._finish(aborted=self._interrupted and error is not None, error=error)

    def _start(self, prompt_id: str) -> None:
        self._running, self._gave_up = True, False
        self.tally.begin()
        self.emit(reports.Started(prompt_id))
        self._open_turn()

    def _open_turn(self) -> None:
        self.say({"type": "system", "subtype": "init", "model": self.tally.model, **self.facts})

    def _finish(self, *, aborted: bool = False, error: str | None = None) -> None:
        result = self.tally.result(
            self.session_id, self.tally.outcome(aborted=aborted, error=error)
        )
        asked, self._running = self._running, False
        self.tally.begin()
        self.emit(result if asked else reports.Unasked(result))
        self.emit(reports.Idle())

    def _on_message(self, message: JsonObject) -> None:
        if message.get("role") == "assistant":
            self.tally.reply(message)
            if decode.is_shown(message):
                named = {"uuid": message["uuid"]} if "uuid" in message else {}
                self.say(decode.assistant(message, self._message_id) | named)
            self._stream({"type": "message_stop"})
        elif message.get("role") == "toolResult" and not message.get("held"):
            if message.get("toolName") == "StructuredOutput" and not message.get("isError"):
                self.tally.output = message.get("details")
            self.say(decode.tool_result(message))

    def _on_retry(self, notice: JsonObject) -> None:
        limit, attempt = self.options.max_retries, notice["attempt"]
        spent = limit is not None and isinstance(attempt, int) and attempt > limit
        # pi goes by the words of an error, so a refusal's explanation can make it retry.
        if spent or notice["error_status"] == 401 or self.tally.refused:
            self._gave_up = True
            self.call("abort")
        else:
            self.say(notice if limit is None else notice | {"max_retries": limit})

    def _stream(self, *events: JsonObject) -> None:
        for event in events if self.options.include_partial_messages else ():
            self.emit(StreamEvent._from_wire({"event": event, "session_id": self.session_id}))

    def _no_session(self) -> SessionNotFoundError:
        return SessionNotFoundError(
            f"{self.program.name} has no session {str(self.options.resume)!r} here. "
            "Check the id, and use the session's own cwd."
        )
