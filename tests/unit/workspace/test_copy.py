"""The copy has all that the original has, and no tie to it."""

import os
import sys

import pytest

from claude_agent import Workspace, WorkspaceError
from tests.support.clis import both_loops
from tests.support.workspaces import contents, make_repository, sh


@both_loops
async def test_the_copy_has_uncommitted_staged_untracked_and_ignored_files(repo, temporary):
    sh(repo, "echo staged >> a.txt; git add a.txt; echo more >> a.txt; rm src/b.txt")
    sh(repo, "echo new > new.txt; echo x > run.log; chmod 600 run.log; mkdir empty")
    sh(repo, "head -c 1000000 /dev/urandom > large; ln -s a.txt link")
    status = sh(repo, "git status --porcelain")
    before = contents(repo, git=True)

    async with Workspace(repo) as space:
        assert space.path.name == "repo"
        assert contents(space.path) == contents(repo)
        assert (space.path / "a.txt").stat().st_mtime_ns == (repo / "a.txt").stat().st_mtime_ns
        assert sh(space.path, "git status --porcelain") == status
        assert (await space.diff(), await space.changed_files()) == ("", [])
        await space.apply()

    assert contents(repo, git=True) == before
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize(
    "setup",
    [
        "true",
        "echo old > old.txt",
        "git init -q",
        "git init -q --object-format=sha256; echo x > x; git add x",
        "git init -q; echo x > x; git add x; git update-index --split-index",
        "git init -q; touch .git/index.lock",
        "mkdir .git",
        "echo 'gitdir: /nowhere' > .git",
        "mkfifo pipe",
    ],
)
async def test_any_folder_will_do(tmp_path, setup):
    (folder := tmp_path / "plain").mkdir()
    sh(folder, setup)
    before = contents(folder, git=True)
    async with Workspace(folder) as space:
        sh(space.path, "echo new > new.txt; mkdir __pycache__; echo x > __pycache__/m.pyc")
        await space.apply()
    after = contents(folder, git=True)
    assert after.pop("new.txt")[1] == b"new\n"
    assert after == before


async def test_a_subfolder_is_copied_alone_under_the_rules_above_it(repo):
    sh(repo, "echo /src/out >> .gitignore; echo 1 > src/kept.log; git add -f src/kept.log")
    async with Workspace(repo / "src") as space:
        assert sorted(os.listdir(space.path)) == ["b.txt", "kept.log"]
        sh(space.path, "echo 2 | tee b.txt kept.log new.log out; git init -q in; echo 2 > in/x")
        assert await space.changed_files() == ["b.txt", "in/x", "kept.log"]
        assert "+++ b/b.txt" in await space.diff()
        await space.apply()
    assert sh(repo, "cat src/b.txt src/kept.log src/in/x") == "2\n2\n2\n"


@pytest.mark.parametrize("name", ["build", "build/deep", "node_modules/package"])
async def test_a_folder_that_its_repository_ignores_still_has_changes(repo, name):
    (repo / name).mkdir(parents=True)
    async with Workspace(repo / name) as space:
        sh(space.path, "echo x > new.txt")
        assert await space.changed_files() == ["new.txt"]


ADD_SUBMODULE = "git -c protocol.file.allow=always submodule add ../library lib; git commit -qm s"


@pytest.mark.parametrize(
    ("setup", "opened", "inside"),
    [
        ("git worktree add -q ../linked", "linked", "."),
        ("git worktree add -q ../linked", "repo", "."),
        ("git worktree add -q inner", "repo", "inner"),
        ("git clone -q --bare . ../bare; git -C ../bare worktree add -q ../linked", "linked", "."),
        ('git config core.worktree "$PWD"', "repo", "."),
        ("mv .git ../moved; ln -s ../moved .git", "repo", "."),
        (ADD_SUBMODULE, "repo/lib", "."),
        (ADD_SUBMODULE, "repo", "lib"),
        ("git clone -q ../library nested", "repo", "nested"),
    ],
)
async def test_git_in_the_copy_never_reaches_the_original(tmp_path, setup, opened, inside):
    make_repository(tmp_path / "all/library")
    sh(make_repository(tmp_path / "all/repo"), setup)
    original = tmp_path / "all" / opened
    status = sh(original, "git status --porcelain --branch")
    before = contents(tmp_path / "all", git=True)

    async with Workspace(original) as space:
        assert sh(space.path, "git status --porcelain --branch") == status
        work = space.path / inside
        assert sh(work, "git rev-parse --show-toplevel") == f"{work}\n"
        assert sh(work, "git log --format=%s").endswith("start\n")
        sh(work, "echo new > a.txt; git commit -qam new; git branch other; git worktree repair")
        assert contents(tmp_path / "all", git=True) == before
        assert await space.changed_files() == [os.path.normpath(f"{inside}/a.txt")]
        await space.apply()
    assert sh(original / inside, "git status --porcelain") == " M a.txt\n"


async def test_links_into_the_original_lead_into_the_copy(repo, tmp_path):
    (tmp_path / "outside").write_text("outside")
    (tmp_path / "alias").symlink_to(repo)
    sh(repo, 'ln -s "$PWD/a.txt" absolute; ln -s ../repo/a.txt around')
    sh(repo, f"ln -s {tmp_path}/alias/a.txt aliased; ln -s {tmp_path}/outside out")
    before = contents(repo)
    async with Workspace(tmp_path / "alias") as space:
        for name in ("absolute", "around", "aliased"):
            assert (space.path / name).resolve() == space.path / "a.txt"
        assert (space.path / "out").read_text() == "outside"
        assert await space.changed_files() == []
        assert contents(repo) == before

        sh(space.path, 'rm around; ln -sf "$PWD/src/b.txt" absolute')
        await space.apply()
    assert os.readlink(repo / "absolute") == str(repo / "src/b.txt")
    assert not os.path.lexists(repo / "around")


async def test_a_virtual_environment_runs_the_code_of_the_copy(repo):
    sh(repo, f"{sys.executable} -m venv --without-pip .venv; touch src/mine.py")
    (next(repo.glob(".venv/lib/*/site-packages")) / "mine.pth").write_text(f"{repo}/src\n")
    script = f"#!{repo}/.venv/bin/python\nimport mine\nprint(mine.__file__, '{repo}-other')\n"
    (repo / ".venv/bin/where").write_text(script)
    (repo / ".venv/bin/where").chmod(0o755)
    before = contents(repo)
    async with Workspace(repo) as space:
        assert sh(space.path, ".venv/bin/where") == f"{space.path}/src/mine.py {repo}-other\n"
        assert await space.changed_files() == []
    assert contents(repo) == before


async def test_tracebacks_of_pytest_name_the_copy(repo):
    (repo / "test_it.py").write_text("def test_it():\n    assert False\n")
    run = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest --tb=native -q || true"
    assert str(repo) in sh(repo, run)
    async with Workspace(repo) as space:
        assert f"{space.path}/test_it.py" in sh(space.path, run)
        assert await space.changed_files() == []


@pytest.mark.parametrize("name", ["missing", "a.txt"])
async def test_what_is_not_a_folder_is_refused(repo, temporary, name):
    with pytest.raises(WorkspaceError, match=f"{name} is not a folder"):
        await Workspace(repo / name).__aenter__()
    assert list(temporary.iterdir()) == []


async def test_a_copy_inside_the_original_is_refused(repo):
    before = contents(repo)
    with pytest.raises(WorkspaceError, match="would lie inside it"):
        await Workspace(repo, directory=repo / "spaces").__aenter__()
    assert contents(repo) == before


async def test_without_git_the_error_says_so(repo, temporary, monkeypatch):
    monkeypatch.setenv("PATH", str(temporary))
    with pytest.raises(WorkspaceError, match="needs git"):
        await Workspace(repo).__aenter__()
    assert list(temporary.iterdir()) == []
