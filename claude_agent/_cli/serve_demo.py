"""`claude-agent serve --demo`: a scripted model that mends one file, whatever it is asked."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from .._backends import DEFAULT, backend_for
from .._base.errors import CLINotFoundError, invalid
from .._options.options import Options
from .._process.install import install
from .._process.locate import find
from ..testing import Delay, ModelRequest, ScriptedModel, ToolCall

_FAULTY = '''def total(prices, discount):
    """The sum to pay. The discount is a percentage."""
    subtotal = sum(prices)
    return subtotal - discount
'''
_ROUNDING = {
    "question": "How should the total be rounded?",
    "header": "Rounding",
    "multiSelect": False,
    "options": [
        {"label": "To cents", "description": "Two decimal places, as on a receipt"},
        {"label": "Not at all", "description": "Leave that to the caller"},
    ],
}
_SUMMARY = """**Fixed.** `total` now takes the discount as a percentage.

| Prices | Discount | Before | Now |
|---|--:|--:|--:|
| 40, 20 | 10 | 50 | 54.0 |
| 5 | 25 | -20 | 3.75 |
"""
_NOT_FOR_THE_DEMO = (
    "agent", "cwd", "workspace", "tools", "schema", "check", "api", "base_url", "api_key_env",
)  # fmt: skip


def refuse_flags(args: Namespace) -> None:
    for name in _NOT_FOR_THE_DEMO:
        if getattr(args, name) is not None:
            flag = f"--{name.replace('_', '-')}"
            raise invalid(flag, "the demo has a script of its own, so leave this out")
    if args.backend not in (None, DEFAULT):
        raise invalid("--backend", "the demo runs on the default backend, so leave this out")


@contextmanager
def demo_options(options: Options) -> Iterator[Options]:
    program = backend_for(options.backend).program
    try:
        cli = find(program, options.cli_path)
    except CLINotFoundError:
        if options.cli_path is not None:
            raise
        print(f"No CLI was found. Installing {program.package} {program.pin} from npm...")
        cli = install(program)
    print("The CLI and its tools are real. The model is scripted, so no key is used.")
    with ScriptedModel() as model:
        model.default = partial(_reply, model.cwd / "prices.py")
        yield options.replace(
            cli_path=cli,
            cwd=model.cwd,
            env=model.options().env,
            inherit_env=False,
            tools=["Read", "Edit", "AskUserQuestion"],
        )


def _reply(path: Path, request: ModelRequest) -> list[Any]:
    result = next(iter(request.tool_results), None)
    replies = [m["content"] for m in request.messages if m["role"] == "assistant"]
    step = replies[-1][-1].get("name") if result and replies else None
    if result is None:
        path.write_text(_FAULTY)
        return ["I'll read the code first.", ToolCall("Read", {"file_path": str(path)})]
    if result.is_error:
        return ["Then I have changed nothing. Send any prompt to begin again."]
    if step == "Read":
        found = "The discount is a **percentage**, but `total` takes it off as an amount."
        return [Delay(0.4), found, ToolCall("AskUserQuestion", {"questions": [_ROUNDING]})]
    if step == "AskUserQuestion":
        mended = "subtotal * (100 - discount) / 100"
        if "Not at all" not in result.text:
            mended = f"round({mended}, 2)"
        edit = {
            "file_path": str(path),
            "old_string": "    subtotal = sum(prices)\n    return subtotal - discount",
            "new_string": f"    subtotal = sum(prices)\n    return {mended}",
        }
        return [Delay(0.4), ToolCall("Edit", edit)]
    return [Delay(0.4), _SUMMARY]
