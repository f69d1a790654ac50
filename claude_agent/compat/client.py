"""What `claude_agent_sdk.client` has. Tracing packages patch the class here."""

from ._client import ClaudeSDKClient

__all__ = ["ClaudeSDKClient"]
