"""A web back end on bare clients, through a real server on loopback, with callers that hang up."""

import json
from contextlib import aclosing, asynccontextmanager

import anyio
import pytest

from claude_agent.testing import Pause, ToolCall
from tests.support.client_chat import create_app, serving
from tests.support.faults import echo

REFUND = ToolCall("refund", {"order_id": "A12"})


@pytest.fixture
async def http(model, leftovers, caplog):
    model.default = echo
    async with serving(create_app(model.options())) as http:
        yield http
    assert not leftovers.children()
    assert not caplog.get_records("call")


@asynccontextmanager
async def sending(http, text, user="ada"):
    """The events of an answer. Leaving the block early hangs up."""
    async with (
        http.stream("POST", f"/{user}/messages", json={"text": text}) as response,
        aclosing(response.aiter_lines()) as lines,
        aclosing(json.loads(line) async for line in lines) as events,
    ):
        yield events


async def text_of(events):
    return "".join([event["text"] async for event in events])


async def say(http, text, user="ada"):
    async with sending(http, text, user) as events:
        return await text_of(events)


async def decide(http, event, allow, user="ada"):
    response = await http.post(f"/{user}/approvals/{event['approval']}", json={"allow": allow})
    return response.status_code


async def test_caller_hangs_up_in_mid_answer_and_during_an_approval(http, model):
    model.add(["Once upon", Pause(), "a time"])
    async with sending(http, "Tell a story") as events:
        assert await anext(events) == {"text": "Once "}
    assert await say(http, "Second") == "re: Second"

    model.add(REFUND)
    async with sending(http, "Refund A12") as events:
        asked = await anext(events)
    assert await say(http, "Fourth") == "re: Fourth"

    assert await decide(http, asked, allow=True) == 404
    assert await say(http, "Fifth") == "re: Fifth"
    assert "is refunded" not in model.requests[-1]


async def test_approval_comes_in_a_later_request(http, model):
    for allow, outcome in [(True, "Order A12 is refunded."), (False, "The user declined.")]:
        model.add(REFUND, lambda request: request.tool_results[0].text)
        async with sending(http, "Refund A12") as events:
            asked = await anext(events)
            assert asked["input"] == {"order_id": "A12"}
            assert await decide(http, asked, allow, user="bob") == 404
            assert await decide(http, asked, allow) == 200
            assert outcome in await text_of(events)


async def test_messages_at_once_and_after_a_crash(http, model, leftovers):
    async def check(text, user):
        assert await say(http, text, user) == f"re: {text}"

    async with anyio.create_task_group() as tasks:
        for number in range(4):
            tasks.start_soon(check, f"Ada's message {number}", "ada")

    model.add(["Once ", Pause()])
    async with sending(http, "Tell a story") as events:
        await anext(events)
        leftovers.cli().kill()
        assert [event async for event in events] == [{"error": "ProcessError"}]
    await check("Are you back?", "ada")

    await check("Bob's message", "bob")
    assert "Ada's message" not in model.requests[-1]
