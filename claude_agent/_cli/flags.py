"""The flags that `run` and `batch` share, as `Options`."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from .._base.errors import Issue, OptionsValidationError, invalid
from .._base.json import read_object
from .._options.budget import Budget
from .._options.options import Options

_FLAGS = {
    "allowed_tools": "allow",
    "output_format": "schema",
    "turn_timeout": "timeout",
    "usd": "budget",
}
"""The flags that are not named after their options."""


def options_from(args: Namespace, **more: Any) -> Options:
    """Raises `OptionsValidationError`, which names flags and not fields."""
    try:
        options = _options(args, more)
    except OptionsValidationError as error:
        issues = (Issue(_flag(issue.path), issue.message) for issue in error.issues)
        raise OptionsValidationError(issues) from None
    return options


def _options(args: Namespace, more: dict[str, Any]) -> Options:
    schema = args.schema and read_object(args.schema, "schema")
    if schema == {}:
        raise invalid("schema", f"{args.schema} is empty")
    if args.cwd and not args.cwd.is_dir():
        raise invalid("cwd", f"{args.cwd} is not a directory")
    return Options(
        backend=args.backend,
        model=args.model,
        system_prompt=args.system_prompt,
        output_format=schema,
        cwd=args.cwd,
        tools=None if args.tools is None else args.tools.replace(",", " ").split(),
        allowed_tools=args.allow,
        allow_unguarded=args.allow_unguarded,
        max_turns=args.max_turns,
        turn_timeout=args.timeout,
        budget=None if args.budget is None else Budget(args.budget),
        **more,
    )


def _flag(path: str) -> str:
    name = path.partition(".")[0]
    return name and "--" + _FLAGS.get(name, name).replace("_", "-")
