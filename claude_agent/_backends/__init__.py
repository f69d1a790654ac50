"""One dialect for each CLI: options to a launch, and frames to and from events. No I/O."""

from __future__ import annotations

from importlib import import_module

from .._options.options import BACKEND_CHECKS, Options
from .._protocol.backend import Dialect

_DIALECTS = {
    "claude": ("claude.backend", "ClaudeDialect"),
    "pi": ("pi.backend", "PiDialect"),
    "pig": ("pig.backend", "PigDialect"),
    "puku": ("puku.backend", "PukuDialect"),
}


def dialect_for(backend: str) -> type[Dialect]:
    module, name = _DIALECTS[backend]
    dialect: type[Dialect] = getattr(import_module(f"{__name__}.{module}"), name)
    return dialect


def _check(options: Options) -> None:
    from .claude.cautions import warn_of_unfired

    warn_of_unfired(options)


BACKEND_CHECKS.append(_check)
