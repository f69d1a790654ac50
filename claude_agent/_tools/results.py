"""Whatever a tool returns, as an MCP result that a CLI passes on whole."""

from __future__ import annotations

import json
import re
from functools import partial
from typing import Any

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, to_json, to_jsonable_python

from .._base.cautions import warn
from .._base.json import JsonObject, listing, mapping
from .._base.text import printable
from .._types.prompts import Document, Image

_CONTENT_TYPES = ("text", "image", "audio", "resource", "resource_link")
_RESULT_KEYS = {"content", "isError", "is_error", "structuredContent", "_meta", "resultType"}
_ATTACHMENTS = (Image, Document)
_KIND = "claude-agent/attachment"
"""In a part's `_meta`: the kind of attachment that it stands for, which MCP cannot carry."""
_LARGE_INTEGER = re.compile(r"[:,\[]-?[0-9]{16,}[,\]}]")
NO_REASON = "The tool failed, and gave no reason."


def failure(text: str) -> JsonObject:
    return as_sent({"content": [_text(text)], "isError": True})


def to_result(value: object) -> JsonObject:
    return as_sent(_result_of(value))


def _result_of(value: object) -> JsonObject:
    if isinstance(value, str):
        return {"content": [_text(value)]}
    if _is_from_mcp(value):
        value = _plain(value)
        if value.get("type") in _CONTENT_TYPES:
            return {"content": [value]}
    if isinstance(value, dict) and _is_result(value):
        parts = [
            _attachment(part) if isinstance(part, _ATTACHMENTS) else part
            for part in value["content"]
        ]
        result: JsonObject = _plain(value | {"content": parts})
        if result.pop("is_error", False):
            result["isError"] = True
        return result
    if isinstance(value, list | tuple) and any(
        isinstance(item, _ATTACHMENTS) or _is_from_mcp(item) for item in value
    ):
        return {"content": [part for item in value for part in _parts(item)]}
    return {"content": _parts(value)}


def as_sent(result: JsonObject) -> JsonObject:
    """A tool's result in the form that a CLI is given. Doing this twice changes nothing more."""
    parts, data = result.get("content"), result.get("structuredContent")
    if not isinstance(parts, list):
        return with_content_shown(result)
    is_error = result.get("isError")  # The API rejects an error even if it has no parts at all.
    if (parts or is_error) and all(map(_is_blank, parts)):
        if data is not None:
            parts = [_text(to_json(data).decode())]
        elif is_error:
            parts = [_text(NO_REASON)]
    return with_content_shown(result | {"content": without_blank_text(parts)})


def without_blank_text(parts: list[Any]) -> list[Any]:
    """Leave out blank text, for which the API would reject this request and every later one."""
    kept = [part for part in parts if not _is_blank(part)]
    if parts and not kept:
        return [_text("(no output)")]
    return kept


def _is_blank(part: object) -> bool:
    fields = mapping(part)
    return fields.get("type") == "text" and not str(fields.get("text", "")).strip()


def with_content_shown(result: JsonObject) -> JsonObject:
    """Turn `structuredContent` into text, where the model would otherwise lose something.

    A CLI shows the model only one of the two, and rounds the large integers of the structured one.
    """
    data, parts = result.get("structuredContent"), listing(result.get("content"))
    if data is None or result.get("isError"):
        return result
    text = to_json(data).decode()
    repeated = _repeats(parts, data)
    if (repeated or not parts) and not _LARGE_INTEGER.search(text):
        return result
    if not repeated:
        parts = [*parts, _text(text)]
    rest = {key: value for key, value in result.items() if key != "structuredContent"}
    return rest | {"content": parts}


def _repeats(parts: list[Any], data: Any) -> bool:
    """Whether the parts only spell out the data, as those that an `MCPServer` makes do."""
    # Such a server puts a value that is no object under `result`, and gives each item a part.
    inner = data["result"] if isinstance(data, dict) and data.keys() == {"result"} else data
    if len(parts) == 1 and (_spells(parts[0], data) or _spells(parts[0], inner)):
        return True
    return isinstance(inner, list) and len(inner) == len(parts) and all(map(_spells, parts, inner))


def _spells(part: JsonObject, value: object) -> bool:
    if part.get("type") != "text":
        return False
    try:
        return bool(part["text"] == value or json.loads(part["text"]) == value)
    except (ValueError, KeyError, TypeError):
        return False


def _is_result(value: dict[Any, Any]) -> bool:
    """Whether a dict is an MCP result, and not data that happens to have a `content` key."""
    content = value.get("content")
    return (
        value.keys() <= _RESULT_KEYS and isinstance(content, list) and all(map(_is_part, content))
    )


def _is_part(value: object) -> bool:
    if isinstance(value, dict):
        return value.get("type") in _CONTENT_TYPES
    return isinstance(value, _ATTACHMENTS)


def _is_from_mcp(value: object) -> bool:
    return isinstance(value, BaseModel) and type(value).__module__.startswith(("mcp.", "mcp_types"))


def _plain(value: object) -> Any:
    return to_jsonable_python(value, by_alias=True, exclude_none=True, inf_nan_mode="null")


def _text(text: str) -> JsonObject:
    return {"type": "text", "text": printable(text)}


def _parts(value: object) -> list[JsonObject]:
    if isinstance(value, str):
        return [_text(value)]
    if isinstance(value, _ATTACHMENTS):
        return [_attachment(value)]
    if _is_from_mcp(value):
        return [dict(_plain(value))]
    text, attachments = _as_json(value)
    parts = [{"type": "text", "text": text}]
    for number, attachment in enumerate(attachments, 1):
        parts += [_text(f"[attachment {number}]"), _attachment(attachment)]
    return parts


def _as_json(value: object) -> tuple[str, list[Image | Document]]:
    """The value as JSON, and the attachments within it. Each leaves a label in its place."""
    found: list[Image | Document] = []

    def label(unknown: object) -> str:
        if not isinstance(unknown, _ATTACHMENTS):
            raise PydanticSerializationError(f"Unable to serialize unknown type: {type(unknown)}")
        if unknown not in found:
            found.append(unknown)
        return f"[attachment {found.index(unknown) + 1}]"

    try:
        return to_json(value, inf_nan_mode="null", fallback=label).decode(), found
    except PydanticSerializationError:  # It takes no lone surrogate, as in a file's name.
        plain = partial(to_jsonable_python, inf_nan_mode="null", fallback=label)
        text = json.dumps(value, default=plain, ensure_ascii=False, separators=(",", ":"))
        return printable(text), found


def _attachment(attachment: Image | Document) -> JsonObject:
    """MCP has parts for text and for the bytes of an image. The rest get a marked stand-in."""
    block = attachment._block
    kind, source, title = block["type"], block["source"], block.get("title")
    mark = {"_meta": {_KIND: {key: value for key, value in block.items() if key != "source"}}}
    if source["type"] == "url":
        return {"type": "resource_link", "name": title or kind, "uri": source["url"], **mark}
    if source["type"] == "text":
        return _text(f"{title}\n\n{source['data']}" if title else source["data"])
    if kind == "image":
        return {"type": "image", "data": source["data"], "mimeType": source["media_type"]}
    resource = {"uri": "tool:document.pdf", "mimeType": "application/pdf", "blob": source["data"]}
    return {"type": "resource", "resource": resource, **mark}


def carries_attachment(part: object) -> bool:
    """Whether a part stands in for a PDF, or for an attachment by URL."""
    return _KIND in mapping(mapping(part).get("_meta"))


def as_block(part: JsonObject) -> JsonObject:
    """A part of a result as a block of a message, with the attachment in place of a stand-in."""
    if carries_attachment(part):
        if part["type"] == "resource_link":
            source = {"type": "url", "url": part["uri"]}
        else:
            source = _inline(part["resource"]["mimeType"], part["resource"]["blob"])
        return {**part["_meta"][_KIND], "source": source}
    if part["type"] == "image":
        return {"type": "image", "source": _inline(part["mimeType"], part["data"])}
    return _text(part["text"] if part["type"] == "text" else to_json(part).decode())


def _inline(media_type: str, data: str) -> JsonObject:
    return {"type": "base64", "media_type": media_type, "data": data}


def warn_of_attachments(parts: list[Any], tool: str) -> None:
    """For a backend that can pass on only the stand-ins."""
    for part in filter(carries_attachment, parts):
        if part["type"] == "resource_link":
            loss = f"its {part['_meta'][_KIND]['type']} by URL, and the model gets only the link"
        else:
            loss = "a PDF, and at best the model gets a file to open with Read"
        warn(
            f"The tool {tool} returned {loss}. On Claude Code, name Image or Document in the "
            "tool's return annotation. Elsewhere, return text or the bytes of an image."
        )


def warn_of_audio(parts: list[Any], tool: str) -> None:
    if any(mapping(part).get("type") == "audio" for part in parts):
        warn(f"The tool {tool} returned audio, which the model cannot hear. Return a transcript.")
