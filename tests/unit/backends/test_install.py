"""Installing a CLI, with a stand-in for npm, and the order in which one is found."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from claude_agent import CLINotFoundError, OptionsValidationError
from claude_agent._backends import backend_for
from claude_agent._cli import main
from claude_agent._process.install import install
from claude_agent._process.locate import cache_of, find

PI = replace(backend_for("pi").program, places=("~/usual",))
# It waits until as many runs have begun as RUNS says, so that they truly overlap.
NPM = f"""#!{sys.executable} -IS
import os, pathlib, sys, time
runs = pathlib.Path(os.environ["HOME"], "runs")
runs.mkdir(exist_ok=True)
(runs / str(os.getpid())).write_text(" ".join(sys.argv))
while len(list(runs.iterdir())) < int(os.environ.get("RUNS", 1)):
    time.sleep(0.01)
program = pathlib.Path(sys.argv[2].partition("=")[2], "node_modules/.bin/pi")
program.parent.mkdir(parents=True)
program.touch(0o755)
if sys.argv[-1].endswith("@9.9.9"):
    sys.exit("npm error No matching version found")
"""


def executable(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return str(path)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv(PI.variable, raising=False)
    executable(tmp_path / "bin/npm", NPM)
    return tmp_path


def test_two_at_once_and_then_a_third(home, monkeypatch):
    monkeypatch.setenv("RUNS", "2")
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(install, [PI, PI])

    assert first == second == install(PI) == find(PI)
    assert [path.name for path in cache_of(PI).iterdir()] == [PI.pin]
    runs = [path.read_text() for path in (home / "runs").iterdir()]
    assert len(runs) == 2
    assert all("--ignore-scripts" in run and f"{PI.package}@{PI.pin}" in run for run in runs)


def test_version_that_does_not_exist_leaves_nothing():
    with pytest.raises(CLINotFoundError, match="No matching version"):
        install(PI, "9.9.9")
    assert not list(cache_of(PI).iterdir())


@pytest.mark.parametrize("version", ["latest", "../1.0.0", "1.0", "--global", "1.0.0\n"])
def test_bad_version_never_reaches_npm(home, version):
    with pytest.raises(OptionsValidationError, match="version"):
        install(PI, version)
    assert not (home / "runs").exists()


def test_no_npm(home):
    (home / "bin/npm").unlink()
    with pytest.raises(CLINotFoundError, match="needs npm"):
        install(PI)


@pytest.mark.parametrize(
    ("node", "said"),
    [("v22.19.0", ""), ("v22.18.9", "Node.js 22.18.9 is too old"), (None, "node was not found")],
)
def test_command_installs_pi_and_names_a_node_that_will_not_do(home, capsys, node, said):
    if node:
        executable(home / "bin/node", f"#!/bin/sh\necho {node}")
    assert main(["install", "--backend", "pi"]) == bool(said)
    printed = capsys.readouterr()
    assert printed.out.strip() == find(PI)
    assert said in printed.err


def test_order_of_search(home, monkeypatch):
    cached = (cache_of(PI) / v / "node_modules/.bin" for v in (PI.pin, "1.12.0", "1.9.0"))
    folders = [home / "bin", home / "usual", *cached]
    copies = [executable(folder / "pi") for folder in folders]
    named, given = executable(home / "named"), executable(home / "given")

    monkeypatch.setenv(PI.variable, named)
    assert (find(PI, given), find(PI)) == (given, named)
    monkeypatch.setenv(PI.variable, str(home / "absent"))
    with pytest.raises(CLINotFoundError, match=PI.variable):
        find(PI)
    monkeypatch.delenv(PI.variable)
    for folder, copy in zip(folders, copies, strict=True):
        assert find(PI) == copy
        shutil.rmtree(folder)
    with pytest.raises(CLINotFoundError, match="install --backend pi"):
        find(PI)
