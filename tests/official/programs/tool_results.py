"""What the model is told for each thing that a tool may return."""

import asyncio
import json
import os

import claude_agent_sdk as sdk

TEXT = {"type": "text", "text": "declined"}
RESULTS = {
    "extra keys": {"content": [TEXT | {"more": 1}], "more": 2},
    "unknown block": {"content": [TEXT, {"type": "json", "json": {}}], "is_error": True},
    "no content": {},
    "tuple": {"content": (TEXT, TEXT)},
    "link": {"content": [{"type": "resource_link", "name": "n", "uri": "file:///a"}]},
    "resource": {"content": [{"type": "resource", "resource": {"uri": "a:b", "text": "inner"}}]},
    "no text": {"content": [{"type": "text"}]},
    "content is text": {"content": "plain"},
    "not a dict": "plain",
    "none": None,
}


@sdk.tool("give", "Give", {"which": str})
async def give(arguments):
    return RESULTS[arguments["which"]]


async def main():
    seen = {}
    servers = {"s": sdk.create_sdk_mcp_server("s", tools=[give])}
    options = sdk.ClaudeAgentOptions(
        cli_path=os.environ["CLAUDE_AGENT_CLI"], mcp_servers=servers, allowed_tools=["mcp__s"]
    )
    options.tools = []  # With tool search on offer, the official SDK hides a tool behind it.
    async with sdk.ClaudeSDKClient(options) as client:
        for which in (*RESULTS, "raises", 5):
            await client.query(json.dumps({"call": "mcp__s__give", "input": {"which": which}}))
            messages = [message async for message in client.receive_response()]
            kinds = [getattr(each, "subtype", type(each).__name__) for each in messages]
            seen[which] = [" ".join(kinds), messages[-1].result]
    return seen


print(json.dumps(asyncio.run(main())))
