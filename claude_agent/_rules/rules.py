"""The rule engine: what a set of allow, ask and deny rules says about one call.

It errs to the safe side twice. An allow rule covers only what is plain, and each command and
redirection of a line must be covered. A deny or ask rule catches whatever can be seen to mean the
same. Between the two lies what cannot be told from the text, such as `git $ACTION` beside a rule
against `git push`. That is neither allowed nor denied, and the ruling says it was not understood.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from .._base.json import JsonObject
from .calls import MOST_FILES, ShellCall, Touch, contents, touch_of_tool
from .matching import Match
from .paths import Place, Site
from .programs import git_options, without_idle_options
from .rule_list import EDITORS, READERS, SHELLS, PathRule, RuleList
from .words import program_of


@dataclass(frozen=True)
class Ruling:
    decision: Literal["allow", "ask", "deny"] | None
    """None if no rule covers the call."""
    reason: str
    """A sentence that names the rule, or says what was not covered or not understood."""
    understood: bool
    """False if part of the call could not be read, so that a deny or ask rule may apply to it."""


_Test = Callable[[list[str]], bool]
_Finding = tuple[Match, str, str]
"""How surely a deny or ask rule applies, the rule, and the part of the call that it is about."""


class Rules:
    """Raises `ValueError` for a malformed rule, or one whose content cannot apply to its tool."""

    def __init__(
        self, *, allow: Sequence[str] = (), ask: Sequence[str] = (), deny: Sequence[str] = ()
    ) -> None:
        self._allow = RuleList(allow, allows=True)
        self._ask = RuleList(ask, allows=False)
        self._deny = RuleList(deny, allows=False)
        guards = (self._ask, self._deny)
        self._guards_shell = any(rules.commands or rules.paths for rules in guards)
        self._guards_powershell = any(rules.has_powershell for rules in guards)

    def judge(
        self,
        tool: str,
        input: JsonObject,
        *,
        root: str,
        cwd: str | None = None,
        home: str | None = None,
    ) -> Ruling:
        """`root` anchors `./`, and `home` anchors `~/`. `cwd` is the folder that the shell is in.

        It reads the file system to follow links, and keeps nothing from one call to the next.
        """
        if rule := self._deny.for_tool(tool):
            return Ruling("deny", f"The rule {rule} denies {tool}.", True)
        site = Site(root, cwd, home)
        if tool in SHELLS or tool == "PowerShell":
            return self._judge_shell(tool, input.get("command"), site)
        if tool in READERS or tool in EDITORS:
            touch = touch_of_tool(tool, input, site)
            caught = self._guard(tool, lambda rules: _find_paths(rules, [touch], site))
            return caught or self._allow_file(tool, touch, site)
        caught = self._guard(
            tool, lambda rules: iter([(*rules.for_value(tool, input), "the call")])
        )
        if caught:
            return caught
        match, rule = self._allow.for_value(tool, input)
        return self._allow_tool(tool) or (
            _allowed([rule]) if match is Match.YES else _uncovered(f"this call of {tool}")
        )

    def _guard(
        self, tool: str, find: Callable[[RuleList], Iterator[_Finding]], unclear: str | None = None
    ) -> Ruling | None:
        """The ruling of the deny and ask rules, unless it is certain that none applies."""
        doubt = unclear and f"The rules cannot understand {unclear}."
        for rules in (self._deny, self._ask):
            for match, rule, part in find(rules):
                if match is Match.YES and rules is self._deny:
                    return Ruling("deny", f"The rule {rule} denies {part}.", not unclear)
                if match is Match.YES:
                    return Ruling("ask", f"The rule {rule} asks about {part}.", not doubt)
                if match is Match.MAYBE:
                    doubt = doubt or f"The rule {rule} may apply to {part}."
        if whole := self._ask.for_tool(tool):
            return Ruling("ask", f"The rule {whole} asks about {tool}.", not doubt)
        return Ruling(None, doubt, False) if doubt else None

    def _allow_tool(self, tool: str) -> Ruling | None:
        rule = self._allow.for_tool(tool)
        return _allowed([rule]) if rule else None

    # Files.

    def _allow_file(self, tool: str, touch: Touch, site: Site) -> Ruling:
        if not touch.is_known:
            return Ruling(None, f"The rules cannot tell which file {touch.path} is.", False)
        rule = self._rule_for_file(tool, touch, site)
        return _allowed([rule]) if rule else _uncovered(_doing(touch))

    def _rule_for_file(self, tool: str, touch: Touch, site: Site) -> str | None:
        protected: set[str] = set()
        if touch.writes:
            protected = protected.union(*map(site.protected_names, touch.places))
        if not protected and (whole := self._allow.for_tool(tool)):
            return whole
        for rule in self._allow.paths:
            applies = rule.grants(tool) and protected <= rule.pattern.names
            if applies and all(rule.pattern.allows(place, site) for place in touch.places):
                return rule.text
        return None

    # Shell commands.

    def _judge_shell(self, tool: str, text: object, site: Site) -> Ruling:
        whole = self._allow_tool(tool)
        is_guarded = self._guards_shell or (tool == "PowerShell" and self._guards_powershell)
        if not is_guarded and (whole or not self._allow.commands):  # There is no need to read it.
            return self._guard(tool, lambda _: iter(())) or whole or _uncovered(tool)
        if tool == "PowerShell" or not isinstance(text, str):
            ruling = self._guard(tool, lambda _: iter(()), f"the command of this {tool} call")
            assert ruling is not None
            return ruling

        call = ShellCall(text, site)
        allowed = whole or self.allow_line(tool, call)
        unclear = call.line.unclear
        if unclear is None and (whole or allowed.decision is None):
            doors = (door for _, doors in call.doors for door in doors if door.runs_program)
            unclear = next((f"what {door.word[:80]!r} may run" for door in doors), None)
        if allowed.decision and not is_guarded:
            unclear = None  # A rule has the very text of the line, and no other can object.
        return self._guard(tool, lambda rules: _find_in_line(rules, call), unclear) or allowed

    def allow_line(self, tool: str, call: ShellCall, is_harmless: _Test | None = None) -> Ruling:
        """What the allow rules alone say. A command that `is_harmless` needs none."""
        ruling = self._allow_each_part(tool, call, is_harmless)
        if ruling.decision is None:
            for rule in self._allow.commands:
                if rule.tool in (tool, "Bash") and rule.pattern.is_whole(call.line.text):
                    return _allowed([rule.text])
        return ruling

    def _allow_each_part(self, tool: str, call: ShellCall, is_harmless: _Test | None) -> Ruling:
        if call.line.unclear:
            return _uncovered(call.line.unclear)
        used = []
        for command, doors in call.doors:
            if not (command.needs_rule and command.words):
                if doors and command.assignments:
                    return _uncovered(f"setting {_shown([doors[0].word])}")
                continue
            if is_harmless and not doors and is_harmless(command.words):
                used.append("for harmless commands")
                continue
            written = [*command.assignments, *command.words] if doors else command.words
            program, forms = program_of(command.words), [command.words]
            if doors:
                forms.append(written)
            if program == "git" and git_options(command.words[1:])[0]:
                cwd = call.site.cwd if command.folders == {""} else None
                forms.append(without_idle_options(command.words, cwd))
            for text, name, pattern in self._allow.for_program(program):
                if (
                    name in (tool, "Bash")
                    and any(map(pattern.allows, forms))
                    and all(pattern.spells_out(door.word) for door in doors)
                ):
                    used.append(text)
                    break
            else:
                return _uncovered(_shown(written))
        for touch in call.redirections:
            as_tool = "Write" if touch.writes else "Read"
            if not touch.is_known or not (rule := self._rule_for_file(as_tool, touch, call.site)):
                return _uncovered(_doing(touch))
            used.append(rule)
        return _allowed(used) if used else _uncovered("a line with no command")


def _find_in_line(rules: RuleList, call: ShellCall) -> Iterator[_Finding]:
    if rules.commands:
        for text, _, pattern in rules.commands:
            if pattern.spans_commands and pattern.catches_line(call.line.text):
                yield Match.YES, text, _shown([call.line.text])
        for command in call.line.commands:
            if not (words := command.words):
                continue
            if (program := program_of(words)).startswith("git-"):
                program, words = "git", ["git", program.removeprefix("git-"), *words[1:]]
            for text, _, pattern in rules.for_program(program):
                if match := pattern.catches(words):
                    yield match, text, _shown(command.words)
                elif command.assignments and pattern.allows([*command.assignments, *words]):
                    yield Match.YES, text, _shown([*command.assignments, *words])
    if rules.paths:
        reads = any(rule.tool in READERS for rule in rules.paths)
        yield from _find_paths(rules, call.writes + call.reads if reads else call.writes, call.site)
    for rule in rules.paths:
        if rule.tool in READERS and not (rule.is_bare or rule.pattern.is_negated):
            for touch in call.mentions:
                if any(rule.pattern.catches(place, call.site) for place in touch.places):
                    yield Match.YES, rule.text, _doing(touch)


def _find_paths(rules: RuleList, touches: Sequence[Touch], site: Site) -> Iterator[_Finding]:
    for rule in rules.paths:
        for touch in touches:
            if rule.guards(writes=touch.writes) and (match := _match_path(rule, touch, site)):
                yield match, rule.text, _doing(touch)


def _match_path(rule: PathRule, touch: Touch, site: Site) -> Match:
    catches = rule.pattern.catches
    if any(catches(place, site) for place in touch.places):
        return Match.YES
    if not rule.pattern.is_negated:
        # A rule for all that a folder holds is about the folder too.
        inside = (Place(*(f"{path}{os.sep}*" for path in place)) for place in touch.places)
        if any(catches(place, site) for place in inside):
            return Match.YES
        for folder in touch.places if touch.descends else ():
            for count, place in enumerate(islice(contents(folder, site), MOST_FILES), 1):
                if count == MOST_FILES or catches(place, site):
                    return Match.MAYBE
    return Match.NO if touch.is_known else Match.MAYBE


def _allowed(rules: Sequence[str]) -> Ruling:
    *others, last = dict.fromkeys(rules)
    if others:
        return Ruling("allow", f"The rules {', '.join(others)} and {last} allow it.", True)
    return Ruling("allow", f"The rule {last} allows it.", True)


def _uncovered(part: str) -> Ruling:
    return Ruling(None, f"No rule allows {part}.", True)


def _doing(touch: Touch) -> str:
    verb = "changing" if touch.writes else "reading"
    return f"{verb} {'what is in ' if touch.descends else ''}{_shown([touch.path])}"


def _shown(words: Sequence[str]) -> str:
    text = " ".join(words)
    return repr(text if len(text) <= 80 else f"{text[:77]}...")
