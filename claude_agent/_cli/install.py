"""`claude-agent install`."""

from __future__ import annotations

import argparse
from typing import Any

from .._backends import dialect_for
from .._process.install import install, node_version


def add_to(verbs: Any) -> None:
    parser = verbs.add_parser("install", help="install the CLI from npm into your cache")
    parser.add_argument("version", nargs="?", help="by default, the one that the SDK is tested on")
    parser.add_argument(
        "--backend", choices=("claude", "pi"), default="claude", help="which CLI (default: claude)"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    print(install(dialect_for(args.backend).program, args.version))
    if args.backend == "pi":
        from .._backends.pi.backend import check_node

        check_node(node_version())
    return 0
