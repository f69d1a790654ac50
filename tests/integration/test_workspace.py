"""The real CLI in a workspace, and confined to one."""

import os
import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

from claude_agent import ToolResultBlock, UserMessage, Workspace, query
from claude_agent.stores import SQLiteSessionStore
from claude_agent.testing import ToolCall
from tests.support.clis import cli
from tests.support.needs import needs_sandbox
from tests.support.workspaces import contents, make_repository, sh

CONFINED = Path(__file__).parents[2] / "examples/confined.py"


async def test_what_tools_and_commands_did_arrives_only_with_apply(model, tmp_path):
    repo = make_repository(tmp_path / "repo")
    before = contents(repo, git=True)
    async with Workspace(repo) as space:
        commit = "git -c user.name=agent -c user.email=agent@example.com commit -qam work"
        model.add(ToolCall("Write", {"file_path": str(space.path / "new.txt"), "content": "new"}))
        model.add(ToolCall("Bash", {"command": f"git mv a.txt c.txt; echo x > t.log; {commit}"}))
        model.add("Done.")
        options = model.options(cwd=space.path, allowed_tools=["Write", "Bash"])
        assert (await query("Tidy up", options).result()).success

        assert sh(space.path, "git log --format=%s") == "work\nstart\n"
        assert await space.changed_files() == ["a.txt", "c.txt", "new.txt"]
        assert contents(repo, git=True) == before
        await space.apply()
    assert sh(repo, "git status --porcelain --ignored") == " D a.txt\n?? c.txt\n?? new.txt\n"


DECIDE = """
import json, sys, anyio
from claude_agent import Approve, Options, PendingApproval, Workspace, resume_approval
from claude_agent.stores import SQLiteSessionStore

async def main(location, database, saved):
    async with Workspace.reopen(location) as space, SQLiteSessionStore(database) as store:
        options = Options(cwd=space.path, session_store=store)
        pending = PendingApproval.model_validate_json(saved)
        assert (await resume_approval(pending, Approve(), options).result()).success
        await space.apply()
        space.discard()

anyio.run(main, *sys.argv[1:])
"""


async def test_another_process_decides_an_approval_in_a_kept_workspace(model, tmp_path):
    repo, database = make_repository(tmp_path / "repo"), tmp_path / "sessions.db"
    async with Workspace(repo, directory=tmp_path) as space, SQLiteSessionStore(database) as store:
        model.add(ToolCall("Write", {"file_path": str(space.path / "first"), "content": "work"}))
        model.add(ToolCall("Bash", {"command": "cp first second"}), "Done.")
        options = model.options(
            cwd=space.path, allowed_tools=["Write"], require_approval=["Bash"], session_store=store
        )
        pending = (await query("Write, then copy", options).result()).pending
        location = space.keep()
    assert sh(repo, "git status --porcelain") == ""

    command = [sys.executable, "-c", DECIDE, location, database, pending.model_dump_json()]
    subprocess.run(command, env=isolated(model), check=True)
    assert sh(repo, "cat first second") == "workwork"
    assert not os.path.exists(location)


def isolated(model):
    return {"PATH": os.environ["PATH"], "CLAUDE_AGENT_CLI": cli(), **model.options().env}


@needs_sandbox
def test_the_confined_example_runs(model):
    command = [sys.executable, CONFINED]
    done = subprocess.run(command, env=isolated(model), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.endswith("In the workspace: ['inside.txt']\nIn the project: []\n")


@needs_sandbox
async def test_a_confined_cli_cannot_write_outside_its_folder(model, tmp_path):
    repo = make_repository(tmp_path / "repo")
    (tmp_path / "unseen").write_text("not mounted")
    before = contents(tmp_path, git=True)
    spawn = partial(runpy.run_path(str(CONFINED))["confine"], home=model.home, readable=[repo])
    async with Workspace(repo) as space:
        model.add(ToolCall("Write", {"file_path": str(repo / "outside"), "content": "x"}))
        model.add(ToolCall("Bash", {"command": f"echo x > {repo}/outside"}))
        model.add(ToolCall("Bash", {"command": f"cat {tmp_path}/unseen"}))
        model.add(ToolCall("Bash", {"command": "echo x > inside"}), "Done.")
        options = model.options(
            cwd=space.path,
            cli_path=cli(),
            spawn=spawn,
            allowed_tools=["Write", "Bash"],
            system_prompt="Be brief.",
        )
        write, shell, read, inside = [
            block
            async for message in query("Try", options)
            if isinstance(message, UserMessage)
            for block in message.content
            if isinstance(block, ToolResultBlock)
        ]
        assert await space.changed_files() == ["inside"]
    assert write.is_error and "read-only file system" in str(write.content).lower()
    assert shell.is_error and "read-only file system" in str(shell.content).lower()
    assert read.is_error and "No such file" in str(read.content)
    assert not inside.is_error
    assert contents(tmp_path, git=True) == before
