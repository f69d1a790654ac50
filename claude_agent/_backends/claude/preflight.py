"""Keeps the machine's own settings and environment from undoing what the caller has asked for."""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ..._base.errors import OptionsValidationError, invalid
from ..._base.json import JsonObject, mapping
from ..._base.log import log
from ..._options.options import Options
from ..._options.resolve import servers_of
from ..._options.settings import read_settings
from ..._protocol.setup import Setup
from .files import settings_files

_GUARDS_OFF = {
    "CLAUDE_CODE_SIMPLE": "skips every hook",
    "CLAUDE_AGENT_SDK_MCP_NO_PREFIX": "renames the tools",
}
_MENTIONS_GUARD = re.compile(rb"""["'](permis|hook|sandbox|deny|ask["'])""")


def prepare(setup: Setup, *, local: bool) -> Setup:
    options = setup.options
    if _has_guards(setup):
        options = _keeping_guards_on(options)
    if local:
        options = _with_env_that_wins(options)
    return replace(setup, options=options)


def _has_guards(setup: Setup) -> bool:
    options = setup.options
    has_policy = any(config.get("tools") for config in servers_of(options).values())
    holds_calls = "require_approval" in setup.needs
    return bool(
        options.hooks or options.budget or options.ask_every_tool or has_policy or holds_calls
    )


def _keeping_guards_on(options: Options) -> Options:
    """Refuse a switch that the caller has set, and remove one that would be inherited."""
    if "bare" in options.extra_args:
        raise invalid("extra_args", "--bare skips every hook, so no guard would hold; leave it out")
    in_settings = mapping(_inline(options).get("env"))
    for name, effect in _GUARDS_OFF.items():
        for option, env in (("env", options.env), ("settings.env", in_settings)):
            if str(env.get(name)).strip().lower() in ("1", "true", "yes", "on"):
                raise invalid(f"{option}.{name}", f"it {effect}, so no guard would hold")
    return options._with(env={**options.env, **dict.fromkeys(_GUARDS_OFF)})


def _with_env_that_wins(options: Options) -> Options:
    """The `env` of a settings file overrides the environment, so `Options.env` goes there too.

    Only the names that clash do, since any inline setting costs a private file.
    """
    in_files: JsonObject = {}
    for tier, path in settings_files(options):
        in_files |= mapping(_read(path, f"{tier} settings").get("env"))
    clashes = {name: value or "" for name, value in options.env.items() if name in in_files}
    if not clashes:
        return options
    inline = _inline(options)
    return options._with(settings=inline | {"env": clashes | mapping(inline.get("env"))})


def _read(path: Path, option: str) -> JsonObject:
    """The CLI skips a file that it cannot parse. That is refused if guards would go with it."""
    try:
        data = path.read_bytes().replace(b"\0", b"").lower()  # UTF-16 is searched as well.
    except OSError:
        return {}
    try:
        return read_settings(path, option)
    except OptionsValidationError as error:
        if _MENTIONS_GUARD.search(data):
            raise
        warning = f"The CLI will ignore the {option}. {error.issues[0].message}"
        log.warning("%s", warning)
        warnings.warn(warning, UserWarning, stacklevel=2)
        return {}


def _inline(options: Options) -> JsonObject:
    return dict(options.settings) if isinstance(options.settings, Mapping) else {}
