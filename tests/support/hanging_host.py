"""A program that makes one query and hangs at a chosen point, so that a test can kill it there.

Its arguments are that point and the options as JSON. On getting there it makes the file `waiting`.
"""

import sys
from pathlib import Path

import anyio

from claude_agent import HookMatcher, Options, create_sdk_mcp_server, query, tool

point, options = sys.argv[1], Options.model_validate_json(sys.argv[2])


async def hang(*_):
    Path(options.cwd, "waiting").touch()
    await anyio.sleep_forever()


@tool
async def slow() -> str:
    """Never returns."""
    return await hang()


callbacks = {
    "tool": {"mcp_servers": {"desk": create_sdk_mcp_server("desk", tools=[slow])}},
    "hook": {"hooks": {"PreToolUse": [HookMatcher(hooks=[hang])]}},
    "can_use_tool": {"can_use_tool": hang},
}
given = {name: getattr(options, name) for name in options.model_fields_set}
anyio.run(lambda: query("Go", Options(**given, **callbacks.get(point, {}))).result())
