"""Runs one seed, or many in several processes."""

import asyncio
import logging
import multiprocessing
import resource
import tempfile
import time
import traceback
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from unittest.mock import patch

import anyio

from tests.promises.checks import faults_in
from tests.promises.draw import draw
from tests.promises.play import play
from tests.promises.record import Record


@dataclass
class Outcome:
    seed: int
    faults: list[str]
    story: str
    """The scenario, and each event in it."""
    counts: Counter


def run(scenario):
    record = Record(scenario)
    try:
        with surroundings(record):
            if scenario.loop == "asyncio":  # As users do. anyio's runner would hide some faults.
                asyncio.run(play(record))
            else:
                anyio.run(play, record, backend=scenario.loop)
        faults = faults_in(record)
    except Exception as error:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        record.note("".join(traceback.format_exception(error)))
        faults = [f"the scenario could not be played: {error!r}"]
    return Outcome(scenario.seed, faults, "\n".join([str(scenario), *record.log]), count(record))


@contextmanager
def surroundings(record):
    """Collect the SDK's log, make warnings errors, and keep its temporary files apart."""
    logger, handler = logging.getLogger("claude_agent"), logging.Handler()
    handler.emit = record.logged.append
    with (
        tempfile.TemporaryDirectory(prefix="promises-", ignore_cleanup_errors=True) as folder,
        patch.object(tempfile, "tempdir", folder),
        patch.multiple(logger, handlers=[handler], propagate=False),
        warnings.catch_warnings(action="error"),
    ):
        yield


def count(record):
    scenario = record.scenario
    counts = Counter([f"handle: {scenario.handle}", f"loop: {scenario.loop}"])
    counts.update(f"feature: {name}" for name in scenario.features)
    counts.update(f"ending: {attempt.ending}" for attempt in record.attempts)
    counts.update(f"call: {call.step}" for call in record.calls.values())
    for prompt in scenario.prompts:
        counts.update(f"between turns: {name}" for name in prompt.before)
        counts["prompt: with another"] += prompt.overlaps
        counts["prompt: from another worker"] += prompt.elsewhere
        if prompt.mishap:
            counts[f"mishap drawn: {prompt.mishap}"] += 1
            counts[f"mishap struck: {prompt.mishap}"] += prompt.name in record.struck
    return counts


def run_seed(seed, backend):
    return run(draw(seed, backend))


def run_many(seeds, jobs, backend):
    """Print each fault as it is found, and then the figures. Return the seeds that have faults."""
    began, counts, failed = time.monotonic(), Counter(), []
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as workers:
        try:
            running = [workers.submit(run_seed, seed, backend) for seed in seeds]
            for number, done in enumerate(as_completed(running), 1):
                outcome = done.result()
                counts += outcome.counts
                if len(seeds) == 1:
                    print(outcome.story)
                for fault in outcome.faults:
                    print(f"Seed {outcome.seed}: {fault}", flush=True)
                if outcome.faults:
                    failed.append(outcome.seed)
                if number % 100 == 0:
                    print(f"{number} of {len(seeds)} played", flush=True)
        finally:
            workers.shutdown(cancel_futures=True)

    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = (usage.ru_utime + usage.ru_stime) / len(seeds)
    print(*(f"  {count:5}  {what}" for what, count in sorted(counts.items())), sep="\n")
    print(f"{len(seeds)} scenarios, {time.monotonic() - began:.0f} s, {cpu:.2f} s of CPU each")
    return sorted(failed)
