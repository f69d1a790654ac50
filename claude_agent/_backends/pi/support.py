"""What pi and pig can do, and the values that they would accept and then ignore."""

from __future__ import annotations

from collections.abc import Mapping

from ..._options.options import Options
from ..._options.values import SystemPromptPreset, ThinkingConfig, ToolsPreset
from ..common.permissions import TOOLS
from ..common.refusals import Require, check_guards

_MOST_RETRIES = 3

_SHARED = """
    interrupt steer follow_up set_model get_context_usage supported_commands supported_models
    abort abort_bash abort_retry bash clear_queue compact cycle_model cycle_thinking_level
    export_html get_available_models get_available_thinking_levels get_commands get_entries
    get_fork_messages get_last_assistant_text get_messages get_session_stats get_state get_tree
    navigate_tree set_auto_compaction set_auto_retry set_follow_up_mode set_session_name
    set_steering_mode set_thinking_level
    model tools resume continue_conversation persist_session max_retries include_partial_messages
    idle_timeout tools.Bash tools.Edit tools.Read tools.Write
"""
_PI = """
    clone fork new_session switch_session set_label set_permission_mode get_usage budget
    tool_gate model_gate updated_tool_output updated_mcp_tool_output
    add_dirs provider system_prompt append_system_prompt effort thinking max_turns max_budget_usd
    python_tools mcp_servers strict_mcp_config output_format setting_sources
    policy max_repeated_failures allowed_tools disallowed_tools can_use_tool ask_every_tool hooks
    permission_mode allow_dangerously_skip_permissions fork_session session_id title
    session_store require_approval provider.headers provider.prices max_output_tokens
    skills tools.Skill tools.Glob tools.Grep on_elicitation mcp_message
    external_mcp_servers external_mcp_servers.stdio external_mcp_servers.http
    PreToolUse PostToolUse PostToolUseFailure PostToolBatch PermissionRequest UserPromptSubmit Stop
    permission_mode.default permission_mode.acceptEdits permission_mode.dontAsk
    permission_mode.bypassPermissions
"""
_PIG = "export_markdown set_theme doctor diff bug"

PI = frozenset((_SHARED + _PI).split())
PIG = frozenset((_SHARED + _PIG).split())


def built_ins(options: Options) -> list[str]:
    """The names of the built-in tools to offer."""
    given = options.tools if isinstance(options.tools, tuple) else [ToolsPreset()]
    groups = (TOOLS if isinstance(item, ToolsPreset) else [item] for item in given)
    names = [name for group in groups for name in group if isinstance(name, str)]
    return list(dict.fromkeys([*names, "Skill"] if options.skills else names))


def check_values(options: Options, require: Require) -> None:
    for name in built_ins(options):
        require(f"tools.{name}", f"Its default tools are {', '.join(TOOLS)}.")
    check_guards(options, require)
    servers = options.mcp_servers if isinstance(options.mcp_servers, Mapping) else {}
    for config in (config for config in servers.values() if "instance" not in config):
        require("external_mcp_servers", "Only servers in this process can be used.")
        require(f"external_mcp_servers.{config['type']}", "Use stdio or http.")
        for key in config.keys() & {"oauth", "headersHelper"}:
            require(f"external_mcp_servers.{key}", "Give the server's token in `headers`.")
    if not options.persist_session and (options.resume or options.continue_conversation):
        require("resume.unsaved", "It saves a session that it resumes; drop persist_session=False.")
    if (options.max_retries or 0) > _MOST_RETRIES:
        require(f"max_retries.{options.max_retries}", f"Ask for {_MOST_RETRIES} at the most.")
    if isinstance(thinking := options.thinking, ThinkingConfig) and (
        thinking.type != "disabled" or thinking.display or options.effort
    ):
        require("thinking_settings", "Set `effort`, or else thinking={'type': 'disabled'}.")
    prompt = options.system_prompt
    if isinstance(prompt, SystemPromptPreset) and prompt.exclude_dynamic_sections:
        require("exclude_dynamic_sections")
    if "user" not in options.setting_sources or "local" in options.setting_sources:
        remedy = "It takes ['user'] or ['user', 'project']. Set PI_CODING_AGENT_DIR to hide yours."
        require(f"setting_sources.{'+'.join(options.setting_sources) or 'none'}", remedy)
