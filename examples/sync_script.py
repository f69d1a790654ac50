"""A plain script, with no `await`: one question, then a conversation with a tool."""

from claude_agent import sync, tool
from claude_agent.testing import ScriptedModel, ToolCall


@tool
def stock(item: str) -> int:
    """Count how many of an item are in the warehouse."""
    return {"lamp": 3}.get(item, 0)


script = [
    "Four.",
    ToolCall("stock", {"item": "lamp"}),
    lambda request: f"The warehouse says: {request.tool_results[0].text.splitlines()[0]}",
]

with ScriptedModel(script) as model:
    print(sync.query("What is 2 + 2?", model.options()).result().result)

    with sync.Client(model.options(tools=[stock], include_partial_messages=True)) as client:
        for text in client.query("How many lamps do we have?").text():
            print(text, end="", flush=True)
        print()
