"""Reads settings, and refuses the slips by which they would lose a guard without a word."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._base.errors import invalid
from .._base.json import JsonObject, read_object

GUARD_KEYS = ("permissions", "hooks", "sandbox", "deny", "ask")
"""The keys that hold guards: three at the top, and two within `permissions`."""


def read_settings(path: Path, option: str) -> JsonObject:
    """Raises `OptionsValidationError`, naming `option` and the file."""
    settings = read_object(path, option, keep_every_guard)
    if slip := misspelt_guard(settings):
        raise invalid(option, f"{path}: {slip}")
    return settings


def keep_every_guard(pairs: list[tuple[str, Any]]) -> JsonObject:
    """For the JSON parser, which would keep only the last of two values with the same key."""
    found: JsonObject = {}
    for key, value in pairs:
        if found.get(key, value) != value and (key in GUARD_KEYS or key == "PreToolUse"):
            raise ValueError(f"{key!r} is given twice, so the first would be lost; merge the two")
        found[key] = value
    return found


def misspelt_guard(settings: Mapping[str, Any]) -> str | None:
    """Say what is wrong if a key is nearly, but not quite, one that holds guards."""
    import difflib

    permissions = settings.get("permissions")
    inner = permissions if isinstance(permissions, Mapping) else {}
    for keys, known in ((settings, GUARD_KEYS[:3]), (inner, GUARD_KEYS[3:])):
        for key in keys:
            close = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.75)
            if close and key not in known and abs(len(key) - len(close[0])) <= 2:
                return f"the CLI ignores {key!r}; did you mean {close[0]!r}?"
    if misplaced := settings.keys() & GUARD_KEYS[3:]:
        return f"the CLI ignores {min(misplaced)!r} here; put it within 'permissions'"
    return None
