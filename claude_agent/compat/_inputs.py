"""The options of `claude_agent_sdk` and their values, with its field names and defaults."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from .._base.errors import invalid
from ._dicts.hooks import HookContext, HookEvent, HookInput, HookJSONOutput
from ._dicts.mcp import McpServerConfig
from ._dicts.options import (
    EffortLevel,
    PermissionBehavior,
    PermissionMode,
    PermissionUpdateDestination,
    SdkBeta,
    SdkPluginConfig,
    SettingSource,
    SystemPromptCustom,
    SystemPromptFile,
    SystemPromptPreset,
    TaskBudget,
    ThinkingConfig,
    ToolsPreset,
)
from ._dicts.sandbox import SandboxSettings
from ._restate import build

_Dict = dict[str, Any]
_FIELDS_OF_UPDATE = {
    **dict.fromkeys(("addRules", "replaceRules", "removeRules"), ("rules", "behavior")),
    **dict.fromkeys(("addDirectories", "removeDirectories"), ("directories",)),
    "setMode": ("mode",),
}


@dataclass
class PermissionRuleValue:
    tool_name: str
    rule_content: str | None = None


def _wire_rule(rule: PermissionRuleValue) -> _Dict:
    content = {} if rule.rule_content is None else {"ruleContent": rule.rule_content}
    return {"toolName": rule.tool_name, **content}


@dataclass
class PermissionUpdate:
    type: str
    rules: list[PermissionRuleValue] | None = None
    behavior: PermissionBehavior | None = None
    mode: PermissionMode | None = None
    directories: list[str] | None = None
    destination: PermissionUpdateDestination | None = None

    def to_dict(self) -> _Dict:
        """The update as the CLI takes it."""
        if self.type not in _FIELDS_OF_UPDATE:
            raise invalid(
                "PermissionUpdate.type", f"expected one of {', '.join(_FIELDS_OF_UPDATE)}"
            )
        wire: _Dict = {"type": self.type, "destination": self.destination or "session"}
        for name in _FIELDS_OF_UPDATE[self.type]:
            if (value := getattr(self, name)) is None:
                raise invalid(f"PermissionUpdate.{name}", f"{self.type} needs it")
            wire[name] = [_wire_rule(rule) for rule in value] if name == "rules" else value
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
HookCallback = Callable[[HookInput, str | None, HookContext], Awaitable[HookJSONOutput]]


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
    effort: EffortLevel | int | None = None
    permissionMode: PermissionMode | None = None


@dataclass
class ClaudeAgentOptions:
    """Checked when the CLI is started. What cannot be honoured is refused by name."""

    tools: list[str] | ToolsPreset | None = None
    allowed_tools: list[str] = field(default_factory=list)
    system_prompt: str | SystemPromptPreset | SystemPromptCustom | SystemPromptFile | None = None
    mcp_servers: dict[str, McpServerConfig] | str | Path = field(default_factory=dict, repr=False)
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
    betas: list[SdkBeta] = field(default_factory=list)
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
    hooks: dict[HookEvent, list[HookMatcher]] | None = None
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
    sandbox: SandboxSettings | None = None
    plugins: list[SdkPluginConfig] = field(default_factory=list)
    max_thinking_tokens: int | None = None
    thinking: ThinkingConfig | None = None
    effort: EffortLevel | None = None
    output_format: _Dict | None = None
    enable_file_checkpointing: bool = False
    session_store: Any = None
    session_store_flush: Literal["batched", "eager"] = "batched"
    load_timeout_ms: int = 60_000
    task_budget: TaskBudget | None = None
    client_app: str | None = None
    ask_when_auto_mode_cannot_check: bool = False
