"""When a workspace is removed, and how a kept one opens again."""

import json
import os
import threading
from pathlib import Path

import anyio
import pytest

from claude_agent import OptionsValidationError, Workspace, WorkspaceError, sync
from claude_agent._api.workspace import copying
from tests.support.clis import both_loops
from tests.support.workspaces import contents, sh

SAMPLE = Path(__file__).parents[2] / "samples/workspace-v1.tar.gz"


async def test_a_kept_workspace_stays_until_it_is_discarded(repo, tmp_path):
    async with Workspace(repo, directory=tmp_path / "new/spaces") as space:
        sh(space.path, "echo x > new.txt")
        path, location = space.path, space.keep()
    assert os.stat(location).st_mode & 0o777 == 0o700
    async with Workspace.reopen(location) as space:
        assert (space.path, await space.changed_files()) == (path, ["new.txt"])
        await space.apply()
    async with Workspace.reopen(location) as space:
        assert await space.changed_files() == []
        space.discard()
    assert list((tmp_path / "new/spaces").iterdir()) == []
    with pytest.raises(WorkspaceError, match="no workspace at"):
        await Workspace.reopen(location).__aenter__()


async def test_the_sample_of_version_1_opens(tmp_path):
    sh(tmp_path, f"tar -xzf {SAMPLE} --no-same-owner")
    record = tmp_path / "workspace/workspace.json"
    original = tmp_path / "project/src"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"original": str(original)}))
    async with Workspace.reopen(tmp_path / "workspace") as space:
        assert await space.changed_files() == ["edited.txt", "gone.txt", "new.txt"]
        assert "-before\n+after\n" in await space.diff()
        await space.apply()
    assert {name: content for name, (_, content) in contents(original).items()} == {
        "edited.txt": b"after\n",
        "new.txt": b"new\n",
        "old.log": b"ignored\n",
        "same.txt": b"same\n",
    }


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        ("sed -i 's/: 1,/: 2,/' workspace.json", "has version 2"),
        ("echo '{' > workspace.json", "is damaged"),
        ("echo '[]' > workspace.json", "is damaged"),
        ("rm git/index", "is damaged"),
        ("rm -r copy", "is damaged"),
    ],
)
async def test_what_cannot_be_reopened_is_left_alone(repo, damage, complaint):
    async with Workspace(repo) as space:
        home = Path(space.keep())
    sh(home, damage)
    before = contents(home, git=True)
    with pytest.raises(WorkspaceError, match=complaint):
        await Workspace.reopen(home).__aenter__()
    assert contents(home, git=True) == before


async def test_a_workspace_whose_original_is_gone_still_has_its_diff(repo):
    async with Workspace(repo) as space:
        sh(space.path, "echo x > new.txt")
        repo.rename(repo.with_name("moved"))
        assert await space.changed_files() == ["new.txt"]
        with pytest.raises(WorkspaceError, match=r"Nothing was applied.*repo"):
            await space.apply()


async def test_it_is_usable_only_inside_its_block(repo):
    with pytest.raises(OptionsValidationError, match="repo"):
        Workspace(None)
    async with Workspace(repo) as space:
        with pytest.raises(WorkspaceError, match="already open"):
            await space.__aenter__()
    with pytest.raises(WorkspaceError, match="not open"):
        await space.diff()


async def test_an_error_in_the_block_removes_it_with_its_read_only_folders(repo, temporary):
    with pytest.raises(ZeroDivisionError):
        async with Workspace(repo) as space:
            sh(space.path, "chmod 500 src .")
            raise ZeroDivisionError
    assert list(temporary.iterdir()) == []


@both_loops
async def test_a_cancelled_opening_leaves_nothing(repo, temporary, monkeypatch):
    copying_began, cancelled, copy_file = threading.Event(), threading.Event(), copying.copy_file

    def slowly(source, target):
        copying_began.set()
        assert cancelled.wait(60)
        copy_file(source, target)

    monkeypatch.setattr(copying, "copy_file", slowly)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(Workspace(repo).__aenter__)
        assert await anyio.to_thread.run_sync(copying_began.wait, 60)
        tasks.cancel_scope.cancel()
        cancelled.set()
    assert list(temporary.iterdir()) == []


def test_without_await(repo, temporary):
    with sync.Workspace(repo) as space:
        sh(space.path, "echo x > new.txt")
        location = space.keep()
    with sync.Workspace.reopen(location) as space:
        assert space.changed_files() == ["new.txt"]
        assert "+x" in space.diff()
        space.apply()
        space.discard()
    assert (repo / "new.txt").read_text() == "x\n"
    assert list(temporary.iterdir()) == []
