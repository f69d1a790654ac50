"""The message that opens a turn. It is loaded when the first one comes, and not at import.

Every query has one, and pydantic takes milliseconds to set up this many fields. So they are
properties, which cost nothing until they are read.
"""

from typing import Any

from .._base.exports import public
from .messages import SystemMessage


@public
class InitMessage(SystemMessage):
    """What the CLI has to work with. One comes at the start of each turn."""

    _shown = ("subtype", "model")
    subtype: str = "init"

    @property
    def model(self) -> str | None:
        return self.data.get("model")

    @property
    def cwd(self) -> str | None:
        return self.data.get("cwd")

    @property
    def permission_mode(self) -> str | None:
        return self.data.get("permissionMode")

    @property
    def api_key_source(self) -> str | None:
        return self.data.get("apiKeySource")

    @property
    def claude_code_version(self) -> str | None:
        return self.data.get("claude_code_version")

    @property
    def tools(self) -> list[str]:
        return self.data.get("tools") or []

    @property
    def mcp_servers(self) -> list[dict[str, Any]]:
        """The `name` and `status` of each."""
        return self.data.get("mcp_servers") or []

    @property
    def agents(self) -> list[str]:
        return self.data.get("agents") or []

    @property
    def skills(self) -> list[str]:
        return self.data.get("skills") or []

    @property
    def slash_commands(self) -> list[str]:
        return self.data.get("slash_commands") or []

    @property
    def plugins(self) -> list[dict[str, Any]]:
        return self.data.get("plugins") or []
