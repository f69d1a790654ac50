"""The results of tools in this process, for a CLI that does not read `maxResultSizeChars`."""

from __future__ import annotations

from ..._base.json import JsonObject, listing, mapping
from ..._tools.listings import tools_listed_by
from ..._tools.results import warn_of_attachments, warn_of_audio
from ..._tools.tool import LIMIT_IN_META, USUAL_LIMIT

ROOM_FOR_NOTES = 1000
"""A CLI's own limit must be this much higher, or it would cut again what was cut here."""


def limits_of(server: object) -> dict[str, int]:
    """How many characters each tool's result may have, for the tools that state it."""
    stated = {
        tool["name"]: mapping(tool.get("_meta")).get(LIMIT_IN_META)
        for tool in tools_listed_by(server)
    }
    return {name: limit for name, limit in stated.items() if isinstance(limit, int) and limit > 0}


def for_the_model(result: JsonObject, server: object, tool: str, full_name: str) -> JsonObject:
    """An MCP result within its tool's limit. Warns of each part that the model cannot take in."""
    parts = [mapping(part) for part in listing(result.get("content"))]
    warn_of_attachments(parts, full_name)
    warn_of_audio(parts, full_name)
    room = limits_of(server).get(tool, USUAL_LIMIT)
    total = sum(len(part["text"]) for part in parts if _is_text(part))
    if total <= room:
        return result
    kept = []
    for part in parts:
        if not _is_text(part):
            kept.append(part)
        elif room > 0:
            kept.append(part | {"text": part["text"][:room]})
            room -= len(part["text"])
    notice = {"type": "text", "text": f"[Cut here: {total} characters in all.]"}
    return result | {"content": [*kept, notice]}


def _is_text(part: JsonObject) -> bool:
    return part.get("type") == "text" and isinstance(part.get("text"), str)
