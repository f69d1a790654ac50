"""JSON in and out. Whatever `loads` returns can be printed and dumped again."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from .errors import JSONDecodeError, invalid
from .text import read_text

JsonObject = dict[str, Any]

# An escaped backslash and a whole pair are matched too, so that they are stepped over.
_SURROGATE_ESCAPE = re.compile(
    r"(\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w)|\\u[dD][89a-fA-F][0-9a-fA-F]{2}"
)
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode


def loads(data: bytes) -> Any:
    """Parse JSON, passing over a BOM and reading broken characters as U+FFFD.

    Raises `JSONDecodeError`.
    """
    try:
        return from_json(data, cache_strings="keys")
    except ValueError:
        text = data.decode("utf-8-sig", "replace")
    try:
        return json.loads(_SURROGATE_ESCAPE.sub(lambda match: match[1] or "\ufffd", text))
    except RecursionError:
        raise JSONDecodeError("The JSON is nested too deeply.") from None
    except ValueError as error:
        raise JSONDecodeError(str(error)) from None


def dumps(value: object) -> str:
    """Write one line of ASCII. Raises `TypeError` or `ValueError` for what JSON cannot hold."""
    try:
        return _encode(value)
    except RecursionError:
        raise ValueError("The value contains itself, or is nested too deeply.") from None


def read_object(
    path: Path, option: str, build: Callable[[list[tuple[str, Any]]], JsonObject] | None = None
) -> JsonObject:
    """Read a file that holds one JSON object, however an editor saved it.

    `build` makes each object of its pairs. Raises `OptionsValidationError`, naming `option`, the
    file and the line.
    """
    text = read_text(path, option)
    try:
        value = json.loads(text, object_pairs_hook=build) if text.strip() else {}
    except json.JSONDecodeError as error:
        raise invalid(option, f"{path}, line {error.lineno}: {error.msg}") from None
    except (RecursionError, ValueError) as error:
        raise invalid(option, f"{path}: {error}") from None
    if not isinstance(value, dict):
        raise invalid(option, f"{path}, line 1: the file must hold a JSON object")
    return value


def mapping(value: object) -> JsonObject:
    """A part of a frame that should be an object. Anything else reads as an empty one."""
    return value if isinstance(value, dict) else {}


def listing(value: object) -> list[object]:
    """A part of a frame that should be a list. Anything else reads as an empty one."""
    return value if isinstance(value, list) else []


def text_or_none(value: object) -> str | None:
    return value if isinstance(value, str) else None
