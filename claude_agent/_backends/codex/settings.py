"""Options as the settings of a thread. They go over the pipe, so they may hold secrets."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..._base.json import JsonObject
from ..._options.options import Options
from ..._options.resolve import system_prompts
from ..._options.values import SystemPromptPreset, ThinkingConfig
from ..._protocol.endpoint import Address
from . import hooks
from .support import sandbox_of

PROVIDER = "claude-agent"
"""What `Options.provider` is called among Codex's own."""
_MINIMAL = "You are a helpful agent."
# Codex gives a model that it does not know no tool to edit with, but takes this form of command.
_HOW_TO_EDIT = """\
Change files with apply_patch. If you have no tool of that name, run it as a command:
apply_patch <<'EOF'
*** Begin Patch
*** Add File: new.txt
+a line
*** Update File: old.txt
@@
 a line to keep
-a line to remove
+a line to add
*** End Patch
EOF"""
# If Codex could ask, it would take our approval of a command as leave to run it unconfined.
_NEVER_LEAVE_THE_SANDBOX = {
    "granular": {
        "mcp_elicitations": True,
        "request_permissions": False,
        "rules": False,
        "sandbox_approval": False,
        "skill_approval": False,
    }
}


def cwd_of(options: Options) -> str:
    return os.fspath(options.cwd or os.getcwd())


def thread(options: Options, offered: list[str], config: JsonObject) -> JsonObject:
    """What starting, resuming and forking a thread all take. `config` is added to our own."""
    is_confined = sandbox_of(options) is not None
    params: JsonObject = {
        "cwd": cwd_of(options),
        "model": options.model or (options.provider and options.provider.model),
        "sandbox": "workspace-write" if is_confined else "danger-full-access",
        "approvalPolicy": _NEVER_LEAVE_THE_SANDBOX if is_confined else "untrusted",
        "approvalsReviewer": "user",
        "config": dict(_config(options, offered)) | config,
    }
    if options.provider is not None:
        params["modelProvider"] = PROVIDER
    prompt, append = system_prompts(options)
    if isinstance(options.system_prompt, SystemPromptPreset):
        return params | {"developerInstructions": append}
    editing = _HOW_TO_EDIT if {"Edit", "Write"} & {*offered} else None
    # A resumed thread takes new base instructions, but no new developer instructions.
    sections = filter(None, (prompt or _MINIMAL, editing, append))
    return params | {"baseInstructions": "\n\n".join(sections)}


def effort_of(options: Options) -> str | None:
    thinking = options.thinking
    is_off = isinstance(thinking, ThinkingConfig) and thinking.type == "disabled"
    return "none" if is_off else options.effort


def hosted_server(options: Options, address: Address, name: str) -> JsonObject:
    return {
        "url": address.url_of(name),
        "http_headers": {"Authorization": address.authorization},
        "required": True,
        "startup_timeout_sec": options.control_timeout,
        "tool_timeout_sec": hooks.NO_TIMEOUT,
        "default_tools_approval_mode": "approve",  # We check the call again as we serve it.
        "omit_tools_from": ["deferred"],
    }


def external_server(options: Options, config: Mapping[str, Any]) -> JsonObject:
    names = {"command": "command", "args": "args", "env": "env", "url": "url"}
    names["headers"] = "http_headers"
    server = {theirs: config[ours] for ours, theirs in names.items() if ours in config}
    return server | {
        "enabled": True,  # The user's config may have turned off a server of the same name.
        # Codex makes a second try, and both must end before the SDK gives up on Codex.
        "startup_timeout_sec": options.control_timeout / 3,
        "tool_timeout_sec": config["timeout"] / 1000 if "timeout" in config else hooks.NO_TIMEOUT,
        "default_tools_approval_mode": "prompt",
        "omit_tools_from": ["deferred"],
    }


def _config(options: Options, offered: list[str]) -> Iterator[tuple[str, object]]:
    yield "features.shell_tool", bool({"Bash", "Edit", "Write"} & {*offered})
    yield "projects", _trust(options)
    if options.provider is not None:
        yield f"model_providers.{PROVIDER}", _provider(options)
    if effort := effort_of(options):
        yield "model_reasoning_effort", effort
    if isinstance(thinking := options.thinking, ThinkingConfig):
        is_shown = thinking.type != "disabled" and thinking.display != "omitted"
        yield "model_reasoning_summary", "auto" if is_shown else "none"
    if sandbox := sandbox_of(options):
        named = (sandbox.filesystem and sandbox.filesystem.allow_write) or ()
        folders = (Path(cwd_of(options), os.path.expanduser(folder)) for folder in named)
        roots = [str(folder) for folder in (*options.add_dirs, *folders)]
        confinement = {"writable_roots": roots, "network_access": False, "exclude_slash_tmp": True}
        yield "sandbox_workspace_write", confinement


def _trust(options: Options) -> JsonObject:
    """Told nothing, Codex would trust the project, and save that in the user's config.

    It reads a `.codex` in the folders above as well, each by the trust that the user has given it.
    """
    level = "trusted" if "project" in options.setting_sources else "untrusted"
    cwd = cwd_of(options)
    ends = (Path(cwd), Path(os.path.realpath(cwd)))
    return {str(folder): {"trust_level": level} for end in ends for folder in (end, *end.parents)}


def _provider(options: Options) -> JsonObject:
    provider = options.provider
    assert provider is not None
    config: JsonObject = {
        "name": PROVIDER,
        "base_url": provider.base_url,
        "wire_api": "responses",
        "experimental_bearer_token": provider._key,  # A command could read a variable.
        "http_headers": dict(provider.headers),
        "request_max_retries": 0,  # These would come within each retry below, and unannounced.
    }
    if options.max_retries is not None:
        config["stream_max_retries"] = options.max_retries
    return config
