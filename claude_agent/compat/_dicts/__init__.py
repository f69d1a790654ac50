"""The `TypedDict`s and `Literal`s of `claude_agent_sdk`, with the same keys and values."""
