"""The model's API fails: each failure has a type, and comes without a long wait."""

import pytest

from claude_agent import (
    APIError,
    APIRetryMessage,
    AuthenticationError,
    Client,
    RateLimitError,
    ResultMessage,
    query,
)
from claude_agent.testing import HttpError
from tests.support.clis import at_least
from tests.support.faults import answer


def failing(status):
    return HttpError(status, retry_after=0.01)


async def test_rejected_key_fails_after_one_retry(model, every_cli):
    # 2.0.x says nothing while it retries, so there only `max_retries` cuts that short.
    fields = {} if at_least(every_cli, "2.1.104") else {"max_retries": 1}
    model.default = failing(401)
    async with Client(model.options(**fields)) as client:
        with pytest.raises(AuthenticationError, match="API key") as failure:
            await answer(client, "Hi")
        assert failure.value.status == 401
        assert len(model.requests) <= 4  # By itself, the CLI would make 11.

        model.default = "Hello."
        assert await answer(client, "Hi again") == "Hello."


async def test_one_401_is_survived(model):
    model.add(failing(401), "Hello.")
    assert (await query("Hi", model.options()).result()).result == "Hello."


async def test_no_key(model, every_cli):
    with pytest.raises(AuthenticationError):
        await query("Hi", model.options(env={"ANTHROPIC_API_KEY": None})).result()
    assert not model.requests


async def test_retries_run_out(model, every_cli):
    async with Client(model.options(max_retries=1, model="claude-sonnet-4-5")) as client:
        for status, kind in [(429, RateLimitError), (500, APIError), (529, APIError)]:
            model.default, seen = failing(status), []
            model.requests.clear()
            with pytest.raises(APIError) as failure:
                async for message in await client.query("Hi"):
                    seen.append(message)

            assert (type(failure.value), failure.value.status) == (kind, status)
            assert isinstance(seen[-1], ResultMessage)
            assert seen[-1].termination_reason == "error"
            if at_least(every_cli, "2.1.104"):
                retries = [m for m in seen if isinstance(m, APIRetryMessage)]
                assert [(m.error_status, m.max_retries) for m in retries] == [(status, 1)]
                assert len(model.requests) == 2
            else:  # These try again without streaming, as often.
                assert len(model.requests) <= 4

        model.add(failing(529), "Hello.")
        assert await answer(client, "Hi") == "Hello."
