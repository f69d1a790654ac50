"""JSON in and out. Whatever `loads` returns can be printed and dumped again."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json

from .errors import JSONDecodeError, invalid
from .text import read_text

JsonObject = dict[str, Any]

# An escaped backslash and a whole pair are matched too, so that they are stepped over.
_SURROGATE_ESCAPE = re.compile(
    r"(\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w)|\\u[dD][89a-fA-F][0-9a-fA-F]{2}"
)
# These are compiled only when there is a fault to describe.
_SECRETS_MAY_FOLLOW = (
    r"(?i)key|token|secret|passw|pwd|auth(?!ors?\b)|bearer|credential|cookie|header|dsn"
    r"|(?<![\w.])(env|args|command)\W?\s*:"
)
_NAME_OR_WORD = r"""(?P<name>(?:^|[{,])\s*["'][\w$.-]{1,40}["']\s*:)|[^\s"'{}\[\],:]+"""
_LOOKS_SECRET = r"""(?<=://)[^\s"']+|(?<![\w+=-])(?=[\w+=-]*\d)[\w+=-]{16,}"""
_LITERALS = ("true", "false", "null", "none", "//")
_SHOWN = 60
"""How many characters of a line are shown on each side of a fault."""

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
        line, reason, quotation = fault_in(error)
        raise invalid(option, f"{path}, line {line}: {reason}{quotation}") from None
    except RecursionError:
        raise invalid(option, f"{path}: it is nested too deeply") from None
    except ValueError as error:
        raise invalid(option, f"{path}: {error}") from None
    if not isinstance(value, dict):
        raise invalid(option, f"{path}, line 1: the file must hold a JSON object")
    return value


class Fault(NamedTuple):
    line: int
    reason: str
    quotation: str
    """The line's text without what may be a secret, indented on a new line, to end a message."""


def fault_in(error: json.JSONDecodeError) -> Fault:
    text, at, reason = error.doc, error.pos, error.msg.removesuffix(" at").removesuffix(" starting")
    # For these two, the parser points past the line that has to be changed.
    before = text[:at].rstrip()
    if before.endswith(",") and text[at : at + 1] in ("}", "]"):
        at, reason = len(before) - 1, "JSON allows no comma after the last item"
    elif at >= len(text.rstrip()):
        at = len(before)
    start = text.rfind("\n", 0, at) + 1
    line = text[start:].partition("\n")[0]

    # Broken JSON has no structure to tell where a block such as `env` ends. So from the first word
    # that suggests a secret, wherever in the file that is, only names and punctuation are shown.
    hint = re.search(_SECRETS_MAY_FOLLOW, text[: start + len(line)])
    hidden_from = hint.start() - start if hint else len(line)
    shown = _masked(line, hidden_from).rstrip()
    column = len(_masked(line[: at - start], hidden_from))
    left, right = max(0, column - _SHOWN), column + _SHOWN
    excerpt = ("..." if left else "") + shown[left:right].strip() + ("..." if shown[right:] else "")
    excerpt = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in excerpt)
    return Fault(text.count("\n", 0, start) + 1, reason, f"\n    {excerpt}".rstrip())


def _masked(line: str, hidden_from: int) -> str:
    def mask(match: re.Match[str]) -> str:
        is_safe = match["name"] or match.end() <= hidden_from or match[0].lower() in _LITERALS
        return match[0] if is_safe else "***"

    # Addresses go first, and keep their length so that `hidden_from` still holds.
    line = re.sub(_LOOKS_SECRET, lambda match: "\0" * len(match[0]), line)
    return re.sub("\0+", "***", re.sub(_NAME_OR_WORD, mask, line))


def mapping(value: object) -> JsonObject:
    """A part of a frame that should be an object. Anything else reads as an empty one."""
    return value if isinstance(value, dict) else {}


def listing(value: object) -> list[object]:
    """A part of a frame that should be a list. Anything else reads as an empty one."""
    return value if isinstance(value, list) else []


def text_or_none(value: object) -> str | None:
    return value if isinstance(value, str) else None
