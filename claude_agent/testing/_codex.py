"""Restates a scripted call for Codex, which runs commands and applies patches."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .._base.json import JsonObject
from ._codex_tools import Offered, tools_in
from ._request import ModelRequest
from ._script import ToolCall

_WAIT_MS = 30_000
"""The longest that Codex waits for a command before it tells the model that it still runs."""


@dataclass(frozen=True, kw_only=True)
class CustomCall(ToolCall):
    """A call of a tool that takes text, and no JSON."""

    text: str


@dataclass(frozen=True, kw_only=True)
class GroupedCall(ToolCall):
    """A call of a tool in a namespace."""

    namespace: str


def restated(call: ToolCall, request: ModelRequest) -> ToolCall:
    """The call as this request's model would make it. A custom tool's text is its `input` field."""
    from .._backends.codex import patches

    tools = tools_in(request.body)
    name, input = call.name, dict(call.input)
    if name in ("Write", "Edit") and all(isinstance(value, str) for value in input.values()):
        name, input = "apply_patch", {"input": _patch(call, request)}
        if name not in tools:
            name, input = "Bash", {"command": patches.as_command(input["input"])}
    if name == "Bash":
        name, input = "exec_command", {"cmd": input.get("command"), "yield_time_ms": _WAIT_MS}
    name = re.sub(r"\W", "_", name)
    tool = tools.get(ToolCall(name)._name(list(tools)), Offered("function", name))
    if tool.kind == "script":
        return CustomCall("exec", id=call.id, text=_script(tool.name, input))
    if tool.kind == "custom":
        return CustomCall(tool.name, id=call.id, text=str(input.get("input")))
    if tool.namespace is not None:
        return GroupedCall(tool.name, input, id=call.id, namespace=tool.namespace)
    return ToolCall(tool.name, input, id=call.id)


def _script(name: str, input: JsonObject) -> str:
    argument = json.dumps(input["input"] if name == "apply_patch" else input)
    return f"""
const result = await tools.{name}({argument});
for (const part of result.content ?? [{{ text: result.output ?? result }}])
  part.type === "image" ? image(part) : text(part.text);
"""


def _patch(call: ToolCall, request: ModelRequest) -> str:
    from .._backends.codex import patches

    path = str(call.input.get("file_path"))
    if call.name == "Write":
        return patches.write([patches.adding(path, str(call.input.get("content")))])
    old, new = (str(call.input.get(field)) for field in ("old_string", "new_string"))
    # A patch replaces whole lines, so the rest of the first and the last line is looked up.
    folders = re.findall(r"<cwd>(.*?)</cwd>", json.dumps(request.body, ensure_ascii=False))
    with suppress(OSError, ValueError):
        before, after = Path(*folders[-1:], path).read_text("utf-8").split(old, 1)
        start = before.rpartition("\n")[2]
        end = "" if old.endswith("\n") else after.partition("\n")[0]
        old, new = start + old + end, start + new + end
    change = patches.replacing(path, old.removesuffix("\n"), new.removesuffix("\n"))
    return patches.write([change])
