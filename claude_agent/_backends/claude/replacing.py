"""Puts a hook's replacement for a tool's output in a form that Claude Code will use.

The CLI checks the replacement for a built-in tool against that tool's own output schema. If the
check fails, it gives the model the original, and tells the host nothing. We do not have those
schemas, but we do have one value that is known to pass: the original. So a replacement is sent as
it is only if it has the shape of the original. Anything else is turned into text, and put in the
field of that shape which the model reads. Where the tool has no such field, the original is
emptied and the text goes beside it.
"""

from __future__ import annotations

from typing import Any

from ..._base.errors import ClaudeAgentError, ProtocolError
from ..._base.json import JsonObject, dumps, listing, mapping
from ..._protocol.hook_requests import as_content
from ..._protocol.requests import ResultCheck
from ..._rules.names import SUBAGENT_TOOLS
from ..._types.capabilities import Capabilities, UnsupportedCapabilityError

_CHOICES = frozenset({
    "type", "status", "mode", "kind", "action", "method", "outcome", "cell_type", "old_cell_type",
    "cellType", "mediaType", "notText", "taskType", "unanswered", "disabledReason", "service_tier",
})  # fmt: skip
"""Fields in which the CLI takes only certain words. Emptying one would void the replacement."""
_HANDLES = ("filePath", "agentId")
"""Fields that hold nothing of the output, and that the model needs in order to go on."""
_ANY_TOOL, _MCP_TOOL = "updatedToolOutput", "updatedMCPToolOutput"


class _MisfitError(Exception):
    """A value does not have the shape of the original."""


class Replacements:
    """The methods return an error if the model would read an output that was to be replaced.

    The CLI would record that output even on being interrupted, so its process has to be ended.
    """

    def __init__(self) -> None:
        self._originals: dict[str | None, object] = {}
        """By call, each output that has been replaced, until the CLI tells of the call's result."""

    def prepare(
        self, reply: JsonObject, request: ResultCheck, can: Capabilities
    ) -> ClaudeAgentError | None:
        """Rewrite the replacement in a hook's reply, if it has one, so that the CLI accepts it."""
        fields = mapping(reply.get("hookSpecificOutput"))
        key = _ANY_TOOL if _ANY_TOOL in fields else _MCP_TOOL
        if key not in fields:
            return None
        fitted, beside = _fit(request.tool, request.output, fields.pop(key))
        is_mcp, is_changed = _is_mcp(request.tool), fitted != request.output
        needed = "updated_mcp_tool_output" if is_mcp else "updated_tool_output"
        if needed not in can and is_changed:
            remedy = (
                f"A PostToolUse hook replaced the output of {request.tool}, or failed. The session "
                "was ended before the model could read it. Upgrade (`claude-agent install`)."
            )
            return UnsupportedCapabilityError(needed, can, remedy)
        if not is_mcp:
            key = _ANY_TOOL
        elif "updated_tool_output" not in can:
            key = _MCP_TOOL
        fields[key] = fitted
        if beside:
            notes = f"The output of {request.tool}: {beside}", fields.get("additionalContext")
            fields["additionalContext"] = "\n".join(filter(None, notes))
        if is_changed and not request.agent_id:  # The CLI does not show a subagent's outputs.
            self._originals[request.tool_use_id] = request.output
        return None

    def confirm(self, frame: JsonObject) -> ClaudeAgentError | None:
        """Check a frame with a tool's result. This catches a tool whose schema is new to us."""
        blocks = listing(mapping(frame.get("message")).get("content")) if self._originals else []
        for call_id in (str(mapping(block).get("tool_use_id")) for block in blocks):
            original = self._originals.pop(call_id, None)
            if original is not None and frame.get("tool_use_result") == original:
                return ProtocolError(
                    f"The CLI did not use a PostToolUse hook's replacement for the call {call_id}, "
                    "so the session was ended. Its transcript holds the original; do not resume it."
                )
        return None


def reshape(tool: str, original: object, replacement: object) -> object:
    """The replacement as the CLI would present it, had the tool itself returned it."""
    if _is_mcp(tool) and isinstance(original, list):
        return as_content(replacement)
    return _fit(tool, original, replacement)[0]


def _is_mcp(tool: str) -> bool:
    return tool.startswith("mcp__")


def _fit(tool: str, original: object, replacement: object) -> tuple[object, str | None]:
    """A value that the CLI accepts, and any text for which that value has no place."""
    if _is_mcp(tool):
        # Older versions take an empty string for no replacement.
        is_text = isinstance(replacement, str) and replacement
        return replacement if is_text else as_content(replacement), None
    for shape in (original, _holding(tool, original, "")):
        try:
            return _in_shape_of(shape, replacement), None
        except _MisfitError:
            pass
    text = _as_text(replacement)
    if (holder := _holding(tool, original, text)) is not None:
        return holder, None
    return _emptied(original), text


def _holding(tool: str, original: object, text: str) -> object | None:
    """An output of this tool that shows the model this text, if the tool has such a form."""
    if isinstance(original, str):
        return text
    empty, lines = mapping(_emptied(original)), text.count("\n") + 1
    match tool:
        case "Bash" | "PowerShell":
            return {"stdout": text, "stderr": "", "interrupted": False, "isImage": False}
        case "Read":
            path = mapping(empty.get("file")).get("filePath", "")
            extent = {"startLine": 1, "numLines": lines, "totalLines": lines}
            return {"type": "text", "file": {"filePath": path, "content": text, **extent}}
        case "Grep":
            return {"mode": "content", "content": text, "filenames": [], "numFiles": 0}
        case "Glob":
            return {"filenames": [text], "numFiles": 1, "truncated": False, "durationMs": 0}
        case "WebFetch":
            return empty | {"result": text}
        case "WebSearch":
            return empty | {"results": [text]}
        case _ if tool in SUBAGENT_TOOLS and empty.get("status") == "completed":
            return empty | {"content": as_content(text)}
    return None


def _in_shape_of(shape: Any, value: Any) -> object:
    """The value, with each field that it leaves out added empty. Raises `_MisfitError`."""
    if isinstance(shape, dict) and isinstance(value, dict):
        if not value.keys() <= shape.keys():
            raise _MisfitError
        if any(value[key] != shape[key] for key in _CHOICES & value.keys()):
            raise _MisfitError
        given = {key: _in_shape_of(shape[key], part) for key, part in value.items()}
        return mapping(_emptied(shape)) | given
    if isinstance(shape, list) and isinstance(value, list):
        return [_in_shape_of_any(shape, item) for item in value]
    if type(shape) is type(value) or (type(shape) is float and type(value) is int):
        return value
    raise _MisfitError


def _in_shape_of_any(shapes: list[Any], value: object) -> object:
    for shape in shapes:
        try:
            return _in_shape_of(shape, value)
        except _MisfitError:
            pass
    raise _MisfitError


def _emptied(value: object) -> object:
    """The same shape, with none of the text."""
    if isinstance(value, dict):
        return {
            key: part if isinstance(part, str) and _is_kept(key) else _emptied(part)
            for key, part in value.items()
        }
    return type(value)() if isinstance(value, str | list) else value


def _is_kept(field: str) -> bool:
    return field in _CHOICES or field in _HANDLES


def _as_text(value: object) -> str:
    blocks = as_content(value)
    if all(block["type"] == "text" for block in blocks):
        return "\n".join(block["text"] for block in blocks)
    return dumps(value)
