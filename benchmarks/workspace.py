"""How fast a workspace opens and diffs. Run it with `scripts/bench workspace`.

The repository is made up, in a scratch folder, and is in the page cache. Its objects are packed,
as after a clone. No CLI is started. Prints Markdown, and exits with 1 if the target is missed.
"""

import argparse
import os
import platform
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import anyio

from benchmarks.overhead import cell
from claude_agent import Workspace

FILES, FILES_IN_A_FOLDER, EDITED = 10_000, 20, 10
TARGET = 2
GIT_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}


def git(folder, *arguments):
    settings = ["-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
    command = ["git", *settings, *arguments]
    return subprocess.run(command, cwd=folder, env=GIT_ENV, check=True, capture_output=True).stdout


def name(number):
    folder = number // FILES_IN_A_FOLDER
    return f"package{folder // 25}/part{folder}/module{number}.py"


def make_repository(repo):
    """Files of 4 KB on average, no two alike."""
    draw = random.Random(0)
    for number in range(FILES):
        (file := repo / name(number)).parent.mkdir(parents=True, exist_ok=True)
        lines = range(draw.randrange(10, 290))
        file.write_text("".join(f"value_{line} = {draw.getrandbits(48)}\n" for line in lines))
    git(repo, "init")
    git(repo, "add", ".")
    git(repo, "commit", "-m", "Start")
    git(repo, "gc")


def edit(copy):
    for number in range(0, FILES, FILES // EDITED):
        with (copy / name(number)).open("a") as file:
            file.write("edited = True\n")


async def with_workspace(repo):
    began = time.perf_counter()
    async with Workspace(repo, directory=repo.parent) as space:
        edit(space.path)
        patch = await space.diff()
        took = time.perf_counter() - began
    assert patch.count("+edited") == EDITED
    return took


async def with_cp(repo):
    copy = repo.with_name("copy")
    began = time.perf_counter()
    subprocess.run(["cp", "-a", repo, copy], check=True)
    edit(copy)
    status = git(copy, "status", "--porcelain")
    took = time.perf_counter() - began
    shutil.rmtree(copy)
    assert len(status.splitlines()) == EDITED
    return took


async def measure(repo, rounds):
    """Seconds for each of the two. They take turns, and the first round is left out."""
    samples = {with_workspace: [], with_cp: []}
    for number in range(1 + rounds):
        for contestant in reversed(samples) if number % 2 else samples:
            os.sync()
            samples[contestant].append(await contestant(repo))
    return samples[with_workspace][1:], samples[with_cp][1:]


def main():
    parser = argparse.ArgumentParser("scripts/bench workspace", description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, help="samples for each figure")
    rounds = parser.parse_args().rounds
    if rounds < 1:
        parser.error("--rounds must be at least 1")
    load = os.getloadavg()[0]
    with tempfile.TemporaryDirectory(prefix="bench-workspace-") as scratch:
        make_repository(repo := Path(scratch, "repo"))
        ours, floor = anyio.run(measure, repo, rounds)
    ratio = median(ours) / median(floor)
    cells = [f"Copy {FILES:,} files, edit {EDITED}, and find the changes"]
    cells += [cell(ours, "ms"), cell(floor, "ms"), f"{ratio:.2f}", str(TARGET)]
    print("| Work | `Workspace` | `cp -a` and `git status` | Ratio | Target, at most | Met |")
    print("|---|---|---|---|---|---|")
    print(f"| {' | '.join(cells)} | {'yes' if ratio <= TARGET else '**no**'} |")
    print(
        f"\nMedians, with the middle half of the samples in brackets. {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, {git('/', '--version').decode().strip()}. "
        f"Load average at the start: {load:.1f}."
    )
    sys.exit(ratio > TARGET)


if __name__ == "__main__":
    main()
