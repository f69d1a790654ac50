"""One dialect for each CLI: options to a launch, and frames to and from events. No I/O."""

from __future__ import annotations

from importlib import import_module

from .base import Dialect

_DIALECTS = {
    "claude": ("claude.dialect", "ClaudeDialect"),
    "pi": ("pi.dialect", "PiDialect"),
    "pig": ("pi.pig", "PigDialect"),
    "puku": ("puku.dialect", "PukuDialect"),
}


def dialect_for(backend: str) -> type[Dialect]:
    module, name = _DIALECTS[backend]
    dialect: type[Dialect] = getattr(import_module(f"{__name__}.{module}"), name)
    return dialect
