"""The verbs and their flags. Building the parser loads no verb that needs rich."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__
from .._backends import DEFAULT, NAMES
from . import chat, demo, install, serve_flags, shared_flags
from .exits import Exit
from .shared_flags import STORES, positive, whole, workspace_name
from .text import inert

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


def parse(argv: Sequence[str] | None) -> Namespace:
    parser = build_parser()
    args, extra = parser.parse_known_args(argv)
    if extra:
        message = f"unrecognized arguments: {' '.join(extra)}"
        if "prompt" in args and not any(word.startswith("-") for word in extra):
            message += "; put quotes around a prompt of several words"
        parser.prog += f" {args.verb}"  # Its help lists the flags, and the main help does not.
        parser.error(message)
    return args


def build_parser() -> ArgumentParser:
    parser = _Parser(prog="claude-agent", description="Drive an agent CLI.")
    parser.add_argument("--version", action="version", version=__version__)
    verbs = parser.add_subparsers(dest="verb", required=True, title="commands", metavar="COMMAND")
    first = (demo.add_to, install.add_to, _doctor)
    for add_to in (*first, _run, chat.add_to, _batch, _serve, _sessions, _workspaces):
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
    add("-v", "--verbose", action="store_true", help="list every capability")
    add("--live", action="store_true", help="also try your real model; this costs a few cents")
    shared_flags.add_model_flags(parser)


def _run(verbs: Any) -> None:
    parser = _verb(verbs, "run", "give the agent one prompt", "run.main", epilog=_EXITS)
    add = parser.add_argument
    add("prompt", nargs="?", metavar="PROMPT", help="text that is piped in is added to it")
    add("--json", action="store_true", help="print each message as a line of JSON")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--resume", metavar="ID", help="resume this session")
    add("--continue", action="store_true", dest="latest", help="resume the newest session")
    shared_flags.add_to(parser)


def _batch(verbs: Any) -> None:
    summary = "run each prompt of a file, and pick up where it stopped"
    parser = _verb(verbs, "batch", summary, "batch.main", epilog=_EXITS)
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="plain lines, CSV, TSV or JSON; - reads stdin")
    add("--format", choices=("lines", "csv", "json"), help="by default, as FILE ends or looks")
    add("--template", metavar="TEXT", help="the prompt, with {column} for each value of a row")
    add("-o", "--output", type=Path, metavar="FILE", help="a .csv, .tsv, .jsonl or .json file")
    add("--dry-run", action="store_true", help="print the prompts, and send none")
    add("-j", "--jobs", type=positive, default=4, metavar="N", help="how many at once (default: 4)")
    add("--progress", type=Path, metavar="FILE", help="where to keep it (default: FILE.progress)")
    add("--restart", action="store_true", help="forget the progress, and run every prompt")
    add("--retries", type=whole, default=0, metavar="N", help="after a failure that may pass")
    shared_flags.add_to(parser)


def _serve(verbs: Any) -> None:
    parser = _verb(verbs, "serve", "chat with the agent in your browser", "serve.main")
    serve_flags.add_to(parser)
    shared_flags.add_to(parser)


def _sessions(verbs: Any) -> None:
    actions = _actions(verbs, "sessions", "read and manage saved sessions")
    listing = _verb(actions, "list", "list sessions, newest first", "sessions.listing")
    show = _verb(actions, "show", "print a session's transcript", "sessions.show")
    search = _verb(actions, "search", "find the sessions that hold some text", "sessions.search")
    export = _verb(actions, "export", "write a session as HTML or Markdown", "sessions.export")
    rename = _verb(actions, "rename", "give a session a title", "sessions.rename")
    tag = _verb(actions, "tag", "set or remove a session's tag", "sessions.tag")
    fork = _verb(actions, "fork", "copy a session, and print the new id", "sessions.fork")
    delete = _verb(actions, "delete", "remove a session for good", "sessions.delete")
    search.add_argument("text", metavar="TEXT", help="case does not matter")
    for parser in (listing, search):
        add = parser.add_argument
        where = parser.add_mutually_exclusive_group().add_argument
        where("--cwd", type=Path, metavar="DIR", help="whose sessions (default: this directory's)")
        where("--all", action="store_true", help="the sessions of every directory")
        add("-n", "--limit", type=positive, metavar="N", help="the most to print")
        add("--json", action="store_true", help="print a line of JSON for each")
    for parser in (show, export, rename, tag, fork):
        parser.add_argument("id", metavar="ID", help="a session's id, or the start of one")
    delete.add_argument("id", metavar="ID", help="a session's id, or at least 8 characters of it")
    show.add_argument("--full", action="store_true", help="do not shorten the output of tools")
    add = export.add_argument
    add("-o", "--output", type=Path, metavar="FILE", help="by default, stdout")
    add("--format", choices=("html", "markdown"), help="by default html, or as FILE ends")
    rename.add_argument("title", metavar="TITLE")
    one_of = tag.add_mutually_exclusive_group(required=True).add_argument
    one_of("tag", nargs="?", metavar="TAG", help="a session has one tag at most")
    one_of("--remove", action="store_true", help="remove the tag")
    fork.add_argument("--title", metavar="TITLE", help="for the copy")
    for parser in actions.choices.values():
        one_of = parser.add_mutually_exclusive_group().add_argument
        one_of("--backend", choices=NAMES, help=f"whose files (default: {DEFAULT})")
        one_of("--store", metavar="PLACE", help=f"use the sessions in {STORES}")


def _workspaces(verbs: Any) -> None:
    actions = _actions(verbs, "workspaces", "review and apply the work done with --workspace")
    _verb(actions, "list", "list each with its original and its copy", "workspaces.listing")
    diff = _verb(actions, "diff", "print the changes as a git patch", "workspaces.diff")
    apply = _verb(actions, "apply", "make the changes in the original", "workspaces.apply")
    discard = _verb(actions, "discard", "remove the copy", "workspaces.discard")
    for parser in (diff, apply, discard):
        parser.add_argument("name", type=workspace_name, metavar="NAME")
    discard.add_argument("--force", action="store_true", help="even if it has changes")


def _actions(verbs: Any, name: str, summary: str) -> Any:
    parent = verbs.add_parser(name, help=summary, description=summary)
    return parent.add_subparsers(required=True, title="actions", metavar="ACTION")
