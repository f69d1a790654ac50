"""The verbs and their flags. Building the parser loads no verb that needs rich."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn, get_args

from .. import __version__
from .._options.options import Options
from . import demo, install
from .exits import Exit
from .text import inert

_BACKENDS = get_args(Options.model_fields["backend"].annotation)
_EXITS = (
    "exit codes: 0 done, 1 failed, 2 bad input, 3 a limit was reached, 4 blocked by a hook, "
    "5 no valid key or login, 130 interrupted, 141 the output was closed"
)


class _Parser(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # A script that abbreviated a flag would break when a like one is added.
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        lost = message.endswith(("required: COMMAND", "required: ACTION"))
        hint = f"{self.prog}: {inert(message)}\nSee `{self.prog} --help`.\n"
        self.exit(Exit.BAD_INPUT, self.format_help() if lost else hint)


def build_parser() -> ArgumentParser:
    parser = _Parser(prog="claude-agent", description="Drive an agent CLI.")
    parser.add_argument("--version", action="version", version=__version__)
    verbs = parser.add_subparsers(required=True, title="commands", metavar="COMMAND")
    for add_to in (demo.add_to, install.add_to, _doctor, _run, _batch, _sessions):
        add_to(verbs)
    return parser


def _verb(verbs: Any, name: str, summary: str, target: str, **more: str) -> ArgumentParser:
    parser: ArgumentParser = verbs.add_parser(name, help=summary, description=summary, **more)
    parser.set_defaults(run=_lazily(*target.split(".")))
    return parser


def _lazily(module: str, function: str) -> Callable[[Namespace], int]:
    return lambda args: getattr(import_module(f"{__package__}.{module}"), function)(args)


def _doctor(verbs: Any) -> None:
    parser = _verb(verbs, "doctor", "check the CLI, the login and the sandbox", "doctor.main")
    add = parser.add_argument
    add("--backend", choices=_BACKENDS, default="claude", help="which CLI to check")
    add("-v", "--verbose", action="store_true", help="list every capability")


def _run(verbs: Any) -> None:
    parser = _verb(verbs, "run", "give the agent one prompt", "run.main", epilog=_EXITS)
    add = parser.add_argument
    add("prompt", nargs="?", metavar="PROMPT", help="text that is piped in is added to it")
    add("--json", action="store_true", help="print each message as a line of JSON")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--resume", metavar="ID", help="go on with this session")
    add("--continue", action="store_true", dest="latest", help="go on with the newest session")
    _agent_flags(parser)


def _batch(verbs: Any) -> None:
    summary = "run each prompt of a file, and pick up where it stopped"
    parser = _verb(verbs, "batch", summary, "batch.main", epilog=_EXITS)
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="plain lines, CSV, TSV or JSON; - reads stdin")
    add("--format", choices=("lines", "csv", "json"), help="by default, as FILE ends or looks")
    add("--template", metavar="TEXT", help="the prompt, with {column} for each value of a row")
    add("-o", "--output", type=Path, metavar="FILE", help="a .csv, .tsv, .jsonl or .json file")
    add("--dry-run", action="store_true", help="print the prompts, and send none")
    add("-j", "--jobs", type=_count, default=4, metavar="N", help="how many at once (default: 4)")
    add("--progress", type=Path, metavar="FILE", help="where to keep it (default: FILE.progress)")
    add("--restart", action="store_true", help="forget the progress, and run every prompt")
    add("--retries", type=_whole, default=0, metavar="N", help="after a failure that may pass")
    _agent_flags(parser)


def _agent_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the agent").add_argument
    add("--backend", choices=_BACKENDS, default="claude", help="which CLI (default: claude)")
    add("--model", metavar="NAME", help="by default, the CLI's own choice")
    add("--system-prompt", metavar="TEXT", help="instructions that hold for every prompt")
    add("--schema", type=Path, metavar="FILE", help="a JSON Schema that the answer must fit")
    add("--cwd", type=Path, metavar="DIR", help="the agent's working directory")
    add("--tools", metavar="A,B", help="the only tools to offer; '' offers none")
    add("--allow", action="append", default=[], metavar="RULE", help="pre-approve, as in 'Edit'")
    add("--allow-unguarded", action="store_true", help="accept a backend that cannot ask first")
    add = parser.add_argument_group("limits").add_argument
    add("--max-turns", type=_count, metavar="N", help="replies from the model, for each prompt")
    add("--timeout", type=float, metavar="SECONDS", help="for each prompt")
    add("--budget", type=float, metavar="USD", help="for the whole command")


def _sessions(verbs: Any) -> None:
    summary = "list, show, search and export saved sessions"
    parent = verbs.add_parser("sessions", help=summary, description=summary)
    actions = parent.add_subparsers(required=True, title="actions", metavar="ACTION")
    listing = _verb(actions, "list", "list sessions, newest first", "sessions.listing")
    show = _verb(actions, "show", "print a session's transcript", "sessions.show")
    search = _verb(actions, "search", "find the sessions that hold some text", "sessions.search")
    export = _verb(actions, "export", "write a session as HTML or Markdown", "sessions.export")
    search.add_argument("text", metavar="TEXT", help="case does not matter")
    for parser in (listing, search):
        add = parser.add_argument
        where = parser.add_mutually_exclusive_group().add_argument
        where("--cwd", type=Path, metavar="DIR", help="whose sessions (default: this directory's)")
        where("--all", action="store_true", help="the sessions of every directory")
        add("-n", "--limit", type=_count, metavar="N", help="the most to print")
        add("--json", action="store_true", help="print a line of JSON for each")
    for parser in (show, export):
        parser.add_argument("id", metavar="ID", help="a session's id, or the start of one")
    show.add_argument("--full", action="store_true", help="do not shorten the output of tools")
    add = export.add_argument
    add("-o", "--output", type=Path, metavar="FILE", help="by default, stdout")
    add("--format", choices=("html", "markdown"), help="by default html, or as FILE ends")


def _whole(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)
