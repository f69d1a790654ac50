# needs: pi and Codex
"""Run the same tools, policy and typed output on Claude Code, pi and Codex.

Install them with `claude-agent install --backend NAME`; pi needs Node.js 22.19 or later. Name some
as arguments to run only those. The model is scripted, so it needs no key. With a real one, use
`Options(backend=backend, ...)` in place of `model.options(backend=backend, ...)`.
"""

import sys

import anyio
from pydantic import BaseModel

from claude_agent import Policy, query, tool
from claude_agent.testing import ScriptedModel, ToolCall


class Report(BaseModel):
    order_id: str
    paid: bool


@tool
def lookup(order_id: str) -> str:
    """Find out whether an order is paid."""
    return f"Order {order_id} is paid."


POLICY = Policy(allow=["lookup", "Bash(mkdir:*)"], deny=["Bash(rm:*)"], otherwise="deny")
SCRIPT = [
    ToolCall("Bash", {"command": "mkdir orders"}),
    ToolCall("Bash", {"command": "rm -r orders"}),
    ToolCall("lookup", {"order_id": "A12"}),
    ToolCall("StructuredOutput", {"order_id": "A12", "paid": True}),
]


async def run_on(backend: str) -> None:
    with ScriptedModel(SCRIPT) as model:
        options = model.options(backend=backend, tools=["Bash", lookup], policy=POLICY)
        async with query("Is A12 paid?", options, output_type=Report) as turn:
            events = [event async for event in turn.events()]
            result = await turn.result()
        decisions = [event.decision for event in events if event.type == "policy_decision"]
        folders = [path.name for path in model.cwd.iterdir()]
    print(f"{backend}: {result.output!r}, after {', '.join(decisions)}; left {folders}")


async def main() -> None:
    for backend in sys.argv[1:] or ["claude", "pi", "codex"]:
        await run_on(backend)


anyio.run(main)
