"""The flags of `claude-agent serve`. They are apart so that the parser loads no web server."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError


def add_to(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--demo", action="store_true", help="use a scripted model in a scratch folder; no key")
    add("--port", type=_port, default=0, metavar="N", help="on 127.0.0.1 (default: a free one)")


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"expected a whole number up to 65535, not {text!r}")
    return int(text)
