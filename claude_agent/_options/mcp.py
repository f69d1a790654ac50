"""Checks `mcp_servers`, and brings each server to one shape: a mapping with a `type`."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from .._base.errors import Issue, OptionsValidationError, invalid
from .._base.fields import FrozenDict
from .._base.models import suggest
from .._tools.server import SdkMcpServer
from .._tools.tool import NAME

Servers = Mapping[str, Mapping[str, Any]]


def check_servers(servers: object) -> Servers:
    """Raises `OptionsValidationError`, with paths that start at each server's name."""
    if not isinstance(servers, Mapping):
        raise invalid("", "expected a dict of servers by name, or the path of a JSON file")
    checked, issues = {}, []
    for name, server in servers.items():
        try:
            if not isinstance(name, str) or not NAME.fullmatch(name):
                raise invalid("", "a server's name must be 1 to 64 of A-Z a-z 0-9 _ -")
            checked[name] = FrozenDict(_check(server))
        except OptionsValidationError as error:
            issues += [Issue(f"{name}.{path}".strip("."), text) for path, text in error.issues]
    if issues:
        raise OptionsValidationError(issues)
    return FrozenDict(checked)


def hosted(servers: Servers) -> dict[str, Any]:
    """The server objects that run in this process, by name."""
    return {name: config["instance"] for name, config in servers.items() if "instance" in config}


def _check(server: object) -> dict[str, Any]:
    from .mcp_configs import KINDS

    config: dict[str, Any] = dict(server) if isinstance(server, Mapping) else {"instance": server}
    guess = "sdk" if "instance" in config else "http" if "url" in config else "stdio"
    kind = str(config.setdefault("type", guess))
    if kind not in KINDS:
        raise invalid("type", f"expected one of {', '.join(KINDS)}{suggest(kind, KINDS)}")
    if kind != "sdk":
        return KINDS[kind](**config)._to_wire()
    instance = config.pop("instance", None)
    if not _is_server(instance):
        raise invalid("", "expected a config, create_sdk_mcp_server(...) or a server of `mcp`")
    return KINDS[kind](**config)._to_wire() | {"instance": instance}


def _is_server(value: object) -> bool:
    if isinstance(value, SdkMcpServer):
        return True
    # Whoever holds one of the package's servers has imported it already.
    package = sys.modules.get("mcp.server")
    return package is not None and isinstance(value, package.Server | package.MCPServer)
