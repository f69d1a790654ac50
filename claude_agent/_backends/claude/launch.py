"""Options as Claude Code's command line. Prompts, schemas and secrets never go in argv."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

from ..._base.json import JsonObject, dumps, mapping
from ..._options.options import Options
from ..._options.resolve import servers_of, system_prompts
from ..._options.values import SandboxSettings, SystemPromptPreset, ThinkingConfig, ToolsPreset
from ..._protocol.setup import Setup
from ..._rules.names import QUESTION_TOOL
from ..._types.capabilities import Capabilities
from ..._types.launch import Launch
from .greeting import wire_servers

Flags = Iterator[tuple[str, object]]

_STREAMING = ("--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
# 2.0.x looks for these before it parses its arguments, and overlooks them if joined by `=`.
_READ_EARLY = ("settings", "setting-sources")
# The only beta that `--betas` takes. It also tells the CLI of the larger context window.
_LONG_CONTEXT = "context-1m-2025-08-07"
# Each of these would send another credential than the chosen key, or send the request elsewhere.
_OTHER_CREDENTIAL_VARS = (
    "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_UNIX_SOCKET",
    "CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR", "CLAUDE_CODE_OAUTH_TOKEN_FILE_DESCRIPTOR",
    "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
    "CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_USE_GATEWAY", "CLAUDE_CODE_USE_GATEWAY_AUTH",
)  # fmt: skip
NO_KEY_HELPER = {"apiKeyHelper": ""}
"""Overrides a command in the user's settings, whose output would be sent beside the key."""


def build(
    setup: Setup, can: Capabilities, executable: str, env: Mapping[str, str], scratch: Path
) -> Launch:
    options = _with_restored_rules(setup)
    argv = [executable, *_STREAMING]
    files = {scratch / flag: text for flag, text in _files(options, can)}
    flags = [*_flags(options, can), *((path.name, path) for path in files)]
    flags += [
        ("include-partial-messages", options.include_partial_messages or setup.follows_stream)
    ]
    flags += [("disallowedTools", name) for name in _withheld_tools(setup)]
    if "plan_tool" in setup.needs and not asks_the_host(options):
        # The CLI offers that tool only if it has someone to ask, and then one for questions too.
        flags += [("permission-prompt-tool", "stdio"), ("disallowedTools", QUESTION_TOOL)]
    flags += [
        (name, True if value is None else value) for name, value in options.extra_args.items()
    ]
    for name, value in flags:
        if name in _READ_EARLY:
            argv += [f"--{name}", str(value)]
        elif value is not None and value is not False:
            # Joined by `=`, a value that starts with `--` is still a value.
            argv.append(f"--{name}" if value is True else f"--{name}={value}")
    cwd = Path(options.cwd) if options.cwd else None
    return Launch(argv=argv, env=_environment(options, env), cwd=cwd, files=files)


def _with_restored_rules(setup: Setup) -> Options:
    """No flag adds a rule to the session's own list, so each goes where it can."""

    def texts(behavior: str) -> list[str]:
        return [rule._text for rule in setup.rules.get(behavior, ())]

    options = setup.options._with(
        allowed_tools=(*setup.options.allowed_tools, *texts("allow")),
        disallowed_tools=(*setup.options.disallowed_tools, *texts("deny")),
    )
    if asked := texts("ask"):
        settings = dict(options.settings) if isinstance(options.settings, Mapping) else {}
        permissions = settings.get("permissions", {})
        settings["permissions"] = permissions | {"ask": [*permissions.get("ask", ()), *asked]}
        options = options._with(settings=settings)
    return options


def _withheld_tools(setup: Setup) -> list[str]:
    """Those that promise the model a later turn, if this process will have none.

    One that the user has named stays, since a job can also be saved for a later session.
    """
    options = setup.options
    is_listed = isinstance(options.tools, tuple) and ToolsPreset() not in options.tools
    if not setup.single or is_listed:
        return []
    named = (*options.allowed_tools, *options.disallowed_tools, *options.require_approval)
    return [name for name in ("CronCreate", "ScheduleWakeup") if name not in named]


def _flags(options: Options, can: Capabilities) -> Flags:
    if not isinstance(options.system_prompt, SystemPromptPreset):
        yield "system-prompt", None if _system_prompt_file(options, can) else ""
    yield "model", options.model or (options.provider and options.provider.model)
    yield "fallback-model", options.fallback_model
    yield from thinking_flags(options)
    yield "betas", _LONG_CONTEXT if _LONG_CONTEXT in options.betas else None
    yield "max-turns", options.max_turns
    yield "max-budget-usd", options.max_budget_usd
    yield "task-budget", options.task_budget

    if isinstance(options.tools, tuple):
        names = ("default" if isinstance(t, ToolsPreset) else t for t in options.tools)
        yield "tools", ",".join(names)
    yield from (("allowedTools", rule) for rule in options.allowed_tools)
    yield from (("disallowedTools", rule) for rule in options.disallowed_tools)
    yield from (("add-dir", folder) for folder in options.add_dirs)
    yield from (("plugin-dir", folder) for folder in options.plugins)
    yield "agent", options.agent
    yield "strict-mcp-config", options.strict_mcp_config
    # A deferred call finds an in-process server only if it is named here. These are names alone.
    if hosted := wire_servers(servers_of(options), hosted=True):
        yield "mcp-config", dumps({"mcpServers": hosted})

    yield "permission-mode", options.permission_mode
    yield "allow-dangerously-skip-permissions", options.allow_dangerously_skip_permissions
    prompt_tool = "stdio" if asks_the_host(options) else options.permission_prompt_tool_name
    yield "permission-prompt-tool", prompt_tool
    yield "setting-sources", ",".join(options.setting_sources)
    # This flag takes no file. `checks` lets only restrictions through, so it holds no secret.
    yield "managed-settings", dumps(managed) if (managed := managed_settings(options)) else None

    yield "resume", options.resume
    yield "continue", options.continue_conversation
    yield "fork-session", options.fork_session
    yield "resume-session-at", options.resume_session_at
    yield "session-id", options.session_id
    yield "no-session-persistence", not options.persist_session
    yield "session-mirror", _needs_transcript(options, can)

    yield "include-hook-events", options.include_hook_events
    # Where no lifecycle frames come, the echo of a prompt shows when it is taken up.
    yield "replay-user-messages", "steer" in can and "msg_lifecycle_v1" not in can
    yield "debug-to-stderr", options.debug
    yield "debug-file", options.debug_file


def asks_the_host(options: Options) -> bool:
    """Whether the CLI is to send us the calls that need permission.

    It offers the model no tool for questions unless it has someone to ask in this way.
    """
    if options.can_use_tool or options.on_question or options.hooks.get("PermissionRequest"):
        return True
    return QUESTION_TOOL in options.require_approval and not options.permission_prompt_tool_name


def _needs_transcript(options: Options, can: Capabilities) -> bool:
    """A store needs it. And only there does the CLI say which of a server's tools it drops."""
    if options.session_store is not None:
        return True
    has_external = bool(wire_servers(servers_of(options), hosted=False))
    return has_external and options.persist_session and "names_dropped_tools" in can


def _files(options: Options, can: Capabilities) -> Iterator[tuple[str, str]]:
    """Each private file, named for the flag that takes it."""
    if settings := inline_settings(options):
        yield "settings", dumps(settings)
    if external := wire_servers(servers_of(options), hosted=False):
        yield "mcp-config", dumps({"mcpServers": external})
    if text := _system_prompt_file(options, can):
        yield "system-prompt-file", text


def _system_prompt_file(options: Options, can: Capabilities) -> str:
    """The whole system prompt, for a CLI that does not take it in `initialize`."""
    return "" if "initialize_prompts" in can else "\n\n".join(filter(None, system_prompts(options)))


def inline_settings(options: Options) -> JsonObject:
    settings = dict(options.settings) if isinstance(options.settings, Mapping) else {}
    if isinstance(options.sandbox, SandboxSettings):
        settings["sandbox"] = settings.get("sandbox", {}) | options.sandbox._to_wire()
    if variables := _overriding_variables(options):
        # The user's settings can hold variables too, and those outrank the environment.
        settings["env"] = settings.get("env", {}) | variables
    if options.provider is not None:
        settings |= NO_KEY_HELPER
    return _insist_on_sandbox(settings)


def managed_settings(options: Options) -> JsonObject:
    return _insist_on_sandbox(dict(options.managed_settings or {}))


def _insist_on_sandbox(settings: JsonObject) -> JsonObject:
    if isinstance(sandbox := settings.get("sandbox"), dict) and sandbox.get("enabled"):
        # Otherwise commands run unconfined, and only stderr says so.
        settings["sandbox"] = {"failIfUnavailable": True} | sandbox
    return settings


def thinking_flags(options: Options) -> Flags:
    yield "effort", options.effort
    yield "max-thinking-tokens", thinking_budget(options)
    if isinstance(thinking := options.thinking, ThinkingConfig):
        yield "thinking", None if thinking.budget_tokens else thinking.type
        yield "thinking-display", thinking.display


def thinking_budget(options: Options) -> int | None:
    if isinstance(options.thinking, ThinkingConfig):
        return options.thinking.budget_tokens
    return options.max_thinking_tokens


def _environment(options: Options, base: Mapping[str, str]) -> dict[str, str]:
    env = {**base, "CLAUDE_CODE_ENTRYPOINT": "sdk-py", "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS": "1"}
    env.pop("CLAUDECODE", None)  # It marks a shell inside the CLI, where some versions won't start.
    if "user" not in options.setting_sources:
        # The CLI's notes on a folder are the user's too, and pass from one session to the next.
        env.setdefault("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1")
    if options.skills and "skillListingBudgetFraction" not in mapping(options.settings):
        # Or the CLI drops descriptions to fit its budget. It lists only the skills that were given.
        env.setdefault("SLASH_COMMAND_TOOL_CHAR_BUDGET", "1000000")
    if options.max_retries is not None:
        env["CLAUDE_CODE_MAX_RETRIES"] = str(options.max_retries)
    if options.fallback_model:  # Or older versions fall back only from Opus.
        env["FALLBACK_FOR_ALL_PRIMARY_MODELS"] = "1"
    if options.enable_file_checkpointing:
        env["CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING"] = "true"
    if options.output_format is not None:
        env["MAX_STRUCTURED_OUTPUT_RETRIES"] = str(options.output_retries + 1)
    if thinking_budget(options):  # Or a model that can think either way is sent no budget.
        env["CLAUDE_CODE_DISABLE_ADAPTIVE_THINKING"] = "1"
    if betas := [beta for beta in options.betas if beta != _LONG_CONTEXT]:
        env["ANTHROPIC_BETAS"] = ",".join(filter(None, [env.get("ANTHROPIC_BETAS"), *betas]))
    return env | _overriding_variables(options)


def _overriding_variables(options: Options) -> dict[str, str]:
    variables = _provider_variables(options)
    if options.max_output_tokens is not None:
        variables["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(options.max_output_tokens)
    return variables


def _provider_variables(options: Options) -> dict[str, str]:
    if (provider := options.provider) is None:
        return {}
    # The user's own headers may hold a token for their gateway. Only the caller's are sent.
    given = given_variables(options).get("ANTHROPIC_CUSTOM_HEADERS")
    lines = [given, *(f"{name}: {value}" for name, value in provider.headers.items())]
    headers = "\n".join(filter(None, lines))
    endpoint = {"ANTHROPIC_BASE_URL": provider.base_url, "ANTHROPIC_CUSTOM_HEADERS": headers}
    return endpoint | key_variables(provider._key)


def given_variables(options: Options) -> JsonObject:
    """The variables that the caller has set, in either of the two places."""
    return {**options.env, **mapping(mapping(options.settings).get("env"))}


def key_variables(key: str) -> dict[str, str]:
    """The variables that make the CLI send this key, and no other credential."""
    return dict.fromkeys(_OTHER_CREDENTIAL_VARS, "") | {"ANTHROPIC_API_KEY": key}
