"""The fields of `Options` as keywords, for type checkers.

Do not edit this. `python -m tests.support.api` writes it from `options.py`.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

from pydantic import StrictBool

from .._base.fields import Count, Dollars, JsonMapping, Limit, Seconds, Word
from .._records.store import SessionStore
from .._rules.names import ToolRules
from .._types.hooks import HookEvent
from .._types.interaction import OnElicitation, OnQuestion, OnUserDialog
from .._types.launch import Launch
from .._types.permissions import CanUseTool, PermissionMode
from .._types.result import Check
from . import fields as f
from .budget import Budget
from .credentials import CredentialPool
from .memory import Memory
from .policy import Policy
from .provider import Provider
from .skills import Skill
from .values import Effort

SettingSource = Literal["user", "project", "local"]
Spawn = Callable[[Launch], Launch | Awaitable[Any]]


class OptionKeywords(TypedDict, total=False):
    backend: Literal["claude", "pi", "pig", "puku", "codex", "opencode", "gemini", "acp"]
    cli_path: f.Executable | None
    cwd: f.AbsolutePath | None
    add_dirs: Sequence[f.AbsolutePath]
    env: f.Environment
    inherit_env: StrictBool
    extra_args: f.Flags
    spawn: Spawn | None
    model: Word | None
    fallback_model: Word | None
    provider: Provider | None
    credentials: CredentialPool | None
    system_prompt: f.SystemPrompt | None
    append_system_prompt: str | None
    effort: Effort | None
    thinking: f.Thinking | None
    max_thinking_tokens: Count | None
    betas: Sequence[Word]
    max_turns: Limit | None
    max_budget_usd: Dollars | None
    budget: Budget | None
    max_repeated_failures: Limit | None
    max_output_tokens: Limit | None
    task_budget: Limit | None
    max_retries: Count | None
    turn_timeout: Seconds | None
    idle_timeout: Seconds | None
    callback_timeout: Seconds | None
    control_timeout: Seconds
    max_buffer_size: Limit
    max_backlog_size: Limit
    tools: f.Tools | None
    mcp_servers: f.McpServers
    strict_mcp_config: StrictBool
    agents: Mapping[Word, f.Subagent]
    agent: Word | None
    skills: Sequence[str | Path | Skill] | None
    memory: Memory | None
    plugins: Sequence[f.Plugin]
    policy: Policy | None
    allowed_tools: ToolRules
    disallowed_tools: ToolRules
    permission_mode: PermissionMode | None
    allow_dangerously_skip_permissions: StrictBool
    can_use_tool: CanUseTool | None
    ask_every_tool: StrictBool
    require_approval: f.ApprovalRules
    allow_unguarded: StrictBool
    permission_prompt_tool_name: Word | None
    hooks: Mapping[HookEvent, Sequence[f.Matcher]]
    sandbox: f.Sandbox | None
    on_question: OnQuestion | None
    on_elicitation: OnElicitation | None
    on_user_dialog: OnUserDialog
    setting_sources: Sequence[SettingSource]
    settings: f.Settings | None
    managed_settings: JsonMapping | None
    resume: f.Resume | None
    continue_conversation: StrictBool
    fork_session: StrictBool
    resume_session_at: f.Uuid | None
    session_id: f.Uuid | None
    title: Word | None
    persist_session: StrictBool
    session_store: SessionStore | None
    session_store_flush: Literal["batched", "eager"]
    enable_file_checkpointing: StrictBool
    interpret_prompts: StrictBool
    output_format: f.OutputFormat | None
    output_retries: Count
    check: Check | None
    check_retries: Count
    include_partial_messages: StrictBool
    include_hook_events: StrictBool
    forward_subagent_text: StrictBool
    wait_for_background_agents: StrictBool | None
    stderr: f.LineCallback | None
    debug: StrictBool
    debug_file: f.AbsolutePath | None
    trace_content: StrictBool
