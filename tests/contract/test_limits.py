"""What ends a turn before the model has finished."""

import pytest

from claude_agent import (
    APIRetryMessage,
    AuthenticationError,
    Budget,
    BudgetExceededError,
    Client,
    RateLimitError,
    TimeoutError,
    query,
    tool,
)
from claude_agent.testing import HttpError, Stop, ToolCall, Usage
from tests.contract.marks import shows
from tests.support.faults import answer
from tests.support.surface import bash, say


@shows("max_turns", optional="max_budget_usd")
async def test_limits(model, program):
    model.default = [bash("echo again"), Usage(1000, 100)]
    options = model.options(max_turns=2, **program.taking(max_budget_usd=0.01), **program.priced())
    async with Client(options) as client:
        assert (await say(client)).termination_reason == "turn_limit"
        assert len(model.requests) == 2
        if program.has("max_budget_usd"):
            assert (await say(client)).termination_reason == "budget_exhausted"
            assert len(model.requests) == 3


@shows("budget")
async def test_budget_is_shared(model, program):
    model.add(["Done.", Usage(1000, 100)])
    model.default = [bash("echo again"), Usage(1000, 100)]
    options = model.options(budget=(budget := Budget(usd=0.01)), **program.priced())
    assert (await query("Go", options).result()).success
    assert (await query("Go", options).result()).termination_reason == "budget_exhausted"
    with pytest.raises(BudgetExceededError):
        await query("Go", options).result()
    assert (len(model.requests), budget.spent_usd) == (3, pytest.approx(0.0135))


@shows("max_repeated_failures", using="python_tools")
async def test_a_loop_of_failures_is_ended(model):
    @tool
    def fetch() -> str:
        """Fetch a page."""
        raise LookupError

    model.default = ToolCall("fetch")
    result = await query("Go", model.options(tools=[fetch], max_repeated_failures=3)).result()
    assert (result.termination_reason, len(model.requests)) == ("repeated_tool_failure", 3)


@shows("idle_timeout")
async def test_a_stalled_stream_is_stopped(model):
    model.add(["Thinking", Stop("stall")])
    with pytest.raises(TimeoutError, match="silent for 3 s"):
        await query("Go", model.options(idle_timeout=3)).result()
    assert len(model.requests) <= 1  # A busy machine may be silent for as long before it asks.


@shows(optional="max_retries")
async def test_api_errors(model, program):
    async with Client(model.options(**program.taking(max_retries=1))) as client:
        if program.has("max_retries"):
            model.default, seen = HttpError(429, retry_after=0.01), []
            with pytest.raises(RateLimitError):
                async for message in await client.query("Hi"):
                    seen.append(message)
            retries = [message for message in seen if isinstance(message, APIRetryMessage)]
            assert [(retry.error_status, retry.max_retries) for retry in retries] == [(429, 1)]
            assert (len(model.requests), seen[-1].termination_reason) == (2, "error")

        model.default = HttpError(401, "Invalid API key.", retry_after=0.01)
        with pytest.raises(AuthenticationError):
            await answer(client, "Hi")
        model.default = "Hello."
        assert await answer(client, "Hi") == "Hello."
