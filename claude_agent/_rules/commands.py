"""What the pattern in a rule such as `Bash(git push:*)` matches.

To allow a command, the pattern must fit it as it is written. To deny it, it is enough that the
command means the same: `/bin/rm -f --recursive a` is caught by `rm -rf:*`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase, translate
from typing import NamedTuple

from .matching import Match
from .programs import git_options, takes_files, usual_spelling
from .words import Glob, Unknown, is_literal, is_one_of, program_of, read_word, unquoted

_WORDS = re.compile(r"""(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|\S)+""", re.DOTALL)
_TOKENS = re.compile(r"[;|&<>()`]+|[^\s;|&<>()`]+")
_OPERATOR = re.compile(r"[;|&<>()`]")
_QUOTES = re.compile(r"""\$?["']|\\""")


class _Operand(NamedTuple):
    word: str
    is_optional: bool
    """Whether a pattern may pass over it. It may be an option's value, as `.` is in `-C .`."""


class CommandPattern:
    def __init__(self, text: str) -> None:
        self._text = text.strip()
        stem = re.sub(r"[: ]\*$", "", self._text)
        self._words = [_as_in_command(word) for word in _WORDS.findall(stem)]
        if not self._words:
            raise ValueError("it names no command")
        self._is_prefix = stem != self._text
        self._is_exact = "*" not in self._text
        self.program = program_of(self._words)
        """It may have a wildcard."""
        self._fits = _wildcards(_joined(self._words), self._is_prefix)
        self._fits_loosely = _wildcards(_spaced(self._words), self._is_prefix)
        self._options, self._operands = _parts(self._words)
        self._across = None
        if _OPERATOR.search(stem):
            self._across = _wildcards(f"* {_tokens(stem)} *", is_prefix=False)

    @property
    def spans_commands(self) -> bool:
        """Whether it is about more than one command's words, as `curl * | sh` is."""
        return self._across is not None or "=" in self._words[0]

    def is_whole(self, line: str) -> bool:
        return self._is_exact and self._text == line.strip()

    def allows(self, words: Sequence[str]) -> bool:
        return self._fits(_joined(words))

    def spells_out(self, word: str) -> bool:
        return is_literal(word) and word in self._words

    def catches_line(self, line: str) -> bool:
        if self._across is None:
            return self._fits_loosely(line.strip())
        tokens = _tokens(line)
        without_folders = " ".join(token.rpartition("/")[2] for token in tokens.split())
        return self._across(f" {tokens} ") or self._across(f" {without_folders} ")

    def catches(self, words: Sequence[str]) -> Match:
        if self._fits_loosely(_spaced(words)):
            return Match.YES
        if not fnmatchcase(program_of(words), self.program):
            return Match.NO
        options, operands = _parts(words)
        has_options = all(_is_among(option, options) for option in self._options)
        if self._is_exact and not takes_files(self.program) and len(options) > len(self._options):
            return Match.NO
        found = self._match_operands(operands)
        if has_options:
            return found
        could_gain = any(isinstance(word, Unknown) for word in words)
        return min(found, Match.MAYBE) if could_gain else Match.NO

    def _match_operands(self, operands: Sequence[_Operand]) -> Match:
        wanted = [operand.word for operand in self._operands]
        if self._is_prefix:
            wanted.append("*")
        reached = _past_stars({0}, wanted)  # How many of `wanted` may have been matched so far.
        is_open = False
        for word, is_optional in operands:
            following = set(reached) if is_optional or not is_literal(word) else set()
            for at in reached - {len(wanted)}:
                if wanted[at] == "*":
                    following.add(at)
                elif _is_same_word(word, wanted[at]):
                    following.add(at + 1)
                elif isinstance(word, Glob) and fnmatchcase(wanted[at], word):
                    is_open = True
            is_open |= bool(reached) and isinstance(word, Unknown)
            reached = _past_stars(following, wanted)
        if len(wanted) in reached:
            return Match.YES
        return Match.MAYBE if is_open else Match.NO


def _parts(words: Sequence[str]) -> tuple[set[str], list[_Operand]]:
    """A command's options, each in its usual spelling, and its operands."""
    program, arguments = program_of(words), words[1:]
    if program == "git":
        own, rest = git_options(arguments)
        if rest:
            arguments = [*(word for word in own if isinstance(word, Unknown)), *rest]
    subcommand = arguments[0] if arguments else ""
    any_order = takes_files(program)
    options, operands = set(), []
    follows_option = has_ended = False
    for word in arguments:
        if has_ended or not word.startswith("-") or word == "-" or isinstance(word, Unknown):
            operands.append(_Operand(word, any_order or follows_option or word.startswith("+")))
            follows_option = False
        elif word == "--":
            has_ended = True
        else:
            name, equals, value = word.partition("=")
            is_one = name.startswith("--") or program == "find"
            for option in [name] if is_one else (f"-{letter}" for letter in name[1:]):
                options.add(usual_spelling(option, program, subcommand))
            if equals:
                operands.append(_Operand(value, is_optional=True))
            follows_option = not equals
    if (program, subcommand) == ("git", "push") and any(w.startswith("+") for w in arguments):
        options.add("-f")
    return options, operands


def _is_among(option: str, options: set[str]) -> bool:
    return any(is_one_of(given, [option]) for given in options)


def _is_same_word(word: str, wanted: str) -> bool:
    if "*" in wanted:
        return fnmatchcase(word, wanted)
    return word == wanted or (bool(word) and os.path.normpath(word) == os.path.normpath(wanted))


def _past_stars(reached: set[int], wanted: Sequence[str]) -> set[int]:
    for at, word in enumerate(wanted):
        if word == "*" and at in reached:
            reached.add(at + 1)
    return reached


def _as_in_command(written: str) -> str:
    return str(read_word(written) or unquoted(written))


def _joined(words: Sequence[str]) -> str:
    """A command as text in which no word can pass for two, nor an unknown one for a known one."""
    return " ".join(["\1" if type(w) is Unknown else w.replace(" ", "\0") for w in words])


def _spaced(words: Sequence[str]) -> str:
    return " ".join([program_of(words), *words[1:]])


def _tokens(text: str) -> str:
    return " ".join(_TOKENS.findall(_QUOTES.sub("", text)))


def _wildcards(pattern: str, is_prefix: bool) -> Callable[[str], bool]:
    """`fnmatch` writes an expression that cannot backtrack for long. Only `*` is special here."""
    escaped = re.sub(r"[?\[]", r"[\g<0>]", pattern)
    forms = [escaped, f"{escaped} *"] if is_prefix else [escaped]
    expression = re.compile("|".join(map(translate, forms)))
    return lambda text: expression.match(text) is not None
