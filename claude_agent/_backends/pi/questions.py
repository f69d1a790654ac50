"""The extension's open questions. One about hooks becomes a request for each hook that matches."""

from __future__ import annotations

from collections.abc import Callable

from ..._base.json import JsonObject, dumps
from ..._options.options import Options
from ..._protocol.backend import hook_table
from ..._protocol.reports import Event, Request, Withdrawn


class Questions:
    def __init__(
        self, options: Options, send: Callable[[JsonObject], None], emit: Callable[[Event], None]
    ) -> None:
        self._hooks = list(hook_table(options))
        self._send = send
        self._emit = emit
        self._dialogs: dict[str, str] = {}
        """The dialog behind each request that is still unanswered."""
        self._outputs: dict[str, dict[str, JsonObject | None]] = {}
        """For each dialog about hooks, the output of each, in order."""

    def ask(self, dialog: str, subtype: str, body: JsonObject) -> None:
        requests = [Request(dialog, subtype, body)]
        if subtype == "hooks":
            said = {"input": body, "tool_use_id": body.get("tool_use_id")}
            requests = [
                Request(f"{dialog}/{hook_id}", "hook_callback", said | {"callback_id": hook_id})
                for hook_id, event, matcher, _ in self._hooks
                if event == body["hook_event_name"]
                and ("tool_name" not in body or matcher._matches(body["tool_name"]))
            ]
            if not requests:
                self._close(dialog, {"value": []})
                return
            self._outputs[dialog] = dict.fromkeys(request.request_id for request in requests)
        for request in requests:
            self._dialogs[request.request_id] = dialog
            self._emit(request)

    def answer(self, request_id: str, body: JsonObject) -> None:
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
