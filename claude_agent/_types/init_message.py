"""The message that opens a turn. It is loaded when the first one comes, and not at import."""

from typing import Any

from pydantic import Field

from .._base.exports import public
from .messages import SystemMessage


@public
class InitMessage(SystemMessage):
    """What the CLI has to work with. One comes at the start of each turn."""

    _shown = ("subtype", "model")
    subtype: str = "init"
    model: str = ""
    cwd: str = ""
    tools: list[str] = Field(default_factory=list)
    mcp_servers: list[dict[str, Any]] = Field(default_factory=list)
    """The `name` and `status` of each."""
    agents: list[str] = Field(default_factory=list)
    skills: list[str] = Field(default_factory=list)
    slash_commands: list[str] = Field(default_factory=list)
    plugins: list[dict[str, Any]] = Field(default_factory=list)
    claude_code_version: str | None = None

    @property
    def permission_mode(self) -> str | None:
        return self.data.get("permissionMode")

    @property
    def api_key_source(self) -> str | None:
        return self.data.get("apiKeySource")
