"""The rules of one kind, allow or ask or deny, sorted by what they are about."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import urlsplit

from .._base.json import JsonObject
from .commands import CommandPattern
from .matching import Match, grants_tool, names_tool, other_names
from .names import case_slip, rule_parts, well_formed
from .paths import PathPattern

READERS = ("Read", "Glob", "Grep")
EDITORS = ("Edit", "Write", "NotebookEdit")
SHELLS = ("Bash", "Monitor")
_FAMILY = {tool: family[0] for family in (READERS, EDITORS, SHELLS) for tool in family}
"""A rule for the first tool of a family is about the others too."""
_NAMED_BY = {"Agent": "subagent_type", "Task": "subagent_type", "Skill": "skill"}
_HOST = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*|[0-9a-f:]+")


class CommandRule(NamedTuple):
    text: str
    tool: str
    pattern: CommandPattern


class PathRule(NamedTuple):
    text: str
    tool: str
    pattern: PathPattern
    is_bare: bool = False
    """Whether it stands for a rule with no content, such as `Edit`, in a shell's line."""

    def guards(self, *, writes: bool) -> bool:
        """What may not be read may not be edited either, since an edit shows the file."""
        if self.tool in EDITORS:
            return writes
        return not writes or not (self.is_bare or self.pattern.is_negated)

    def grants(self, tool: str) -> bool:
        return self.tool in (tool, _FAMILY[tool])


class RuleList:
    def __init__(self, rules: Sequence[str], *, allows: bool) -> None:
        if isinstance(rules, str):
            raise ValueError(f"rules come in a list; write [{rules!r}]")
        self._allows = allows
        self._tools: dict[str, str] = {}
        """The text of each rule that is about a whole tool, by the name in it."""
        self._values: list[tuple[str, str, str]] = []
        self._by_program: dict[str, list[CommandRule]] = {}
        self._for_any_program: list[CommandRule] = []
        self.commands: list[CommandRule] = []
        self.paths: list[PathRule] = []
        self.has_powershell = False
        for text, spelt in zip(rules, well_formed(rules), strict=True):
            try:
                self._add(text, *rule_parts(spelt))
            except ValueError as error:
                raise ValueError(f"{text!r} cannot be used as a rule: {error}") from None

    def _add(self, text: str, tool: str, content: str | None) -> None:
        if content is None:
            self._tools[tool] = text
            if tool in ("Read", "Edit"):
                self.paths.append(PathRule(text, tool, PathPattern("//**"), is_bare=True))
        elif tool in SHELLS:
            rule = CommandRule(text, tool, CommandPattern(content))
            self.commands.append(rule)
            if "*" in rule.pattern.program or rule.pattern.spans_commands:
                self._for_any_program.append(rule)
            else:
                self._by_program.setdefault(rule.pattern.program, []).append(rule)
        elif tool in _FAMILY:
            self.paths.append(PathRule(text, tool, PathPattern(content)))
        elif tool == "PowerShell":
            if self._allows:
                raise ValueError("PowerShell's commands are never understood, so it allows nothing")
            self.has_powershell = True
        elif tool == "WebFetch":
            if not re.fullmatch(r"domain:[\w*.-]+", content, re.ASCII):
                raise ValueError("write it as WebFetch(domain:example.com)")
            self._values.append((text, tool, content.removeprefix("domain:").lower().rstrip(".")))
        elif tool in _NAMED_BY:
            self._values.append((text, tool, content.strip().removeprefix("/")))
        else:
            raise ValueError(case_slip(tool) or f"a rule can only name {tool} as a whole")

    def for_tool(self, tool: str) -> str | None:
        """The rule that is about every call of a tool, if there is one."""
        names = grants_tool if self._allows else names_tool
        if not self._tools or not names(self._tools, tool):
            return self._tools.get(_FAMILY.get(tool, ""))
        return next(text for name, text in self._tools.items() if names([name], tool))

    def for_program(self, program: str) -> list[CommandRule]:
        return self._by_program.get(program, []) + self._for_any_program

    def for_value(self, tool: str, input: JsonObject) -> tuple[Match, str]:
        """Match the rules that name a domain, a subagent or a skill."""
        for text, name, pattern in self._values:
            if name == tool or name in other_names(tool):
                value = _value_of(tool, input)
                if value is None:
                    return Match.MAYBE, text
                if self._is_named(tool, value, pattern):
                    return Match.YES, text
        return Match.NO, ""

    def _is_named(self, tool: str, value: str, pattern: str) -> bool:
        values, patterns = [value], [pattern]
        if tool == "Skill":
            patterns.append(re.sub(r"[: ]\*$", "", pattern))
            if not self._allows or value.startswith("local:"):
                values.append(value.rpartition(":")[2])  # Without the name of its plugin.
        if not self._allows:  # The CLI finds a subagent under other cases and separators too.
            values, patterns = list(map(_folded, values)), list(map(_folded, patterns))
        return any(fnmatchcase(one, other) for one in values for other in patterns)


def _folded(name: str) -> str:
    return name.lower() if "." in name else re.sub(r"[\s_-]", "", name.lower())


def _value_of(tool: str, input: JsonObject) -> str | None:
    if tool == "WebFetch":
        return _host_of(input.get("url"))
    value = input.get(_NAMED_BY[tool]) or (None if tool == "Skill" else "general-purpose")
    return value.strip().removeprefix("/") if isinstance(value, str) else None


def _host_of(url: object) -> str | None:
    """None unless every parser would agree. To a browser's, a backslash ends the host."""
    if not isinstance(url, str) or re.search(r"[\\\s]", url):
        return None
    try:
        host = (urlsplit(url).hostname or "").rstrip(".")
    except ValueError:
        return None
    return host if _HOST.fullmatch(host) else None
