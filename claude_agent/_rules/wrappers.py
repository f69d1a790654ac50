"""Programs whose arguments are another command, such as `sudo`, `xargs` and `sh -c`."""

from __future__ import annotations

import getopt
import re
from dataclasses import dataclass, field

from .words import Unknown, is_literal, program_of

ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*\+?=")


@dataclass(frozen=True)
class _Syntax:
    """The options that leave the command as it is, in `getopt`'s notation."""

    short: str = ""
    long: str = ""
    operands: int = 0
    """How many words lie between the options and the command."""


_WRAPPERS = {
    "builtin": _Syntax(),
    "busybox": _Syntax(),
    "command": _Syntax("p"),
    "doas": _Syntax("nu:"),
    "env": _Syntax("iu:", "ignore-environment unset="),
    "exec": _Syntax("cl"),
    "ionice": _Syntax("c:n:t"),
    "nice": _Syntax("n:0123456789", "adjustment="),
    "nohup": _Syntax(),
    "setsid": _Syntax("cfw", "fork wait"),
    "stdbuf": _Syntax("i:o:e:", "input= output= error="),
    "sudo": _Syntax("EHnSg:u:", "non-interactive preserve-env user= group="),
    "time": _Syntax("p"),
    "timeout": _Syntax("k:s:v", "kill-after= signal= foreground preserve-status", operands=1),
    "xargs": _Syntax("0rtxd:I:L:n:P:s:", "null no-run-if-empty max-args= max-procs= delimiter="),
}
_NEED_NO_RULE = frozenset(["command", "env", "nice", "nohup", "stdbuf", "time", "timeout"])
_SHELLS = frozenset(["ash", "bash", "dash", "ksh", "sh", "zsh"])
_OPAQUE = frozenset(
    [
        "chroot",
        "chrt",
        "coproc",
        "csh",
        "fish",
        "flock",
        "ltrace",
        "nsenter",
        "parallel",
        "pkexec",
        "pwsh",
        "runuser",
        "script",
        "strace",
        "su",
        "taskset",
        "tcsh",
        "trap",
        "unshare",
        "watch",
        "alias",
    ]
)
"""These run a command too, but it takes more than a table to say which."""
_RUNNERS = frozenset(
    [
        "bundle",
        "bunx",
        "conda",
        "direnv",
        "docker",
        "hatch",
        "mise",
        "npx",
        "pdm",
        "pipenv",
        "pipx",
        "pnpm",
        "podman",
        "poetry",
        "ssh",
        "uv",
        "uvx",
        "yarn",
    ]
)
"""Whoever allows `uv run:*` means whatever it runs, so only deny and ask rules look further."""
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_PYTHON = re.compile(r"python[\d.]*")
_SHELL_OPTION = re.compile(r"-[ceflnuvx]*o?|--(login|noprofile|norc|posix)")
_INPUT = Unknown("...")
"""The arguments that `xargs` and `find` add."""


@dataclass
class Wrapped:
    """What a command runs in its turn."""

    command: list[str] = field(default_factory=list)
    script: str | None = None
    guesses: list[list[str]] = field(default_factory=list)
    """What it may run. Deny and ask rules see these, and allow rules need not cover them."""
    needs_rule: bool = True
    """Whether the outer command must be allowed too. `timeout` adds nothing to what it runs."""
    unclear: bool = False


def wrapped_by(words: list[str]) -> Wrapped | None:
    name, arguments = program_of(words), words[1:]
    if name in _WRAPPERS:
        return _after_options(name, words)
    if name in _SHELLS:
        return _in_shell(arguments)
    if name == "eval":
        return Wrapped(script=" ".join(arguments), unclear=not all(map(is_literal, arguments)))
    if name in ("source", "."):
        return Wrapped(unclear=not arguments or not _is_file(arguments[0]))
    if name == "find":
        starts = (at for at, word in enumerate(words, 1) if word in _FIND_ACTIONS)
        return Wrapped(guesses=[_action(words[at:]) for at in starts])
    if name in _OPAQUE:
        return Wrapped(unclear=True)
    if name in _RUNNERS or (name == "npm" and arguments[:1] in (["exec"], ["x"])):
        return Wrapped(guesses=endings(arguments))
    if arguments[:1] == ["-m"] and _PYTHON.fullmatch(name):
        return Wrapped(guesses=[arguments[1:]])
    return None


def endings(words: list[str]) -> list[list[str]]:
    """The commands that may start at one of the first words."""
    starts = (at for at, word in enumerate(words[:24]) if is_literal(word))
    return [words[at:] for at in starts if not words[at].startswith("-")]


def _after_options(name: str, words: list[str]) -> Wrapped | None:
    if name == "command" and words[1:2] in (["-v"], ["-V"]):
        return None
    syntax = _WRAPPERS[name]
    try:
        options, rest = getopt.getopt(words[1:], syntax.short, syntax.long.split())
    except getopt.GetoptError:
        return Wrapped(unclear=True)
    command = rest[syntax.operands :]
    own = words[: len(words) - len(command)]
    if not all(map(is_literal, own)) or command[:1] == ["-"]:
        return Wrapped(unclear=True)
    if not command:
        return None
    if name == "xargs":
        marker = dict(options).get("-I")
        command = [*(Unknown(w) if marker and marker in w else w for w in command), _INPUT]
    changes_environment = name == "env" and bool(options)
    return Wrapped(command, needs_rule=words[0] not in _NEED_NO_RULE or changes_environment)


def _in_shell(arguments: list[str]) -> Wrapped:
    at, has_script = 0, False
    while at < len(arguments) and _SHELL_OPTION.fullmatch(option := arguments[at]):
        has_script |= "c" in option and not option.startswith("--")
        at += 2 if option.endswith("o") else 1
    if at >= len(arguments) or arguments[at].startswith(("-", "+")):
        return Wrapped(unclear=arguments != ["--version"])  # It may run what it reads from a pipe.
    if has_script:
        return Wrapped(script=arguments[at], unclear=not all(map(is_literal, arguments[: at + 1])))
    return Wrapped(unclear=not _is_file(arguments[at]))


def _is_file(script: str) -> bool:
    """A script in a file is a program like any other: rules see its name, and not its text."""
    return is_literal(script) and re.search(r"(^|/)(dev|proc)/", script) is None


def _action(words: list[str]) -> list[str]:
    end = next((at for at, word in enumerate(words) if word in (";", "+")), len(words))
    return [Unknown(word) if "{}" in word else word for word in words[:end]]
