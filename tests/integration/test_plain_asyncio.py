"""anyio's runners tell it which loop is running, which hides what fails under `asyncio.run`."""

import asyncio

from claude_agent import query


def test_frames_are_handled_with_a_clock_at_hand(model):
    model.add("Hello.")
    turn = query("Hi", model.options(idle_timeout=60))
    assert asyncio.run(turn.result()).result == "Hello."
