"""What Codex's frames, and its posts to the endpoint, mean to a recorder and a replayer."""

from __future__ import annotations

import base64
from collections.abc import Iterator

from ..._base.json import JsonObject, dumps, listing, mapping
from ..._base.jsonl import parse_lines
from ..._protocol.endpoint import KEY, Posted, posted_in
from ..._protocol.recording import PROMPT, Answered, Asked, Frames, Piece, Requested, fill
from ..._protocol.verdicts import STOPPED
from ..._types.launch import Launch
from . import files, hooks

_DESCRIBE_THE_MACHINE = ("config/read", "model/list", "account/read")
"""Whether these are asked depends on options that a replay may leave out, such as `provider`."""


class CodexFrames(Frames):
    def __init__(self, launch: Launch, *, file_format: int) -> None:
        super().__init__(launch, file_format=file_format)
        self._call_ids: dict[object, object] = {}
        """The id that each of our calls has now, by the one that it had in the recording."""
        self._new_names: dict[str, str] = {}
        """The same for the ids of steers, and for the temporary folders of skills."""
        self._files = _Files()

    def to_file(self, frame: JsonObject) -> JsonObject | None:
        params, result = mapping(frame.get("params")), mapping(frame.get("result"))
        self._files.note(frame)
        # Codex's config has every key and header in it, and no replay needs it.
        if "config" in params or "dataBase64" in params:
            return frame | {"params": _without(params, "config", "dataBase64")}
        if "config" in result:
            return frame | {"result": {}}
        if "dataBase64" in result or ("stdout" in result and self._files.is_piece(frame.get("id"))):
            return frame | {"result": self._files.decoded(frame.get("id"), result)}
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
        self._new_names.update(zip(_names_in(recorded), _names_in(actual), strict=False))

    def to_program(self, frame: JsonObject) -> JsonObject:
        frame = self.with_new_ids(frame)
        if "method" in frame or KEY in frame:
            return frame
        if "result" in frame:
            frame = frame | {"result": self._files.encoded(mapping(frame["result"]))}
        return frame | {"id": self._call_ids.get(frame.get("id"))}

    def with_new_ids(self, frame: JsonObject) -> JsonObject:
        renamed: JsonObject = fill(frame, self._new_names)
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


def _names_in(request: JsonObject) -> list[str]:
    params = mapping(request.get("params"))
    names = (params.get("clientUserMessageId"), *listing(params.get("extraRoots")))
    return [name for name in names if isinstance(name, str)]


def _without(params: JsonObject, *names: str) -> JsonObject:
    return {name: value for name, value in params.items() if name not in names}


class _Files:
    """The files that are read through Codex. They come as base64, where no mask would find a key.

    So a text is kept as text. The session's own file is read for a store, either in pieces or whole
    again and again. Each of its lines is kept once it is complete, and as JSON, so that another
    machine's path cannot break its quoting.
    """

    def __init__(self) -> None:
        self._session_file: object = None
        self._session_reads: set[object] = set()
        self._session_lines: list[JsonObject] = []
        self._piece_offsets: dict[object, int] = {}
        """Where each piece begins, by the id of the call that reads it."""
        self._unfinished_lines: dict[int, bytes] = {}
        """What each piece has after its last line break, by the offset at which it ends."""

    def note(self, frame: JsonObject) -> None:
        match frame:
            case {"result": {"thread": {"path": path}}}:
                self._session_file = path
            case {"method": "fs/readFile", "params": {"path": path}} if path == self._session_file:
                self._session_reads.add(frame.get("id"))
            case {"params": {"command": [_, _, files.PRINT_PIECE, _, _, offset, _]}}:
                self._piece_offsets[frame.get("id")] = int(offset)

    def is_piece(self, call_id: object) -> bool:
        return call_id in self._piece_offsets

    def decoded(self, call_id: object, result: JsonObject) -> JsonObject:
        if self.is_piece(call_id):
            return self._decoded_piece(self._piece_offsets[call_id], result)
        data = base64.b64decode(result["dataBase64"])
        if call_id in self._session_reads:
            lines = list(parse_lines(data.split(b"\n")[:-1]))[len(self._session_lines) :]
            self._session_lines += lines
            return {"newLines": lines}
        try:
            return {"fileText": data.decode()}
        except UnicodeDecodeError:
            return result

    def _decoded_piece(self, offset: int, result: JsonObject) -> JsonObject:
        if result.get("exitCode") != 0 or not result["stdout"]:
            return result | {"stdout": ""}
        piece = base64.b64decode(result["stdout"])
        before = self._unfinished_lines.get(offset, b"")
        *lines, self._unfinished_lines[offset + len(piece)] = (before + piece).split(b"\n")
        return {"pieceLines": list(parse_lines(lines))}

    def encoded(self, result: JsonObject) -> JsonObject:
        if "pieceLines" in result:  # An empty piece would be taken for a failure.
            piece = "\n".join(map(dumps, result["pieceLines"])) + "\n"
            return {"exitCode": 0, "stdout": base64.b64encode(piece.encode()).decode()}
        if "newLines" in result:
            self._session_lines += result["newLines"]
            text = "".join(f"{dumps(line)}\n" for line in self._session_lines)
        elif "fileText" in result:
            text = result["fileText"]
        else:
            return result
        return {"dataBase64": base64.b64encode(text.encode()).decode()}
