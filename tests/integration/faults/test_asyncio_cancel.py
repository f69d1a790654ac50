"""asyncio's own cancellation, which passes through anyio's shields and can be repeated."""

import asyncio

import pytest

from claude_agent import Client, PermissionResultAllow, query
from tests.support.faults import answer, fake_options, write


async def test_repeated_cancel_of_a_query(leftovers):
    turn = query("say('Working')", fake_options())
    await anext(turn)
    reading = asyncio.create_task(turn.result())
    while not reading.done():
        await asyncio.sleep(0)
        reading.cancel()
    await leftovers.gone()


async def test_timeout_around_a_turn_of_a_client():
    async with Client(fake_options()) as client:
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(None) as timeout, await client.query("say('Hm')") as turn:
                await anext(turn)
                timeout.reschedule(0)
                await turn.result()
        assert await answer(client, "finish('Next.')") == "Next."


async def test_guard_whose_future_is_cancelled_denies(model):
    async def permit(name, arguments, context):
        (decision := asyncio.Future()).cancel()
        await decision
        return PermissionResultAllow()

    model.add(write(model.cwd / "a"), "Done.")
    assert (await query("Go", model.options(can_use_tool=permit)).result()).result == "Done."
    assert not (model.cwd / "a").exists()
