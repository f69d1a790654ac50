"""What a call of one of Codex's tools means, in the names and fields that guards know."""

from __future__ import annotations

import os
import shlex
from abc import ABC, abstractmethod

from ..._base.json import JsonObject, listing, mapping
from . import own_tools, patches
from .names import Names, as_guards_spell

_SHELLS = ("bash", "sh", "zsh")
_OTHER_NAMES = {
    "list_mcp_resources": "ListMcpResourcesTool",
    "list_mcp_resource_templates": "ListMcpResourcesTool",
    "read_mcp_resource": "ReadMcpResourceTool",
}


class Unreadable(Exception):
    """No guard could judge the call, so it may not run. The text is for the model."""


class Intent(ABC):
    uses: list[tuple[str, JsonObject]]
    """The name and input of each call that the guards are asked about."""

    @abstractmethod
    def change(self, inputs: list[JsonObject]) -> JsonObject:
        """Take the inputs that the guards want, and return Codex's. Raises `Unreadable`."""

    def covers(self, asked: JsonObject) -> bool:
        """Whether what Codex is about to do is still this. A hook of the user's may change it."""
        return False


class Command(Intent):
    def __init__(self, input: JsonObject, folder: str) -> None:
        self._folder = folder
        self.change([input])

    def change(self, inputs: list[JsonObject]) -> JsonObject:
        self._command = inputs[0].get("command")
        if not isinstance(self._command, str):
            raise Unreadable("command must be a string.")
        self.uses = [("Bash", inputs[0])]
        return {"command": self._command}

    def covers(self, asked: JsonObject) -> bool:
        try:
            shell, *_, command = shlex.split(str(asked.get("command")))
        except ValueError:
            return False
        # The model can choose another shell, in whose language the rules would mean nothing.
        is_usual = os.name == "nt" or os.path.basename(shell) in _SHELLS
        return is_usual and (command, asked.get("cwd")) == (self._command, self._folder)


class Patch(Intent):
    def __init__(self, text: str, folder: str, *, is_command: bool) -> None:
        self.is_command = is_command
        """Whether it came as a command. Codex then calls the hook again, for the patch alone."""
        self.folder = folder
        self._take(text)

    def change(self, inputs: list[JsonObject]) -> JsonObject:
        changes, rest = [], list(inputs)
        for change in self._changes:
            before = [input for _, input in change.calls()]
            after, rest = rest[: len(before)], rest[len(before) :]
            try:
                same = after == before
                changes.append(change if same else change.with_input(after[0], self.folder))
            except patches.BadPatch as fault:
                raise Unreadable(f"The patch was not applied: {fault}.") from None
        self._take(patches.write(changes))
        return {"command": patches.as_command(self.text) if self.is_command else self.text}

    def covers(self, asked: JsonObject) -> bool:
        changes = [mapping(change) for change in listing(asked.get("changes"))]
        paths = {change.get("path") for change in changes}
        paths |= {mapping(change.get("kind")).get("move_path") for change in changes}
        return bool(changes) and paths <= {None, *(input["file_path"] for _, input in self.uses)}

    def _take(self, text: str) -> None:
        try:
            self._changes = patches.read(text, self.folder)
        except patches.BadPatch as fault:
            raise Unreadable(f"The patch was not applied: {fault}.") from None
        self.text = text
        self.uses = [call for change in self._changes for call in change.calls()]


class McpCall(Intent):
    def __init__(self, server: str, tool: str, input: JsonObject, folder: str) -> None:
        self.server = server
        self.tool = tool
        self._folder = folder
        self.change([input])

    def change(self, inputs: list[JsonObject]) -> JsonObject:
        self.input = inputs[0]
        if self.server == own_tools.SERVER:
            if fault := own_tools.fault_in(self.tool, self.input):
                raise Unreadable(fault)
            self.input = own_tools.anchored(self.tool, self.input, self._folder)
        self.uses = [(as_guards_spell(self.server, self.tool), self.input)]
        return self.input

    def covers(self, asked: JsonObject) -> bool:
        meta = mapping(asked.get("_meta"))
        what = asked.get("serverName"), meta.get("tool_name"), mapping(meta.get("tool_params"))
        return what == (self.server, self.tool, self.input)


class Other(Intent):
    def __init__(self, name: str, input: JsonObject) -> None:
        self._name = _OTHER_NAMES.get(name, name)
        self.change([input])

    def change(self, inputs: list[JsonObject]) -> JsonObject:
        self.uses = [(self._name, inputs[0])]
        return inputs[0]


def intent_of(name: str, input: JsonObject, folder: str, names: Names) -> Intent:
    """`name` and `input` are as Codex gives them to a hook. Raises `Unreadable`."""
    if name == "apply_patch":
        return Patch(str(input.get("command")), folder, is_command=False)
    if name == "Bash":
        patch = patches.in_command(str(input.get("command")))
        return Command(input, folder) if patch is None else Patch(patch, folder, is_command=True)
    if not name.startswith("mcp__"):
        return Other(name, input)
    if (found := names.find(name)) is None:
        raise Unreadable(
            f"Codex has respelt the name of {name}, so no guard can tell which tool it is. "
            "Its server needs a name that is shorter, or less like another's."
        )
    return McpCall(*found, input, folder)
