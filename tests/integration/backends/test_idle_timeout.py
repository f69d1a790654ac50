"""`idle_timeout` stops a stall, and nothing that is merely slow. The delays are what is tested."""

import anyio
import pytest

from claude_agent import Client, PermissionResultAllow, StreamEvent, TimeoutError, query, tool
from claude_agent.testing import Delay, HttpError, Stop, ToolCall
from tests.support.surface import bash, say, write

pytestmark = pytest.mark.parametrize("backend", ["claude", "pi"])
LIMIT = 3


async def test_stalled_stream_is_stopped_and_the_client_goes_on(model):
    model.add(["Thinking", Stop("stall")], "Next.")
    async with Client(model.options(idle_timeout=LIMIT)) as client:
        with pytest.raises(TimeoutError, match="silent for 3 s"):
            await say(client)
        assert (await say(client)).result == "Next."


async def test_work_that_takes_long_is_not_silence(model):
    @tool
    async def slow() -> None:
        """Take long."""
        await anyio.sleep(LIMIT + 0.5)

    async def person(name, arguments, context):
        await anyio.sleep(LIMIT + 0.5)
        return PermissionResultAllow()

    model.add(ToolCall("slow"), bash(f"sleep {LIMIT + 0.5}"), write(model.cwd / "file"))
    model.add(HttpError(429, retry_after=LIMIT + 1), "Done.")
    fields = {"tools": ["Bash", "Write", slow], "allowed_tools": ["Bash"], "can_use_tool": person}
    options = model.options(idle_timeout=LIMIT, **fields)
    messages = [message async for message in query("Go", options)]
    assert messages[-1].result == "Done."
    assert not any(isinstance(message, StreamEvent) for message in messages)


async def test_slow_stream_is_not_silence(model):
    model.add([part for word in "abcdefgh" for part in (word, Delay(0.5))])
    assert (await query("Go", model.options(idle_timeout=LIMIT)).result()).success
