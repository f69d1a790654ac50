"""The extension's open questions as typed requests, and our answers to them.

The extension asks once for each hook event. That is one request if the event passes the gate, and
otherwise one for each of the user's hooks that matches.
"""

from __future__ import annotations

from collections.abc import Callable

from ..._base.json import JsonObject, dumps, listing, mapping
from ..._base.log import log
from ..._options.options import Options
from ..._protocol.hook_requests import GATE, GATED_EVENTS, hook_request, hooks_to_register
from ..._protocol.reports import Report, Withdrawn
from ..._protocol.requests import (
    Answer,
    HookRequest,
    McpMessage,
    McpReply,
    PermissionAsked,
    Request,
)
from ..._tools.results import warn_of_attachments, warn_of_audio
from ..._types.interaction import ElicitationResult
from ..._types.permissions import PermissionResultAllow, PermissionResultDeny
from ..common.server_requests import input_wanted


class Questions:
    def __init__(
        self, options: Options, send: Callable[[JsonObject], None], emit: Callable[[Report], None]
    ) -> None:
        self._hooks = hooks_to_register(options)
        self._send = send
        self._emit = emit
        self._dialogs: dict[str, str] = {}
        """The dialog behind each request that is still unanswered."""
        self._outputs: dict[str, dict[str, JsonObject | None]] = {}
        """For each dialog about hooks, the output of each, in order."""

    def ask(self, dialog: str, kind: str, body: JsonObject) -> None:
        call_id = body.get("tool_use_id")
        requests: list[Request]
        if kind == "can_use_tool":
            requests = [PermissionAsked.of(dialog, body)]
        elif kind == "elicit":
            requests = [input_wanted(dialog, body["server"], body["params"])]
        elif kind == "mcp_message":
            requests = [McpMessage.of(dialog, body["server_name"], body["message"], call_id)]
        else:
            hook_ids = self._hooks_for(body["hook_event_name"], body.get("tool_name"))
            requests = [hook_request(f"{dialog}/{each}", each, body, call_id) for each in hook_ids]
            if not requests:
                self._close(dialog, {"value": []})
                return
            self._outputs[dialog] = dict.fromkeys(request.id for request in requests)
        for request in requests:
            self._dialogs[request.id] = dialog
            self._emit(request)

    def reply(self, dialog: str, decide: Callable[[], object]) -> None:
        """Answer a question about the rules, which needs nobody else. A fault blocks the call."""
        answer: JsonObject
        try:
            answer = {"value": decide()}
        except Exception as error:
            log.exception("The rules could not judge a call")
            answer = {"error": f"The check of the rules failed with {type(error).__name__}."}
        self._close(dialog, answer)

    def is_open(self, request: Request) -> bool:
        return request.id in self._dialogs

    def _hooks_for(self, event: str, tool: str | None) -> list[str]:
        if event in GATED_EVENTS:
            return [GATE]
        hooks = (hook for hook in self._hooks if hook.event == event)
        return [hook.id for hook in hooks if tool is None or hook.matcher._matches(tool)]

    def answer(self, request: Request, answer: Answer) -> None:
        request_id, body = request.id, _encode(request, answer)
        dumps(body)  # If it cannot be sent, the request must stay open, to be declined.
        if (dialog := self._dialogs.pop(request_id, None)) is None:
            return
        if (outputs := self._outputs.get(dialog)) is None:
            self._close(dialog, {"value": body})
            return
        outputs[request_id] = body
        if None not in outputs.values():
            self._close(dialog, {"value": list(outputs.values())})

    def decline(self, request_id: str, error: str) -> None:
        if (dialog := self._dialogs.pop(request_id, None)) is not None:
            self._close(dialog, {"error": error})

    def withdraw_all(self) -> None:
        """pi never says when it has stopped waiting, and some dialogs would hold up an abort."""
        for dialog in set(self._dialogs.values()):
            self._close(dialog, {"error": "The turn was stopped."})

    def _close(self, dialog: str, answer: JsonObject) -> None:
        self._outputs.pop(dialog, None)
        for request_id in [key for key, value in self._dialogs.items() if value == dialog]:
            del self._dialogs[request_id]
            self._emit(Withdrawn(request_id))
        self._send({"type": "extension_ui_response", "id": dialog, "value": dumps(answer)})


def _encode(request: Request, answer: Answer) -> JsonObject:
    if isinstance(answer, McpReply):
        if request.call is not None:
            result = mapping(mapping(answer.message).get("result"))
            parts = listing(result.get("content"))
            warn_of_attachments(parts, request.call.name)
            warn_of_audio(parts, request.call.name)
        return answer.message or {}
    if isinstance(answer, ElicitationResult):
        return answer._to_wire()
    if isinstance(answer, PermissionResultAllow | PermissionResultDeny):
        assert request.call is not None
        return {"updatedInput": request.call.input} | answer._to_wire()
    from ...hooks import HookOutput
    from ...hooks._wire import write_output

    assert isinstance(request, HookRequest) and isinstance(answer, HookOutput)
    return write_output(request.event, answer)
