"""The same jobs, done by each SDK and over bare pipes. A job returns seconds or bytes.

Each contestant imports what a query needs, and builds its options, as it loads. That is timed.
"""

import os
import time

CLI, FLOOD = os.environ["BENCH_CLI"], os.environ["BENCH_FLOOD"]


def resident():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


async def wall(messages, answer):
    """The time until an `async for` over a turn is through."""
    began = time.perf_counter()
    said = [getattr(message, "result", None) async for message in messages]
    took = time.perf_counter() - began
    assert answer in said, said
    return took


async def cpu(messages, expected=0):
    """The CPU time of this process, all threads, from a turn's first message to its result."""
    await anext(messages)
    began = time.process_time()
    for _ in range(expected):
        await anext(messages)
    result = await anext(messages)
    took = time.process_time() - began
    assert result.result == "Done.", result
    async for _ in messages:
        pass
    return took
