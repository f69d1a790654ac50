"""Python functions and MCP servers that run inside the host."""
