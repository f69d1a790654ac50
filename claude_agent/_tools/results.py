"""Whatever a tool returns, as an MCP result."""

from __future__ import annotations

import json
from functools import partial
from typing import Any

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, to_json, to_jsonable_python

from .._base.json import JsonObject
from .._base.text import printable
from .._types.prompts import Image

_CONTENT_TYPES = ("text", "image", "audio", "resource", "resource_link")
_RESULT_KEYS = {"content", "isError", "is_error", "structuredContent", "_meta", "resultType"}


def failure(text: str) -> JsonObject:
    return {"content": [_content(text)], "isError": True}


def to_result(value: object) -> JsonObject:
    if _is_from_mcp(value):
        value = _plain(value)
        if value.get("type") in _CONTENT_TYPES:
            return {"content": [value]}
    if isinstance(value, dict) and _is_result(value):
        result: JsonObject = _plain(value)
        if result.pop("is_error", False):
            result["isError"] = True
        return result
    if isinstance(value, list | tuple) and any(
        isinstance(part, Image) or _is_from_mcp(part) for part in value
    ):
        return {"content": [_content(part) for part in value]}
    return {"content": [_content(value)]}


def _is_result(value: dict[Any, Any]) -> bool:
    """Whether a dict is an MCP result, and not data that happens to have a `content` key."""
    content = value.get("content")
    return (
        value.keys() <= _RESULT_KEYS
        and isinstance(content, list)
        and all(isinstance(part, dict) and part.get("type") in _CONTENT_TYPES for part in content)
    )


def _is_from_mcp(value: object) -> bool:
    return isinstance(value, BaseModel) and type(value).__module__.startswith(("mcp.", "mcp_types"))


def _plain(value: object) -> Any:
    return to_jsonable_python(value, by_alias=True, exclude_none=True, inf_nan_mode="null")


def _content(value: object) -> JsonObject:
    if isinstance(value, str):
        return {"type": "text", "text": printable(value)}
    if isinstance(value, Image):
        source = value._block["source"]
        if "url" in source:
            return {"type": "resource_link", "name": "image", "uri": source["url"]}
        return {"type": "image", "data": source["data"], "mimeType": source["media_type"]}
    if _is_from_mcp(value):
        return dict(_plain(value))
    return {"type": "text", "text": _as_json(value)}


def _as_json(value: object) -> str:
    try:
        return to_json(value, inf_nan_mode="null").decode()
    except PydanticSerializationError:  # It takes no lone surrogate, as in a file's name.
        plain = partial(to_jsonable_python, inf_nan_mode="null")
        text = json.dumps(value, default=plain, ensure_ascii=False, separators=(",", ":"))
        return printable(text)
