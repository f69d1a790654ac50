"""A result says what really happened and what it took, and an error keeps its facts."""

import uuid

import pytest

from claude_agent import (
    Agent,
    APIError,
    Budget,
    Client,
    CredentialPool,
    JsonSchemaValidationError,
    OptionsValidationError,
    PermissionResultDeny,
    ResultMessage,
    create_sdk_mcp_server,
    query,
)
from claude_agent.stores import InMemorySessionStore
from claude_agent.testing import HttpError, Pause, Text, ToolCall
from tests.support.clis import at_least
from tests.support.surface import FOREGROUND, bash, delegate, on, run, say, sent


@pytest.mark.parametrize(
    ("failure", "kind", "remedy"),
    [
        (HttpError(400, "prompt is too long: 300000 tokens > 200000"), "context_overflow", "less"),
        (HttpError(400, "Your credit balance is too low"), "billing", "Add credit"),
        (HttpError(404), "invalid_request", "Check the model"),
        (HttpError(403), "authentication", "valid API key in ANTHROPIC_API_KEY"),
        (HttpError(429), "rate_limit", "Wait"),
        (HttpError(529), "overloaded", "later"),
        (HttpError(500), "server", "later"),
    ],
)
async def test_error_has_its_kind_and_the_result_of_the_paid_work(model, failure, kind, remedy):
    model.add(bash("true"))
    model.default = failure
    with pytest.raises(APIError, match=remedy) as caught:
        await query("Go", model.options(model="claude-sonnet-4-5", max_retries=0)).result()
    error = caught.value
    assert (error.kind, error.status) == (kind, failure.status)
    assert error.result.session_id and error.result.cost_usd > 0


async def test_rate_limit_has_the_delay_that_the_cli_told_of(model):
    model.default = HttpError(429, retry_after=1)
    with pytest.raises(APIError) as caught:
        await query("Go", model.options(max_retries=1)).result()
    assert 1 <= caught.value.retry_after < 2


async def test_other_errors_that_end_a_turn_have_its_result(model):
    model.default = "I only chat."
    with pytest.raises(JsonSchemaValidationError) as caught:
        await query("Go", model.options(output_retries=0), output_type=int).result()
    assert caught.value.result.cost_usd > 0


@pytest.mark.parametrize(
    "failure", [HttpError(401), HttpError(400, "Your credit balance is too low")]
)
async def test_pool_leaves_a_key_that_is_revoked_or_out_of_credit(model, failure):
    model.default = lambda request: failure if request.headers["x-api-key"] == "dead-key" else "OK"
    options = model.options(credentials=CredentialPool(["dead-key", "live-key"]), max_retries=0)
    assert (await query("Go", options).result()).result == "OK"
    before = len(model.requests)
    await query("Again", options).result()
    assert [request.headers["x-api-key"] for request in model.requests[before:]] == ["live-key"]

    model.default = failure
    with pytest.raises(APIError) as caught:
        await query("Once more", options).result()
    assert caught.value.status == failure.status


async def test_tokens_cover_subagents_and_called_agents_and_no_earlier_turn(model, every_cli):
    clerk = Agent("clerk", options=model.options())
    servers = {"desk": create_sdk_mcp_server("desk", tools=[clerk.as_tool()])}
    model.default = "OK"
    options = model.options(mcp_servers=servers, allowed_tools=["mcp__desk"], env=FOREGROUND)
    async with Client(options) as client:
        await say(client)
        before = len(model.requests)
        model.add(delegate("general-purpose"), "Found.")
        if at_least(every_cli, "2.0.65"):
            model.add(ToolCall("clerk", {"task": "Look"}))
        result = await say(client)
    if at_least(every_cli, "2.1.104"):  # Older ones make requests that the script does not count.
        assert result.tokens.input == 100 * (len(model.requests) - before)
    assert result.tokens.input >= 300


async def test_budget_takes_a_model_that_the_cli_prices_on_a_cloud(model):
    env = {
        "CLAUDE_CODE_USE_FOUNDRY": "1",
        "ANTHROPIC_FOUNDRY_API_KEY": "placeholder",
        "ANTHROPIC_FOUNDRY_BASE_URL": model.url,
    }
    budget = Budget(usd=5)
    result = (await run(model, model="claude-sonnet-4-5", env=env, budget=budget))[-1]
    assert result.success and budget.spent_usd == pytest.approx(result.cost_usd) != 0


async def test_stop_hook_that_the_cli_overrides_is_no_success(model):
    never = on("Stop", lambda stop: {"decision": "block", "reason": "The tests fail."})
    assert (await run(model, hooks=never))[-1].termination_reason == "blocked"


async def test_call_that_a_steer_drops_is_not_reported_as_waiting(model):
    model.add(["Let me see.", pause := Pause(), bash("true")], "Fine.")
    options = model.options(require_approval=["Bash"], session_store=InMemorySessionStore())
    async with Client(options) as client:
        turn = await client.query("Go")
        await pause.reached()
        await turn.steer("Be quick.")
        await client.effective_settings()  # By its reply, the steer has come.
        pause.release()
        results = [message async for message in turn if isinstance(message, ResultMessage)]
    assert [result.termination_reason for result in results] == ["interrupted", "completed"]


async def test_denial_with_no_reason_is_not_sent_empty(model):
    request = await sent(
        model, bash("touch a"), can_use_tool=lambda *_: PermissionResultDeny(message=" ")
    )
    assert request.tool_results[0].text == "Permission denied."


async def test_session_id_that_is_in_use_points_to_resume(model):
    await run(model, session_id=(session_id := str(uuid.uuid4())))
    with pytest.raises(OptionsValidationError, match="use resume"):
        await run(model, session_id=session_id)


@pytest.mark.parametrize("partial", [False, True])
async def test_separator_parts_the_replies(model, partial):
    model.add([Text("One ", "moment."), bash("true")], bash("true"), Text("It is ", "done."))
    turn = query("Go", model.options(include_partial_messages=partial))
    pieces = [text async for text in turn.text(separator=" | ")]
    assert "".join(pieces) == "One moment. | It is done."
    assert {type(piece) for piece in pieces} == {str}
