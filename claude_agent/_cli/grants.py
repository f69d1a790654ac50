"""What a person has allowed with "always", and the narrow rule that is offered for it.

They are kept here and not in the CLI, so they mean the same on every backend, and no file is
written. A narrow rule is offered only if the rule engine agrees that it covers the call at hand.
"""

from __future__ import annotations

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

from .._base.json import JsonObject
from .._rules.rule_list import EDITORS
from .._rules.rules import Rules

_WITH_ANY_ARGUMENTS = ("eslint", "jest", "mkdir", "mypy", "pytest", "touch", "tsc", "vitest")
_WITH_SUBCOMMANDS = ("cargo", "git", "go", "make", "npm", "pip", "pnpm", "ruff", "uv", "yarn")
_RUNS_THE_NEXT_WORD = ("dlx", "exec", "run", "tool", "x")
_MOST_RULES = 3
_LONGEST_RULE = 100


class Grants:
    def __init__(self, cwd: str) -> None:
        self._cwd = os.path.abspath(cwd)
        self._tools: set[str] = set()
        self._rules: defaultdict[str, list[str]] = defaultdict(list)
        """By the tool that they name. So a rule for edits never covers a command's `>`."""

    def __iter__(self) -> Iterator[str]:
        yield from sorted(self._tools)
        for rules in self._rules.values():
            yield from rules

    def cover(self, tool: str, arguments: JsonObject) -> bool:
        rules = self._rules.get(_named_as(tool), [])
        return tool in self._tools or self._allow(rules, tool, arguments)

    def add_tool(self, tool: str) -> None:
        self._tools.add(tool)

    def add_rules(self, tool: str, rules: list[str]) -> None:
        known = self._rules[_named_as(tool)]
        known += [rule for rule in rules if rule not in known]

    def remove(self, granted: str) -> None:
        self._tools.discard(granted)
        for rules in self._rules.values():
            if granted in rules:
                rules.remove(granted)

    def narrow_rules(self, tool: str, arguments: JsonObject) -> list[str]:
        """Rules that cover this call and its like, or none if there are no short ones."""
        with suppress(ValueError):  # As for a path with a `[`, which no rule can name.
            for contents in self._candidates(tool, arguments):
                rules = [f"{_named_as(tool)}({content})" for content in dict.fromkeys(contents)]
                is_short = len(rules) <= _MOST_RULES and all(
                    len(rule) <= _LONGEST_RULE and rule.isprintable() for rule in rules
                )
                if is_short and self._allow(rules, tool, arguments):
                    return rules
        return []

    def _allow(self, rules: list[str], tool: str, arguments: JsonObject) -> bool:
        if not rules:
            return False
        return Rules(allow=rules).judge(tool, arguments, root=self._cwd).decision == "allow"

    def _candidates(self, tool: str, arguments: JsonObject) -> Iterator[list[str]]:
        """What the rules could say, the best first. A wildcard in a call must not become one."""
        match tool, arguments:
            case "Bash", {"command": str(line)} if "*" not in line and line.strip():
                from .._rules.lines import read_line

                commands = read_line(line).commands
                yield [_command_pattern(c.words) for c in commands if c.needs_rule and c.words]
                yield [line.strip()]
            case "Edit" | "Write" | "Read", {"file_path": str(path)} if not {*path} & {*"*?"}:
                yield [self._path_pattern(path)]
            case "WebFetch", {"url": str(url)} if "*" not in url:
                yield [f"domain:{urlsplit(url).hostname}"]
            case "Skill", {"skill": str(skill)} if re.fullmatch(r"[\w:-]+", skill):
                yield [skill]

    def _path_pattern(self, path: str) -> str:
        """A folder of the project. For its top, a hidden name or elsewhere, the one file."""
        real = os.path.realpath(os.path.join(self._cwd, path))
        steps = os.path.relpath(real, os.path.realpath(self._cwd)).split(os.sep)
        if steps[0] == "..":
            return f"/{real}"
        if len(steps) > 1 and not any(step.startswith(".") for step in steps):
            steps[-1] = "**"
        return "/".join([".", *steps])


def _named_as(tool: str) -> str:
    return "Edit" if tool in EDITORS else tool


def _command_pattern(words: list[str]) -> str:
    """Other arguments are allowed only to well-known programs: `rm:*` or `sh:*` is not narrow."""
    length = 0
    if words[0] in _WITH_ANY_ARGUMENTS:
        length = 1
    elif words[0] in _WITH_SUBCOMMANDS and len(words) > 1:
        length = 2
        if words[1] in _RUNS_THE_NEXT_WORD:
            is_script = words[0] in ("npm", "pnpm", "yarn") and words[1] == "run"
            length = 3 if is_script or "".join(words[2:3]) in _WITH_ANY_ARGUMENTS else 0
    elif words[0] in ("python", "python3") and words[1:3] == ["-m", "pytest"]:
        length = 3
    prefix = words[:length]
    if prefix and len(prefix) == length and all(re.fullmatch(r"\w[\w:-]*|-m", w) for w in prefix):
        return f"{' '.join(prefix)}:*"
    return shlex.join(words)
