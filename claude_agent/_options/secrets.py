"""Keeps the secrets in options out of text that comes back from the CLI."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from .._base.json import mapping
from .._base.redaction import redact
from .options import Options

_SECRET_NAME = re.compile(r"key|token|secret|passw|auth|credential|cookie|header|dsn", re.I)
_SHORTEST = 6
_PLAIN_WORD = re.compile(r"[A-Za-z_]{1,24}")
_MODEL_KEY_NAME = re.compile(r"(API_KEY|AUTH_TOKEN|OAUTH_TOKEN)$")
_SHORTEST_MODEL_KEY = 10
"""A local server's stand-in for a key, such as "lm-studio", is shorter, and is no secret."""


def secrets_of(options: Options, env: Mapping[str, str]) -> list[str]:
    """Header values, and values under names that suggest a secret. The longest come first."""
    provider = options.provider
    key = {"key": provider.api_key, "headers": provider.headers} if provider else {}
    sources = (env, key, options.mcp_servers, options.settings, options.managed_settings)
    found = {secret for source in sources for secret in _walk(source, secret=False)}
    found.update(options.credentials._keys if options.credentials else ())
    return sorted((text for text in found if len(text) >= _SHORTEST), key=len, reverse=True)


def api_keys_of(options: Options, env: Mapping[str, str]) -> list[str]:
    """`secrets_of`, without plain words. Masking "success" or "default" would spoil a message."""
    return [secret for secret in secrets_of(options, env) if not _PLAIN_WORD.fullmatch(secret)]


def model_keys_of(options: Options, env: Mapping[str, str]) -> list[str]:
    """The keys that a CLI may use for a model. The longest come first.

    These are masked in a stored conversation, which a later session goes on with. So this takes
    far less than `secrets_of`, for which the value of `GIT_AUTHOR_NAME` is a secret too.
    """
    variables = (*env.items(), *mapping(mapping(options.settings).get("env")).items())
    keys = {str(value) for name, value in variables if _MODEL_KEY_NAME.search(name)}
    keys.update(options.credentials._keys if options.credentials else ())
    if options.provider and options.provider.api_key:
        keys.add(options.provider.api_key)
    return [
        key for key in api_keys_of(options, env) if key in keys and len(key) >= _SHORTEST_MODEL_KEY
    ]


def mask_in_transcript(value: Any, keys: list[str]) -> Any:
    """Return transcript entries, or a part of one, without the keys. Dicts are changed in place."""
    if type(value) is str:
        return redact(value, keys)
    if type(value) is list:
        return [mask_in_transcript(item, keys) for item in value]
    # The API refuses thinking that was changed, and a held call must run as it was approved.
    if type(value) is dict and value.get("type") not in ("thinking", "tool_use"):
        value.update({name: mask_in_transcript(item, keys) for name, item in value.items()})
    return value


def _walk(value: object, *, secret: bool) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _walk(inner, secret=secret or bool(_SECRET_NAME.search(name)))
    elif secret and isinstance(value, str):
        yield value
        yield value.removeprefix("Bearer ")
