"""Checks `mcp_servers`, and brings each server to one shape: a mapping with a `type`."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from .._base.cautions import warn
from .._base.errors import Issue, OptionsValidationError, invalid
from .._base.fields import FrozenDict
from .._base.models import suggest
from .._rules.names import as_the_cli_spells
from .._tools.listings import tools_listed_by
from .._tools.server import SdkMcpServer
from .._tools.tool import NAME

Servers = Mapping[str, Mapping[str, Any]]

_EXTERNAL_NAME = re.compile(r"[\w.@/:-]{1,64}")
_REMARK = re.compile(r"description|name|title|comments?|notes?|[_$/#].*")
_RESTRICTION = re.compile(r"deny|denied|block|clude|tools|^allow", re.I)


def check_servers(servers: object) -> Servers:
    """Raises `OptionsValidationError`, with paths that start at each server's name."""
    if not isinstance(servers, Mapping):
        raise invalid("", "expected a dict of servers by name, or the path of a JSON file")
    checked, issues = {}, []
    for name, server in servers.items():
        try:
            if not isinstance(name, str) or not _names(server).fullmatch(name):
                raise invalid("", "a server's name must be 1 to 64 of A-Z a-z 0-9 _ -")
            checked[name] = FrozenDict(_check(name, server))
        except OptionsValidationError as error:
            issues += [Issue(f"{name}.{path}".strip("."), text) for path, text in error.issues]
    if issues:
        raise OptionsValidationError(issues)
    return FrozenDict(checked)


def hosted(servers: Servers) -> dict[str, Any]:
    """The server objects that run in this process, by name."""
    return {name: config["instance"] for name, config in servers.items() if "instance" in config}


def instructions_of(servers: Servers) -> dict[str, str]:
    """What each server in this process has to tell the model, if anything."""
    return {
        name: server.instructions
        for name, server in hosted(servers).items()
        if getattr(server, "instructions", None)
    }


def name_clashes(servers: Servers) -> Iterator[Issue]:
    """The tools in this process that share a full name. Ask once the CLI has listed them."""
    owners: dict[str, str] = {}
    for name, server in hosted(servers).items():
        for tool in tools_listed_by(server):
            full_name = as_the_cli_spells(f"mcp__{name}__{tool['name']}")
            owner = f"{tool['name']} of the server {name}"
            if owners.setdefault(full_name, owner) != owner:
                yield Issue(
                    "mcp_servers",
                    f"the tools {owners[full_name]} and {owner} are both named {full_name}, so "
                    "the model gets only one. Rename one",
                )


def _names(server: object) -> re.Pattern[str]:
    """The CLI respells other names. That would part a server from its policy or its object."""
    is_plain = isinstance(server, Mapping) and server.keys().isdisjoint(("instance", "tools"))
    return _EXTERNAL_NAME if is_plain else NAME


def _check(name: str, server: object) -> dict[str, Any]:
    from .mcp_configs import KINDS

    config: dict[str, Any] = dict(server) if isinstance(server, Mapping) else {"instance": server}
    guess = "sdk" if "instance" in config else "http" if "url" in config else "stdio"
    kind = str(config.setdefault("type", guess))
    if kind == "streamable-http":  # MCP's own name for it.
        kind = config["type"] = "http"
    if kind not in KINDS:
        raise invalid("type", f"expected one of {', '.join(KINDS)}{suggest(kind, KINDS)}")
    if kind != "sdk":
        return KINDS[kind](**_without_foreign_keys(name, config))._to_wire()
    instance = config.pop("instance", None)
    if not _is_server(instance):
        raise invalid("", "expected a config, create_sdk_mcp_server(...) or a server of `mcp`")
    return KINDS[kind](**config)._to_wire() | {"instance": instance}


def _without_foreign_keys(name: str, config: dict[str, Any]) -> dict[str, Any]:
    """Leave out the keys that other programs keep in a shared file, as the CLI does.

    A key that may be a misspelling, or that is meant to restrict the server, stays to be refused.
    """
    from .mcp_configs import KINDS

    known = {
        spelling
        for kind in ("stdio", "http")
        for field, info in KINDS[kind].model_fields.items()
        for spelling in (field, info.alias or field)
    }
    kept = {}
    for key, value in config.items():
        if key in known or not isinstance(key, str):
            kept[key] = value
        elif _REMARK.fullmatch(key):
            continue
        elif _is_slip(key, known) or (value and _RESTRICTION.search(key)):
            kept[key] = value
        elif value:
            warn(f"mcp_servers.{name}.{key} has no effect: the CLI knows no such key.")
    return kept


def _is_slip(key: str, known: set[str]) -> bool:
    from difflib import get_close_matches

    return bool(get_close_matches(key.lower(), known, cutoff=0.8))


def _is_server(value: object) -> bool:
    if isinstance(value, SdkMcpServer):
        return True
    if "mcp.server" not in sys.modules:  # Whoever holds one of its servers has imported it.
        return False
    from .._tools.mcp_versions import SERVERS

    return isinstance(value, SERVERS)
