"""One dialect for each CLI: options to a launch, and frames to and from events. No I/O."""

from __future__ import annotations

from .base import Dialect


def dialect_for(backend: str) -> type[Dialect]:
    from .claude.dialect import ClaudeDialect

    return {"claude": ClaudeDialect}[backend]
