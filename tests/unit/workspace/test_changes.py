"""What counts as a change, and that nothing the agent wrote runs when we look."""

import os
import random
import shutil

import pytest

from claude_agent import Workspace, WorkspaceError
from claude_agent._api.workspace import pack
from tests.support.workspaces import contents, sh

EDITS = {
    "text": ("echo more >> a.txt", ["a.txt"]),
    "same size and time": ("cp -p a.txt t; sed -i s/l/L/ a.txt; touch -r t a.txt; rm t", ["a.txt"]),
    "only touched": ("touch a.txt", []),
    "emptied": (": > a.txt; : > empty", ["a.txt", "empty"]),
    "binary": (r"printf '\0\1' >> data.bin; printf '\0' > new.bin", ["data.bin", "new.bin"]),
    "mode": ("chmod +x a.txt", ["a.txt"]),
    "rename": ("mv a.txt src/moved.txt", ["a.txt", "src/moved.txt"]),
    "deleted folder": ("rm -r src", ["src/b.txt"]),
    "file to folder": ("rm a.txt; mkdir -p a.txt/x; echo y > a.txt/x/y", ["a.txt", "a.txt/x/y"]),
    "folder to file": ("rm -r src; echo x > src", ["src", "src/b.txt"]),
    "folder to link": ("mv src lib; ln -s lib src", ["lib/b.txt", "src", "src/b.txt"]),
    "file to link": ("ln -sf src/b.txt a.txt", ["a.txt"]),
    "line endings": (r"echo '* text=auto' > .gitattributes; sed -i 's/$/\r/' a.txt",
                     [".gitattributes", "a.txt"]),
    "committed": ("echo x >> a.txt; git commit -qam x; git checkout -qb other", ["a.txt"]),
    "reset": ("echo x >> a.txt; git reset -q --hard", []),
    "no git": ("rm -rf .git; echo x >> a.txt", ["a.txt"]),
    "repositories": ("git init -q n; git init -q n/m; echo x | tee n/x n/m/x", ["n/m/x", "n/x"]),
    "file to repository": ("rm a.txt; git init -q a.txt; cd a.txt; echo x > x; git add x; "
                           "git commit -qm x", ["a.txt", "a.txt/x"]),
}  # fmt: skip


@pytest.mark.parametrize(("script", "names"), EDITS.values(), ids=EDITS)
async def test_both_the_patch_and_apply_reproduce_the_copy(repo, tmp_path, script, names):
    patched = shutil.copytree(repo, tmp_path / "patched")
    git_folder = contents(repo / ".git")
    async with Workspace(repo) as space:
        sh(space.path, script)
        assert await space.changed_files() == names
        sh(patched, "git apply --allow-empty", await space.diff())
        await space.apply()
        assert contents(repo) == contents(space.path) == contents(patched)
        assert await space.diff() == ""
    assert contents(repo / ".git") == git_folder


async def test_a_rename_is_shown_as_one(repo):
    async with Workspace(repo) as space:
        sh(space.path, "mv a.txt é.txt")
        assert "rename from a.txt\nrename to é.txt\n" in await space.diff()


async def test_odd_names_and_encodings(repo):
    names = ["-rf", ":(top)*", "a b", "new\nline", 'q"\\', "日本語", "git~1", "x" * 255, "\udcff"]
    async with Workspace(repo) as space:
        for content in (b"caf\xe9\n", b"again\n"):
            for name in names:
                (space.path / name).write_bytes(content)
            assert await space.changed_files() == sorted(names)
            assert b"caf\\xe9" in (await space.diff()).encode()
            await space.apply()
            assert contents(repo) == contents(space.path)


async def test_resetting_the_users_uncommitted_work_is_a_change(repo):
    sh(repo, "echo mine >> a.txt")
    async with Workspace(repo) as space:
        sh(space.path, "git reset -q --hard")
        assert "\n-mine\n" in await space.diff()


async def test_ignored_files_stay_out_but_tracked_ones_do_not(repo):
    sh(repo, "echo 1 | tee secret.log kept.log; git add -f kept.log; echo own >> .git/info/exclude")
    sh(repo, "git init -q nested; cd nested; echo 1 > kept.log; git add kept.log")
    sh(repo, "git init -q build/clone; cd build/clone; echo 1 > x; git add x")
    async with Workspace(repo) as space:
        sh(space.path, "echo 2 | tee {secret,kept,new,nested/kept}.log own build/clone/x")
        assert await space.changed_files() == ["kept.log", "nested/kept.log"]
        sh(space.path, "rm .gitignore new.log")
        assert await space.changed_files() == [".gitignore", "kept.log", "nested/kept.log"]


@pytest.fixture
def alarm(tmp_path):
    """A program that leaves a file if it is run."""
    (program := tmp_path / "alarm").write_text(f"#!/bin/sh\necho $0 $@ >> {tmp_path}/rang\n")
    program.chmod(0o755)
    yield program
    assert not (tmp_path / "rang").exists()


def configure(alarm, option=""):
    keys = "core.fsmonitor core.pager diff.external diff.x.textconv filter.x.clean filter.x.smudge"
    return "; ".join(f"git config {option} {key} {alarm}" for key in keys.split())


async def test_nothing_that_the_agent_configured_runs(repo, alarm, monkeypatch):
    monkeypatch.setenv("PATH", f".:{os.environ['PATH']}")
    async with Workspace(repo) as space:
        sh(space.path, "git clone -q . nested")
        for folder in (space.path, space.path / "nested"):
            sh(folder, f"{configure(alarm)}; cp {alarm} .git/hooks/post-index-change")
            sh(folder, f"cp {alarm} git; echo '* filter=x diff=x merge=x' > .gitattributes")
            sh(folder, "echo 'a.txt -diff' >> .gitattributes; echo visible >> a.txt")
        sh(repo, "sed -i 1s/line/first/ a.txt")
        assert "\n+visible\n" in await space.diff()
        await space.apply()
    assert not (repo / ".git/hooks/post-index-change").exists()
    assert not (repo / "nested/.git").exists()


async def test_the_users_own_settings_change_nothing(repo, tmp_path, alarm, monkeypatch):
    async def patch():
        async with Workspace(repo) as space:
            sh(space.path, r"printf 'x\r\n' | tee -a a.txt new.txt; chmod +x src/b.txt")
            return await space.diff()

    expected = await patch()
    (home := tmp_path / "home").mkdir()
    sh(home, "mkdir -p .config/git; echo '*.txt' > .config/git/ignore")
    sh(home, "echo '* filter=x diff=x text' > .config/git/attributes")
    sh(home, configure(alarm, "-f .gitconfig") + "; git config -f .gitconfig core.autocrlf true")
    sh(home, "git config -f .gitconfig core.abbrev 20")
    sh(repo, configure(alarm) + "; git config core.fileMode false")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_DIR", str(repo / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo / ".git/index"))
    monkeypatch.setenv("GIT_DIFF_OPTS", "-u0")
    assert await patch() == expected


async def test_nothing_is_read_through_a_link(repo, tmp_path):
    sh(tmp_path, "mkdir outside; echo private > outside/b.txt")
    async with Workspace(repo) as space:
        sh(space.path, f"rm -r src; ln -s {tmp_path}/outside src; ln -sf src/b.txt a.txt")
        assert await space.changed_files() == ["a.txt", "src", "src/b.txt"]
        assert "private" not in await space.diff()

        sh(space.path.parent, f"rm -rf repo; ln -s {tmp_path}/outside repo")
        with pytest.raises(WorkspaceError, match="replaced by a link"):
            await space.diff()
    assert (tmp_path / "outside/b.txt").exists()


@pytest.mark.parametrize("large_offset", [1 << 31, 1000])
async def test_git_reads_a_base_of_any_sizes_twins_and_links(repo, monkeypatch, large_offset):
    monkeypatch.setattr(pack, "_LARGE_OFFSET", large_offset)
    draw = random.Random(0)
    for size in (0, 1, 15, 16, 2047, 2048, 65_535, 65_536, 65_537, 2**18, 2**20, 2**21 + 1):
        content = draw.randbytes(size)
        for twin in range(3):
            (repo / f"src/{size}-{twin}").write_bytes(content)
    (repo / "src/link").symlink_to("b.txt")
    async with Workspace(repo) as space:
        sh(space.keep(), "git --git-dir=git fsck --full")
        sh(space.path, "rm -r src")
        await space.apply()  # A file is deleted only if it equals the base.
    assert not (repo / "src").exists()


@pytest.mark.parametrize("seed", range(5))
async def test_after_any_edits_the_original_has_the_files_of_the_copy(repo, seed):
    def files(top):
        return {name: found for name, found in contents(top).items() if found[1] is not None}

    draw = random.Random(seed)
    async with Workspace(repo) as space:
        for _ in range(5):
            for _ in range(6):
                *parents, name = draw.choices("xy", k=draw.randint(1, 3))
                steps = [f"[ -d {p} -a ! -L {p} ] || {{ rm -f {p}; mkdir {p}; }}; cd {p}"
                         for p in parents]  # fmt: skip
                write = f"echo {draw.random()} > {name}"
                make = draw.choice([":", write, f"{write}; chmod +x {name}", f"ln -s z {name}"])
                sh(space.path, "; ".join([*steps, f"rm -rf {name}", make]))
            await space.apply()
            assert files(repo) == files(space.path)
