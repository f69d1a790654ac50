"""A program that runs its event loop by hand, one call at a time."""

import asyncio
from contextlib import closing

from claude_agent import Client


def test_client_outlasts_shutdown_asyncgens(model, caplog):
    model.add("One.", "Two.")
    client = Client(model.options())

    async def ask():
        await client.connect()
        return (await (await client.query("Go")).result()).result

    with closing(asyncio.new_event_loop()) as loop:
        assert loop.run_until_complete(ask()) == "One."
        loop.run_until_complete(loop.shutdown_asyncgens())
        assert loop.run_until_complete(ask()) == "Two."
        loop.run_until_complete(client.disconnect())
    assert caplog.records == []
