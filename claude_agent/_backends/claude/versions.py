"""What each version of Claude Code does.

A name is listed under the oldest version on which it was seen to work. Versions in between
get the older row, and later ones the newest.
"""

from __future__ import annotations

from functools import cache

from ..._process.program import version_key
from ..._types.capabilities import Capabilities

_REQUESTS = {
    "2.0.0": """
        interrupt set_model set_permission_mode mcp_status mcp_message
        supported_commands supported_models account_info
    """,
    "2.0.65": "set_max_thinking_tokens rewind_files steer",
    "2.1.104": """
        mcp_set_servers mcp_reconnect mcp_toggle stop_task get_context_usage get_settings
        apply_flag_settings end_session supported_agents rewind_files_dry_run
    """,
    "2.1.248": "set_mcp_permission_mode_override list_models get_binary_version get_usage",
    "2.1.358": "cancel_async_message",
}
_OPTIONS = {
    "2.0.0": """
        add_dirs model system_prompt append_system_prompt max_turns max_retries
        mcp_servers strict_mcp_config allowed_tools disallowed_tools permission_mode
        can_use_tool permission_prompt_tool_name hooks setting_sources settings
        resume continue_conversation fork_session session_id
        interpret_prompts include_partial_messages debug provider idle_timeout
        provider.headers max_output_tokens
    """,
    "2.0.65": """
        tools agents betas plugins max_budget_usd max_thinking_tokens output_format
        allow_dangerously_skip_permissions persist_session enable_file_checkpointing
        resume_session_at provider.prices
    """,
    "2.1.104": """
        agent effort thinking task_budget sandbox on_question on_elicitation include_hook_events
        debug_file session_store ask_every_tool fallback_model policy
    """,
    "2.1.248": """
        skills managed_settings title forward_subagent_text on_user_dialog budget
        max_repeated_failures
    """,
    # Older ones ignore a defer, and run the tool, when several calls come in one unstreamed reply.
    "2.1.358": "require_approval omit_claude_md auto_compact_window",
}
_HOOK_EVENTS = {
    "2.0.0": """
        PreToolUse PostToolUse PermissionRequest UserPromptSubmit Notification Stop SubagentStop
        SessionStart
    """,
    "2.0.65": "PostToolUseFailure SubagentStart PreCompact",
    "2.1.104": """
        StopFailure PostCompact PermissionDenied Setup TeammateIdle TaskCreated TaskCompleted
        Elicitation ElicitationResult ConfigChange WorktreeCreate WorktreeRemove
        InstructionsLoaded CwdChanged FileChanged
    """,
    "2.1.248": "PostToolBatch UserPromptExpansion MessageDisplay DirectoryAdded SessionEnd",
    "2.1.358": "PreSkillShellCommand Interrupt PreModelSwitch PostModelSwitch",
}
_WIRE = {
    "2.0.0": "python_tools external_mcp_servers tool_gate plan_tool reply_usage",
    "2.0.65": "initialize_prompts updated_mcp_tool_output",
    "2.1.104": "ask defer auto_mode exclude_dynamic_sections",
    "2.1.248": """
        model_gate client_composed msg_lifecycle_v1 interrupt_cancel_queued_v1 updated_tool_output
    """,
    "2.1.358": "sdk_mcp_manifests names_dropped_tools list_permission_rules",
}


@cache
def capabilities_of(version: str | None) -> Capabilities:
    known: set[str] = set()
    lacking: set[str] = set()
    for table in (_REQUESTS, _OPTIONS, _HOOK_EVENTS, _WIRE):
        for since, names in table.items():
            reached = version is None or version_key(version) >= version_key(since)
            (known if reached else lacking).update(names.split())
    # The versions that know `end_session` are those that refuse a request they do not know.
    return Capabilities(version, frozenset(known), frozenset(lacking), "end_session" in known)
