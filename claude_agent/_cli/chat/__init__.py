"""`claude-agent chat`. Building the parser loads only this file.

Read `conversation.py` first: it has the client and the turns. `view.py` shows a turn's events,
`requests.py` asks the person, and `commands.py` has what begins with a slash. `terminal.py`,
`keys.py` and `menu.py` know nothing of agents. `main.py` joins them.
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Any

from .. import shared_flags


def add_to(verbs: Any) -> None:
    summary = "talk with the agent in this terminal"
    parser: ArgumentParser = verbs.add_parser("chat", help=summary, description=summary)
    add = parser.add_argument
    add("prompt", nargs="?", metavar="PROMPT", help="the first message")
    add("--demo", action="store_true", help="use a scripted model in a scratch folder; no key")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--resume", nargs="?", const="", metavar="ID", help="resume this session, or pick one")
    add("--continue", action="store_true", dest="latest", help="resume the newest session")
    shared_flags.add_to(parser)
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> int:
    from .main import main

    return main(args)
