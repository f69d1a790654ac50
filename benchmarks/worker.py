"""Runs one contestant's jobs. A job is a line on stdin, and its figures are a line on stdout."""

import sys
import time

BEGAN, BEGAN_CPU = time.perf_counter(), time.process_time()
contestant = __import__(f"benchmarks.contestants.{sys.argv[1]}", fromlist=["*"])
IMPORT_CPU = time.process_time() - BEGAN_CPU

import asyncio  # noqa: E402
import json  # noqa: E402

from benchmarks.contestants import resident  # noqa: E402


async def start():
    """The figures of a fresh process: its imports, and then a first query with a tool."""
    figures = {"import": IMPORT_CPU}
    if hasattr(contestant, "use_tool"):
        await contestant.use_tool()
        figures["script"] = time.perf_counter() - BEGAN
        figures["script-cpu"] = time.process_time() - BEGAN_CPU
    return figures | {"memory": resident()}


async def main():
    for line in sys.stdin:
        name, *args = json.loads(line)
        job = start if name == "start" else getattr(contestant, name)
        print(json.dumps(await job(*args)), flush=True)


asyncio.run(main())
