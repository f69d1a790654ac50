"""The words of a shell command, as the program will get them.

A word that the shell passes on as it stands is a plain `str`. `Glob` and `Unknown` mark the others.
A leading `~` always means the home folder: one that was quoted becomes `./~`.
"""

from __future__ import annotations

import re
from collections.abc import Container, Sequence


class Glob(str):
    """A word that the shell replaces with the names of files."""


class Unknown(str):
    """A word that is only known once the line runs. It may become several words, or none."""


SUBSTITUTION = "\0"
"""Stands for a `$(...)` that has been taken out of a word, to be read by itself."""

# Only a plain variable is listed. Other expansions, such as `${a[i]}` and `$((i))`, can run code
# that is held in a variable's value.
_EXPANSION = r"\0|\$[A-Za-z0-9_?$!#@*]|\$\{\w+\}"
_BARE = r"""[^ \t\n'"\\$`;&|<>()\0]"""
_QUOTED = rf'"(?:[^"\\$`]|\\.|{_EXPANSION}|\$(?=[ "/|)]))*+"'
_WORD = re.compile(rf"(?:{_BARE}|\\.|'[^']*'|{_QUOTED}|{_EXPANSION}|\$\Z)++", re.DOTALL)
_QUOTING = re.compile(r"""\\(.)|'([^']*)'|"((?:[^"\\]|\\.)*+)\"""", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\([$`"\\])|\\\n')
_EXPANDS = re.compile(_EXPANSION)
_BRACES_OR_TILDE = re.compile(r"\{.*(,|\.\.)|^~[^/]|[=:]~|^=\w", re.DOTALL)
_WILDCARD = re.compile(r"[*?]|\[.*\]", re.DOTALL)
_HOME = re.compile(r"^\$(HOME\b|\{HOME\})")


def read_word(written: str) -> str | None:
    """What one word of a line means, or None if it is not one word of a kind that is known."""
    if not _WORD.fullmatch(written) or written.startswith("#"):
        return None
    text = unquoted(written)
    outside_quotes = _QUOTING.sub("'", written.replace("\\\n", ""))
    if text.startswith("~") and not outside_quotes.startswith("~"):
        text = f"./{text}"
    if _expands(written) or _BRACES_OR_TILDE.search(outside_quotes):
        return Unknown(_HOME.sub("~", text).replace(SUBSTITUTION, "$(...)"))
    return Glob(text) if _WILDCARD.search(outside_quotes) else text


def unquoted(written: str) -> str:
    return _QUOTING.sub(_without_quotes, written)


def _without_quotes(found: re.Match[str]) -> str:
    escaped, single, double = found.groups()
    if double is not None:
        return _ESCAPE_IN_QUOTES.sub(r"\1", double)
    return single if escaped is None else escaped.replace("\n", "")


def _expands(written: str) -> bool:
    if "$" not in written and SUBSTITUTION not in written:
        return False
    in_double_quotes = (re.sub(r"\\.", "'", found[2]) for found in _QUOTING.findall(written))
    return any(map(_EXPANDS.search, [_QUOTING.sub("'", written), *in_double_quotes]))


def is_literal(word: str) -> bool:
    return type(word) is str


def may_be_option(word: str) -> bool:
    """Whether a word could turn into an option, as `*` does beside a file named `-delete`."""
    return isinstance(word, Unknown) or (isinstance(word, Glob) and word[0] in "*?[-")


def program_of(words: Sequence[str]) -> str:
    """The name of a command's program. Some file systems find `rm` under `RM` as well."""
    return words[0].rpartition("/")[2].lower()


def split_options(
    arguments: Sequence[str], valued: Container[str] = ()
) -> tuple[list[tuple[str, str]], list[str]]:
    """Options with their values, and operands, as GNU programs read them.

    `valued` has the options that take a value, such as `-e` and `--file`.
    """
    options: list[tuple[str, str]] = []
    operands: list[str] = []
    rest = iter(arguments)
    for word in rest:
        if word == "--":
            operands += rest
        elif not word.startswith("-") or word == "-" or not is_literal(word):
            operands.append(word)
        elif word.startswith("--"):
            name, equals, value = word.partition("=")
            options.append((name, next(rest, "") if name in valued and not equals else value))
        else:
            for end, letter in enumerate(word[1:], 2):
                if f"-{letter}" in valued:
                    options.append((f"-{letter}", word[end:] or next(rest, "")))
                    break
                options.append((f"-{letter}", ""))
    return options, operands


def is_one_of(option: str, names: Sequence[str]) -> bool:
    """Whether an option is among `names`. A long one may be cut short, as `--rec` is."""
    if option.startswith("--") and len(option) > 2:
        return any(name.startswith(option) for name in names)
    return option in names
