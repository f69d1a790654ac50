"""Turns the shared flags into `Options`. It reads the files that they name, and changes nothing.

The flags are laid over the options of an `--agent`, or else over the defaults. One that holds a
single value replaces that value. One that may be repeated adds to what is there. None removes an
agent's rules, policy, check or budget.
"""

from __future__ import annotations

import os
import re
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._base.errors import OptionsValidationError, invalid
from .._base.json import read_object
from .._base.text import printable, read_text
from .._options.budget import Budget
from .._options.options import Options
from .._options.policy import Policy
from .._options.provider import Provider
from .._options.resolve import python_tools, read_files, servers_of
from .._options.values import SystemPromptPreset
from .._types.prompts import Document, Image
from .check_command import CheckCommand

Changes = dict[str, Any]


def options_from(args: Namespace, base: Options) -> Options:
    """Raises `OptionsValidationError`."""
    if args.cwd and not args.cwd.is_dir():
        raise invalid("--cwd", f"{args.cwd} is not a directory")
    changes = _given(
        cwd=args.cwd,
        check_retries=args.check_retries,
        max_turns=args.max_turns,
        turn_timeout=args.timeout,
        budget=None if args.budget is None else Budget(args.budget)._within(base.budget),
        output_format=args.schema and _schema(args.schema),
    )
    changes |= model_options(args, base)
    for part in (_instructions, _tools, _servers, _permissions, _check):
        changes |= part(args, base)
    return base.replace(**changes)


def model_options(args: Namespace, base: Options) -> Changes:
    """What the flags for the CLI and the model change."""
    changes = _given(backend=args.backend, cli_path=args.cli_path, model=args.model)
    asked = {"--api": args.api, "--base-url": args.base_url, "--api-key-env": args.api_key_env}
    if not (given := [flag for flag, value in asked.items() if value is not None]):
        return changes
    model = args.model or base.model or (base.provider and base.provider.model)
    needed = {"--api": args.api, "--base-url": args.base_url, "--model": model}
    if missing := [flag for flag, value in needed.items() if value is None]:
        raise invalid(given[0], f"needs {' and '.join(missing)}")
    key = None if args.api_key_env is None else _key_in(args.api_key_env)
    provider = Provider(api=args.api, base_url=args.base_url, model=str(model), api_key=key)
    return changes | {"provider": provider}


def attachments_from(args: Namespace) -> list[Image | Document]:
    return [_attachment(Path(name)) for name in args.attach]


def _given(**values: Any) -> Changes:
    return {name: value for name, value in values.items() if value is not None}


def _key_in(variable: str) -> str:
    if key := os.environ.get(variable, "").strip():
        return key
    if re.fullmatch(r"[A-Z][A-Z0-9]{0,15}(_[A-Z0-9]{1,15})*", variable):
        raise invalid("--api-key-env", f"the variable {variable} is not set, or is empty")
    # This may be the key itself, so it is not repeated.
    raise invalid("--api-key-env", "no such variable is set; give its name, and not the key")


def _schema(path: Path) -> dict[str, Any]:
    if not (schema := read_object(path, "--schema")):
        raise invalid("--schema", f"{path} is empty")
    return schema


def _instructions(args: Namespace, base: Options) -> Changes:
    changes: Changes = {}
    if args.project_settings and "project" not in base.setting_sources:
        changes["setting_sources"] = [*base.setting_sources, "project"]
    text = args.system_prompt
    if (path := args.system_prompt_file) is not None:
        text = read_text(path, "--system-prompt-file").replace("\r\n", "\n")
        if not text.strip():
            raise invalid("--system-prompt-file", f"{path} is empty")
    if not args.coding_prompt:
        return changes | _given(system_prompt=text)
    own = read_files(base).system_prompt if text is None else text
    if not isinstance(own, SystemPromptPreset):
        changes["system_prompt"] = SystemPromptPreset(append=None if own is None else str(own))
    return changes


def _tools(args: Namespace, base: Options) -> Changes:
    if args.tools is None:
        return {}
    own = {tool.name: tool for tool in python_tools(base)}
    return {"tools": [own.get(name, name) for name in args.tools.replace(",", " ").split()]}


def _servers(args: Namespace, base: Options) -> Changes:
    if not args.mcp_config:
        return {}
    servers = dict(servers_of(read_files(base)))
    for path in args.mcp_config:
        if not (more := servers_of(read_files(Options(mcp_servers=path)))):
            raise invalid("--mcp-config", f"{path} names no server")
        if twice := servers.keys() & more.keys():
            raise invalid("--mcp-config", f"{path}: there is already a server {min(twice)!r}")
        servers |= more
    return {"mcp_servers": servers}


def _permissions(args: Namespace, base: Options) -> Changes:
    for flag, rules in (("--allow", args.allow), ("--deny", args.deny)):
        for rule in rules:
            if re.fullmatch(r"\w+(, ?\w+)+", rule):  # As `--tools` takes them.
                repeated = " ".join(f"{flag} {name.strip()}" for name in rule.split(","))
                raise invalid(flag, f"takes one rule; write {repeated}")
    changes = _given(permission_mode=args.permission_mode)
    if args.permission_mode == "bypassPermissions":  # To type that is to agree to it.
        changes["allow_dangerously_skip_permissions"] = True
    if args.allow_unguarded:
        changes["allow_unguarded"] = True
    if args.policy and base.policy:
        raise invalid("--policy", "the agent has a policy of its own; use --allow and --deny")
    policy = Policy.load(args.policy) if args.policy else base.policy
    if policy is not None:
        # A policy decides every call, so a rule that stood beside it would have no effect.
        return changes | {"policy": policy._adding(allow=args.allow, deny=args.deny)}
    if args.allow:
        changes["allowed_tools"] = [*base.allowed_tools, *args.allow]
    if args.deny:
        changes["disallowed_tools"] = [*base.disallowed_tools, *args.deny]
    return changes


def _check(args: Namespace, base: Options) -> Changes:
    if args.check is None:
        return {}
    if not args.check.strip():
        raise invalid("--check", "expected a command, such as 'pytest -q'")
    if base.check is not None:
        raise invalid("--check", "the agent has a check of its own")
    timeout = base.turn_timeout if args.timeout is None else args.timeout
    return {"check": CheckCommand(args.check, args.cwd or base.cwd, timeout).run}


def _attachment(path: Path) -> Image | Document:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise invalid("--attach", f"cannot read {path}: {error.strerror}") from None
    with suppress(OptionsValidationError):
        return Image(data)
    with suppress(OptionsValidationError):
        return Document(data, title=printable(path.name))
    kinds = "a PNG, JPEG, GIF or WebP image, a PDF, or UTF-8 text"
    raise invalid("--attach", f"{path} is not {kinds}" if data.strip() else f"{path} is empty")
