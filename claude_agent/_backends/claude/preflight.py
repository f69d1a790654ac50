"""Keeps the machine's own settings and environment from undoing what the caller has asked for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..._base.cautions import warn
from ..._base.errors import invalid
from ..._base.json import JsonObject, mapping
from ..._options.options import Options
from ..._options.resolve import servers_of
from ..._protocol.setup import Setup
from . import endpoint
from .files import SettingsFile, env_of_global_config, read_settings_files
from .launch import NO_KEY_HELPER, inline_settings
from .settings_guards import guarding_hooks, refuse_disabled_hooks, rival_of_callback

_GUARDS_OFF = {
    "CLAUDE_CODE_SIMPLE": "skips every hook",
    "CLAUDE_AGENT_SDK_MCP_NO_PREFIX": "renames the tools",
}
_SAFE_MODE = {"CLAUDE_CODE_SAFE_MODE": "skips the hooks in settings"}
"""Hooks in this process still run, so this matters only to those in `Options.settings`."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LocalSetup(Setup):
    """The setup of a CLI on this machine, whose settings files can therefore be read."""

    given: Options
    """The options before anything was added to override the files."""
    files: Sequence[SettingsFile]


def prepare(setup: Setup, *, local: bool) -> Setup:
    given = _keeping_guards_on(setup)
    if not local:
        return replace(setup, options=given)
    files = read_settings_files(given)
    options = overriding(given, files)
    if rival := rival_of_callback(given, files):
        warn(rival)
    return LocalSetup(**vars(replace(setup, options=options)), given=given, files=files)


def overriding(options: Options, files: Sequence[SettingsFile]) -> Options:
    """The options that win over these files. Raises if a file would turn a guard off.

    The `env` of a file overrides the environment, so `Options.env` goes in the inline settings
    too. Only the names that clash do, since any inline setting costs a private file.
    """
    in_files: JsonObject = {}
    env_in_files = env_of_global_config(options)
    for file in files:
        in_files |= file.settings
        env_in_files |= mapping(file.settings.get("env"))
    inline = _inline(options)
    refuse_disabled_hooks(options, in_files | inline, options.managed_settings or {})
    if options.ask_every_tool and (rival := rival_of_callback(options, files)):
        raise invalid("ask_every_tool", rival)

    added: JsonObject = {}
    if endpoint.is_callers(options):
        foreign = endpoint.foreign_variables(options, env_in_files)
        options = options._with(env={**options.env, **dict.fromkeys(foreign)})
        if in_files.get("apiKeyHelper"):
            added |= NO_KEY_HELPER
    contested = set(env_in_files)
    if options.credentials is not None:
        # A change of key makes the CLI read the files again, with any edit that was held back.
        contested.update(endpoint.VARIABLES)
    contested -= mapping(inline_settings(options).get("env")).keys()
    clashes = {name: value or "" for name, value in options.env.items() if name in contested}
    if clashes:
        inline["env"] = clashes | mapping(inline.get("env"))
    return options._with(settings=added | inline) if added or clashes else options


def _has_guards(setup: Setup) -> bool:
    options = setup.options
    has_policy = any(config.get("tools") for config in servers_of(options).values())
    holds_calls = "require_approval" in setup.needs
    guards = options.hooks, options.policy, options.ask_every_tool, has_policy, holds_calls
    return any((*guards, options.budget, options.max_repeated_failures))


def _keeping_guards_on(setup: Setup) -> Options:
    """Refuse a switch that the caller has set, and remove one that would be inherited."""
    options, inline = setup.options, _inline(setup.options)
    flags, variables = {"bare": "skips every hook"}, _GUARDS_OFF
    if guarding_hooks(inline):
        flags["safe-mode"] = "skips the hooks in settings"
        variables = _GUARDS_OFF | _SAFE_MODE
    elif not _has_guards(setup):
        return options
    for flag, effect in flags.items():
        if flag in options.extra_args:
            raise invalid("extra_args", f"--{flag} {effect}, so no guard would hold; leave it out")
    for name, effect in variables.items():
        for option, env in (("env", options.env), ("settings.env", mapping(inline.get("env")))):
            if str(env.get(name)).strip().lower() in ("1", "true", "yes", "on"):
                raise invalid(f"{option}.{name}", f"it {effect}, so no guard would hold")
    return options._with(env={**options.env, **dict.fromkeys(variables)})


def _inline(options: Options) -> JsonObject:
    return dict(options.settings) if isinstance(options.settings, Mapping) else {}
