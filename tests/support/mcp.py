"""Names of the `mcp` package that work on both of its major versions."""

import mcp.server
from mcp import types

from claude_agent._tools.mcp_versions import IS_VERSION_1

MCPServer = mcp.server.FastMCP if IS_VERSION_1 else mcp.server.MCPServer
Context = (mcp.server.fastmcp if IS_VERSION_1 else mcp.server.mcpserver).Context
if IS_VERSION_1:  # Or the newest pydantic-settings warns of a forward reference in it.
    mcp.server.fastmcp.server.Settings.model_rebuild()


def text_part(text):
    return types.TextContent(type="text", text=text)


def on_the_wire(value):
    """Fields are camelCase in version 1 and snake_case in 2, and the same in JSON."""
    return value.model_dump(mode="json", by_alias=True, exclude_none=True)
