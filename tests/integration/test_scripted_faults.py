"""What the real CLI does with each awkward reply that a `ScriptedModel` can give."""

import pytest

from claude_agent import APIError, Budget, CredentialPool, query, tool
from claude_agent.testing import HttpError, Pause, ScriptedModel, Stop, Text, ToolCall, Usage


def ask(model, **fields):
    model.strict = True
    return query("Hi", model.options(**{"tools": [], **fields}))


async def test_reply_that_runs_out_of_tokens_is_continued(model):
    model.add(["The first half, ", Stop("max_tokens")], "and the second.")
    result = await ask(model).result()
    assert result.success
    assert result.result.endswith("and the second.")
    assert "The first half," in model.requests[1]


@pytest.mark.since("2.1.358")  # Older ones give no sign that a reply goes on from the last.
@pytest.mark.parametrize(
    ("middle", "answer"),
    [
        ([["two, ", Stop("max_tokens")]], "One, two, three."),
        ([["Void", Stop("cut")]], "One, three."),
        ([ToolCall("Glob", {"pattern": "*"})], "three."),
    ],
)
async def test_answer_is_whole_across_the_output_limit(model, every_cli, middle, answer):
    model.add(["One, ", Stop("max_tokens")], *middle, "three.")
    assert (await ask(model, tools=["Glob"]).result()).result == answer


async def test_answer_is_whole_when_a_stream_breaks_after_a_finished_block(model):
    model.add([Text("One, "), pause := Pause(), "tw", HttpError(529, mid_stream=True)], "two.")
    turn = ask(model)
    await anext(turn.text())
    pause.release()
    assert (await turn.result()).result == "One, two."


async def test_answer_is_whole_when_its_rest_comes_on_another_key(model):
    model.add(["One, ", Stop("max_tokens")], HttpError(429, retry_after=50), "two.")
    keys = CredentialPool(["first-key", "second-key"])
    assert (await ask(model, credentials=keys).result()).result == "One, two."


async def test_answer_beside_a_call_stands_if_the_model_then_says_nothing(model):
    model.add(["It is 40.", ToolCall("Glob", {"pattern": "*"})])
    model.default = [Usage(10, 0)]
    assert (await ask(model, tools=["Glob"]).result()).result == "It is 40."


async def test_spent_budget_cuts_a_continuation_short(model):
    model.add(["One, ", Usage(100_000, 0), Stop("max_tokens")])
    model.default = Pause()
    result = await ask(model, budget=Budget(usd=0.01)).result()
    assert result.termination_reason == "budget_exhausted"
    assert len(model.requests) <= 2


async def test_refusal_is_tried_once_more_and_then_fails(model):
    model.default = ["Sure", Stop("refusal")]
    messages = []
    with pytest.raises(APIError):
        async for message in ask(model):
            messages.append(message)
    assert (messages[-1].stop_reason, len(model.requests)) == ("refusal", 2)


async def test_paused_turn_is_not_continued(model):
    model.add(["Searching", Stop("pause_turn")])
    result = await ask(model).result()
    assert (result.result, result.stop_reason) == ("Searching", "pause_turn")
    assert len(model.requests) == 1


async def test_cache_tokens_are_counted_and_priced(model):
    model.add(["Hello.", Usage(0, 0, cache_read=1000, cache_write=50)])
    result = await ask(model).result()
    (usage,) = result.model_usage.values()
    assert (usage.cache_read_input_tokens, usage.cache_creation_input_tokens) == (1000, 50)
    assert result.cost_usd > 0


@pytest.mark.parametrize(
    ("ending", "streams_again"), [(HttpError(529, mid_stream=True), False), (Stop("cut"), True)]
)
async def test_broken_stream_is_asked_for_again(model, ending, streams_again):
    model.add(["Void", ending], "Whole.")
    assert (await ask(model).result()).result == "Whole."
    assert bool(model.requests[1].body.get("stream")) is streams_again
    assert "Void" not in model.requests[1]


@pytest.mark.parametrize("reason", ["max_tokens", "cut"])
async def test_half_a_call_does_not_run(model, reason):
    calls = []

    @tool
    def delete(path: str = "/") -> None:
        """Delete a path."""
        calls.append(path)

    model.add([ToolCall("delete", {"path": "/scratch/one/file"}), Stop(reason)], "Sorry.")
    assert (await ask(model, tools=[delete]).result()).result == "Sorry."
    assert calls == []


async def test_stalled_stream_can_be_interrupted(model):
    pause = Pause()
    pause.release()
    model.add(["Thinking", pause, Stop("stall")])
    async with ask(model) as turn:
        await pause.reached()
        await turn.interrupt()
        assert (await turn.result()).termination_reason == "interrupted"


async def test_request_that_a_strict_model_rejects_fails_the_turn(model):
    model.add(ToolCall("Glob", {"pattern": "*"}, id="not:an:id"))
    with pytest.raises(APIError, match="should match pattern") as caught:
        await ask(model, tools=["Glob"]).result()
    assert (caught.value.status, len(model.requests)) == (400, 1)


async def test_script_that_has_run_out_says_what_to_do(model):
    with pytest.raises(APIError, match=r"has run out\.\nAdd a step .*`default`\.$") as raised:
        await ask(model).result()
    assert (raised.value.status, raised.value.kind) == (400, "invalid_request")


async def test_script_that_raises_does_not_blame_the_request():
    with (
        pytest.raises(ZeroDivisionError),
        ScriptedModel(lambda request: 1 / 0) as model,
        pytest.raises(APIError) as raised,
    ):
        await ask(model).result()
    assert str(raised.value).endswith("raised again when the ScriptedModel's block ends.")
