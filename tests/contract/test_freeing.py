"""What a user put in a session is freed when it ends, with no help from the garbage collector."""

import weakref

import pytest

from claude_agent import Client, Policy, query, tool
from claude_agent.stores import InMemorySessionStore
from claude_agent.testing import ToolCall
from tests.contract.marks import shows
from tests.support.faults import collector_off, eventually


class Customer:
    pass


@tool
async def greet() -> str:
    return "Hello"


async def with_query(options, customer):
    return await query("Go", options, context=customer).result()


async def with_client(options, customer):
    async with Client(options) as client:
        return await (await client.query("Go", context=customer)).result()


@shows(using="python_tools")
@pytest.mark.parametrize("ask", [with_query, with_client])
async def test_context_and_unread_messages_go_with_the_session(model, program, ask):
    model.add(ToolCall("greet"), "Done.")
    features = program.taking(session_store=InMemorySessionStore(), policy=Policy(allow=["greet"]))
    customer = Customer()
    with collector_off():
        result = await ask(model.options(tools=[greet], **features), customer)
        assert result.result == "Done."
        kept = weakref.WeakValueDictionary(customer=customer, result=result)
        del customer, result
        await eventually(lambda: not kept)
