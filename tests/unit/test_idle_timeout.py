"""The feature behind `idle_timeout`, with no process and on a clock that jumps."""

import anyio
import pytest
from trio.testing import MockClock

from claude_agent import (
    APIRetryMessage,
    AssistantMessage,
    Options,
    ResultMessage,
    StatusMessage,
    TimeoutError,
)
from claude_agent._features.idle_timeout import IdleTimeoutFeature
from claude_agent._protocol.reports import Streaming
from tests.support.host import hosting

CALL = AssistantMessage(content=[{"type": "tool_use", "id": "t1", "name": "Bash", "input": {}}])


@pytest.fixture
def anyio_backend():
    return "trio", {"clock": MockClock(autojump_threshold=0)}


@pytest.mark.parametrize(
    ("report", "silence", "is_stopped"),
    [
        (Streaming(), 9, False),
        (Streaming(), 11, True),
        (CALL, 500, False),
        (StatusMessage(status="compacting"), 500, False),
        (ResultMessage(), 500, False),
        (APIRetryMessage(retry_delay_ms=60_000), 69, False),
        (APIRetryMessage(retry_delay_ms=60_000), 71, True),
    ],
)
async def test_silence_after_a_report(report, silence, is_stopped):
    async def exchange():
        await anyio.sleep(9)
        host.tell(report)
        await anyio.sleep(silence)
        return ResultMessage()

    async with hosting(IdleTimeoutFeature(10), Options()) as host:
        await host.play(exchange)
    assert isinstance(host.turn.error, TimeoutError) is is_stopped
