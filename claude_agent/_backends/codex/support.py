"""What Codex can do, and the values that it would accept and then ignore."""

from __future__ import annotations

from collections.abc import Iterator

from ..._options.options import Options
from ..._options.resolve import servers_of
from ..._options.values import SandboxSettings, SystemPromptPreset, ThinkingConfig, ToolsPreset
from ..common.refusals import Require, check_guards
from ..common.searches import SEARCHES

_USUAL = ("Bash", "Edit", "Read", "Skill", "Write")
TOOLS = (*_USUAL, *SEARCHES)

_NAMES = """
    interrupt steer set_model set_permission_mode get_usage get_context_usage mcp_status mcp_message
    supported_commands supported_models account_info
    model provider provider.headers provider.prices system_prompt append_system_prompt effort
    thinking max_turns max_budget_usd budget max_retries max_repeated_failures idle_timeout
    tools python_tools mcp_servers external_mcp_servers strict_mcp_config on_elicitation
    output_format include_partial_messages add_dirs skills sandbox setting_sources
    resume continue_conversation fork_session persist_session session_id title
    session_store require_approval
    tool_gate model_gate updated_tool_output updated_mcp_tool_output
    policy allowed_tools disallowed_tools can_use_tool ask_every_tool hooks
    permission_mode allow_dangerously_skip_permissions
    PreToolUse PostToolUse PostToolUseFailure PostToolBatch PermissionRequest UserPromptSubmit Stop
    permission_mode.default permission_mode.acceptEdits permission_mode.dontAsk
    permission_mode.bypassPermissions
"""
CODEX = frozenset([*_NAMES.split(), *(f"tools.{name}" for name in TOOLS)])

_MOST_RETRIES = 100
_SERVER_KEYS = {
    "type",
    "command",
    "args",
    "env",
    "url",
    "headers",
    "timeout",
    "tools",
    "alwaysLoad",
}


def built_ins(options: Options) -> list[str]:
    """The names of the built-in tools that the options ask for."""
    given = options.tools if isinstance(options.tools, tuple) else [ToolsPreset()]
    groups = (_USUAL if isinstance(item, ToolsPreset) else [item] for item in given)
    return list(dict.fromkeys(name for group in groups for name in group if isinstance(name, str)))


def sandbox_of(options: Options) -> SandboxSettings | None:
    sandbox = options.sandbox
    return sandbox if isinstance(sandbox, SandboxSettings) and sandbox.enabled else None


def check_values(options: Options, require: Require) -> None:
    for name in built_ins(options):
        require(f"tools.{name}", f"Its built-in tools are {', '.join(TOOLS)}.")
    check_guards(options, require)
    _check_model(options, require)
    _check_servers(options, require)
    for name in _sandbox_fields_beyond_codex(options):
        require(f"sandbox.{name}", "Its sandbox has no network, and takes filesystem.allow_write.")
    resumes = options.resume or options.continue_conversation
    if resumes and not options.persist_session and not options.fork_session:
        require("resume.unsaved", "It saves a session that it resumes; drop persist_session=False.")
    if options.session_id and (resumes or not options.persist_session):
        require("session_id.chosen", "It chooses the id of a fork, and of an unsaved session.")
    if "user" not in options.setting_sources or "local" in options.setting_sources:
        remedy = "It takes ['user'] or ['user', 'project']. Set CODEX_HOME to hide your own."
        require(f"setting_sources.{'+'.join(options.setting_sources) or 'none'}", remedy)


def _check_model(options: Options, require: Require) -> None:
    provider = options.provider
    if provider is not None and provider.api != "openai-responses":
        require(f"provider.{provider.api}", "It speaks only api='openai-responses'.")
    if options.max_retries is not None and provider is None:
        require("max_retries.no_provider", "It takes a number of retries only for a `provider`.")
    if (options.max_retries or 0) > _MOST_RETRIES:
        require(f"max_retries.{options.max_retries}", f"Ask for {_MOST_RETRIES} at the most.")
    if isinstance(thinking := options.thinking, ThinkingConfig):
        if thinking.type == "enabled":
            require("thinking.enabled", "Its models choose how long to think. Set `effort`.")
        if thinking.type == "disabled" and options.effort:
            require("thinking_settings", "Set `effort`, or else thinking={'type': 'disabled'}.")
    prompt = options.system_prompt
    if isinstance(prompt, SystemPromptPreset) and prompt.exclude_dynamic_sections:
        require("exclude_dynamic_sections")


def _check_servers(options: Options, require: Require) -> None:
    for config in servers_of(options).values():
        if "instance" in config:
            continue
        if config["type"] not in ("stdio", "http"):
            require(f"mcp_servers.{config['type']}", "It reaches servers over stdio and HTTP.")
        for key in config.keys() - _SERVER_KEYS:
            require(f"mcp_servers.{key}", "Give the server `headers`.")


def _sandbox_fields_beyond_codex(options: Options) -> Iterator[str]:
    if (sandbox := sandbox_of(options)) is None:
        return
    for name, value in sandbox:
        if name in ("network", "filesystem") and value is not None:
            yield from (f"{name}.{key}" for key, given in value if given and key != "allow_write")
        elif value and name not in ("enabled", "auto_allow_bash_if_sandboxed"):
            yield name
