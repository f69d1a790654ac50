"""What pi's frames mean to a recorder and a replayer.

The extension's traffic is JSON within a string, behind the name of a channel that is new in each
process. A recording keeps it as plain JSON, under `extension`, so that a mask or another machine's
path cannot break its quoting.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ..._base.json import JsonObject, dumps, listing, loads, mapping
from ..._protocol.recording import PROMPT, Answered, Asked, Frames, Piece, Requested
from ..._types.launch import Launch

_ASKED = "extension_ui_request"
_ANSWERED = "extension_ui_response"
_WITHDRAWN = {"error": "The turn was stopped."}


class PiFrames(Frames):
    def __init__(self, launch: Launch, *, file_format: int) -> None:
        super().__init__(launch, file_format=file_format)
        (config,) = (text for path, text in launch.files.items() if path.name == "config.json")
        self._channel: str = loads(config.encode())["channel"]
        folder = re.sub(r"[/\\:]", "-", str(launch.cwd or os.getcwd()).lstrip("/\\"))
        self.places = {"${recording:channel}": self._channel, "${recording:pi}": f"--{folder}--"}
        self._call_ids: dict[object, object] = {}
        """The id that each command has now, by the one that it had in the recording."""
        self._request_ids: dict[object, object] = {}
        """The same for requests to the extension."""

    def to_file(self, frame: JsonObject) -> JsonObject | None:
        kind, message = frame.get("type"), frame.get("message")
        if kind == "message_start" and mapping(message).get("role") == "assistant":
            # pi may have added the first pieces by the time that it writes this frame.
            return frame | {"message": mapping(message) | {"content": []}}
        if kind == _ASKED and frame.get("title") == self._channel:
            text = frame["placeholder"]
        elif kind == _ANSWERED and "value" in frame:
            text = frame["value"]
        elif kind in (_ASKED, "prompt") and str(message).lstrip("/").startswith(self._channel):
            text = str(message).partition(self._channel)[2]
        else:
            return frame
        return {"type": kind, "id": frame.get("id"), "extension": loads(text.encode())}

    def configuration_in(self, frame: JsonObject) -> JsonObject:
        """A model's description has the headers that the user's `models.json` gives it."""
        data = mapping(frame.get("data"))
        models = map(mapping, (data, data.get("model"), *listing(data.get("models"))))
        return {f"headers {at}": m["headers"] for at, m in enumerate(models) if "headers" in m}

    def pieces_in(self, frame: JsonObject) -> Iterator[Piece]:
        event = mapping(frame.get("assistantMessageEvent"))
        if isinstance(event.get("delta"), str):
            yield Piece(str(event.get("contentIndex")), event, "delta")

    def answer_in(self, frame: JsonObject) -> Answered | None:
        if frame.get("type") != _ANSWERED:
            return None
        body = mapping(frame.get("extension"))
        return Answered(str(frame.get("id")), body.get("value", body), body == _WITHDRAWN)

    def request_in(self, frame: JsonObject) -> Requested:
        if request := mapping(frame.get("extension")):
            return Requested(f"request {request.get('subtype')}", request.get("body"))
        kind = frame.get("type")
        if kind in ("clear_queue", "abort"):  # Both are sent for either.
            return Requested("interrupt or close the session")
        body = {name: value for name, value in frame.items() if name not in ("id", "type")}
        return Requested(PROMPT if kind == "prompt" else f"request {kind}", body)

    def question_in(self, frame: JsonObject) -> Asked | None:
        match frame:
            case {"id": dialog, "extension": {"subtype": subtype, "body": dict(body)}}:
                return Asked(str(dialog), _topic_of(subtype, body))
        return None

    def ends_turn(self, frame: JsonObject) -> bool:
        return frame.get("type") == "agent_settled"

    def pair(self, recorded: JsonObject, actual: JsonObject) -> None:
        self._call_ids[recorded.get("id")] = actual.get("id")
        then, now = (mapping(frame.get("extension")).get("id") for frame in (recorded, actual))
        self._request_ids[then] = now

    def to_program(self, frame: JsonObject) -> JsonObject:
        if frame.get("type") == "response":
            return frame | {"id": self._call_ids.get(frame.get("id"))}
        if not (said := mapping(frame.get("extension"))):
            return frame
        dialog = {"type": _ASKED, "id": frame.get("id")}
        if "subtype" in said:
            return dialog | {"method": "input", "title": self._channel, "placeholder": dumps(said)}
        if said.get("kind") == "reply":
            body = mapping(said.get("body"))
            said = said | {"body": body | {"id": self._request_ids.get(body.get("id"))}}
        return dialog | {"method": "notify", "message": self._channel + dumps(said)}


def _topic_of(subtype: str, body: JsonObject) -> str | None:
    match subtype, body:
        case "mcp_message", {"message": {"method": "tools/call", "params": {"name": name}}}:
            return f"the result of the tool {name}"
        case "can_use_tool", {"tool_name": name}:
            return f"the permission decision for {name}"
        case "elicit", {"server": server}:
            return f"the answer to the server {server}"
        case "hooks", {"hook_event_name": event}:
            return f"the output of a {event} hook"
    return None  # A server's handshake, or a question about the rules, which are options.
