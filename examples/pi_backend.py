# needs: pi
"""Run an agent on pi, over OpenAI's Chat Completions format.

It needs Node.js 22.19 or later, and `claude-agent install --backend pi`. The model is scripted, so
it needs no key. For a real one, such as a local server, use these options instead:

    provider = Provider(api="openai-chat", base_url="http://localhost:11434/v1", model="qwen3")
    Options(backend="pi", provider=provider, tools=["Bash", lookup], can_use_tool=refuse)
"""

import anyio

from claude_agent import PermissionResultDeny, ToolPermissionContext, query, tool
from claude_agent.testing import ScriptedModel, ToolCall


@tool
def lookup(order_id: str) -> str:
    """Find out whether an order is paid."""
    return f"Order {order_id} is paid."


def refuse(name: str, arguments: dict, context: ToolPermissionContext) -> PermissionResultDeny:
    print("Refused:", arguments["command"])
    return PermissionResultDeny(message="Use the lookup tool.")


async def main() -> None:
    script = [
        ToolCall("Bash", {"command": "rm -r orders"}),
        ToolCall("lookup", {"order_id": "A12"}),
        lambda request: request.tool_results[0].text,
    ]
    with ScriptedModel(script) as model:
        options = model.options(
            backend="pi",
            provider=model.provider("openai-chat"),
            tools=["Bash", lookup],
            can_use_tool=refuse,
        )
        result = await query("Is A12 paid?", options).result()
    print(result.result)


anyio.run(main)
