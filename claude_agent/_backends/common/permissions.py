"""Which calls run unasked and which never do, with the meaning of Claude Code's modes and rules.

It is for a CLI that has no such rules of its own, and forwards each call to be judged here.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from typing import Literal, Self

from ..._base.json import JsonObject
from ..._protocol.setup import Setup
from ..._rules.calls import ShellCall
from ..._rules.matching import grants_tool, names_tool
from ..._rules.names import OUTPUT_TOOL, as_the_cli_spells, name_in, rule_parts
from ..._rules.paths import Site, is_within
from ..._rules.rules import Rules
from ..._rules.words import is_literal
from ..._types.permissions import PermissionRuleValue, PermissionUpdate

TOOLS = ("Bash", "Edit", "Read", "Write")
"""The built-in tools that a rule can narrow, by command or by path."""

Verdict = Literal["allow", "ask", "deny"]

_HARMLESS = ("echo", "false", "pwd", "sleep", "true")
_READERS = ("cat", "head", "ls", "tail", "wc")
_READS_ELSEWHERE = re.compile(r"^--|^-\w*L|(^|/)\.\.(/|$)")


class Permissions:
    narrowed: tuple[str, ...] = TOOLS
    """The tools for which a rule with content counts."""

    def __init__(
        self, mode: str, rules: Mapping[str, Iterable[str]], directories: Iterable[str] = ()
    ) -> None:
        self.mode = mode
        self._rules = {kind: list(rules.get(kind, ())) for kind in ("allow", "ask", "deny")}
        self._directories = list(directories)
        self._compile()

    @classmethod
    def of(cls, setup: Setup) -> Self:
        options = setup.options
        rules = {"allow": [*options.allowed_tools], "ask": [], "deny": [*options.disallowed_tools]}
        for behavior, restored in setup.rules.items():
            rules[behavior] += map(_text_of, restored)
        return cls(options.permission_mode or "default", rules, map(str, options.add_dirs))

    def update(self, update: PermissionUpdate) -> None:
        rules = self._rules[update.behavior] if update.behavior else []
        given = [_text_of(rule) for rule in update.rules or ()]
        folders = update.directories or []
        match update.type:
            case "setMode":
                self.mode = str(update.mode)
            case "addRules":
                rules += given
            case "replaceRules":
                rules[:] = given
            case "removeRules":
                rules[:] = [rule for rule in rules if rule not in given]
            case "addDirectories":
                self._directories += folders
            case "removeDirectories":
                self._directories = [one for one in self._directories if one not in folders]
        self._compile()

    def _compile(self) -> None:
        # In these options a bare name means that tool alone, as it does to Claude Code. To the
        # engine, `Edit` would mean `Write` too. So it is given only the rules that have content.
        self._names: dict[str, list[str]] = {}
        narrow: dict[str, list[str]] = {}
        for kind, rules in self._rules.items():
            bare = [rule for rule in rules if rule_parts(rule)[1] is None]
            self._names[kind] = [as_the_cli_spells(name_in(rule)) for rule in bare]
            narrow[kind] = [
                rule for rule in rules if rule not in bare and name_in(rule) in self.narrowed
            ]
        self._guards = Rules(ask=narrow["ask"], deny=narrow["deny"])
        self._grants = Rules(allow=narrow["allow"])

    def offers(self, tool: str) -> bool:
        return tool == OUTPUT_TOOL or not names_tool(self._names["deny"], tool)

    def judge(self, call: JsonObject) -> Verdict:
        """`hooked`, in the call, is what the hooks have decided, if anything."""
        tool, hooked = call["tool_name"], call.get("hooked")
        if tool == OUTPUT_TOOL:
            return "allow"
        objections = self._objections(call)
        if "deny" in objections:
            return "deny"
        if hooked != "ask" and "ask" not in objections:
            if hooked == "allow" or self.mode == "bypassPermissions":
                return "allow"
            if all(self._allows(call, input, "doubt" in objections) for input in _inputs(call)):
                return "allow"
        return "deny" if self.mode == "dontAsk" else "ask"

    def forbids(self, call: JsonObject) -> bool:
        return "deny" in self._objections(call)

    def _objections(self, call: JsonObject) -> set[str]:
        tool = call["tool_name"]
        found = {kind for kind in ("deny", "ask") if names_tool(self._names[kind], tool)}
        for input in _inputs(call):
            ruling = self._guards.judge(tool, input, root=call["cwd"], home=call["home"])
            if ruling.decision or not ruling.understood:
                found.add(ruling.decision or "doubt")
        return found - {"deny"} if tool == OUTPUT_TOOL else found

    def _allows(self, call: JsonObject, input: JsonObject, in_doubt: bool) -> bool:
        tool, site = call["tool_name"], Site(call["cwd"], None, call["home"])
        edits = tool in ("Edit", "Write")
        if edits and site.protected_names(site.place(input["file_path"], site.root)):
            return False
        if grants_tool(self._names["allow"], tool):
            return True
        if in_doubt or tool not in TOOLS:
            return False
        if tool == "Bash":
            return self._allows_line(input["command"], site)
        return self._allows_file(tool, input["file_path"], site)

    def _allows_file(self, tool: str, path: str, site: Site) -> bool:
        ruling = self._grants.judge(tool, {"file_path": path}, root=site.root, home=site.home)
        if ruling.decision == "allow":
            return True
        if not ruling.understood or (tool != "Read" and self.mode != "acceptEdits"):
            return False
        folders = (site.place(folder, site.root).real for folder in [".", *self._directories])
        return any(is_within(folder, site.place(path, site.root).real) for folder in folders)

    def _allows_line(self, text: str, site: Site) -> bool:
        call = ShellCall(text, site)
        # After a `cd`, a path is no longer the one that would be checked here.
        moves = any(command.folders != {""} for command in call.line.commands)

        def may_read(word: str) -> bool:
            if moves or _READS_ELSEWHERE.search(word):
                return False
            return "Read" in self._names["allow"] or self._allows_file("Read", word, site)

        def is_harmless(words: list[str]) -> bool:
            if not all(is_literal(word) and not word.startswith("~") for word in words):
                return False
            name, *arguments = words
            return name in _HARMLESS or (name in _READERS and all(map(may_read, [".", *arguments])))

        return self._grants.allow_line("Bash", call, is_harmless).decision == "allow"


def _inputs(call: JsonObject) -> list[JsonObject]:
    """Under `spawn`, a CLI may see links that we cannot. So it may say where a file leads."""
    input, real = call["input"], call.get("real")
    if real is None or real == os.path.realpath(input["file_path"]):
        return [input]
    return [input, input | {"file_path": real}]


def _text_of(rule: PermissionRuleValue) -> str:
    return f"{rule.tool_name}({rule.rule_content})" if rule.rule_content else rule.tool_name
