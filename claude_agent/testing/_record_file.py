"""A recording on disk: JSON Lines, with one entry on each line.

{"recording": 2}                the format's version
{"launch": {...}}               a CLI process starts: its version, and the options that matter
{"host": {...}}, {"cli": {...}} a frame that the program sent, and one that the CLI sent
{"exit": {...}}                 that process has ended; with a code, it did so unasked
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from .._backends.claude.recording import through_the_gate
from .._base.errors import JSONDecodeError, invalid
from .._base.json import JsonObject, dumps, loads, mapping
from .._options.options import Options
from .._options.resolve import servers_of
from .._protocol.hook_requests import GATED_EVENTS
from .._tools.server import SdkMcpServer

VERSION = 2

# Options, and not the launch or the greeting, so that a recording outlives a change of flags.
_COMPARED = (
    "backend", "model", "fallback_model", "system_prompt", "append_system_prompt", "effort",
    "thinking", "max_turns", "tools", "allowed_tools", "disallowed_tools", "permission_mode",
    "agents", "output_format", "include_partial_messages", "max_output_tokens",
)  # fmt: skip


class Entry(NamedTuple):
    kind: str
    body: JsonObject
    line: int = 0


def describe(options: Options) -> JsonObject:
    """What, in resolved options, would have made the session go differently."""
    in_use = set(options._in_use())
    described = {name: getattr(options, name) for name in _COMPARED if name in in_use}
    if options.can_use_tool is not None:
        described["can_use_tool"] = "a function"
    if options.hooks:
        described["hooks"] = {
            event: [matcher.matcher for matcher in matchers for _ in matcher.hooks]
            for event, matchers in options.hooks.items()
        }
    if servers := servers_of(options):
        described["mcp_servers"] = {name: _tools_of(config) for name, config in servers.items()}
    plain: JsonObject = to_jsonable_python(described, exclude_none=True, fallback=dict)
    return plain


def _tools_of(config: Mapping[str, Any]) -> JsonObject:
    server = config.get("instance")
    return {
        tool.name: {"description": tool.description, "schema": tool.input_schema}
        for tool in (server.tools if isinstance(server, SdkMcpServer) else ())
    }


def write(path: Path, entries: Iterable[Entry]) -> None:
    """Replace the file in one step."""
    lines = [dumps({"recording": VERSION}), *(dumps({e.kind: e.body}) for e in entries), ""]
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_text("\n".join(lines), "ascii")
    draft.replace(path)


def read(path: Path) -> list[list[Entry]]:
    """The entries of each process, from `launch` to `exit`. Raises `OptionsValidationError`."""
    try:
        data = path.read_bytes()
    except OSError as error:
        remedy = "make it with transport=Recorder(path)"
        raise invalid("recording", f"cannot read {path}: {error.strerror}; {remedy}") from None
    lines = [(n, _parse(line)) for n, line in enumerate(data.split(b"\n"), 1) if line.strip()]
    version = lines[0][1].get("recording") if lines else None
    if type(version) is not int:
        raise invalid("recording", f"{path} is not a recording")
    if version > VERSION:
        raise invalid(
            "recording", f"{path} is in format {version}; upgrade claude-agent to read it"
        )
    processes: list[list[Entry]] = []
    running = False
    for number, value in lines[1:]:
        kind, body = value.popitem() if len(value) == 1 else ("", None)
        possible = ("host", "cli", "exit") if running else ("launch",)
        if kind not in possible or not isinstance(body, dict):
            raise invalid("recording", f"{path}, line {number}: not an entry; record it again")
        if not running:
            processes.append([])
        processes[-1].append(Entry(kind, body, number))
        running = kind != "exit"
    if running:
        raise invalid("recording", f"{path} is cut short; record it again")
    return processes if version == VERSION else [_from_format_1(each) for each in processes]


def _from_format_1(entries: list[Entry]) -> list[Entry]:
    launch, *rest = entries
    bodies = through_the_gate([entry.body for entry in rest])
    kept = [e._replace(body=b) for e, b in zip(rest, bodies, strict=True) if b is not None]
    return [launch._replace(body=launch.body | {"format": 1}), *kept]


def without_hooks_of_features(recorded: JsonObject, actual: JsonObject) -> JsonObject:
    """In format 1, features had hooks of their own, which were listed after the user's."""
    hooks = dict(mapping(recorded.get("hooks")))
    for event in hooks.keys() & GATED_EVENTS:
        hooks[event] = hooks[event][: len(actual.get("hooks", {}).get(event, ()))]
    users = {
        event: kept for event, kept in hooks.items() if kept or event in actual.get("hooks", ())
    }
    return recorded | {"hooks": users or None}


def _parse(line: bytes) -> JsonObject:
    try:
        value = loads(line)
    except JSONDecodeError:
        return {}
    return value if isinstance(value, dict) else {}
