"""The `claude-agent` command. Only the verbs that draw with rich import it, when they run."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Sequence
from typing import TextIO

from .._base.errors import ClaudeAgentError
from .exits import Exit, exit_for
from .parser import parse
from .text import inert
from .wording import explain, showing_warnings

_EXTRAS = {
    "cli": {"rich": "rich", "markdown_it": "markdown-it-py", "prompt_toolkit": "prompt-toolkit"},
    "web": {
        "starlette": "starlette",
        "sse_starlette": "sse-starlette",
        "uvicorn": "uvicorn",
        "markdown_it": "markdown-it-py",
    },
}
"""The modules of each extra, and the packages that have them."""


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        code = _dispatch(argv)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except BrokenPipeError:
        _discard(sys.stdout, sys.stderr)
        return Exit.PIPE_CLOSED
    except OSError as error:
        try:
            sys.stdout.flush()
        except OSError:
            _discard(sys.stdout)
        return _refuse(str(error), Exit.FAILED)
    return code


def _discard(*streams: TextIO) -> None:
    """Python flushes each once more as it exits, and would complain."""
    with open(os.devnull, "wb") as nowhere:
        for stream in streams:
            os.dup2(nowhere.fileno(), stream.fileno())


def _dispatch(argv: Sequence[str] | None) -> int:
    args = parse(argv)
    try:
        with showing_warnings(args):
            return int(args.run(args))
    except ClaudeAgentError as error:
        return _refuse(explain(error, args), exit_for(error))
    except ModuleNotFoundError as error:
        extra = "web" if args.verb == "serve" else "cli"
        if str(error.name).partition(".")[0] not in _EXTRAS[extra]:
            raise
        packages = " ".join(_EXTRAS[extra].values())
        remedy = f"Install this package with it, or run `pip install {packages}`."
        return _refuse(f"{args.verb} needs the extra [{extra}]. {remedy}", Exit.FAILED)


def _refuse(message: str, code: Exit) -> Exit:
    print(f"claude-agent: {inert(message)}", file=sys.stderr)
    return code
