"""Keeps the secrets in options out of text that comes back from the CLI."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from .options import Options

_SECRET_NAME = re.compile(r"key|token|secret|passw|auth|credential|cookie|header|dsn", re.I)
_SHORTEST = 6
_PLAIN_WORD = re.compile(r"[A-Za-z_]{1,24}")


def secrets_of(options: Options, env: Mapping[str, str]) -> list[str]:
    """Header values, and values under names that suggest a secret. The longest come first."""
    key = {"key": options.provider and options.provider.api_key}
    sources = (env, key, options.mcp_servers, options.settings, options.managed_settings)
    found = {secret for source in sources for secret in _walk(source, secret=False)}
    found.update(options.credentials._keys if options.credentials else ())
    return sorted((text for text in found if len(text) >= _SHORTEST), key=len, reverse=True)


def api_keys_of(options: Options, env: Mapping[str, str]) -> list[str]:
    """`secrets_of`, without plain words. Masking "success" or "default" would spoil a message."""
    return [secret for secret in secrets_of(options, env) if not _PLAIN_WORD.fullmatch(secret)]


def _walk(value: object, *, secret: bool) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _walk(inner, secret=secret or bool(_SECRET_NAME.search(name)))
    elif secret and isinstance(value, str):
        yield value
        yield value.removeprefix("Bearer ")
