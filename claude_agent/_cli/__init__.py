"""The `claude-agent` command."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from .. import __version__
from .._errors import ClaudeAgentError
from . import demo, install


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="claude-agent", description="Drive an agent CLI.")
    parser.add_argument("--version", action="version", version=__version__)
    verbs = parser.add_subparsers(required=True, metavar="COMMAND")
    for verb in (demo, install):
        verb.add_to(verbs)
    args = parser.parse_args(argv)
    try:
        return int(args.run(args))
    except ClaudeAgentError as error:
        print(f"claude-agent: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
