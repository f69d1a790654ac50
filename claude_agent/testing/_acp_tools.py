"""Restates a scripted call for opencode or Gemini CLI, which have their own names for the tools."""

from __future__ import annotations

from dataclasses import replace

from .._backends.acp.names import GEMINI, OPENCODE, Names
from .._rules.names import LOCAL_SERVER, as_the_cli_spells
from ._request import ModelRequest
from ._script import ToolCall

_BY_USER_AGENT = {"opencode": OPENCODE, "GeminiCLI": GEMINI}


def restated(call: ToolCall, request: ModelRequest) -> ToolCall:
    """The call as the CLI behind this request takes it. One in that CLI's own words is kept."""
    names = _names_behind(request)
    if names is None or call.name in request.tools:
        return call
    if tool := names.built_in.get(call.name):
        input = {tool.fields.get(field, field): value for field, value in call.input.items()}
        return replace(call, name=tool.name, input={**tool.required, **input})
    if call.name.startswith("mcp__"):
        server, _, name = call.name.removeprefix("mcp__").partition("__")
        wanted = names.of_mcp_tool(server, name)  # Gemini CLI keeps the dots in a name.
        same = (name for name in request.tools if as_the_cli_spells(name) == wanted)
        return replace(call, name=next(same, wanted))
    local = names.of_mcp_tool(LOCAL_SERVER, call.name)
    served = (name for name in request.tools if name.endswith(f"_{call.name}"))
    return replace(call, name=local if local in request.tools else next(served, call.name))


def _names_behind(request: ModelRequest) -> Names | None:
    agent = request.headers.get("user-agent", "")
    return next((names for word, names in _BY_USER_AGENT.items() if word in agent), None)
