"""Options as pig's command line."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ..._options.options import Options
from ..._options.resolve import system_prompts
from ..._options.values import ToolsPreset
from ..._types.capabilities import Capabilities
from ..._types.launch import Launch
from ..pi import launch as pi

TOOLS = {
    "Bash": "bash", "Read": "read", "Write": "write", "Edit": "edit",
    "Grep": "grep", "Glob": "find",
}  # fmt: skip
"""pig's name for each built-in tool."""
_PRESET = ("Bash", "Read", "Write", "Edit")


def offered_tools(options: Options) -> list[str]:
    names: list[str] = []
    for item in options.tools if isinstance(options.tools, tuple) else [ToolsPreset()]:
        if isinstance(item, ToolsPreset):
            names += _PRESET
        elif isinstance(item, str) and item != "Skill":  # The model opens a skill with `read`.
            names.append(item)
    return [name for name in dict.fromkeys(names) if name not in options.disallowed_tools]


def build(
    options: Options, can: Capabilities, executable: str, env: Mapping[str, str], scratch: Path
) -> Launch:
    prompt, append = system_prompts(options)
    texts = {"system-prompt": prompt, "append-system-prompt": append}
    files = {scratch / flag: text for flag, text in texts.items() if text}
    paths = ((path.name, path) for path in files)
    return Launch(
        argv=pi.command(executable, options, _flags(options, can), paths),
        env=env,
        cwd=Path(options.cwd) if options.cwd else None,
        files=files,
    )


def _flags(options: Options, can: Capabilities) -> pi.Flags:
    if tools := offered_tools(options):
        yield "tools", ",".join(TOOLS[name] for name in tools)
    else:
        yield "no-tools", True
    yield "thinking", "off" if options.thinking else options.effort
    yield "session-id", options.session_id
    yield "name", options.title
    yield "no-skills", options.skills is not None
    yield from (("skill", folder) for folder in options.skills or ())
    if "setting_sources" in can:
        trusted = "project" in options.setting_sources
        yield "approve" if trusted else "no-approve", True
        yield "no-context-files", not trusted
