"""Options as puku-cli's command line: Claude Code's, but for the flags that differ."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from ..._base.json import dumps
from ..._options.options import Options
from ..._options.resolve import system_prompts
from ..._options.values import SystemPromptPreset
from ..._protocol.setup import Setup
from ..._types.capabilities import Capabilities
from ..._types.launch import Launch
from ..claude import launch as claude

_RENAMED = {
    "--allowedTools": "--allowed-tools",
    "--disallowedTools": "--disallowed-tools",
    "--allow-dangerously-skip-permissions": "--allow-god-mode",
    "--debug-to-stderr": "--debug",
}
_AGENT_FIELDS = {
    "description", "prompt", "tools", "disallowed_tools", "model", "skills", "mcp_servers",
}  # fmt: skip
_NO_LIMIT = 1_000_000


def check_agents(options: Options, require: Callable[[str, str | None], None]) -> None:
    for name, agent in options.agents.items():
        for field, value in agent:
            if value is not None and field not in _AGENT_FIELDS:
                require(f"agents.{name}.{field}", None)
        if any(isinstance(server, Mapping) for server in agent.mcp_servers or ()):
            remedy = "Its secrets would be in argv. Put it in Options.mcp_servers, and name it."
            require(f"agents.{name}.mcp_servers", remedy)


def build(
    setup: Setup, can: Capabilities, executable: str, env: Mapping[str, str], scratch: Path
) -> Launch:
    options = setup.options
    common = options._with(betas=(), sandbox=None, managed_settings=None)
    if isinstance(options.system_prompt, SystemPromptPreset):
        common = common._with(system_prompt=SystemPromptPreset(), append_system_prompt=None)
    launch = claude.build(replace(setup, options=common), can, executable, env, scratch)

    argv = [executable, "--print"]
    for argument in launch.argv[1:]:
        name, sign, value = argument.partition("=")
        argv.append(_RENAMED.get(name, name) + sign + value)
    files = {scratch / flag: text for flag, text in _files(options)}
    argv += [f"--{name}={value}" for name, value in _flags(options) if value]
    argv += [f"--{path.name}={path}" for path in files]
    return replace(launch, argv=argv, files={**launch.files, **files})


def _flags(options: Options) -> claude.Flags:
    if options.max_turns is None:  # Or it would stop after one reply.
        yield "max-turns", _NO_LIMIT
    yield "betas", ",".join(options.betas)
    # These two take no file. Without a preset, the appended text is in the system prompt's file.
    if isinstance(options.system_prompt, SystemPromptPreset):
        yield "append-system-prompt", system_prompts(options)[1]
    if options.agents:
        yield "agents", dumps({name: agent._to_wire() for name, agent in options.agents.items()})


def _files(options: Options) -> Iterator[tuple[str, str]]:
    """Each private file, named for the flag that takes it."""
    if sandbox := claude.inline_settings(options).get("sandbox"):
        yield "sandbox-config", dumps(sandbox)
    if managed := claude.managed_settings(options):
        yield "managed-settings", dumps(managed)
