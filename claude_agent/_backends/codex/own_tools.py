"""The tools that Codex lacks, which the backend serves under Claude Code's names and fields.

They reach files through Codex, so they work wherever `Options.spawn` has put it.
"""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Iterator

from ..._base.json import JsonObject
from ..._options.environment import home_of
from ..._rules.names import OUTPUT_TOOL
from ..common.searches import SEARCHES
from . import skills
from .content import text
from .rpc import Refused, Steps
from .thread import Thread

SERVER = "agent"
"""The model sees `Read` as `mcp__agent__Read`."""

_MOST_LINES = 2000
_LONGEST_OUTPUT = 200_000
_SEARCH_MS = 60_000
_IMAGES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}
_MODES = {"files_with_matches": "--files-with-matches", "content": "-n", "count": "--count"}
_TYPES = {"string": str, "integer": int, "boolean": bool}

_FOLDER = {"type": "string", "description": "Where to search. By default, the working directory"}
# The description of each tool, and its fields. The first field is required.
_TOOLS: dict[str, tuple[str, JsonObject]] = {
    "Read": (
        "Read a text file or an image. Use offset and limit to go through a long file.",
        {
            "file_path": {"type": "string", "description": "The path of the file"},
            "offset": {"type": "integer", "description": "The first line, from 1"},
            "limit": {"type": "integer", "description": "How many lines"},
        },
    ),
    "Skill": (
        "Load a skill's instructions when it fits the task. The skills:",
        {
            "skill": {"type": "string", "description": "Its name"},
            "args": {"type": "string", "description": "What it is to work on"},
        },
    ),
    "Glob": (
        "List the files whose paths match a pattern.",
        {"pattern": {"type": "string", "description": "Such as **/*.py"}, "path": _FOLDER},
    ),
    "Grep": (
        "Search the text of files for a regular expression.",
        {
            "pattern": {"type": "string", "description": "In ripgrep's syntax"},
            "path": _FOLDER,
            "glob": {"type": "string", "description": "Search only such files as *.py"},
            "output_mode": {"type": "string", "enum": list(_MODES)},
            "-i": {"type": "boolean", "description": "Ignore case"},
        },
    ),
}


def listed(thread: Thread) -> Iterator[JsonObject]:
    output_schema = thread.options.output_format
    for name, (description, fields) in _TOOLS.items():
        if name in thread.offered:
            if name == "Skill":
                description += skills.described(thread.skills)
            schema = {"type": "object", "properties": fields, "required": [next(iter(fields))]}
            tool = {"name": name, "description": description, "inputSchema": schema}
            yield tool | {"annotations": {"readOnlyHint": True}}
    if output_schema is not None:
        about = output_schema.get("description", "")
        description = f"Call this once, at the end, to give your answer. {about}".strip()
        yield {"name": OUTPUT_TOOL, "description": description, "inputSchema": output_schema}


def anchored(name: str, input: JsonObject, folder: str) -> JsonObject:
    """The input with its path made absolute, so that a guard sees the file that is meant."""
    if name != "Read" and name not in SEARCHES:
        return input
    field = "file_path" if name == "Read" else "path"
    return input | {field: os.path.normpath(os.path.join(folder, input.get(field) or "."))}


def fault_in(name: str, input: JsonObject) -> str | None:
    """Codex checks no input against its schema."""
    fields = _TOOLS[name][1] if name in _TOOLS else {}
    for index, (field, schema) in enumerate(fields.items()):
        value = input.get(field)
        if value is None and index > 0:
            continue
        if not isinstance(value, _TYPES[schema["type"]]):
            return f"{field} must be of the type {schema['type']}."
        if value not in schema.get("enum", [value]):
            return f"{field} must be one of {', '.join(schema['enum'])}."
    return None


def run(thread: Thread, name: str, input: JsonObject) -> Steps[JsonObject]:
    """Returns an MCP result."""
    try:
        if name == "Read":
            return {"content": [(yield from _read(input))]}
        if name == "Skill":
            return {"content": [text((yield from skills.load(thread.skills, input)))]}
        return {"content": [(yield from _search(thread, name, input))]}
    except Refused as refusal:
        return {"content": [text(str(refusal))], "isError": True}


def _read(input: JsonObject) -> Steps[JsonObject]:
    path = input["file_path"]
    encoded = (yield "fs/readFile", {"path": path})["dataBase64"]
    if media_type := _IMAGES.get(os.path.splitext(path)[1].lower()):
        return {"type": "image", "data": encoded, "mimeType": media_type}
    lines = base64.b64decode(encoded).decode(errors="replace").splitlines(keepends=True)
    start = max(input.get("offset") or 1, 1) - 1
    end = start + max(input.get("limit") or _MOST_LINES, 1)
    more = f"\n[The file has {len(lines)} lines. Go on with offset={end + 1}.]"
    shown = "".join(lines[start:end])[:_LONGEST_OUTPUT] + (more if end < len(lines) else "")
    return text(shown or "There is no text here.")


def _search(thread: Thread, name: str, input: JsonObject) -> Steps[JsonObject]:
    """Codex puts its own ripgrep first on PATH."""
    command = ["rg", "--no-config", "--hidden", "--sort=path", "--null"]
    place, folder = input["path"], thread.cwd
    mode = input.get("output_mode") or "files_with_matches"
    if name == "Glob":  # ripgrep matches a pattern from the folder that it runs in.
        command, folder = [*command, "--files", f"--glob={input['pattern']}"], place
    else:
        command += [_MODES[mode], "--with-filename", f"--regexp={input['pattern']}"]
        if input.get("-i"):
            command.append("--ignore-case")
        if input.get("glob"):
            command.append(f"--glob={input['glob']}")
    params = {
        "command": [*command, "--glob=!.git", "--", place],
        "cwd": folder,
        "sandboxPolicy": {"type": "dangerFullAccess"},
        "timeoutMs": _SEARCH_MS,
        "outputBytesCap": _LONGEST_OUTPUT,
    }
    done = yield "command/exec", params
    if done["exitCode"] not in (0, 1) and not done["stdout"]:  # 1 means that nothing was found.
        raise Refused(done["stderr"] or "The search failed.")
    has_lines = name == "Grep" and mode != "files_with_matches"
    found = re.findall(r"([^\0]+)\0(.*)\n" if has_lines else r"([^\0]+)\0()", done["stdout"])
    lines = [
        f"{path}:{line}" if has_lines else path for path, line in _readable(thread, name, found)
    ]
    if len(found) > _MOST_LINES or len(done["stdout"].encode()) >= _LONGEST_OUTPUT:
        lines.append("[There is more. Narrow the search.]")
    return text("\n".join(lines) or "Nothing was found.")


def _readable(thread: Thread, name: str, found: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """What a search has found, less the files that a rule keeps from the model."""
    found = found[:_MOST_LINES]
    paths = list({path for path, _ in found})
    search = {"tool_name": name, "cwd": thread.cwd, "home": str(home_of(thread.options))}
    guarded = thread.permissions.guarded(search | {"places": [[path] for path in paths]})
    hidden = {path for path, is_guarded in zip(paths, guarded, strict=True) if is_guarded}
    return [(path, line) for path, line in found if path not in hidden]
