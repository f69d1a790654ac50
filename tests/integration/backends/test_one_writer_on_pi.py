"""Overlapping turns of one pi session, which the SDK locks by its id."""

import anyio

from claude_agent import query


async def test_overlapping_queries_are_both_kept(model):
    model.default = "OK"
    options = model.options(resume=(await query("heron", model.options()).result()).session_id)
    async with anyio.create_task_group() as tasks:
        for prompt in ("egret", "stork"):
            tasks.start_soon(query(prompt, options).result)

    assert "egret" in model.requests[-1] and "stork" in model.requests[-1]
