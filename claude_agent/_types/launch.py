"""How to start a CLI."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Launch:
    """A command to run. `argv` holds no prompt or secret; `env` and `files` may."""

    argv: Sequence[str]
    env: Mapping[str, str] = field(repr=False)
    """The whole environment."""
    cwd: Path | None = None
    files: Mapping[Path, str] = field(default_factory=dict, repr=False)
    """Private files that the command reads, by path. They share one folder of their own."""
