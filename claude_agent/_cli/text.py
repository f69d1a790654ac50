"""Text from anywhere, made fit to show: it can move no cursor and reorder no line."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .._base.text import printable

# Control characters but for tab and newline, and the ones that override the direction of text.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SUBJECTS = ("command", "pattern", "file_path", "path", "url", "query", "description", "skill")


def inert(text: str) -> str:
    """Spell out each character that a terminal would obey, such as `\\x1b`."""
    text = printable(text).replace("\r\n", "\n")
    return _ACTIVE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return " ".join(inert(text).split())


def pretty(value: object) -> str:
    """Text as it is, and anything else as indented JSON."""
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def subject(arguments: Mapping[str, Any], cwd: str | None) -> str:
    """What a tool call is about, on one line. A path below `cwd` is made relative."""
    for name in _SUBJECTS:
        if isinstance(arguments.get(name), str):
            return one_line(arguments[name].removeprefix(os.path.join(cwd or "", "")))
    return one_line(json.dumps(arguments, ensure_ascii=False)) if arguments else ""


def without_hook_label(error: str) -> str:
    """Claude Code calls a policy's denial a hook's error, though the user may have no hook."""
    return re.sub(r"\APreToolUse:\S+ hook error: ", "", error)


def denied(tools: Iterable[str]) -> str:
    remedy = "--allow approves a call beforehand, unless a rule denies it."
    return f"  Denied: {', '.join(sorted(set(tools)))}. {remedy}"


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 else f"${amount:.4f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def short_id(session_id: str) -> str:
    """Enough of an id to tell it from others. A version 7 UUID begins with the time."""
    is_version_7 = session_id[13:15] == "-7"
    return session_id[:13] if is_version_7 else session_id[:8]
