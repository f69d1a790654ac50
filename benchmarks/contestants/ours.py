import asyncio
import time

from benchmarks.contestants import CLI, FLOOD, cpu, resident, wall
from claude_agent import Options, PermissionResultAllow, create_sdk_mcp_server, query, tool

OPTIONS = Options(cli_path=CLI)


def flood(prompt, **options):
    return query(prompt, Options(cli_path=FLOOD, include_partial_messages=True, **options))


async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


async def use_tool():
    await wall(query("Add", OPTIONS.replace(tools=[tool(add)])), "42")


async def ask():
    return await wall(query("Hello", OPTIONS), "Hello.")


async def ask_warm():
    from claude_agent import Pool

    async with Pool(OPTIONS, size=1) as pool:
        await asyncio.sleep(0.3)
        return await wall(pool.query("Hello"), "Hello.")


async def frames(kind, count):
    return await cpu(flood(f"{kind} {count}"), count) / count


async def permissions(count, kind="permissions"):
    async def allow(name, arguments, context):
        return PermissionResultAllow()

    return await cpu(flood(f"{kind} {count}", can_use_tool=allow)) / count


async def typed_tools(count):
    return await cpu(flood(f"tools {count} local", tools=[tool(add)])) / count


async def schema_tools(count):
    @tool("add", "Add two numbers.", {"a": int, "b": int})
    async def add(args):
        return {"content": [{"type": "text", "text": str(args["a"] + args["b"])}]}

    servers = {"sums": create_sdk_mcp_server("sums", tools=[add])}
    return await cpu(flood(f"tools {count} sums", mcp_servers=servers)) / count


async def growth(count):
    """The largest resident size while deltas are read, over the size after the first tenth."""
    sizes, seen = [], 0
    async for _ in flood(f"deltas {count}"):
        seen += 1
        if seen % (count // 10) == 0:
            sizes.append(resident())
    assert len(sizes) == 10
    return max(sizes) / sizes[0]


async def line(size):
    await cpu(flood("line 1"), 1)  # So that building the models does not flatter the ratio.
    return await cpu(flood(f"line {size}"), 1)


async def messages(count):
    await cpu(flood("messages 100"), 100)
    return await cpu(flood(f"messages {count}"), count)


async def queued(count):
    """The CPU time to queue this many prompts on one client, and then to read every result."""
    from claude_agent import Client

    async with Client(Options(cli_path=FLOOD)) as client:
        await (await client.query("nothing 0")).result()
        began = time.process_time()
        turns = [await client.query("nothing 0") for _ in range(count)]
        for turn in turns:
            assert (await turn.result()).result == "Done."
        return time.process_time() - began
