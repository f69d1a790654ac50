"""`query()` on each real program, against the same question over bare pipes.

The two run in pairs, and take turns to go first, so that a change in the machine's load falls on
both alike. The ratio is the median of the pairs' ratios. Prints Markdown, and exits with 1 if a
target is missed. pi and Gemini CLI need the Node.js of scripts/install-node.
"""

import argparse
import asyncio
import os
import sys
import time
from statistics import median

from benchmarks import bare
from benchmarks.overhead import cell, hardware
from claude_agent import ResultMessage, query
from claude_agent._backends import backend_for
from claude_agent.testing import ScriptedModel
from tests.support.programs import REAL, UNGUARDED, variables_or_exit

ANSWER = "Hello."
TARGET = 1.05


def options_for(model, backend):
    found = variables_or_exit(backend)
    return model.options(
        backend=backend,
        cli_path=found[backend_for(backend).program.variable],
        allow_unguarded=backend in UNGUARDED,
        env={"PATH": found["PATH"], "NODE_COMPILE_CACHE": str(model.home / "compiled")},
    )


async def with_the_sdk(options):
    """The seconds until the answer, and until the program has ended."""
    began = time.perf_counter()
    async for message in query(bare.PROMPT, options):
        if isinstance(message, ResultMessage):
            answer, answered = message.result, time.perf_counter()
    assert answer == ANSWER, answer
    return answered - began, time.perf_counter() - began


async def over_bare_pipes(options):
    began = time.perf_counter()
    with getattr(bare, options.backend)(options) as answer:
        answered = time.perf_counter()
    assert answer == ANSWER, answer
    return answered - began, time.perf_counter() - began


async def measure(backend, pairs):
    """Return the samples of the SDK, and those of bare pipes."""
    samples = {with_the_sdk: [], over_bare_pipes: []}
    with ScriptedModel(lambda request: ANSWER) as model:
        options = options_for(model, backend)
        for number in range(1 + pairs):
            for ask in reversed(samples) if number % 2 else samples:
                samples[ask].append(await ask(options))
        assert len(model.requests) == 2 * (1 + pairs), "One of the two made a further request."
    return [each[1:] for each in samples.values()]  # The first pair fills the caches.


def row(backend, ours, floor):
    """Return a line of the table, and whether the target is met."""
    (our_answers, our_ends), (bare_answers, bare_ends) = (
        zip(*samples, strict=True) for samples in (ours, floor)
    )
    ratio = median_ratio(our_ends, bare_ends)
    cells = [
        f"{REAL[backend]} {backend_for(backend).program.pin}",
        cell(our_ends, "ms"),
        cell(bare_ends, "ms"),
        f"{ratio:.3f}",
        "yes" if ratio <= TARGET else "**no**",
        f"{median_ratio(our_answers, bare_answers):.3f}",
    ]
    return f"| {' | '.join(cells)} |", ratio <= TARGET


def median_ratio(ours, floor):
    return median(one / other for one, other in zip(ours, floor, strict=True))


def main():
    parser = argparse.ArgumentParser("scripts/bench backends", description=__doc__)
    parser.add_argument("backends", nargs="*", metavar="BACKEND", help=f"of: {', '.join(REAL)}")
    parser.add_argument("--pairs", type=int, default=21, help="samples for each figure")
    args = parser.parse_args()
    if unknown := [name for name in args.backends if name not in REAL]:
        parser.error(f"no backend is named {unknown[0]!r}; choose from {', '.join(REAL)}")
    if args.pairs < 1:
        parser.error("--pairs must be at least 1")

    machine = f"{hardware()}. Load average at the start: {os.getloadavg()[0]:.1f}."
    rows = []
    for backend in args.backends or REAL:
        print(f"Measuring {backend}...", file=sys.stderr)
        rows.append(row(backend, *asyncio.run(measure(backend, args.pairs))))
    heads = ["Program", "`query()`", "Bare pipes", "Ratio", f"At most {TARGET}", "Up to the answer"]
    print(f"| {' | '.join(heads)} |", "|---" * len(heads) + "|", sep="\n")
    print(*(line for line, _ in rows), sep="\n")
    print(f"\nMedians of {args.pairs} pairs, with the middle half in brackets. {machine}")
    sys.exit(not all(met for _, met in rows))


if __name__ == "__main__":
    main()
