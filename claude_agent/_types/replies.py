"""What control methods return."""

from typing import Any

from pydantic import Field

from .._base.exports import public
from .._base.models import CamelReceived


@public
class SlashCommand(CamelReceived):
    """A command that `Client.command` can run."""

    name: str = ""
    description: str = ""
    argument_hint: str = ""


@public
class ModelInfo(CamelReceived):
    """A model that the CLI offers. Give its `value` to `set_model`."""

    value: str = ""
    display_name: str = ""
    description: str = ""
    resolved_model: str | None = None
    """The model's id, where `value` is an alias."""
    supported_effort_levels: list[str] = Field(default_factory=list)
    supports_adaptive_thinking: bool = False
    supports_thinking_off: bool | None = None


@public
class AgentInfo(CamelReceived):
    """A subagent that the model can start."""

    name: str = ""
    description: str = ""
    model: str | None = None


@public
class AccountInfo(CamelReceived):
    """Whose login or key the CLI uses, and where it found that."""

    email: str | None = None
    organization: str | None = None
    subscription_type: str | None = None
    token_source: str | None = None
    api_key_source: str | None = None


@public
class McpServerStatus(CamelReceived):
    """Whether one MCP server is connected, and the tools that it has."""

    _shown = ("name", "status", "error")
    name: str = ""
    status: str = ""
    server_info: dict[str, Any] | None = None
    error: str | None = None
    tools: list[dict[str, Any]] = Field(default_factory=list)


@public
class McpSetServersResult(CamelReceived):
    """The servers that `set_mcp_servers` added and removed, and the errors by server name."""

    added: list[str] = Field(default_factory=list)
    removed: list[str] = Field(default_factory=list)
    errors: dict[str, str] = Field(default_factory=dict)


@public
class RewindFilesResult(CamelReceived):
    """What `rewind_files` changed, or would change in a dry run."""

    can_rewind: bool = True
    error: str | None = None
    files_changed: list[str] = Field(default_factory=list)
    insertions: int = 0
    deletions: int = 0
    files_not_rewound: list[str] = Field(default_factory=list)
    """Files that keep a subagent's edits. If there are any, `can_rewind` is false."""


@public
class ContextUsage(CamelReceived):
    """How much of the model's context window is in use."""

    total_tokens: int = 0
    max_tokens: int = 0
    percentage: float = 0
    categories: list[dict[str, Any]] = Field(default_factory=list)


@public
class EffectiveSettings(CamelReceived):
    """The settings of a running CLI. Its `repr` shows none of them, since some are secrets."""

    effective: dict[str, Any] = Field(default_factory=dict)
    sources: list[dict[str, Any]] = Field(default_factory=list)
    applied: dict[str, Any] = Field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<EffectiveSettings: {', '.join(self.effective)}>"

    __str__ = __repr__
