"""The table of command lines gets the same verdicts from a `Policy` on every real CLI."""

import os
import shutil

import pytest

from claude_agent import HookMatcher, PermissionResultDeny, Policy, query
from claude_agent.testing import ToolCall
from tests.support import command_lines as table
from tests.support.pi import once

pytestmark = [once, pytest.mark.parametrize("backend", ["claude", "pi"])]


async def test_the_table(model, tmp_path):
    root = table.prepare(tmp_path)
    (stubs := tmp_path / "stubs").mkdir()
    for name in table.PROGRAMS:
        (stubs / name).write_text("#!/bin/sh\n")
        (stubs / name).chmod(0o755)
    for name in ("bash", "env", "nice", "node", "timeout"):
        (stubs / name).symlink_to(shutil.which(name))
    seen = {}

    def note_run(call):
        seen[call.tool_input["command"]] = "allow"

    def refuse(tool_name, tool_input, context):
        seen[tool_input["command"]] = "ask"
        return PermissionResultDeny(message="No.")

    # Claude Code keeps a shell's folder from one call to the next.
    lines = sorted(table.VERDICTS, key=lambda line: line.startswith("cd src && cp"))
    model.add([ToolCall("Bash", {"command": line}) for line in lines], "Done.")
    noting = [HookMatcher(hooks=[note_run])]
    options = model.options(
        cwd=root,
        env={"PATH": os.fspath(stubs)},
        policy=Policy(allow=table.ALLOW, ask=table.ASK, deny=table.DENY),
        can_use_tool=refuse,
        hooks={"PostToolUse": noting, "PostToolUseFailure": noting},
    )
    result = await query("Go", options).result()

    for denial in result.permission_denials:
        seen.setdefault(denial.tool_input["command"], "deny")
    assert result.success
    assert seen == {line: verdict or "ask" for line, verdict in table.VERDICTS.items()}
