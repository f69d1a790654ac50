"""Any bytes, split anywhere, give the same messages, and no error but a typed one."""

import dataclasses
import itertools
import json
import os

from hypothesis import given, settings
from hypothesis import strategies as st

from claude_agent import ClaudeAgentError, Message, Options
from claude_agent._backends import backend_for
from claude_agent._protocol.framing import Framer
from claude_agent._protocol.setup import Setup

seeded = settings(max_examples=int(os.environ.get("EXAMPLES", 60)), derandomize=True, deadline=None)

KINDS = """assistant user result system stream_event control_request control_response
    control_cancel_request command_lifecycle transcript_mirror rate_limit_event text tool_use
    tool_result image thinking init api_retry task_started task_notification error success
    session_state_changed compact_boundary"""
KEYS = """type subtype message content text id event delta request response request_id state result
    is_error errors modelUsage model_usage_since_last_result total_cost_usd origin uuid isReplay
    user_message_uuids capabilities claude_code_version task_id attempt error_status entries
    termination_reason permission_denials rate_limit_info source input unparsed"""

kinds, keys = st.sampled_from(KINDS.split()), st.sampled_from(KEYS.split())
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | kinds | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=6,
)
frames = st.builds(
    lambda kind, subtype, rest: {"type": kind, "subtype": subtype} | rest,
    kinds,
    kinds,
    st.dictionaries(keys, values, max_size=4),
)
lines = frames.map(lambda frame: json.dumps(frame, ensure_ascii=False).encode())
damage = st.binary(max_size=4) | st.sampled_from([b"\r", b"\xef\xbb\xbf", rb"\ud800", b"\n"])
damaged = st.builds(
    lambda line, at, junk: line[:at] + junk + line[at:], lines, st.integers(0, 60), damage
)
streams = st.lists(lines | damaged | st.binary(), max_size=6).map(lambda s: b"\n".join([*s, b""]))


def describe(report):
    """All that a report holds. Not every kind has a `repr` that shows it."""
    if not dataclasses.is_dataclass(report):
        return repr(report)
    return repr((type(report).__name__, dataclasses.astuple(report)))


def decode(chunks):
    """What the session would be told, as text. Each message is printed, dumped and read."""
    told = []

    def emit(event):
        told.append(describe(event))
        if isinstance(event, Message):
            told.append(event.model_dump_json())
            for name in ("text", "thinking", "tool_uses", "tool_results", "data", "success"):
                told.append(repr(getattr(event, name, None)))

    framer = Framer(1 << 20)
    backend = backend_for("claude")(Setup(Options()), None, lambda frame: None, emit)
    try:
        for chunk in chunks:
            for frame, _ in framer.feed(chunk):
                backend.receive(frame)
    except ClaudeAgentError as error:
        told.append(repr(error))
    return "\n".join(told).encode()


@seeded
@given(streams, st.lists(st.integers(0, 400)))
def test_any_split_gives_the_same_messages(stream, cuts):
    edges = [0, *sorted(cuts), None]
    whole = decode([stream])
    assert decode(stream[start:end] for start, end in itertools.pairwise(edges)) == whole
    assert decode(stream[at : at + 1] for at in range(len(stream))) == whole


@seeded
@given(streams)
def test_any_bytes_leave_the_next_message_readable(stream):
    told = decode([stream, b'{"type":"assistant","message":{"content":"Still here"}}\n'])
    assert b"Still here" in told or b"Error(" in told.splitlines()[-1]
