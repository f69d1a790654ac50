"""`claude-agent install`."""

from __future__ import annotations

import argparse
from typing import Any

from .._backends import DEFAULT, NAMES, backend_for
from .._process.install import install, node_version
from .._process.program import check_node


def add_to(verbs: Any) -> None:
    parser = verbs.add_parser("install", help="install the CLI from npm into your cache")
    parser.add_argument("version", nargs="?", help="by default, the one that the SDK is tested on")
    which = f"which CLI (default: {DEFAULT})"
    parser.add_argument("--backend", choices=NAMES, default=DEFAULT, help=which)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    program = backend_for(args.backend).program
    print(install(program, args.version))
    if program.node is not None:
        check_node(program, node_version())
    return 0
