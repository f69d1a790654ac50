"""All that a backend is told before it launches a process."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from .._options.options import Options
from .._options.resolve import python_tools
from .._types.permissions import PermissionRuleValue
from .endpoint import Address
from .verdicts import Checkpoint

HOST_OPTIONS = frozenset({
    "backend", "cli_path", "cwd", "env", "inherit_env", "extra_args", "spawn", "stderr",
    "turn_timeout", "callback_timeout", "control_timeout", "max_buffer_size", "max_backlog_size",
    "output_retries", "wait_for_background_agents", "session_store_flush", "trace_content",
    "credentials", "memory", "allow_unguarded", "check", "check_retries",
})  # fmt: skip
"""Options that ask nothing of the CLI. Any other needs a capability of its own name."""


@dataclass(frozen=True, eq=False, repr=False)
class Setup:
    """Options as the features have left them, and what they ask of the CLI besides."""

    options: Options
    """Resolved: see `_options/resolve.py`."""
    needs: Mapping[str, str] = field(default_factory=dict)
    """Each capability that the CLI must have, and the option to name if it lacks that."""
    checkpoints: frozenset[Checkpoint] = frozenset()
    rules: Mapping[str, list[PermissionRuleValue]] = field(default_factory=dict)
    """Permission rules that were added while an earlier process ran: allow, ask and deny."""
    is_changed: bool = False
    """Whether rules or controls are carried over from an earlier process."""
    single: bool = False
    """Whether the process ends with its first turn."""
    full_names: Mapping[str, str] = field(default_factory=dict)
    """The name that the CLI knows each Python tool by, under the name that the user gave it."""
    endpoint: Address | None = None
    """Where this process is reached over HTTP, if `Backend.needs_endpoint` said so."""

    @property
    def follows_stream(self) -> bool:
        """Whether a feature needs `Streaming` reports, with or without deltas for the user."""
        return self.options.idle_timeout is not None or "reply_usage" in self.needs

    def option_behind(self, name: str) -> str:
        """The option that the user set, where a feature has set this one on its behalf."""
        return self.needs.get(name, name)


def needs_of(options: Options) -> list[str]:
    """The capabilities that these options need, before they are resolved."""
    needs = [name for name in options._in_use() if name not in HOST_OPTIONS]
    if python_tools(options):
        needs.insert(0, "python_tools")
    if options.provider is not None:
        given = (name for name in ("headers", "prices") if getattr(options.provider, name))
        needs += (f"provider.{name}" for name in given)
    return needs
