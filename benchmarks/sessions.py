"""How fast past sessions are listed and read. Run it with `scripts/bench sessions`.

The transcripts are made up, in a scratch folder, and are in the page cache. No CLI is started.
Prints Markdown, and exits with 1 if a target is missed.
"""

import argparse
import json
import os
import sys
import tempfile
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import claude_agent
from benchmarks.overhead import Row, cell, machine

SESSIONS, PROJECTS, SESSION_SIZE = 2000, 20, 120_000
SMALL, LARGE = 10_000_000, 100_000_000
OUTPUT = 'def add(a, b):\n    """Return the sum."""\n    return a + b\n' * 25


def turn(number):
    """A prompt, a tool call, its result and an answer."""
    call = {"type": "tool_use", "id": f"toolu_{number}", "name": "Read", "input": {"path": "a.py"}}
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": OUTPUT}
    answer = {"type": "text", "text": "It adds two numbers. " * 20}
    yield {"role": "user", "content": f"What does function {number} do?"}
    yield {"role": "assistant", "id": f"msg_{number}_1", "content": [call]}
    yield {"role": "user", "content": [result]}
    yield {"role": "assistant", "id": f"msg_{number}_2", "content": [answer]}


def write_session(config, project, size, title=None):
    """Return the id of a new session of about `size` bytes, and its number of messages."""
    session_id, parent, count = str(uuid.uuid4()), None, 0
    common = {"isSidechain": False, "cwd": f"/{project}", "sessionId": session_id}
    common |= {"gitBranch": "main", "timestamp": "2026-01-01T12:00:00.000Z"}
    (folder := config / "projects" / f"-{project}").mkdir(parents=True, exist_ok=True)
    line = partial(json.dumps, separators=(",", ":"))
    with (folder / f"{session_id}.jsonl").open("w") as file:
        while size > 0:
            for message in turn(count):
                entry = {"parentUuid": parent, "type": message["role"], "message": message}
                parent, count = str(uuid.uuid4()), count + 1
                size -= file.write(line(entry | {"uuid": parent} | common) + "\n")
        if title:
            file.write(line({"type": "custom-title", "customTitle": title}) + "\n")
    return session_id, count


def listing(sdks, limit, rounds):
    """Seconds by contestant. They take turns, and the first round is left out."""
    samples = {name: [] for name in sdks}
    for number in range(1 + rounds):
        shown = []
        for name in sorted(sdks, reverse=bool(number % 2)):
            began = time.perf_counter()
            found = sdks[name].list_sessions(limit=limit)
            samples[name].append(time.perf_counter() - began)
            shown.append([(info.session_id, info.custom_title) for info in found])
        assert shown[0] == shown[1] and len(shown[0]) == (limit or SESSIONS)
    return {name: seconds[1:] for name, seconds in samples.items()}


def read(config, warm_up, session_id, count):
    claude_agent.get_session_messages(warm_up, config_dir=config)
    began = time.process_time()
    messages = claude_agent.get_session_messages(session_id, config_dir=config)
    took = time.process_time() - began
    assert len(messages) == count
    return took


def measure(scratch, rounds):
    """Yield each row with its samples."""
    os.environ["CLAUDE_CONFIG_DIR"] = str(scratch / "many")
    import claude_agent_sdk

    print("Measuring lists...", file=sys.stderr)
    for number in range(SESSIONS):
        project, title = f"project{number % PROJECTS}", None if number % 4 else f"Title {number}"
        session_id, _ = write_session(scratch / "many", project, SESSION_SIZE, title)
        path = scratch / "many" / "projects" / f"-{project}" / f"{session_id}.jsonl"
        os.utime(path, (1_800_000_000 + number,) * 2)
    sdks = {"ours": claude_agent, "official": claude_agent_sdk}
    newest = Row("List the newest 20 of 2,000 sessions of 120 KB", "ms", {}, 0.1)
    yield newest, listing(sdks, 20, rounds)
    yield Row("List all 2,000", "ms", {}, 1.0), listing(sdks, None, rounds)

    print("Measuring reads...", file=sys.stderr)
    config = scratch / "long"
    (tiny, _), *sessions = (write_session(config, "project", size) for size in (1, SMALL, LARGE))
    job = partial(read, config, tiny)
    # In a used process, malloc has pages to spare for the small size alone.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        pairs = [[fresh.submit(job, *s).result() for s in sessions] for _ in range(rounds)]
    small, large = zip(*pairs, strict=True)
    yield Row("CPU to read a 10 MB transcript", "ms", {}, None), {"ours": small}
    yield Row("CPU to read a 100 MB transcript", "ms", {}, None), {"ours": large}
    yield Row("The second over the first", "", {}, 12), {"ours": [b / a for a, b in pairs]}


def main():
    parser = argparse.ArgumentParser("scripts/bench sessions", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="samples for each figure")
    rounds = parser.parse_args().rounds
    if rounds < 1:
        parser.error("--rounds must be at least 1")
    hardware = machine()
    with tempfile.TemporaryDirectory(prefix="bench-sessions-") as scratch:
        measured = list(measure(Path(scratch), rounds))
    print("| Work | claude_agent | Official SDK | Ratio | Target, at most | Met |")
    print("|---|---|---|---|---|---|")
    missed = False
    for row, samples in measured:
        cells = [row.title, *(cell(samples.get(name), row.unit) for name in ("ours", "official"))]
        if row.target is None:
            cells += ["", "", ""]
        else:
            ratio = median(samples["ours"]) / median(samples.get("official", [1]))
            missed |= ratio > row.target
            cells += [f"{ratio:.3f}", f"{row.target:g}", "**no**" if ratio > row.target else "yes"]
        print(f"| {' | '.join(cells)} |")
    print(f"\nMedians, with the middle half of the samples in brackets. {hardware}")
    sys.exit(missed)


if __name__ == "__main__":
    main()
