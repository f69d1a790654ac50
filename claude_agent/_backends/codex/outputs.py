"""What a call has put out, from Codex's item for it or from the words that the model is given."""

from __future__ import annotations

import re

from ..._base.json import JsonObject, listing, mapping
from .content import from_input, from_mcp, text

_BLOCKED = re.compile(r"(Script error:\n)?(Command|Tool call) blocked by PreToolUse hook: ")
_PREAMBLE = re.compile(
    r"(Chunk ID: .*\n|Exit code: .*\n|Script (completed|failed)\n)?Wall time.*\n"
    r"(Process exited .*\n)?(Original token count.*\n)?Output:\n?"
)
_FAILED = re.compile(r"(exited with code|Exit code:) -?[1-9]|Script failed")
_ABORTED = re.compile(r"(Wall time.*\n)?aborted by user( after [\d.]+s)?")


def of_item(item: JsonObject) -> tuple[list[JsonObject], bool]:
    """What a completed item has to say, and whether it has failed."""
    status = item.get("status")
    is_error = status != "completed"
    if status == "declined":
        return [text("It was not what the guards had seen, so it did not run.")], True
    if item["type"] == "fileChange":
        return [text("The patch failed." if is_error else "The patch was applied.")], is_error
    if item["type"] == "commandExecution":
        return of_command(item.get("exitCode"), item.get("aggregatedOutput") or ""), is_error
    if error := mapping(item.get("error")):
        return [text(str(error.get("message")))], True
    return from_mcp(mapping(item.get("result"))), is_error


def of_command(exit_code: object, printed: str) -> list[JsonObject]:
    return [text(printed if exit_code == 0 else f"Exit code {exit_code}\n{printed}")]


def without_preamble(output: object) -> tuple[list[JsonObject], bool]:
    """The `output` that the model is given, less Codex's timings, and whether it has failed."""
    blocks = [text(output)] if isinstance(output, str) else from_input(listing(output))
    is_error = bool(isinstance(output, str) and _ABORTED.fullmatch(output))
    for pattern in (_PREAMBLE, _BLOCKED):
        if blocks and (found := pattern.match(first := blocks[0].get("text", ""))):
            is_error |= pattern is _BLOCKED or bool(_FAILED.search(found[0]))
            rest = first[found.end() :]
            blocks = [text(rest), *blocks[1:]] if rest else blocks[1:]
    return blocks, is_error
