"""`mcp_servers` as `claude_agent_sdk` has it. That SDK hands it to the CLI unread."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._base.errors import Issue, OptionsValidationError, invalid
from .._base.fields import FrozenDict
from .._base.json import read_object
from .._options.mcp import Servers, check_servers
from .._rules.names import as_the_cli_spells


def adapt_servers(given: Any) -> Servers:
    """`given` is a dict of servers, JSON text or a `Path`. Raises `OptionsValidationError`."""
    if isinstance(given, Path):
        given = read_object(given, "mcp_servers")
        given = given.get("mcpServers", given)
    elif isinstance(given, str):
        try:
            given = json.loads(given)
        except ValueError as error:
            raise invalid("mcp_servers", f"it is not valid JSON: {error}") from None
        given = given.get("mcpServers", given)
    if not isinstance(given, Mapping):
        raise invalid("mcp_servers", "expected a dict of servers, JSON, or the path of a JSON file")
    try:
        return FrozenDict(dict(_checked(name, server) for name, server in given.items()))
    except OptionsValidationError as error:
        issues = (Issue(f"mcp_servers.{path}", text) for path, text in error.issues)
        raise OptionsValidationError(issues) from None


def _checked(name: str, server: Any) -> tuple[str, Mapping[str, Any]]:
    """The CLI takes any name. It respells it in the names of tools, as is done here to check it."""
    if isinstance(server, Mapping) and server.get("tools") == ["*"]:  # Other programs' "all tools".
        server = {key: value for key, value in server.items() if key != "tools"}
    spelt = as_the_cli_spells(str(name))
    config = check_servers({spelt: server})[spelt]
    # A policy, and the guards of a call in this process, find their server by the tool's name.
    return (spelt if "instance" in config or "tools" in config else name), config
