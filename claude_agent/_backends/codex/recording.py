"""What Codex's frames, and its posts to the endpoint, mean to a recorder and a replayer."""

from __future__ import annotations

from collections.abc import Iterator

from ..._base.json import JsonObject, dumps, mapping
from ..._protocol.endpoint import KEY, Posted, posted_in
from ..._protocol.recording import PROMPT, Answered, Asked, Frames, Piece, Requested, map_text
from ..._protocol.verdicts import STOPPED
from ..._types.launch import Launch
from . import hooks

_DESCRIBE_THE_MACHINE = ("config/read", "model/list", "account/read")
"""Whether these are asked depends on options that a replay may leave out, such as `provider`."""


class CodexFrames(Frames):
    def __init__(self, launch: Launch, *, file_format: int) -> None:
        super().__init__(launch, file_format=file_format)
        self._call_ids: dict[object, object] = {}
        """The id that each of our calls has now, by the one that it had in the recording."""
        self._steer_ids: dict[str, str] = {}

    def to_file(self, frame: JsonObject) -> JsonObject | None:
        """Codex's config is left out in both directions. It has every key and header in it."""
        for part in ("params", "result"):
            if isinstance(mapping(frame.get(part)).get("config"), dict):
                return frame | {part: frame[part] | {"config": {}, "origins": None, "layers": None}}
        return frame

    def login_in(self, frame: JsonObject) -> Iterator[str]:
        account = mapping(mapping(frame.get("result")).get("account"))
        if isinstance(account.get("email"), str):
            yield account["email"]

    def pieces_in(self, frame: JsonObject) -> Iterator[Piece]:
        params = mapping(frame.get("params"))
        if isinstance(params.get("delta"), str):
            yield Piece(f"{frame.get('method')} {params.get('itemId')}", params, "delta")

    def answer_in(self, frame: JsonObject) -> Answered | None:
        if "method" in frame:
            return None
        if posted := posted_in(frame):
            answer_id, response = f"post {posted.id}", mapping(posted.message)
        else:
            answer_id, response = f"call {frame.get('id')}", frame
        said = {part: response[part] for part in ("result", "error") if part in response}
        return Answered(answer_id, said, is_withdrawal=STOPPED in dumps(said))

    def request_in(self, frame: JsonObject) -> Requested:
        method, params = frame.get("method"), mapping(frame.get("params"))
        if method == "turn/start":
            return Requested(PROMPT, {name: params.get(name) for name in ("input", "model")})
        return Requested(f"request {method}", params.get("input"))

    def question_in(self, frame: JsonObject) -> Asked | None:
        if posted := posted_in(frame):
            return Asked(f"post {posted.id}", _topic_of(posted)) if posted.message else None
        if frame.get("method") == "mcpServer/elicitation/request":
            server = mapping(frame.get("params")).get("serverName")
            return Asked(f"call {frame.get('id')}", f"the answer to the server {server}")
        return None  # Its requests for approval only repeat what a hook has decided.

    def ends_turn(self, frame: JsonObject) -> bool:
        return frame.get("method") == "turn/completed"

    def pair(self, recorded: JsonObject, actual: JsonObject) -> None:
        self._call_ids[recorded.get("id")] = actual.get("id")
        then, now = (mapping(f.get("params")).get("clientUserMessageId") for f in (recorded, actual))
        if then and now:
            self._steer_ids[then] = now

    def to_program(self, frame: JsonObject) -> JsonObject:
        if "method" not in frame and KEY not in frame:
            return frame | {"id": self._call_ids.get(frame.get("id"))}
        renamed: JsonObject = map_text(frame, lambda text: self._steer_ids.get(text, text))
        return renamed

    def improvise(self, request: JsonObject, due: JsonObject | None) -> list[JsonObject] | None:
        method = request.get("method")
        if method in _DESCRIBE_THE_MACHINE and method != mapping(due).get("method"):
            return [{"id": request.get("id"), "result": {}}]
        return None


def _topic_of(posted: Posted) -> str | None:
    match posted.server, posted.message:
        case hooks.SERVER, {"params": {"arguments": {"event": hooks.BEFORE_TOOL} as call}}:
            return f"the decision of the guards about {call.get('tool_name')}"
        case hooks.SERVER, {"params": {"arguments": {"event": hooks.AFTER_TOOL}}}:
            return "the output of a PostToolUse hook"
        case hooks.SERVER, _:
            return None
        case _, {"method": "tools/call", "params": {"name": name}}:
            return f"the result of the tool {name}"
    return None  # The handshake of an MCP server.
