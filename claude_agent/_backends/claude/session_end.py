"""How long the user lets Claude Code's `SessionEnd` command hooks run."""

from __future__ import annotations

from contextlib import suppress

from ..._base.errors import OptionsValidationError
from ..._base.json import listing, mapping
from ..._options.environment import environment
from ..._options.options import Options
from .launch import inline_settings

_VARIABLE = "CLAUDE_CODE_SESSIONEND_HOOKS_TIMEOUT_MS"


def session_end_timeout(options: Options) -> float:
    """The longest time that is named anywhere, in seconds. The hooks run side by side.

    The CLI keeps each hook's time itself and then exits, so too long an answer costs nothing.
    """
    from .settings import resolve_settings

    try:
        settings = resolve_settings(options._with(backend="claude")).effective
    except (OptionsValidationError, OSError):  # A file is broken, which the launch has warned of.
        settings = inline_settings(options)
    seconds = [0.0]
    for env in (environment(options), mapping(settings.get("env"))):
        with suppress(KeyError, TypeError, ValueError):
            seconds.append(float(env[_VARIABLE]) / 1000)
    for matcher in listing(mapping(settings.get("hooks")).get("SessionEnd")):
        for hook in listing(mapping(matcher).get("hooks")):
            if isinstance(timeout := mapping(hook).get("timeout"), int | float):
                seconds.append(timeout)
    return max(seconds)
