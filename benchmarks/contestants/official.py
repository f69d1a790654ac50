from claude_agent_sdk import (
    ClaudeAgentOptions,
    PermissionResultAllow,
    create_sdk_mcp_server,
    query,
    tool,
)

from benchmarks.contestants import CLI, FLOOD, cpu, wall

SHARED = {"cli_path": CLI, "setting_sources": ["user"]}  # The settings that ours reads.
OPTIONS = ClaudeAgentOptions(**SHARED)


def flood(text, **fields):
    async def prompt():  # `can_use_tool` needs a prompt of this form.
        yield {"type": "user", "message": {"role": "user", "content": text}}

    options = ClaudeAgentOptions(cli_path=FLOOD, include_partial_messages=True, **fields)
    return query(prompt=prompt(), options=options)


def servers():
    @tool("add", "Add two numbers.", {"a": int, "b": int})
    async def add(args):
        return {"content": [{"type": "text", "text": str(args["a"] + args["b"])}]}

    return {"local": create_sdk_mcp_server("local", tools=[add])}


async def use_tool():
    only_add = {"tools": [], "mcp_servers": servers(), "allowed_tools": ["mcp__local__add"]}
    await wall(query(prompt="Add", options=ClaudeAgentOptions(**SHARED, **only_add)), "42")


async def ask():
    return await wall(query(prompt="Hello", options=OPTIONS), "Hello.")


async def frames(kind, count):
    return await cpu(flood(f"{kind} {count}"), count) / count


async def permissions(count, kind="permissions"):
    async def allow(name, arguments, context):
        return PermissionResultAllow()

    return await cpu(flood(f"{kind} {count}", can_use_tool=allow)) / count


async def schema_tools(count):
    return await cpu(flood(f"tools {count} local", mcp_servers=servers())) / count
