"""What is unread counts as the memory that it takes, whatever its shape."""

import json
import tracemalloc

import pytest

from claude_agent import ProtocolError, UnknownMessage
from claude_agent._backends.claude.decode import message as decode
from claude_agent._protocol.framing import Framer
from claude_agent._session.event_log import EventLog
from claude_agent._session.messages import MessageQueue, Router

LIMIT = 10_000_000
SHAPES = {
    "objects": {"type": "new", "items": [{}] * 5000},
    "lists": {"type": "new", "items": [[[]]] * 5000},
    "numbers": {"type": "new", "items": [0.5] * 5000},
    "blocks": {"type": "assistant", "message": {"content": [{}] * 100}},
    "text": {"type": "assistant", "message": {"content": "{[," * 5000}},
    "wide text": {"type": "assistant", "message": {"content": "x" * 15000 + "\U0001f600"}},
}


def parsed(frame):
    line = json.dumps(frame, separators=(",", ":")).encode() + b"\n"
    ((frame, size),) = Framer(1 << 30).feed(line)
    return frame, size


def deliver(router, queue, frame):
    frame, size = parsed(frame)
    router.deliver(queue, decode(frame), size)


@pytest.fixture
def memory():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("unread_by", ["turn", "feed"])
def test_limit_is_near_the_real_memory(memory, shape, unread_by):
    router, queue = Router(LIMIT), MessageQueue()
    if unread_by == "feed":
        router.open_feed()
    with pytest.raises(ProtocolError, match="max_backlog_size"):
        while memory() < 2 * LIMIT:
            deliver(router, queue, SHAPES[shape])
            if unread_by == "feed":
                queue.pop()
    assert memory() > LIMIT / 2


def test_message_that_takes_more_than_the_limit_reaches_a_reader_that_keeps_up():
    router, queue = Router(LIMIT), MessageQueue()
    for _ in range(3):
        deliver(router, queue, {"type": "new", "items": [{}] * 200_000})
        deliver(router, queue, {"type": "new"})  # It came in the same read.
        assert [type(queue.pop()[1]) for _ in range(2)] == [UnknownMessage] * 2


def test_events_of_a_stalled_reader_are_bounded(memory):
    log = EventLog()
    log.limit, _stalled = LIMIT, log.open_cursor(0)
    for _ in range(100):
        log.add({"type": "tool_started", "tool_input": parsed(SHAPES["objects"])[0]})
    assert LIMIT / 2 < memory() < 2 * LIMIT


def test_large_call_reaches_a_reader_of_events_that_keeps_up():
    log = EventLog()
    log.limit, cursor = LIMIT, log.open_cursor(0)
    kinds = ["tool_started", "approval_asked", "answered"]
    tool_input, _ = parsed({"items": [{}] * 200_000})
    for kind in kinds:
        log.add({"type": kind, "tool_input": tool_input})
    assert [log.read(cursor)["type"] for _ in kinds] == kinds
