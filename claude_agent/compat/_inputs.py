"""The options of `claude_agent_sdk` and their values, with its field names and defaults."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from .._options.options import SettingSource
from .._options.values import Effort
from .._types.permissions import PermissionMode
from ._restate import build

_Dict = dict[str, Any]


@dataclass
class PermissionRuleValue:
    tool_name: str
    rule_content: str | None = None


@dataclass
class PermissionUpdate:
    type: str
    rules: list[PermissionRuleValue] | None = None
    behavior: str | None = None
    mode: PermissionMode | None = None
    directories: list[str] | None = None
    destination: str | None = None

    def to_dict(self) -> _Dict:
        """The update as the CLI takes it."""
        wire = {name: value for name, value in vars(self).items() if value is not None}
        if self.rules is not None:
            wire["rules"] = [
                {"toolName": rule.tool_name, "ruleContent": rule.rule_content}
                for rule in self.rules
            ]
        return wire

    @classmethod
    def from_dict(cls, data: _Dict) -> "PermissionUpdate":
        update = build(cls, data)
        if (rules := data.get("rules")) is not None:
            update.rules = [PermissionRuleValue(r["toolName"], r.get("ruleContent")) for r in rules]
        return update


@dataclass
class ToolPermissionContext:
    signal: Any = None
    suggestions: list[PermissionUpdate] = field(default_factory=list)
    tool_use_id: str | None = None
    agent_id: str | None = None
    blocked_path: str | None = None
    decision_reason: str | None = None
    title: str | None = None
    display_name: str | None = None
    description: str | None = None
    auto_mode_unchecked: bool = False


@dataclass
class PermissionResultAllow:
    behavior: Literal["allow"] = "allow"
    updated_input: _Dict | None = None
    updated_permissions: list[PermissionUpdate] | None = None


@dataclass
class PermissionResultDeny:
    behavior: Literal["deny"] = "deny"
    message: str = ""
    interrupt: bool = False


PermissionResult = PermissionResultAllow | PermissionResultDeny
CanUseTool = Callable[[str, _Dict, ToolPermissionContext], Awaitable[PermissionResult]]
HookCallback = Callable[[Any, str | None, Any], Awaitable[Any]]


@dataclass
class HookMatcher:
    matcher: str | None = None
    hooks: list[HookCallback] = field(default_factory=list)
    timeout: float | None = None
    on_failure: Literal["continue", "block"] | None = None


@dataclass
class AgentDefinition:
    description: str
    prompt: str
    tools: list[str] | None = None
    disallowedTools: list[str] | None = None
    model: str | None = None
    skills: list[str] | None = None
    memory: SettingSource | None = None
    mcpServers: list[str | _Dict] | None = None
    initialPrompt: str | None = None
    maxTurns: int | None = None
    background: bool | None = None
    effort: Effort | None = None
    permissionMode: PermissionMode | None = None


@dataclass
class ClaudeAgentOptions:
    """Checked when the CLI is started. What cannot be honoured is refused by name."""

    tools: list[str] | _Dict | None = None
    allowed_tools: list[str] = field(default_factory=list)
    system_prompt: str | _Dict | None = None
    mcp_servers: _Dict | str | Path = field(default_factory=dict, repr=False)
    strict_mcp_config: bool = False
    permission_mode: PermissionMode | None = None
    continue_conversation: bool = False
    resume: str | None = None
    session_id: str | None = None
    max_turns: int | None = None
    max_budget_usd: float | None = None
    disallowed_tools: list[str] = field(default_factory=list)
    model: str | None = None
    fallback_model: str | None = None
    betas: list[str] = field(default_factory=list)
    permission_prompt_tool_name: str | None = None
    cwd: str | Path | None = None
    cli_path: str | Path | None = None
    settings: str | None = field(default=None, repr=False)
    add_dirs: list[str | Path] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    extra_args: dict[str, str | None] = field(default_factory=dict, repr=False)
    max_buffer_size: int | None = None
    debug_stderr: Any = None
    stderr: Callable[[str], None] | None = None
    can_use_tool: CanUseTool | None = None
    hooks: dict[Any, list[HookMatcher]] | None = None
    user: str | None = None
    include_partial_messages: bool = False
    include_hook_events: bool = False
    forward_subagent_text: bool = False
    verbatim_prompts: bool = False
    wait_for_background_agents: bool = False
    fork_session: bool = False
    resume_session_at: str | None = None
    resume_drops_turn: str | None = None
    agents: dict[str, AgentDefinition] | None = None
    setting_sources: list[SettingSource] | None = None
    skills: list[str] | Literal["all"] | None = None
    sandbox: _Dict | None = None
    plugins: list[_Dict] = field(default_factory=list)
    max_thinking_tokens: int | None = None
    thinking: _Dict | None = None
    effort: Effort | None = None
    output_format: _Dict | None = None
    enable_file_checkpointing: bool = False
    session_store: Any = None
    session_store_flush: Literal["batched", "eager"] = "batched"
    load_timeout_ms: int = 60_000
    task_budget: _Dict | None = None
    client_app: str | None = None
    ask_when_auto_mode_cannot_check: bool = False
