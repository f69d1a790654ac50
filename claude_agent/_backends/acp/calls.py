"""Follows the tool calls of a turn, and tells of each as one `tool_use` and one `tool_result`.

An agent describes a call bit by bit, and the protocol has no field for a tool's name. So a call is
announced only once its input is known, and each preset has a subclass that knows where to look.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from ..._base.json import JsonObject, listing, mapping
from ..._protocol.verdicts import ToolUse
from ..common.speaker import Speaker
from . import content

_KINDS = ("read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode")


@dataclass(eq=False)
class Call:
    wire_id: str
    title: str = ""
    """The first that an update gave it."""
    fields: JsonObject = field(default_factory=dict)
    """The latest value of each field."""
    use: ToolUse | None = None
    """Set once it has been announced."""
    permitted: ToolUse | None = None
    """What it was given permission for. An agent may ask twice about one call."""
    outcome: tuple[list[JsonObject], bool] | None = None
    """Its output and whether that is an error, where we know better than the agent."""
    is_over: bool = False

    @property
    def is_pending(self) -> bool:
        return self.fields.get("status") in (None, "pending")

    @property
    def raw_input(self) -> JsonObject:
        return mapping(self.fields.get("rawInput"))

    @property
    def paths(self) -> list[str]:
        return [str(mapping(place).get("path")) for place in listing(self.fields.get("locations"))]

    @property
    def diffs(self) -> list[JsonObject]:
        parts = map(mapping, listing(self.fields.get("content")))
        return [part for part in parts if part.get("type") == "diff"]


class Calls:
    """For an agent of which nothing is known but the protocol."""

    def __init__(self, speaker: Speaker, cwd: str, external_servers: list[str]) -> None:
        self.hosted: set[tuple[str, str]] = set()
        """The server and name of each tool in this process that the agent has been told of."""
        self.cwd = cwd
        self.external_servers = external_servers
        self._speaker = speaker
        self._calls: dict[str, Call] = {}
        self._last_turns: dict[str, Call] = {}

    # What a preset overrides.

    def hosted_tool(self, call: Call) -> tuple[str, str] | None:
        """The tool in this process that the call is for, if it is for one."""
        if call.fields.get("kind", "other") != "other":  # A command can have any title at all.
            return None
        for server, tool in self.hosted:
            if call.title in (f"mcp__{server}__{tool}", f"{server}_{tool}", f"{server}/{tool}"):
                return server, tool
        return None

    def id_of(self, call: Call) -> str:
        return call.wire_id

    def name_and_input(self, call: Call) -> tuple[str, JsonObject]:
        """A rule could grant a call by its name. So a title, which is free text, is never one."""
        kind, given = call.fields.get("kind"), call.raw_input
        if kind == "execute" and isinstance(given.get("command"), str):
            return "Bash", given
        if kind == "read" and len(call.paths) == 1:
            return "Read", given | {"file_path": self.absolute(call.paths[0])}
        if kind == "edit" and len(call.diffs) == 1:
            return self.change_in(call.diffs[0], is_whole=not call.diffs[0].get("oldText"))
        return kind if kind in _KINDS else "other", {"title": call.fields.get("title"), **given}

    def can_be_judged(self, call: Call) -> bool:
        """Whether all that the agent will say of a call's input, before it runs, has come."""
        return True

    def take_request(self, call: Call, described: JsonObject) -> None:
        """Add what a request for permission says of its call."""
        call.title = call.title or str(described.get("title") or "")
        call.fields |= _given(described) | {"status": call.fields.get("status", "pending")}

    def has_failed(self, call: Call) -> bool:
        return call.fields.get("status") == "failed"

    # For those overrides.

    def absolute(self, path: object) -> str:
        return os.path.join(self.cwd, str(path))

    def change_in(self, diff: JsonObject, *, is_whole: bool) -> tuple[str, JsonObject]:
        path = {"file_path": self.absolute(diff.get("path"))}
        if is_whole:
            return "Write", path | {"content": diff.get("newText")}
        return "Edit", path | {"old_string": diff.get("oldText"), "new_string": diff.get("newText")}

    # For the backend.

    @property
    def are_open(self) -> bool:
        return any(not call.is_over for call in self._calls.values())

    def on_update(self, update: JsonObject) -> Call:
        wire_id = str(update.get("toolCallId"))
        call = self._calls.get(wire_id)
        if call is None or update.get("sessionUpdate") == "tool_call":
            call = self._open(wire_id)
        if call.is_over:
            return call
        call.title = call.title or str(update.get("title") or "")
        call.fields |= _given(update)
        if call.fields.get("status") in ("completed", "failed"):
            parts = content.output(listing(call.fields.get("content")))
            self._end(call, parts, is_error=self.has_failed(call))
        elif not call.is_pending and self.hosted_tool(call) is None:
            self.announce(call)
        return call

    def on_request(self, described: JsonObject) -> Call:
        """A request can come late, when its call or even its turn is over."""
        wire_id = str(described.get("toolCallId"))
        call = self._calls.get(wire_id) or self._last_turns.get(wire_id) or self._open(wire_id)
        if not call.is_over:
            self.take_request(call, described)
        return call

    def use_of(self, call: Call) -> ToolUse:
        if tool := self.hosted_tool(call):
            return ToolUse(self.id_of(call), "mcp__{}__{}".format(*tool), call.raw_input)
        return ToolUse(self.id_of(call), *self.name_and_input(call))

    def announce(self, call: Call, use: ToolUse | None = None) -> None:
        if call.use is None:
            call.use = use = use or self.use_of(call)
            self._speaker.end_reply({"id": use.id, "name": use.name, "input": use.input})

    def behind(self, server: str, tool: str, arguments: JsonObject) -> Call | None:
        """The call for which the agent now runs a tool in this process. It does not say which."""
        waiting = [
            call
            for call in self._calls.values()
            if call.use is None and self.hosted_tool(call) == (server, tool)
        ]
        same = [call for call in waiting if call.raw_input == arguments]
        unknown = [call for call in waiting if not call.raw_input]
        return next(iter(same or unknown or waiting), None)

    def end_turn(self) -> None:
        """Give a result to each call that was announced and has none."""
        for call in self._calls.values():
            if call.use is not None and not call.is_over:
                self._end(
                    call, [content.text("The turn ended before the call did.")], is_error=True
                )
            call.is_over = True
        self._last_turns, self._calls = self._calls, {}

    def _open(self, wire_id: str) -> Call:
        """Some models give a later call the id of one that is over."""
        if wire_id not in self._calls or self._calls[wire_id].is_over:
            self._calls[wire_id] = Call(wire_id)
        return self._calls[wire_id]

    def _end(self, call: Call, parts: list[JsonObject], *, is_error: bool) -> None:
        self.announce(call)
        call.is_over = True
        parts, is_error = call.outcome or (parts, is_error)
        self._speaker.tool_result(self.id_of(call), parts, is_error=is_error)


def _given(update: JsonObject) -> JsonObject:
    """In an update, null means that a field is unchanged."""
    return {name: value for name, value in update.items() if value is not None}
