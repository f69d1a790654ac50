"""What `claude_agent_sdk.query` has. Tracing packages patch the function here.

As an attribute of the package, `query` is the function and not this module.
"""

from ._client import query

__all__ = ["query"]
