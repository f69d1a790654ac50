"""The flags that `run`, `chat`, `batch` and `serve` share. `prepared.py` puts them to use.

A flag that is left out is `None`, `False` or empty, so that an `--agent` keeps its own value.
"""

from __future__ import annotations

import re
from argparse import ArgumentParser, ArgumentTypeError, _ArgumentGroup
from pathlib import Path
from typing import get_args

from .._backends import DEFAULT, NAMES
from .._options.provider import Api
from .._types.permissions import PermissionMode

STORES = "an SQLite file, a folder/, or a postgresql:// or redis:// URL"


def add_to(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("the agent")
    add = group.add_argument
    add("--agent", metavar="MODULE:NAME", help="start from your own Agent or Options")
    add("--project-settings", action="store_true", help="use CLAUDE.md, hooks and .mcp.json")
    add("--coding-prompt", action="store_true", help="begin with the CLI's own prompt for coding")
    one_of = group.add_mutually_exclusive_group().add_argument
    one_of("--system-prompt", metavar="TEXT", help="instructions that hold for every prompt")
    one_of("--system-prompt-file", type=Path, metavar="FILE", help="the same, from a file")
    _repeated(group, "--attach", "FILE", "an image, a PDF or a text file to send with the prompt")
    add("--schema", type=Path, metavar="FILE", help="a JSON Schema that the answer must fit")
    add("--tools", metavar="A,B", help="the only tools to offer; '' offers none")
    _repeated(group, "--mcp-config", "FILE", "a JSON file of MCP servers")
    add("--check", metavar="COMMAND", help="must exit with 0, or its output goes to the agent")
    add("--check-retries", type=whole, metavar="N", help="how often it does (default: 3)")

    add = parser.add_argument_group("where it works").add_argument
    add("--cwd", type=Path, metavar="DIR", help="the agent's working directory")
    add("--workspace", type=workspace_name, metavar="NAME", help="work in a kept copy of that")
    add("--store", metavar="PLACE", help=f"keep sessions in {STORES}")

    group = parser.add_argument_group("permissions")
    add = group.add_argument
    _repeated(group, "--allow", "RULE", "pre-approve, as in 'Edit' or 'Bash(git diff:*)'")
    _repeated(group, "--deny", "RULE", "never run; this overrides --allow")
    add("--policy", type=Path, metavar="FILE", help="a JSON file of rules that decide every call")
    modes = get_args(PermissionMode)
    add("--permission-mode", choices=modes, metavar="MODE", help=", ".join(modes))
    add("--allow-unguarded", action="store_true", help="accept a backend that cannot ask first")

    add_model_flags(parser)

    add = parser.add_argument_group("limits").add_argument
    add("--max-turns", type=positive, metavar="N", help="replies from the model, for each prompt")
    add("--timeout", type=float, metavar="SECONDS", help="for each prompt, and each --check")
    add("--budget", type=float, metavar="USD", help="for the whole command")


def add_model_flags(parser: ArgumentParser) -> None:
    """`doctor` has these too."""
    add = parser.add_argument_group("the CLI and the model").add_argument
    add("--backend", choices=NAMES, help=f"which CLI (default: {DEFAULT})")
    add("--cli-path", metavar="FILE", help="its executable, if that is not on PATH")
    add("--model", metavar="NAME", help="by default, the CLI's own choice")
    add("--api", choices=get_args(Api), help="reach the model in this format, at --base-url")
    add("--base-url", metavar="URL", help="as the vendor's own client takes it")
    add("--api-key-env", metavar="NAME", help="the environment variable that holds its key")


def _repeated(group: _ArgumentGroup, flag: str, metavar: str, summary: str) -> None:
    group.add_argument(flag, action="append", default=[], metavar=metavar, help=summary)


def whole(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)


def workspace_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", text):
        raise ArgumentTypeError(f"expected a short name such as fix-login, not {text!r}")
    return text
