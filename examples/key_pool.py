"""A key is rate limited in mid-turn, and the turn ends on another. Runs with no real key."""

from claude_agent import CredentialPool, sync, tool
from claude_agent.testing import HttpError, ScriptedModel, ToolCall


@tool
def refund(order_id: str) -> str:
    """Refund an order."""
    print(f"Refunding {order_id}, once.")
    return "Refunded."


script = [
    ToolCall("refund", {"order_id": "A12"}),
    HttpError(429, retry_after=30),
    "It is refunded.",
]
with ScriptedModel(script) as model:
    keys = CredentialPool(["placeholder-1", "placeholder-2"])
    options = model.options(tools=[refund], credentials=keys)
    print(sync.query("Refund order A12", options).result().result)

print(keys)
