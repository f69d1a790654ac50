"""Where the model last left its shell, according to a transcript."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from .._base.json import JsonObject
from .summary import blocks_of


def folder_moved_to(
    entries: Iterable[JsonObject], shell_tools: Collection[str], notice: str
) -> str | None:
    """The folder that commands have moved the shell to, if they have.

    Each entry has the shell's folder at the time. That also changes when a session is resumed in
    another directory, so only a change across a command counts as a move. The model expects the
    shell to stay there until a command succeeds elsewhere, or it reads `notice` in a result.
    """
    moved_to = before = None
    commands: set[object] = set()
    for entry in entries:
        folder = entry.get("cwd")
        if entry.get("isSidechain") or not isinstance(folder, str):
            continue
        blocks = list(blocks_of(entry))
        commands.update(block.get("id") for block in blocks if block.get("name") in shell_tools)
        results = [block for block in blocks if block.get("type") == "tool_result"]
        if entry.get("type") == "user" and not results:
            before = folder
        for result in results:
            if result.get("tool_use_id") not in commands:
                continue
            if not result.get("is_error"):
                moved_to = folder if folder != before or folder == moved_to else None
                before = folder
            elif notice in str(result.get("content")):
                moved_to, before = None, folder
    return moved_to
