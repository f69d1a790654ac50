"""Decide which files the agent may write, and log every call with a hook."""

from pathlib import Path
from typing import Any

import anyio

from claude_agent import (
    HookMatcher,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
    query,
)
from claude_agent.hooks import PreToolUseInput
from claude_agent.testing import ScriptedModel, ToolCall


def decide(
    name: str, arguments: dict[str, Any], context: ToolPermissionContext
) -> PermissionResult:
    if name == "Write" and Path(arguments["file_path"]).suffix == ".md":
        return PermissionResultAllow()
    return PermissionResultDeny(message="You may only write Markdown files.")


def log(call: PreToolUseInput) -> None:
    print("Asked for:", call.tool_name, call.tool_input)


async def main() -> None:
    with ScriptedModel() as model:
        for name in ("notes.md", "run.sh"):
            model.add(ToolCall("Write", {"file_path": str(model.cwd / name), "content": "Hello"}))
        model.add("I wrote the notes, but may not write the script.")

        hooks = {"PreToolUse": [HookMatcher(hooks=[log])]}
        options = model.options(can_use_tool=decide, hooks=hooks)
        print((await query("Write notes and a script", options).result()).result)
        print("On disk:", *(path.name for path in model.cwd.iterdir()))


anyio.run(main)
