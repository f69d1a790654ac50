"""Codex's command line. It holds nothing of the user's but `extra_args`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from ..._options.options import Options
from ..._types.launch import Launch
from . import hooks

_FEATURES_OFF = (
    # With these, Codex would begin turns or threads that no prompt has asked for.
    "goals", "memories", "multi_agent", "multi_agent_v2",
    # What is typed into a command's terminal meets no hook.
    "unified_exec_tty",
    # These fetch from the network, or bring tools that `Options.tools` has no name for.
    "plugins", "remote_plugin", "apps", "api_key_model_discovery", "skill_mcp_dependency_install",
    "image_generation", "view_image", "sleep_tool", "tool_suggest", "browser_use", "computer_use",
    # These leave a process behind, or run the user's shell profile at each start.
    "daemon_auto_start", "daemon_updates", "shell_snapshot",
    # A steer is to let the reply finish, and a server that is down is to end the turn.
    "instant_interrupt", "unbounded_connection_retries",
)  # fmt: skip
_SETTINGS = (
    "features.hooks=true",
    "agents.enabled=false",
    # The SDK also interrupts a turn to end it at a limit, or at its typed output. The model must
    # not be told that a person did so.
    "agents.interrupt_message=false",
    "allow_login_shell=false",
    "analytics.enabled=false",
    "feedback.enabled=false",
    "check_for_update_on_startup=false",
    "include_permissions_instructions=false",
    # The model would read a skill with a command, which no rule about skills could tell apart.
    "skills.include_instructions=false",
    "skills.bundled.enabled=false",
    "tools.experimental_request_user_input.enabled=false",
    'web_search="disabled"',  # It runs on the vendor's side, where no guard can stop it.
)


def build(
    options: Options, events: Iterable[str], executable: str, env: Mapping[str, str]
) -> Launch:
    """`events` are those at which Codex is to call its hook."""
    argv = [executable, "app-server"]
    for name, value in options.extra_args.items():
        argv += [f"--{name}"] if value is None else [f"--{name}", str(value)]
    off = (f"features.{name}=false" for name in _FEATURES_OFF)
    for setting in (*off, *_SETTINGS, *map(hooks.setting_for, events)):
        argv += ["-c", setting]
    return Launch(argv=argv, env=env, cwd=Path(options.cwd) if options.cwd else None)
