"""What a long transcript costs to store and to resume. Run it with `scripts/bench transcripts`.

Each job runs in a fresh process, beside a task that notes the longest wait for the event loop.
Resuming uses the real CLI. Prints Markdown, and exits with 1 if a target is missed.
"""

import argparse
import asyncio
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median

from benchmarks.overhead import hardware
from benchmarks.sessions import write_session
from claude_agent import Client, import_session_to_store
from claude_agent._base.jsonl import read_lines
from claude_agent.testing import ScriptedModel
from tests.support.clis import cli
from tests.support.databases import DURABLE, new_address, open_store

SIZE = 50_000_000
LONGEST_HOLD, MOST_MEMORY = 50, 4


async def copy_in(store, path, options):
    await import_session_to_store(path, store)


async def append(store, path, options, entries):
    await store.append(path.stem, entries, batch_id="all")


async def resume(store, path, options):
    async with Client(options.replace(session_store=store, resume=path.stem)):
        pass


JOBS = {
    ("`import_session_to_store`", "Resume that"): copy_in,
    ("`append`, as one batch", "Resume from one batch"): append,
}


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def prepared(job, path):
    """The entries that a caller hands to `append` are the caller's, so they are not counted."""
    return partial(append, entries=list(read_lines(path))) if job is append else job


async def watched(job, kind, address, small, large, options):
    """The longest hold of the loop in ms, and the rise in memory over the transcript's size."""
    longest = 0.0

    async def watch():
        nonlocal longest
        while True:
            began = time.perf_counter()
            await asyncio.sleep(0.001)
            longest = max(longest, time.perf_counter() - began)

    async with open_store(kind, address) as store:
        await prepared(job, small)(store, small, options)  # This loads the modules.
        job = prepared(job, large)
        before, watcher = resident("VmRSS"), asyncio.create_task(watch())
        await job(store, large, options)
        watcher.cancel()
    return 1000 * longest, (resident("VmHWM") - before) / SIZE


def run(*arguments):
    return asyncio.run(watched(*arguments))


def measure(kind, scratch, paths, options):
    figures = {}
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for titles, first in JOBS.items():
            address = new_address(kind, scratch)
            for title, job in zip(titles, (first, resume), strict=True):
                figures[title] = fresh.submit(run, job, kind, address, *paths, options).result()
    return figures


def main():
    parser = argparse.ArgumentParser("scripts/bench transcripts", description=__doc__)
    parser.add_argument("stores", nargs="*", default=DURABLE, help=f"of {', '.join(DURABLE)}")
    parser.add_argument("--rounds", type=int, default=3, help="samples for each figure")
    asked = parser.parse_args()
    print("| Store | Job | Longest hold of the loop | Peak memory / size | Met |")
    print("|---|---|---|---|---|")
    missed = False
    with tempfile.TemporaryDirectory(prefix="bench-") as folder, ScriptedModel() as model:
        scratch, options = Path(folder), model.options(cli_path=cli())
        ids = [write_session(scratch, "project", size)[0] for size in (1, SIZE)]
        paths = [scratch / "projects" / "-project" / f"{each}.jsonl" for each in ids]
        for kind in asked.stores:
            rounds = [measure(kind, scratch, paths, options) for _ in range(asked.rounds)]
            for job in rounds[0]:
                hold, memory = map(median, zip(*(each[job] for each in rounds), strict=True))
                met = hold <= LONGEST_HOLD and memory < MOST_MEMORY
                missed |= not met
                verdict = "yes" if met else "**no**"
                print(f"| {kind} | {job} | {hold:.0f} ms | {memory:.1f} | {verdict} |", flush=True)
    print(f"\nMedians. Targets: {LONGEST_HOLD} ms, and {MOST_MEMORY} times the size. {hardware()}")
    sys.exit(missed)


if __name__ == "__main__":
    main()
