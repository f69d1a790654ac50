"""Give the agent a Python function, and watch it recover from the function's error."""

import anyio
from pydantic import BaseModel

from claude_agent import AssistantMessage, ToolError, query, tool
from claude_agent.testing import ScriptedModel, ToolCall


class Order(BaseModel):
    id: str
    paid: bool


ORDERS = {"A12": Order(id="A12", paid=True)}


@tool
def lookup(order_id: str) -> Order:
    """Find an order by its id."""
    if order_id not in ORDERS:
        raise ToolError("No such order. Ids are in capitals.")
    return ORDERS[order_id]


async def main() -> None:
    script = [
        ToolCall("lookup", {"order_id": "a12"}),
        ToolCall("lookup", {"order_id": "A12"}),
        lambda request: f"I found {request.tool_results[0].text}",
    ]
    with ScriptedModel(script) as model:
        async for message in query("Is order a12 paid?", model.options(tools=[lookup])):
            if isinstance(message, AssistantMessage):
                print(message.text or message.tool_uses)


anyio.run(main)
