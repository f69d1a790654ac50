"""Every option and control method has a test of its effect, and a true row in the docs."""

import re
from pathlib import Path
from typing import get_args

from claude_agent import Options
from claude_agent._api.controls import Controls
from claude_agent._backends.claude.versions import capabilities_of
from claude_agent._protocol.setup import HOST_OPTIONS
from claude_agent._types.hooks import HookEvent
from tests.support.clis import VERSIONS

TESTS = Path(__file__).parents[1]
DOCS = TESTS.parent / "docs"

# For each file under tests/integration, its tests and the names whose effect each one shows.
OPTIONS = {
    "test_options.py": {
        "test_directory_and_environment": "cwd env",
        "test_inherited_environment": "inherit_env",
        "test_add_dirs": "add_dirs",
        "test_extra_args": "extra_args",
        "test_spawn_changes_the_launch": "spawn",
        "test_model_and_fallback": "model fallback_model",
        "test_system_prompt_and_its_appendix": "system_prompt append_system_prompt",
        "test_effort_and_task_budget": "effort task_budget",
        "test_thinking": "thinking",
        "test_max_thinking_tokens": "max_thinking_tokens",
        "test_betas": "betas",
        "test_max_turns": "max_turns",
        "test_max_budget_usd": "max_budget_usd",
        "test_max_retries": "max_retries",
        "test_max_output_tokens": "max_output_tokens",
        "test_turn_timeout": "turn_timeout",
        "test_idle_timeout": "idle_timeout",
        "test_callback_timeout": "callback_timeout",
        "test_control_timeout": "control_timeout",
        "test_max_buffer_size": "max_buffer_size",
        "test_max_backlog_size": "max_backlog_size",
        "test_tools": "tools",
        "test_allowed_and_disallowed_tools": "allowed_tools disallowed_tools",
        "test_strict_mcp_config": "strict_mcp_config",
        "test_agents_and_their_text": "agents forward_subagent_text",
        "test_agent": "agent",
        "test_wait_for_background_agents": "wait_for_background_agents",
        "test_plugins": "plugins",
        "test_skills": "skills",
        "test_project_runs_nothing_unless_it_is_named": "setting_sources",
        "test_settings_outrank_the_users": "settings",
        "test_managed_settings": "managed_settings",
        "test_resume_continue_and_fork": (
            "session_id resume continue_conversation fork_session resume_session_at"
        ),
        "test_title": "title",
        "test_persist_session": "persist_session",
        "test_interpret_prompts": "interpret_prompts",
        "test_include_hook_events": "include_hook_events",
        "test_stderr": "stderr",
        "test_debug": "debug",
        "test_debug_file": "debug_file",
    },
    "test_permissions.py": {
        "test_permission_mode": "permission_mode",
        "test_bypassing_permissions": "allow_dangerously_skip_permissions",
        "test_permission_updates_stop_the_asking": "can_use_tool",
        "test_ask_every_tool": "ask_every_tool",
        "test_permission_prompt_tool_name": "permission_prompt_tool_name",
        "test_on_question": "on_question",
        "test_on_elicitation": "on_elicitation",
        "test_sandbox_stops_a_write_outside_its_folder": "sandbox",
    },
    "test_output.py": {
        "test_output_format_bare_and_wrapped": "output_format",
        "test_retries_are_bounded_and_the_client_goes_on": "output_retries",
    },
    "test_controls.py": {"test_rewind_files": "enable_file_checkpointing"},
    "test_core.py": {"test_deltas_are_streamed": "include_partial_messages"},
    "test_hooks.py": {"test_outputs_change_what_happens": "hooks"},
    "test_mcp.py": {"test_http_and_sse_servers": "mcp_servers"},
    "test_startup.py": {"test_old_cli_converses_and_refuses_what_it_lacks": "cli_path"},
    "test_tracing.py": {
        "test_content_when_asked_and_decisions_of_hooks_and_the_cli": "trace_content"
    },
    "backends/test_policy.py": {"test_coding_policy_asks_only_about_what_is_unknown": "policy"},
    "backends/test_check.py": {
        "test_check_sends_work_back_until_it_passes": "check",
        "test_check_retries_run_out_and_the_client_goes_on": "check_retries",
        "test_max_repeated_failures_ends_a_loop": "max_repeated_failures",
    },
    "agents/test_budget.py": {"test_run_stops_at_what_is_left_and_the_next_is_refused": "budget"},
    "agents/test_credentials.py": {"test_turn_finishes_on_the_second_key": "credentials"},
    "agents/test_skills_and_memory.py": {
        "test_read_tool_gives_what_the_summary_leaves_out": "memory"
    },
    "test_approvals.py": {"test_approved_call_runs_once": "require_approval session_store"},
    "test_store_faults.py": {"test_database_restarts_in_mid_turn": "session_store_flush"},
    "../contract/test_conversation.py": {"test_provider": "provider"},
    "../contract/test_stopping.py": {
        "test_host_loads_one_backend_and_its_death_leaves_no_process": "backend"
    },
    "../unit/backends/test_pig.py": {"test_running_unguarded_takes_an_opt_in": "allow_unguarded"},
    # No real CLI can be made to show a dialog, so this runs on frames.
    "../unit/test_hook_outputs.py": {"test_on_user_dialog": "on_user_dialog"},
}
CONTROLS = {
    "test_core.py": {
        "test_interrupt_then_the_next_answer": "interrupt",
        "test_set_model_reaches_the_next_request": "set_model",
    },
    "test_controls.py": {
        "test_set_permission_mode": "set_permission_mode",
        "test_set_max_thinking_tokens": "set_max_thinking_tokens",
        "test_rewind_files": "rewind_files",
        "test_set_mcp_servers": "set_mcp_servers",
        "test_status_reconnect_and_toggle": (
            "mcp_server_status reconnect_mcp_server toggle_mcp_server"
        ),
        "test_set_mcp_permission_mode_override": "set_mcp_permission_mode_override",
        "test_stop_task": "stop_task",
        "test_what_the_cli_tells_of_itself": (
            "supported_commands supported_agents supported_models account_info "
            "effective_settings get_context_usage get_server_info control_request"
        ),
        "test_command": "command",
        "test_steer_joins_the_turn_and_a_prompt_waits": "steer",
    },
}
METHODS = {name for name in vars(Controls) if not name.startswith("_")} | {"command", "steer"}


def covered(registry):
    """The names in a registry. Each named test must exist, in a file that uses those names."""
    found = set()
    for file, tests in registry.items():
        source = (TESTS / "integration" / file).read_text()
        for test, names in tests.items():
            assert f"def {test}(" in source, f"{file} has no {test}"
            assert all(name in source for name in names.split()), f"{file} lacks one of {names}"
            found.update(names.split())
    return found


def rows(page, heading):
    """The cells of each row of a page's tables that have this heading."""
    tables = re.findall(rf"^\| {heading} .*\n.*\n((?:\|.*\n)+)", (DOCS / page).read_text(), re.M)
    return [re.split(r" ?\| ?", row)[1:-1] for table in tables for row in table.splitlines()]


def oldest(name):
    return next(version for version in VERSIONS if name in capabilities_of(version))


def test_every_option_has_a_test():
    assert covered(OPTIONS) == Options.model_fields.keys()


def test_every_control_method_has_a_test():
    assert covered(CONTROLS) == METHODS


def test_table_of_options_is_true():
    listed = {name: (default, cli) for name, default, cli, _ in rows("options.md", "Option")}
    assert listed == {
        f"`{name}`": (f"`{field.default!r}`", "any" if name in HOST_OPTIONS else oldest(name))
        for name, field in Options.model_fields.items()
    }


def test_table_of_control_methods_is_true():
    table = rows("conversations.md", "Method")
    assert {re.search(r"\w+", method)[0] for method, *_ in table} == METHODS
    for _, _, capability, cli in table:
        assert not capability.startswith("`") or oldest(capability.strip("`")) == cli


def test_table_of_hook_events_is_true():
    table = rows("permissions.md", "Event")
    listed = {event: cli for events, _, cli in table for event in re.findall(r"\w+", events)}
    assert listed == {event: oldest(event) for event in get_args(HookEvent)}
