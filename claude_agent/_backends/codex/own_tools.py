"""The tools that Codex lacks, which the backend serves under Claude Code's names and fields.

They reach files through Codex, so they work wherever `Options.spawn` has put it.
"""

from __future__ import annotations

import base64
import io
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from ..._base.json import JsonObject
from ..._options.environment import home_of
from ..._rules.names import OUTPUT_TOOL
from ..common.searches import SEARCHES
from . import files, skills
from .content import text
from .rpc import Refused, Steps
from .thread import Thread

SERVER = "agent"
"""The model sees `Read` as `mcp__agent__Read`."""

_MOST_LINES = 2000
_PAGE_BYTES = 32_000
"""In code mode, Codex cuts the middle out of an output of over 40,000 bytes."""
_MOST_TOKENS = 50_000
_LARGEST_FILE = 20_000_000
_MOST_SEARCH_BYTES = 200_000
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


def output_limits() -> dict[str, int]:
    """How many tokens each tool's output may have."""
    return dict.fromkeys(_TOOLS, _MOST_TOKENS)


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
            return {"content": [(yield from _read(thread, input))]}
        if name == "Skill":
            instructions = yield from skills.load(thread.options, thread.skills, input)
            return {"content": [text(instructions)]}
        return {"content": [(yield from _search(thread, name, input))]}
    except Refused as refusal:
        return {"content": [text(str(refusal))], "isError": True}


def _read(thread: Thread, input: JsonObject) -> Steps[JsonObject]:
    path = input["file_path"]
    data = yield from files.read(thread.options, path, _LARGEST_FILE)
    if media_type := _IMAGES.get(os.path.splitext(path)[1].lower()):
        return {"type": "image", "data": base64.b64encode(data).decode(), "mimeType": media_type}
    if b"\0" in data:
        raise Refused(f"{path} is a binary file. Only UTF-8 text and images can be read.")
    start = max(input.get("offset") or 1, 1) - 1
    count = min(max(input.get("limit") or _MOST_LINES, 1), _MOST_LINES)
    wanted = islice(io.BytesIO(data), min(start, len(data)), None)
    shown = _page(line.decode(errors="replace") for line in islice(wanted, count))
    end, total = start + len(shown), data.count(b"\n") + (data[-1:] not in (b"", b"\n"))
    if end < total:
        shown.append(f"\n[The file has {total} lines. Go on with offset={end + 1}.]")
    return text("".join(shown) or "There is no text here.")


def _page(lines: Iterable[str]) -> list[str]:
    """As many of the first lines as the model can be given at once, and at least a part of one."""
    page: list[str] = []
    room = _PAGE_BYTES
    for line in lines:
        encoded = line.encode()
        if len(encoded) > room:
            return page or [encoded[:room].decode(errors="ignore") + "[The line is cut here.]\n"]
        page.append(line)
        room -= len(encoded)
    return page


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
        "outputBytesCap": _MOST_SEARCH_BYTES,
    }
    done = yield "command/exec", params
    if done["exitCode"] not in (0, 1) and not done["stdout"]:  # 1 means that nothing was found.
        raise Refused(done["stderr"] or "The search failed.")
    has_lines = name == "Grep" and mode != "files_with_matches"
    found = re.findall(r"([^\0]+)\0(.*)\n" if has_lines else r"([^\0]+)\0()", done["stdout"])
    lines = [
        f"{path}:{line}" if has_lines else path for path, line in _readable(thread, name, found)
    ]
    shown = _page(f"{line}\n" for line in lines)
    is_cut = len(found) > _MOST_LINES or len(done["stdout"].encode()) >= _MOST_SEARCH_BYTES
    if is_cut or len(shown) < len(lines):
        shown.append("[There is more. Narrow the search.]")
    return text("".join(shown).removesuffix("\n") or "Nothing was found.")


def _readable(thread: Thread, name: str, found: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """What a search has found, less the files that a rule keeps from the model."""
    found = found[:_MOST_LINES]
    paths = list({path for path, _ in found})
    search = {"tool_name": name, "cwd": thread.cwd, "home": str(home_of(thread.options))}
    guarded = thread.permissions.guarded(search | {"places": [[path] for path in paths]})
    hidden = {path for path, is_guarded in zip(paths, guarded, strict=True) if is_guarded}
    return [(path, line) for path, line in found if path not in hidden]
