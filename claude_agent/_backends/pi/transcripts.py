"""pi's session files as the entries that stores keep, and back. See `_history/native.py`.

What was said is kept once, in the entry's `message`. The `line` beside it has all the rest.
"""

from __future__ import annotations

import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from ..._base.json import JsonObject, listing, mapping
from ..._history.formats import NATIVE
from ..._history.native import NativeFormat
from ..._history.transcript import DEFERRAL
from ..._rules.names import OUTPUT_TOOL
from . import decode

_TAG = "claude-agent-tag"
"""The `customType` of a line that holds a session's tag."""
_ENDING = "claude-agent-ending"
"""That of a line in which the extension says why it has ended a turn."""
_ENDINGS = {"error_max_turns": "max_turns_reached", "hook_stopped": "hook_stopped_continuation"}


class PiFormat(NativeFormat):
    backend = "pi"
    variable = "PI_CODING_AGENT_DIR"
    folder = ".pi/agent"
    version = 1
    label_marks = (b'"session_info"', _TAG.encode())

    def paths(self, config_dir: Path, directories: Sequence[str] | None) -> Iterable[Path]:
        sessions = config_dir / "sessions"
        if directories is None:
            return sessions.glob("*/*.jsonl")
        names = {re.sub(r"[/\\:]", "-", re.sub(r"^[/\\]", "", each)) for each in directories}
        return (path for name in names for path in (sessions / f"--{name}--").glob("*.jsonl"))

    def file_name(self, session_id: str) -> str:
        return f"{re.sub('[:.]', '-', _now())}_{session_id}.jsonl"

    def id_of(self, path: Path) -> str:
        return re.sub(r"^[\dT-]+Z_", "", path.stem)

    def entries_of(self, lines: Iterable[JsonObject]) -> Iterator[JsonObject]:
        header: JsonObject = {}
        uuids: dict[str, str] = {}
        for line in lines:
            if line.get("type") == "session":
                header = line
            elif header and isinstance(line.get("id"), str):
                parent = line.get("parentId")
                entry = entry_of(line, header, uuids.get(str(parent), parent))
                uuids[line["id"]] = entry["uuid"]
                yield entry

    def lines_of(
        self, session_id: str, entries: Sequence[JsonObject], directory: str
    ) -> Iterator[JsonObject]:
        # pi works in the directory that this line names.
        header = {"type": "session", "version": entries[-1][NATIVE]["pi_version"]}
        yield header | {"id": session_id, "timestamp": _now(), "cwd": directory}
        ids: dict[str, str] = {}
        last_id = None
        for entry in entries:
            if entry["uuid"] not in ids:
                # Entries may have been left out, so a line's own `parentId` is not to be trusted.
                parent = entry["parentUuid"] and ids.get(entry["parentUuid"], last_id)
                yield _line_of(entry) | {"parentId": parent}
                last_id = ids[entry["uuid"]] = entry[NATIVE]["line"]["id"]

    def label_line(self, entry: JsonObject, last_line: JsonObject) -> JsonObject:
        # pi goes on from the last line, so that has to follow the conversation.
        place = {"id": uuid.uuid4().hex[:8], "parentId": last_line.get("id"), "timestamp": _now()}
        if entry["type"] == "custom-title":
            return {"type": "session_info", **place, "name": " ".join(entry["customTitle"].split())}
        return {"type": "custom", **place, "customType": _TAG, "data": entry["tag"]}


def entry_of(line: JsonObject, header: JsonObject, parent_uuid: object) -> JsonObject:
    """`header` is the file's first line. The extension gives each reply a `uuid`."""
    message = mapping(line.get("message"))
    entry = {
        "uuid": str(message.get("uuid") or line["id"]),
        "parentUuid": parent_uuid,
        "sessionId": header.get("id"),
        "timestamp": line.get("timestamp"),
        "cwd": header.get("cwd"),
    }
    if said := _said_in(message):
        entry |= {"type": said["role"], "message": said}
        if message["role"] == "toolResult":
            entry |= _about_result(message)
        line = line | {"message": {key: message[key] for key in message if key != "content"}}
    else:
        entry |= _meaning_of(line)
    native = {"backend": PiFormat.backend, "version": PiFormat.version}
    return entry | {NATIVE: native | {"pi_version": header.get("version"), "line": line}}


def _said_in(message: JsonObject) -> JsonObject | None:
    """The message as Anthropic's API has it, if it is one that people are shown."""
    match message.get("role"):
        case "user":
            content = message.get("content")
            is_text = isinstance(content, str)
            return {"role": "user", "content": content if is_text else decode.blocks(message)}
        case "assistant" if decode.is_shown(message):
            reply = decode.assistant(message, str(message.get("uuid") or message.get("timestamp")))
            fields = ("content", "model", "stop_reason", "usage")
            return {"role": "assistant", "id": reply["message_id"]} | {f: reply[f] for f in fields}
        case "toolResult" if not message.get("held"):
            return {"role": "user", "content": decode.tool_result(message)["content"]}
    return None


def _about_result(message: JsonObject) -> JsonObject:
    """The fields that tell a result from a prompt, and a typed answer from other results."""
    fields: JsonObject = {"toolUseResult": {}}
    if message.get("toolName") == OUTPUT_TOOL and not message.get("isError"):
        output = {"type": "structured_output", "data": message.get("details")}
        fields |= {"toolEndsTurn": True, "attachment": output}
    return fields


def _meaning_of(line: JsonObject) -> JsonObject:
    """The fields of an entry that holds nothing said."""
    message = mapping(line.get("message"))
    if message.get("held"):  # pi gives every call a result, so a held one has a stand-in.
        mark = {"type": DEFERRAL, "toolUseID": message.get("toolCallId")}
        return {"type": "attachment", "attachment": mark}
    if line.get("type") == "session_info":
        return {"type": "custom-title", "customTitle": line.get("name")}
    if line.get("customType") == _TAG:
        return {"type": "tag", "tag": line.get("data")}
    if line.get("customType") == _ENDING and (kind := _ENDINGS.get(str(line.get("data")))):
        return {"type": "attachment", "attachment": {"type": kind}}
    if line.get("type") == "custom_message":  # As when a Stop hook has sent the model back.
        return {"type": NATIVE, "isMeta": True}
    if line.get("type") == "compaction":
        return {"type": "system", "subtype": "compact_boundary", "content": line.get("summary")}
    return {"type": NATIVE}


def _line_of(entry: JsonObject) -> JsonObject:
    line: JsonObject = entry[NATIVE]["line"]
    if "message" not in entry:
        return line
    content = entry["message"]["content"]
    if line["message"]["role"] == "toolResult":
        content = content[0]["content"]
    if not isinstance(content, str):
        content = [_native_block(mapping(block)) for block in listing(content)]
    return line | {"message": line["message"] | {"content": content}}


def _native_block(block: JsonObject) -> JsonObject:
    """The reverse of `decode.blocks`."""
    match block.get("type"):
        case "tool_use":
            rest = {key: value for key, value in block.items() if key != "input"}
            return rest | {"type": "toolCall", "arguments": block["input"]}
        case "thinking":
            return {key: value for key, value in block.items() if key != "signature"}
        case "image":
            source = block["source"]
            return {"type": "image", "data": source["data"], "mimeType": source["media_type"]}
    return block


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
