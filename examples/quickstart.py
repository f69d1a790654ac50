"""Ask one question, then hold a conversation. A scripted model stands in, so no key is needed."""

import anyio

from claude_agent import Client, query
from claude_agent.testing import ScriptedModel


async def main() -> None:
    with ScriptedModel(["Four.", "Noted.", "Your boat is called Tern."]) as model:
        # For a real model, use Options(include_partial_messages=True).
        options = model.options(include_partial_messages=True)

        result = await query("What is 2 + 2?", options).result()
        print(f"{result.result} (${result.cost_usd:.4f})")

        async with Client(options) as client:
            for prompt in ("My boat is called Tern.", "What is my boat called?"):
                turn = await client.query(prompt)
                async for text in turn.text():
                    print(text, end="", flush=True)
                print()


anyio.run(main)
