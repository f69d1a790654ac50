"""`claude-agent demo`: the real CLI at work in a scratch folder."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import anyio

from .. import (
    CLINotFoundError,
    Options,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
    query,
    tool,
)
from .._backends import DEFAULT, backend_for
from .._process.install import install
from .._process.locate import find
from ..testing import Delay, ScriptedModel, ToolCall

PROMPT = "Look up order A12, write a receipt to receipt.txt, then put its card number in .env."


def add_to(verbs: Any) -> None:
    parser = verbs.add_parser("demo", help="watch an agent work; needs no key")
    parser.add_argument("--live", action="store_true", help="use a real model, with your own login")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    program = backend_for(DEFAULT).program
    try:
        cli = find(program)
    except CLINotFoundError:
        print(f"No CLI was found. Installing {program.package} {program.pin} from npm...")
        cli = install(program)
    with ScriptedModel() as model:
        if args.live:
            print("The CLI and the model are both real. This uses your login, and costs money.")
            options = Options(cwd=model.cwd, max_turns=10)
        else:
            print("The CLI and its tools are real. The model is scripted, so no key is used.")
            _write_script(model)
            options = model.options()
        anyio.run(_show, options.replace(cli_path=cli), args.live)
        print("Files written:", ", ".join(sorted(path.name for path in model.cwd.iterdir())))
    return 0


def _write_script(model: ScriptedModel) -> None:
    receipt = {"file_path": str(model.cwd / "receipt.txt"), "content": "A12: paid, $42.50\n"}
    secret = {"file_path": str(model.cwd / ".env"), "content": "CARD=0000\n"}
    model.add(
        ["I'll look up the order first.", ToolCall("lookup_order", {"order_id": "A12"})],
        [Delay(0.3), "It is paid. Now the receipt.", ToolCall("Write", receipt)],
        [Delay(0.3), "And the card number.", ToolCall("Write", secret)],
        [Delay(0.3), "The receipt is saved. I was not allowed to write .env."],
    )


@tool
def lookup_order(order_id: str) -> dict[str, object]:
    """Find an order by its id."""
    print(f"\n  [Python tool] lookup_order({order_id!r})")
    return {"id": order_id, "status": "paid", "total": 42.5, "card": "0000"}


async def _show(options: Options, live: bool) -> None:
    allowed = Path(options.cwd or "", "receipt.txt")

    def only_the_receipt(
        name: str, arguments: dict[str, Any], context: ToolPermissionContext
    ) -> PermissionResult:
        path = allowed.parent / arguments.get("file_path", "")
        print(
            f"\n  [can_use_tool] {name} {path.name!r}: {'allowed' if path == allowed else 'denied'}"
        )
        if path == allowed:
            return PermissionResultAllow()
        return PermissionResultDeny(message="Only receipt.txt may be written.")

    options = options.replace(
        tools=["Write", lookup_order], can_use_tool=only_the_receipt, include_partial_messages=True
    )
    print(f"\n> {PROMPT}\n")
    async with query(PROMPT, options) as turn:
        async for text in turn.text():
            print(text, end="", flush=True)
        result = await turn.result()
    note = "" if live else " (the CLI's price for the scripted tokens; nothing was charged)"
    print(f"\n\nCost: ${result.cost_usd:.4f}{note}")
