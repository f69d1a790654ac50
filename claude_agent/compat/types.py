"""What `claude_agent_sdk.types` has. It is all in `claude_agent.compat` as well."""

from . import *  # noqa: F403
