"""The structured values of `Options`."""

from collections.abc import Mapping, Sequence
from typing import Literal, Self

from pydantic import Field, JsonValue, StrictBool, StrictInt, model_validator

from .._base.fields import FrozenDict as FrozenDict  # Pickles from 0.1.0 look for it here.
from .._base.models import CamelGiven
from .._rules.names import ToolRules
from .._types.permissions import PermissionMode

Effort = Literal["low", "medium", "high", "xhigh", "max"]


class SystemPromptPreset(CamelGiven):
    """The CLI's own system prompt for coding."""

    type: Literal["preset"] = "preset"
    preset: Literal["claude_code"] = "claude_code"
    append: str | None = None
    exclude_dynamic_sections: StrictBool = False
    """Keep what differs by machine out of the system prompt, so that its cache can be shared."""


class ToolsPreset(CamelGiven):
    """All of the CLI's built-in tools. Put it in `tools` to have them beside your own."""

    type: Literal["preset"] = "preset"
    preset: Literal["claude_code"] = "claude_code"


class ThinkingConfig(CamelGiven):
    """Whether the model thinks before it answers, and for how many tokens."""

    type: Literal["enabled", "adaptive", "disabled"]
    budget_tokens: StrictInt | None = Field(default=None, gt=0)
    display: Literal["summarized", "omitted"] | None = None

    @model_validator(mode="after")
    def _budget_needs_enabled(self) -> Self:
        if self.budget_tokens and self.type != "enabled":
            raise ValueError("budget_tokens needs type='enabled'")
        return self


class AgentDefinition(CamelGiven):
    """A subagent that the model can hand work to."""

    description: str
    prompt: str
    tools: ToolRules | None = None
    disallowed_tools: ToolRules | None = None
    model: str | None = None
    skills: Sequence[str] | None = None
    mcp_servers: Sequence[str | Mapping[str, JsonValue]] | None = Field(default=None, repr=False)
    memory: Literal["user", "project", "local"] | None = None
    initial_prompt: str | None = None
    max_turns: StrictInt | None = Field(default=None, gt=0)
    background: StrictBool | None = None
    effort: Effort | None = None
    permission_mode: PermissionMode | None = None
    omit_claude_md: StrictBool | None = None
    """Keep the user's and the project's `CLAUDE.md` files from it."""
    auto_compact_window: StrictInt | None = Field(default=None, ge=100_000, le=1_000_000)
    """A smaller context window, in tokens. Its conversation is summarised as that fills up."""


class SandboxNetworkConfig(CamelGiven):
    """The hosts and sockets that sandboxed commands may reach."""

    allowed_domains: Sequence[str] | None = None
    denied_domains: Sequence[str] | None = None
    allow_local_binding: StrictBool | None = None
    allow_unix_sockets: Sequence[str] | None = None
    allow_all_unix_sockets: StrictBool | None = None
    http_proxy_port: StrictInt | None = None
    socks_proxy_port: StrictInt | None = None


class SandboxFilesystemConfig(CamelGiven):
    """The paths that sandboxed commands may read and write."""

    allow_write: Sequence[str] | None = None
    deny_write: Sequence[str] | None = None
    allow_read: Sequence[str] | None = None
    deny_read: Sequence[str] | None = None


class SandboxRipgrepConfig(CamelGiven):
    """The ripgrep program for the sandbox to use."""

    command: str
    args: Sequence[str] | None = None


class SandboxSettings(CamelGiven):
    """Confines shell commands. If the sandbox cannot start, neither does the session."""

    enabled: StrictBool = True
    auto_allow_bash_if_sandboxed: StrictBool | None = None
    allow_unsandboxed_commands: StrictBool = False
    """Whether the model may ask to run a command outside the sandbox."""
    excluded_commands: Sequence[str] | None = None
    network: SandboxNetworkConfig | None = None
    filesystem: SandboxFilesystemConfig | None = None
    ripgrep: SandboxRipgrepConfig | None = None
    ignore_violations: Mapping[str, Sequence[str]] | None = None
    enable_weaker_nested_sandbox: StrictBool | None = None
