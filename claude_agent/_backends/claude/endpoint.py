"""Keeps the user's credentials from an endpoint for which the caller has given their own.

A caller who gives only an endpoint means the user's login to be sent there, as through a proxy.
One who gives only a key sends it to the user's endpoint, which may need the user's headers. Both
are left alone. A `Provider` needs none of this, since `launch` sets every such variable for it.
"""

from __future__ import annotations

import os

from ..._base.json import JsonObject, mapping
from ..._options.options import Options
from .launch import given_variables, key_variables

_URL = "ANTHROPIC_BASE_URL"
_HEADERS = "ANTHROPIC_CUSTOM_HEADERS"
_CREDENTIALS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
VARIABLES = (_URL, _HEADERS)
"""Where requests go, and what goes with them besides the key."""


def is_callers(options: Options) -> bool:
    """Whether the caller's variables name both the endpoint and the credential for it."""
    given = given_variables(options)
    has_helper = mapping(options.settings).get("apiKeyHelper")
    has_credential = has_helper or any(map(given.get, _CREDENTIALS))
    return options.provider is None and bool(given.get(_URL) and has_credential)


def foreign_variables(options: Options, env_in_files: JsonObject) -> list[str]:
    """The variables to clear for the caller's endpoint, whether inherited or from a file."""
    given = given_variables(options)
    names = list(key_variables(""))
    inherited_url = os.environ.get(_URL) if options.inherit_env else None
    users_url = env_in_files.get(_URL, inherited_url)
    if str(users_url).rstrip("/") != str(given[_URL]).rstrip("/"):
        names.append(_HEADERS)
    return [name for name in names if name not in given]
