"""Codex's session files, which it calls rollouts, as the entries that stores keep, and back.

See `_history/native.py`. Each entry keeps its whole line, since Codex needs every field to resume.

Codex skips a line of a type that it does not know. So the SDK's own facts, which are a held call,
a title and a tag, are lines of such types.
"""

from __future__ import annotations

import json
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from ..._base.errors import SessionStoreError
from ..._base.json import JsonObject, listing, mapping
from ..._base.jsonl import read_lines
from ..._base.paths import StrPath
from ..._history.formats import NATIVE, Files
from ..._history.native import NativeFormat
from ..._history.transcript import DEFERRAL, held_call
from . import own_tools
from .content import from_input, text_of
from .intents import Unreadable, intent_of
from .names import Names, as_guards_spell
from .outputs import without_preamble
from .words import NUDGE, STOP_FEEDBACK, WAITS

HELD, LABEL = "claude_agent_held", "claude_agent_label"
TRUE_ID = "claude_agent_session"
"""In the first line of a copy that Codex knows by another id."""
_CALLS = ("function_call", "custom_tool_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output")
_STOP_REASONS: dict[object, str] = {"final_answer": "end_turn", **dict.fromkeys(_CALLS, "tool_use")}
_UUID_LENGTH = 36


class CodexFormat(NativeFormat):
    backend = "codex"
    variable = "CODEX_HOME"
    folder = ".codex"
    version = 1
    label_marks = (LABEL.encode(),)

    def __init__(self) -> None:
        self._titles: dict[object, object] = {}
        """By session id. Codex keeps them apart from the sessions."""

    def under(self, config_dir: StrPath | None, directories: Sequence[str] | None) -> Files:
        index = read_lines(self.config_dir(config_dir) / "session_index.jsonl")
        self._titles = {str(line.get("id")): line.get("thread_name") for line in index}
        return super().under(config_dir, directories)

    def paths(self, config_dir: Path, directories: Sequence[str] | None) -> Iterable[Path]:
        return (config_dir / "sessions").glob("*/*/*/rollout-*.jsonl")

    def file_name(self, session_id: str) -> str:
        return f"rollout-{datetime.now(UTC):%Y-%m-%dT%H-%M-%S}-{session_id}.jsonl"

    def id_of(self, path: Path) -> str:
        return path.stem[-_UUID_LENGTH:] if path.stem.startswith("rollout-") else path.stem

    def entries_of(self, lines: Iterable[JsonObject]) -> Iterator[JsonObject]:
        reader = Reader()
        for line in lines:
            is_first = not reader.header
            yield from reader.entries_of(line)
            if is_first and (title := self._titles.get(str(reader.header.get("id")))):
                yield {"type": "custom-title", "customTitle": title}

    def lines_of(
        self, session_id: str, entries: Sequence[JsonObject], directory: str
    ) -> Iterator[JsonObject]:
        header = mapping(entries[0][NATIVE].get("header"))
        if header.get("history_base"):
            raise SessionStoreError(
                f"The session {session_id} is a fork that Codex keeps within another session's "
                "file, so a copy cannot be resumed. Resume it from Codex's own files."
            )
        ours = {"id": session_id, "session_id": session_id, "cwd": directory}
        payload = header | ours | {"history_mode": "legacy"}
        yield {"timestamp": now(), "type": "session_meta", "payload": payload}
        obsolete = _stand_ins_to_drop(entries)
        seen = set(obsolete)
        for entry in entries:
            if entry["uuid"] not in seen:
                seen.add(entry["uuid"])
                line = {k: v for k, v in entry[NATIVE]["line"].items() if k != "ordinal"}
                yield line | {"uuid": entry["uuid"]}

    def label_line(self, entry: JsonObject, last_line: JsonObject) -> JsonObject:
        if "ordinal" in last_line:
            raise SessionStoreError(
                "Codex numbers the lines of this session, so none can be added. Import it into a "
                "store, and label it there."
            )
        return {"timestamp": now(), "type": LABEL, "payload": entry}


class Reader:
    """Translates one file, line by line."""

    def __init__(self) -> None:
        self.header: JsonObject = {}
        self._model: object = None
        self._parent: str | None = None
        self._alike: Counter[str] = Counter()

    def entries_of(self, line: JsonObject) -> Iterator[JsonObject]:
        kind, payload = line.get("type"), mapping(line.get("payload"))
        if kind == "session_meta":  # A fork has its parent's as well, after its own.
            self.header = self.header or payload | {"id": line.get(TRUE_ID, payload.get("id"))}
        elif kind == LABEL:
            yield payload
        elif self.header:
            if kind == "turn_context":
                self._model = payload.get("model")
            native = {"backend": CodexFormat.backend, "version": CodexFormat.version, "line": line}
            if self._parent is None:
                native["header"] = self.header
            entry = {
                "uuid": self._uuid_of(line, payload),
                "parentUuid": self._parent,
                "sessionId": self.header.get("id"),
                "timestamp": line.get("timestamp"),
                "cwd": self.header.get("cwd"),
            }
            self._parent = entry["uuid"]
            yield entry | self._meaning_of(kind, payload) | {NATIVE: native}

    def _uuid_of(self, line: JsonObject, payload: JsonObject) -> str:
        """Few lines have an id. What they say is left out of this, since a key in it is masked."""
        if isinstance(kept := line.get("uuid"), str):
            return kept
        facts = f"{line.get('timestamp')} {line.get('type')} {payload.get('type')}"
        self._alike[facts] += 1
        return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{facts} {self._alike[facts]}"))

    def _meaning_of(self, kind: object, payload: JsonObject) -> JsonObject:
        if kind == HELD:
            mark = {"type": DEFERRAL, "toolUseID": payload.get("id")}
            return {"type": "attachment", "attachment": mark}
        if kind == "compacted":
            summary = payload.get("message")
            return {"type": "system", "subtype": "compact_boundary", "content": summary}
        said = _said_in(payload, str(self.header.get("cwd"))) if kind == "response_item" else None
        if said is None or not said[1]:
            return {"type": NATIVE}
        role, content = said
        message: JsonObject = {"role": role, "content": content}
        meaning: JsonObject = {"type": role, "message": message}
        if role == "assistant":
            reason = _STOP_REASONS.get(payload.get("phase") or payload.get("type"))
            message |= {"id": payload.get("id"), "model": self._model, "stop_reason": reason}
        elif payload.get("type") in _OUTPUTS:
            meaning["toolUseResult"] = {}
        elif text_of(content).startswith((NUDGE, STOP_FEEDBACK)):
            meaning["isMeta"] = True
        return meaning


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _said_in(item: JsonObject, folder: str) -> tuple[str, list[JsonObject]] | None:
    """The role and the blocks of an item, if it is one that people are shown."""
    kind, role = item.get("type"), item.get("role")
    if kind == "message" and (role == "assistant" or _is_prompt(item)):
        return str(role), from_input(listing(item.get("content")))
    if kind == "reasoning":
        thought = text_of(from_input(listing(item.get("summary"))))
        return ("assistant", [{"type": "thinking", "thinking": thought}]) if thought else None
    if kind in _CALLS:
        name, input = _use_of(item, folder)
        use = {"type": "tool_use", "id": item.get("call_id"), "name": name, "input": input}
        return "assistant", [use]
    if kind in _OUTPUTS and not _is_stand_in(item):
        content, is_error = without_preamble(item.get("output"))
        result = {"type": "tool_result", "tool_use_id": item.get("call_id"), "content": content}
        return "user", [result | {"is_error": is_error}]
    return None


def _is_prompt(message: JsonObject) -> bool:
    """Codex also tells the model of its surroundings, in the user's role."""
    about = mapping(message.get("internal_chat_message_metadata_passthrough"))
    if message.get("role") != "user":
        return False
    if kinds := listing(about.get("content_item_kinds")):
        return any(str(kind).startswith("user.") for kind in kinds)
    return not text_of(from_input(listing(message.get("content")))).startswith(("<", "# AGENTS"))


def _use_of(call: JsonObject, folder: str) -> tuple[str, JsonObject]:
    """The name and input of a call, as the guards saw it if that was one call."""
    name, namespace = str(call.get("name")), str(call.get("namespace"))
    input = {"input": call.get("input")}
    with suppress(ValueError):
        input = mapping(json.loads(str(call.get("arguments", ""))))
    if namespace.startswith("mcp__"):
        server = namespace.removeprefix("mcp__")
        if server == own_tools.SERVER and not own_tools.fault_in(name, input):
            input = own_tools.anchored(name, input, folder)
        return as_guards_spell(server, name), input
    if name in ("exec_command", "apply_patch"):
        tool = "Bash" if name == "exec_command" else name
        command = {"command": input.get("cmd", input.get("input"))}
        with suppress(Unreadable):
            uses = intent_of(tool, command, folder, Names()).uses
            return uses[0] if len(uses) == 1 else (tool, command)
    return name, input


def _is_stand_in(item: JsonObject) -> bool:
    """Codex gives every call an output, so a held one has words in place of its result."""
    if item.get("type") not in _OUTPUTS or not isinstance(item.get("output"), str):
        return False
    content, is_error = without_preamble(item["output"])
    return is_error and text_of(content).startswith(WAITS)


def _stand_ins_to_drop(entries: Sequence[JsonObject]) -> list[str]:
    """The uuids of those whose calls have their results, or are about to be given them."""
    stand_ins: dict[object, str] = {}
    obsolete = []
    for entry in entries:
        item = mapping(entry[NATIVE]["line"].get("payload"))
        if _is_stand_in(item):
            stand_ins[item.get("call_id")] = entry["uuid"]
        elif item.get("type") in _CALLS:  # Some providers use an id again.
            stand_ins.pop(item.get("call_id"), None)
        elif item.get("type") in _OUTPUTS and item.get("call_id") in stand_ins:
            obsolete.append(stand_ins.pop(item.get("call_id")))
    if (held := held_call(entries)) and held.id in stand_ins:
        obsolete.append(stand_ins[held.id])
    return obsolete
