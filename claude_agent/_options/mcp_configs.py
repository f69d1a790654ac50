"""What each kind of MCP server's config may hold. This loads only when there is one to check."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, StrictBool

from .._base.models import CamelGiven
from .._rules.names import as_the_cli_spells

_Pattern = Annotated[str, AfterValidator(as_the_cli_spells)]


class _Policy(CamelGiven):
    allow: Sequence[_Pattern] | None = None
    deny: Sequence[_Pattern] = ()


class _Config(CamelGiven):
    tools: _Policy | None = None


class _External(_Config):
    timeout: int | None = None
    always_load: StrictBool | None = None


class _Stdio(_External):
    type: Literal["stdio"]
    command: str
    args: Sequence[str] = ()
    env: Mapping[str, str] | None = None


class _Remote(_External):
    type: Literal["sse", "http", "ws"]
    url: str
    headers: Mapping[str, str] | None = None
    headers_helper: str | None = None
    oauth: Mapping[str, Any] | None = None


class _Hosted(_Config):
    type: Literal["sdk"]
    name: str | None = None


KINDS: dict[str, type[_Config]] = {
    "stdio": _Stdio,
    "sse": _Remote,
    "http": _Remote,
    "ws": _Remote,
    "sdk": _Hosted,
}
