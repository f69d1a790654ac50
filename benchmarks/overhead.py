"""What each SDK adds to the CLI's own time. Run it with scripts/bench.

Each contestant has a process of its own, with nothing in its environment but scratch values.
They take turns, so that a change in the machine's load falls on all alike. Prints Markdown,
and exits with 1 if a target is missed.
"""

import argparse
import json
import os
import platform
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import median, quantiles

from claude_agent._backends import backend_for
from claude_agent._process.install import install
from claude_agent.testing import ScriptedModel, ToolCall

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = backend_for("claude").program
NAMES = ("ours", "official", "floor")
SCALES = {"ms": 1e3, "µs": 1e6, "MB": 2**-20, "": 1}


def each(*job):
    return dict.fromkeys(NAMES, job)


def tenfold(job, size):
    return {"ours": ("tenfold", job, size)}


START = each("start")
TOOLS = each("schema_tools", 3000) | {"official": ("schema_tools", 500)}
WARM = each("ask_warm") | {"official": ("ask",)}


@dataclass(frozen=True)
class Row:
    title: str
    unit: str
    jobs: dict
    """What each contestant runs. Rows that name the same job share its samples."""
    target: float | None
    """The most that ours may be: over the official SDK's, or by itself if it runs alone."""
    rounds: int = 7
    over_floor: float | None = None


ROWS = {
    "import": Row("CPU to import what a query needs and build its options", "ms", START, 0.25),
    "script": Row(
        "A script, from import to an answer that used one Python tool", "ms", START, 0.33
    ),
    "script-cpu": Row("The host's CPU in that script", "ms", START, None),
    "memory": Row("The host's resident size after that script", "MB", START, 0.6),
    "query": Row("`query()` in a running process", "ms", each("ask"), 1.0, 61, over_floor=1.03),
    "pool": Row("The same through a warm `Pool` (official: its `query()`)", "ms", WARM, 0.3, 31),
    "delta": Row("CPU per streamed delta, flooded", "µs", each("frames", "deltas", 50_000), 0.33),
    "trickle": Row("CPU per delta, one at a time", "µs", each("frames", "trickle", 1000), None, 5),
    "permission": Row("CPU per permission request", "µs", each("permissions", 3000), 0.5),
    "bare-permission": Row(
        "The same, for one with no suggestions",
        "µs",
        each("permissions", 3000, "bare-permissions"),
        0.6,
    ),
    "tool": Row(
        "CPU per tool call, `@tool` on a typed function",
        "µs",
        TOOLS | {"ours": ("typed_tools", 3000)},
        0.1,
    ),
    "schema-tool": Row("CPU per tool call, `@tool(name, description, schema)`", "µs", TOOLS, 0.1),
    "growth": Row(
        "Peak resident size over a million deltas / size at 100,000",
        "",
        {"ours": ("growth", 1_000_000)},
        1.02,
        2,
    ),
    "line": Row("CPU for a 50 MB line / a 5 MB one", "", tenfold("line", 5_000_000), 12, 5),
    "count": Row("CPU for 50,000 messages / 5,000", "", tenfold("messages", 5000), 12, 5),
    "queue": Row("CPU for 10,000 queued prompts / 1,000", "", tenfold("queued", 1000), 12, 3),
}


def reply(request):
    if request.tool_results:
        return request.tool_results[0].text
    return ToolCall("add", {"a": 20, "b": 22}) if request.prompt == "Add" else "Hello."


def environment(model):
    """All that a contestant sees. The official SDK hands the whole of it on to the CLI."""
    flood = model.home / "flood"
    command = shlex.join([sys.executable, "-S", str(ROOT / "benchmarks" / "flood.py")])
    flood.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    flood.chmod(0o700)
    return {
        **model.options().env,
        "PATH": os.defpath,
        "PYTHONPATH": str(ROOT),
        "BENCH_CLI": str(install(PROGRAM, PROGRAM.pin)),
        "BENCH_FLOOD": str(flood),
    }


@contextmanager
def worker(name, env, cwd):
    """Start a contestant. Gives a function that runs one job there."""
    argv = [sys.executable, "-m", "benchmarks.worker", name]
    piped = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(argv, env=env, cwd=cwd, **piped) as process:

        def run(job):
            print(json.dumps(job), file=process.stdin, flush=True)
            if not (line := process.stdout.readline()):
                sys.exit(f"{name} failed at {job}.")
            return json.loads(line)

        yield run


def measure(keys, rounds):
    """Yield each row's key and its samples by contestant."""
    samples = defaultdict(list)
    with ScriptedModel(reply) as model, ExitStack() as stack:
        env, workers = environment(model), {}

        def afresh(name, job):
            with worker(name, env, model.cwd) as run:
                return run(job)

        def sample(name, job):
            match job:
                case ["start"]:
                    return afresh(name, job)
                case ["tenfold", kind, size]:
                    # In a used process, malloc has pages to spare for the small size alone.
                    return afresh(name, [kind, 10 * size]) / afresh(name, [kind, size])
            if name not in workers:
                workers[name] = stack.enter_context(worker(name, env, model.cwd))
            return workers[name](job)

        for key in keys:
            row = ROWS[key]
            print(f"Measuring {key}...", file=sys.stderr)
            todo = [entry for entry in row.jobs.items() if entry not in samples]
            for n in range(1 + (rounds or row.rounds)):
                first = n % (len(todo) or 1)
                for entry in todo[first:] + todo[:first]:
                    samples[entry].append(sample(*entry))
            # The first round fills the caches, and is left out.
            yield key, {name: pick(key, samples[name, job][1:]) for name, job in row.jobs.items()}


def pick(key, samples):
    figures = (sample.get(key) if isinstance(sample, dict) else sample for sample in samples)
    return [figure for figure in figures if figure is not None]


def cell(samples, unit):
    if not samples:
        return ""
    values = [sample * SCALES[unit] for sample in samples]
    low, _, high = quantiles(values, method="inclusive") if values[1:] else values * 3
    digits = 2 if not unit else 1 if median(values) < 30 else 0
    middle, low, high = (f"{value:,.{digits}f}" for value in (median(values), low, high))
    return f"{f'{middle} {unit}'.strip()} ({low} to {high})"


def judge(row, samples):
    """Return a row's line of the table, and whether its targets are met."""
    ours = median(samples["ours"])
    checks = [(ours / median(samples.get("official", [1])), row.target, "")]
    if row.over_floor:
        checks.append((ours / median(samples["floor"]), row.over_floor, " of the floor"))
    met = all(limit is None or ratio <= limit for ratio, limit, _ in checks)
    cells = [
        row.title,
        *(cell(samples.get(name), row.unit) for name in NAMES),
        "; ".join(f"{ratio:.3f}{of}" for ratio, _, of in checks),
        "; ".join(f"{limit:g}{of}" for _, limit, of in checks if limit),
        "" if row.target is None else "yes" if met else "**no**",
    ]
    return f"| {' | '.join(cells)} |", met


def hardware():
    found = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return (
        f"{found[1] if found else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{platform.system()}, Python {platform.python_version()}"
    )


def machine():
    return (
        f"{hardware()}, Claude Code {PROGRAM.pin}, "
        f"claude-agent-sdk {version('claude-agent-sdk')}. "
        f"Load average at the start: {os.getloadavg()[0]:.1f}."
    )


def main():
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of: {', '.join(ROWS)}")
    parser.add_argument("--rounds", type=int, help="samples for each figure")
    args = parser.parse_args()
    if unknown := [key for key in args.rows if key not in ROWS]:
        parser.error(f"no row is named {unknown[0]!r}; choose from {', '.join(ROWS)}")
    if args.rounds is not None and args.rounds < 1:
        parser.error("--rounds must be at least 1")
    where = machine()
    judged = [judge(ROWS[key], samples) for key, samples in measure(args.rows or ROWS, args.rounds)]
    print("| Work | claude_agent | Official SDK | Floor | Ratio | Target, at most | Met |")
    print("|---|---|---|---|---|---|---|")
    print(*(line for line, _ in judged), sep="\n")
    print(f"\nMedians, with the middle half of the samples in brackets. {where}")
    sys.exit(not all(met for _, met in judged))


if __name__ == "__main__":
    main()
