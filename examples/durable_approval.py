"""Hold each refund until a person decides. No CLI runs while they think."""

import anyio

from claude_agent import Approve, PendingApproval, Reject, query, resume_approval, tool
from claude_agent.stores import SQLiteSessionStore
from claude_agent.testing import ScriptedModel, ToolCall


@tool
def refund(order_id: str, euros: int) -> str:
    """Refund an order."""
    print(f"  Paid back {euros} euros for {order_id}.")
    return "Refunded."


def ask_a_person(pending: PendingApproval) -> Approve | Reject:
    print("Waiting for a decision on", pending.tool_input)
    return Approve() if pending.tool_input["euros"] <= 100 else Reject("That needs a manager.")


async def main() -> None:
    with ScriptedModel() as model:
        model.add(ToolCall("refund", {"order_id": "A12", "euros": 40}))
        model.add(ToolCall("refund", {"order_id": "B7", "euros": 900}))
        model.add("A12 is refunded. B7 needs a manager.")

        async with SQLiteSessionStore(model.home / "sessions.db") as store:
            options = model.options(
                tools=[refund], require_approval=["refund"], session_store=store
            )
            result = await query("Refund orders A12 and B7.", options).result()
            while result.pending:
                saved = result.pending.model_dump_json()

                # This half may run hours later, in any process that reaches the store.
                pending = PendingApproval.model_validate_json(saved)
                result = await resume_approval(pending, ask_a_person(pending), options).result()
            print(result.result)


anyio.run(main)
