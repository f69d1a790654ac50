"""Tools with generated schemas, as a client of the `mcp` package sees and calls them."""

import json
import random
import sys
from contextlib import asynccontextmanager
from typing import Annotated, NotRequired, Required, TypedDict

import anyio
import claude_agent_sdk as sdk
from mcp import ClientSession
from mcp.shared.memory import create_client_server_memory_streams

ODD = [{"type": "integer"}, "string", object(), dict[str, int]]
VALUES = ["a", 1, 1.5, True, None, [], ["a"], {}, {"f0": 1}]


def hint(draw, depth=0):
    choice = draw.randrange(8) if depth < 2 else 0
    if choice < 3:
        return draw.choice([str, int, float, bool, list, dict])
    inner = hint(draw, depth + 1)
    if choice == 3:
        return list[inner]
    if choice == 4:
        return inner | draw.choice([None, str, bool])
    return Annotated[inner, "About", "More"] if choice == 5 else typed_dict(draw, depth + 1)


def typed_dict(draw, depth):
    def field():
        inner = hint(draw, depth)
        return draw.choice([inner, Required[inner], NotRequired[inner]])

    fields = {f"f{at}": field() for at in range(draw.randrange(3))}
    return TypedDict("Fields", fields, total=draw.random() < 0.5)


def schema(draw):
    fields = {name: hint(draw) for name in draw.sample(["f0", "type", "_id"], draw.randrange(3))}
    whole = {"type": "object", "properties": {"f0": {"enum": [1, "a"], "x-note": 1}}}
    odd = [fields | {"f1": draw.choice(ODD)}, whole, draw.choice([dict, None, {}])]
    return draw.choice([fields, fields, typed_dict(draw, 0), *odd])


async def echo(arguments):
    return {"content": [{"type": "text", "text": repr(arguments)}]}


@asynccontextmanager
async def client_of(server):
    async with (
        create_client_server_memory_streams() as (near, far),
        anyio.create_task_group() as tasks,
    ):
        tasks.start_soon(server.run, *far, server.create_initialization_options())
        async with ClientSession(*near) as client:
            await client.initialize()
            yield client
        tasks.cancel_scope.cancel()


async def main(count):
    draw, seen = random.Random(0), {}
    tools = [sdk.tool(f"t{at}", "", schema(random.Random(at)))(echo) for at in range(count)]
    async with client_of(sdk.create_sdk_mcp_server("s", tools=tools)["instance"]) as client:
        for tool in (await client.list_tools()).tools:
            arguments = {name: draw.choice(VALUES) for name in draw.sample(["f0", "f1", "type"], 2)}
            result = (await client.call_tool(tool.name, arguments)).model_dump(by_alias=True)
            listed = tool.model_dump(by_alias=True)["inputSchema"]
            seen[tool.name] = [listed, result["isError"], result["content"][0]["text"]]
    return seen


print(json.dumps(anyio.run(main, int(sys.argv[1]) if sys.argv[1:] else 40)))
