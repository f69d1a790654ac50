"""A turn's log and its text, on made-up frames."""

import pytest

from claude_agent import (
    AbortError,
    APIRetryMessage,
    AssistantMessage,
    Options,
    OptionsValidationError,
    ProtocolError,
    ResultMessage,
    StreamEvent,
    ToolContext,
    Turn,
    UserMessage,
    query,
    tool,
)
from claude_agent._protocol.verdicts import ToolUse
from claude_agent._session import event_log
from claude_agent._session.messages import Router
from claude_agent._session.turn import TurnState
from claude_agent.events import EventsExpiredError


class Playing:
    """A turn with no session, which the test gives its messages."""

    def __init__(self, limit=1 << 28):
        self.state, self._router = TurnState("Go"), Router(limit)
        self.state.events.limit = limit
        self.turn = Turn(self.state, None)

    def say(self, *messages):
        for message in messages:
            text = self.state.narrator.on_message(message, 0)
            self._router.deliver(self.state.messages, message, 0, text)
        return self

    def end(self, **fields):
        self.state.set_result(ResultMessage(**fields))
        self.state.finish(None)
        return self.turn


def start(message_id):
    return StreamEvent(event={"type": "message_start", "message": {"id": message_id}})


def delta(text):
    return StreamEvent(event={"type": "content_block_delta", "delta": {"text": text}})


def whole(message_id, text):
    return AssistantMessage(message_id=message_id, content=text)


async def story(turn):
    return [(e.type, e.message_id) async for e in turn.events() if hasattr(e, "message_id")]


@pytest.mark.parametrize(
    "second_try",
    [
        [whole("m2", "Do not.")],
        [start("m2"), delta("Do not."), whole("m2", "Do not.")],
        [APIRetryMessage(), whole("m2", "Do not.")],
    ],
)
async def test_text_of_a_broken_stream_is_retracted_and_the_retry_is_whole(second_try):
    turn = Playing().say(start("m1"), delta("You can"), *second_try).end()
    assert await story(turn) == [("text", "m1"), ("retracted", "m1"), ("text", "m2")]
    assert [text async for text in turn.text()] == ["You can", "Do not."]


async def test_text_is_retracted_if_no_retry_succeeds():
    turn = Playing().say(start("m1"), delta("You can")).end(termination_reason="error")
    assert await story(turn) == [("text", "m1"), ("retracted", "m1")]


async def test_message_that_was_streamed_is_not_repeated_to_another_handle():
    playing = Playing().say(start("m1"), delta("one "), delta("two"), whole("m1", "one two"))
    assert await anext(playing.end().text()) == "one "
    assert [text async for text in Turn(playing.state, None).text()] == ["two"]


async def test_message_with_no_deltas_is_new():
    assert await story(Playing().say(start("m1"), whole("m1", "Hi")).end()) == [("text", "m1")]


@pytest.fixture
def flood(monkeypatch):
    monkeypatch.setattr(event_log, "KEPT", 10_000)
    monkeypatch.setattr(event_log, "_LONGEST_RUN", 3)
    return [delta("x" * 700)] * 100


async def test_late_reader_is_told_what_is_gone_and_can_read_the_rest(flood):
    turn = Playing().say(*flood).end()
    with pytest.raises(EventsExpiredError) as caught:
        await anext(turn.events())
    rest = [event.id async for event in turn.events(after=caught.value.oldest_id - 1)]
    assert rest == list(range(caught.value.oldest_id, 103)) and 5 < len(rest) < 15


async def test_slow_reader_loses_nothing_within_the_backlog_limit(flood):
    events = (playing := Playing()).turn.events()
    playing.say(*flood).end()
    assert len([event async for event in events]) == 102


async def test_turn_that_is_read_by_its_events_outlasts_the_backlog_limit(flood):
    playing = Playing(limit=20_000)
    events, stalled = playing.turn.events(), playing.turn.events()
    for message in flood:
        playing.say(message)
        await anext(events)
    turn = playing.end(result="Done.")

    with pytest.raises(EventsExpiredError):
        await anext(stalled)
    with pytest.raises(ProtocolError, match="read by its events"):
        await anext(turn)
    assert (await turn.result()).result == "Done."


@pytest.mark.parametrize("after", [-1, 2, "1", True])
def test_id_that_the_turn_never_gave_is_refused(after):
    with pytest.raises(OptionsValidationError, match="after"):
        Playing().turn.events(after)


async def test_turn_that_never_starts_still_has_its_last_event(tmp_path):
    missing = query("Go", Options(cli_path=tmp_path / "absent"))
    assert [event async for event in missing.events()][-1].error_type == "CLINotFoundError"

    await (closed := query("Go")).aclose()
    assert [event async for event in closed.events()][-1].termination_reason == "interrupted"
    with pytest.raises(AbortError):
        await closed.result()


def test_tool_with_a_context_can_be_called_in_a_test():
    @tool
    def greet(word: str, ctx: ToolContext[str] | None = None) -> str:
        ctx.progress("Greeting")
        return f"{word}, {ctx.value}"

    assert list(greet.input_schema["properties"]) == ["word"]
    assert greet("Hello", ToolContext("Ada")) == "Hello, Ada"


async def test_progress_after_a_call_has_finished_is_dropped():
    playing, call = Playing(), ToolUse("t1", "slow", {})
    playing.state.narrator.tool_progress(call, "In time")
    playing.say(UserMessage(content=[{"type": "tool_result", "tool_use_id": "t1"}]))
    playing.state.narrator.tool_progress(call, "Late")
    types = [event.type async for event in playing.end().events()]
    assert types[1:-1] == ["tool_started", "tool_progress", "tool_finished"]
