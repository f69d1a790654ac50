"""`apply` merges where it can, and otherwise leaves the original exactly as it was."""

import asyncio
import errno
import itertools
import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import AsyncExitStack

import anyio
import pytest

from claude_agent import Workspace, WorkspaceError
from claude_agent._api.workspace import writing
from tests.support.clis import both_loops
from tests.support.workspaces import LINES, contents, sh

MANY_KINDS = "echo x >> a.txt; rm -r src data.bin; echo x > src; mkdir -p n/m; echo x > n/m/x"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
async def test_other_lines_of_the_same_file_are_merged(repo, ending):
    (repo / "a.txt").write_text(LINES, newline=ending)
    async with Workspace(repo) as space:
        sh(space.path, "sed -i 's/line 20/last/' a.txt; chmod +x a.txt; echo same > new")
        sh(repo, "sed -i '1s/line 1/first/' a.txt; chmod 640 a.txt; echo same > new")
        await space.apply()
        sh(space.path, "sed -i s/last/final/ a.txt")
        await space.apply()
    expected = LINES.replace("line 1\n", "first\n").replace("line 20", "final")
    assert (repo / "a.txt").read_bytes() == expected.replace("\n", ending).encode()
    assert (repo / "a.txt").stat().st_mode & 0o777 == 0o750


async def test_a_private_file_stays_private_under_a_new_name(repo):
    (repo / "a.txt").chmod(0o600)
    async with Workspace(repo) as space:
        sh(space.path, "mv a.txt moved.txt")
        await space.apply()
    assert (repo / "moved.txt").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("in_copy", "in_original", "paths"),
    [
        ("sed -i 5s/l/A/ a.txt; echo 1 > n", "sed -i 5s/l/B/ a.txt; echo 2 > n", ["a.txt", "n"]),
        ("echo 1 >> data.bin", "echo 2 >> data.bin", ["data.bin"]),
        ("rm a.txt", "echo 2 >> a.txt", ["a.txt"]),
        ("mv a.txt moved", "echo 2 >> a.txt", ["a.txt"]),
        ("echo 1 >> a.txt", "rm a.txt", ["a.txt"]),
        ("echo 1 > n", "mkdir n; echo 2 > n/x", ["n"]),
        ("echo 1 > n", "mkfifo n", ["n"]),
        ("mkdir n; echo 1 > n/x", "echo 2 > n", ["n/x"]),
        ("rm -r src; echo 1 > src", "echo 2 > src/ignored.log", ["src"]),
        ("echo 1 > src/b.txt", "mv src ../out; ln -s ../out src", ["src/b.txt"]),
        ("rm src/b.txt", "mv src ../out; ln -s ../out src", ["src/b.txt"]),
        ("echo 1 >> a.txt", "mv a.txt ../out; ln -s ../out a.txt", ["a.txt"]),
        ("ln -s ../out n; ln -s /nowhere src/n", "true", ["n", "src/n"]),
        ("ln -s .git/hooks n", "true", ["n"]),
        ("ln -s .. src/up; ln -s src/up/.. n", "true", ["n"]),
    ],
)
async def test_a_refusal_names_the_paths_and_changes_nothing(
    repo, tmp_path, in_copy, in_original, paths
):
    def outside_the_workspace():
        found = contents(tmp_path, git=True)
        return {name: found[name] for name in found if not name.startswith("temporary")}

    async with Workspace(repo) as space:
        sh(space.path, f"{in_copy}; echo fine > fine.txt")
        sh(repo, in_original)
        before, patch = outside_the_workspace(), await space.diff()
        with pytest.raises(WorkspaceError, match="Nothing was applied") as caught:
            await space.apply()
        assert outside_the_workspace() == before
        assert await space.diff() == patch
    assert pickle.loads(pickle.dumps(caught.value)).paths == paths
    assert all(path in str(caught.value) for path in paths)


def before_each_rename(monkeypatch, action):
    """Call `action` with the number of each rename, counted from 0, that `apply` makes."""
    replace, numbers = os.replace, itertools.count()

    def replacement(source, target):
        action(next(numbers))
        replace(source, target)

    monkeypatch.setattr(os, "replace", replacement)


async def test_a_failure_at_any_step_is_undone(repo, monkeypatch):
    (repo / "src").chmod(0o750)
    before = contents(repo, git=True)
    async with Workspace(repo) as space:
        sh(space.path, MANY_KINDS)
        for failing in range(6):  # Five files, and then the base.

            def fail(number, failing=failing):
                if number == failing:
                    raise OSError(errno.ENOSPC, "No space left on device")

            with monkeypatch.context() as patch:
                before_each_rename(patch, fail)
                with pytest.raises(WorkspaceError, match=r"Nothing was applied.*No space"):
                    await space.apply()
            assert contents(repo, git=True) == before
        await space.apply()
        assert contents(repo) == contents(space.path)


async def test_if_undoing_fails_too_the_old_files_are_not_lost(repo, monkeypatch):
    def fail(number):
        if number > 0:
            raise OSError(errno.EROFS, "Read-only file system")

    async with Workspace(repo) as space:
        sh(space.path, "echo x | tee a.txt src/b.txt")
        before_each_rename(monkeypatch, fail)
        with pytest.raises(WorkspaceError, match="could not be undone") as caught:
            await space.apply()
    [backup] = repo.glob(".claude-agent-apply-*/old-*-a.txt")
    assert backup.read_text() == LINES
    assert str(backup.parent) in str(caught.value)


async def test_a_file_that_is_saved_during_apply_is_not_overwritten(repo, monkeypatch):
    async with Workspace(repo) as space:
        sh(space.path, "echo x | tee a.txt src/b.txt")
        before_each_rename(monkeypatch, lambda _: (repo / "src/b.txt").write_text("saved"))
        with pytest.raises(WorkspaceError) as caught:
            await space.apply()
    assert caught.value.paths == ["src/b.txt"]
    assert sh(repo, "cat a.txt src/b.txt") == LINES + "saved"


@pytest.fixture
def half_way(monkeypatch):
    """Holds `apply` after its first file until it is told to stop. Gives an event for that."""
    reached, make = threading.Event(), writing._Transaction._make

    def make_and_wait(self, *args):
        make(self, *args)
        reached.set()
        assert self._job._stop.wait(60)

    monkeypatch.setattr(writing._Transaction, "_make", make_and_wait)
    return reached


@both_loops
async def test_a_cancellation_half_way_is_undone(repo, half_way):
    before = contents(repo, git=True)
    async with Workspace(repo) as space:
        sh(space.path, MANY_KINDS)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(space.apply)
            assert await anyio.to_thread.run_sync(half_way.wait, 60)
            assert contents(repo, git=True) != before
            tasks.cancel_scope.cancel()
        assert contents(repo, git=True) == before


async def test_so_is_the_cancellation_of_an_asyncio_task(repo, temporary, half_way):
    async def work():
        async with Workspace(repo) as space:
            sh(space.path, MANY_KINDS)
            await space.apply()

    before = contents(repo, git=True)
    task = asyncio.create_task(work())
    assert await asyncio.to_thread(half_way.wait, 60)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
    assert contents(repo, git=True) == before
    assert list(temporary.iterdir()) == []


KILLED_AT_THE_FIFTH_FILE = """
import itertools, os, sys, anyio
from claude_agent import Workspace

replace, numbers = os.replace, itertools.count(1)
os.replace = lambda *paths: os.kill(os.getpid(), 9) if next(numbers) == 5 else replace(*paths)

async def main():
    async with Workspace.reopen(sys.argv[1]) as space:
        await space.apply()

anyio.run(main)
"""


async def test_an_apply_that_was_killed_can_be_finished(repo):
    async with Workspace(repo) as space:
        sh(space.path, MANY_KINDS)
        killed = subprocess.run([sys.executable, "-c", KILLED_AT_THE_FIFTH_FILE, space.keep()])
        assert killed.returncode == -signal.SIGKILL
        await space.apply()
        sh(repo, "rm -r .claude-agent-apply-*")
        assert contents(repo) == contents(space.path)


async def test_workspaces_that_apply_at_once_lose_no_change(repo):
    async with AsyncExitStack() as stack:
        spaces = [await stack.enter_async_context(Workspace(repo)) for _ in range(4)]
        async with anyio.create_task_group() as tasks:
            for line, space in zip((1, 6, 11, 16), spaces, strict=True):
                sh(space.path, f"sed -i {line}s/line/edited/ a.txt")
                tasks.start_soon(space.apply)
                tasks.start_soon(space.diff)
    assert (repo / "a.txt").read_text().count("edited") == 4
