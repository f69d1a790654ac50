"""Makes the paths in a settings file absolute.

The CLI reads a rule such as `Read(/secrets)`, and a sandbox's relative paths, from the folder of
the file that holds them. It is given a copy in another folder, where they would guard nothing.
"""

from __future__ import annotations

import re
from copy import deepcopy
from pathlib import Path

from .._base.json import JsonObject, listing, mapping

_RULE_FROM_FOLDER = re.compile(r"(\w+)\((/(?!/).*)\)", re.DOTALL)
_FILE_TOOLS = ("Read", "Edit")
_AS_TEXT = str.maketrans({"\\": "\\\\", "*": "\\*", "[": "[[]"})
_PATH_LISTS = ("allowRead", "allowWrite", "denyRead", "denyWrite")


def with_absolute_paths(settings: JsonObject, file: Path) -> JsonObject:
    settings, folder = deepcopy(settings), file.resolve().parent
    for behavior in ("allow", "ask", "deny"):
        rules = listing(mapping(settings.get("permissions")).get(behavior))
        rules[:] = [_rule(rule, folder) for rule in rules]
    sandbox = mapping(settings.get("sandbox"))
    for name in _PATH_LISTS:
        paths = listing(mapping(sandbox.get("filesystem")).get(name))
        paths[:] = [_path(path, folder) for path in paths]
    for secret in map(mapping, listing(mapping(sandbox.get("credentials")).get("files"))):
        if "path" in secret:
            secret["path"] = _path(secret["path"], folder)
    return settings


def _rule(rule: object, folder: Path) -> object:
    found = _RULE_FROM_FOLDER.fullmatch(rule) if isinstance(rule, str) else None
    if found is None or found[1] not in _FILE_TOOLS:
        return rule
    # The folder's name is text: first to the pattern, and then to the rule that holds the pattern.
    # A "?" is left as it is, and matches itself among others.
    literal = folder.as_posix().strip("/").translate(_AS_TEXT)
    escaped = re.sub(r"[\\()]", r"\\\g<0>", literal)
    return f"{found[1]}(//{(escaped + found[2]).lstrip('/')})"


def _path(path: object, folder: Path) -> object:
    if not isinstance(path, str) or path.startswith("~"):
        return path
    return path if Path(path).is_absolute() else str(folder / path)
