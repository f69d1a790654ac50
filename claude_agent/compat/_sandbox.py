"""Lays the `sandbox` option over the sandbox in `settings`, so that no restriction is lost."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._base.json import JsonObject, mapping

_RESTRICTIONS = ("denyRead", "denyWrite", "deniedDomains", "files", "envVars")
"""Lists that are joined. Any other list is replaced."""
_INDIVISIBLE = ("ripgrep", "tlsTerminate")


def combined(base: Mapping[str, Any], option: Mapping[str, Any]) -> JsonObject:
    """What `base` allows is dropped wherever it would undo a restriction of `option`."""
    files, network = mapping(option.get("filesystem")), mapping(option.get("network"))
    secrets = mapping(option.get("credentials"))
    hides_files = secrets.get("preset") == "standard" or secrets.get("files")
    if option.get("filesystem") is not None or hides_files:
        base = _without(base, "filesystem", "disabled")
    if files.get("denyRead"):
        base = _without(base, "filesystem", "allowRead")
    limits_domains = network.get("deniedDomains") or network.get("strictAllowlist")
    if limits_domains or network.get("allowedDomains") is not None:
        base = _without(base, "network", "httpProxyPort", "socksProxyPort")
    return _merged(base, option)


def _without(settings: Mapping[str, Any], section: str, *keys: str) -> Mapping[str, Any]:
    if not isinstance(values := settings.get(section), Mapping):
        return settings
    return {**settings, section: {key: values[key] for key in values if key not in keys}}


def _merged(base: Mapping[str, Any], option: Mapping[str, Any]) -> JsonObject:
    merged = dict(base)
    for key, value in option.items():
        old = merged.get(key)
        if isinstance(value, Mapping):
            is_kept = isinstance(old, Mapping) and key not in _INDIVISIBLE
            merged[key] = _merged(base[key] if is_kept else {}, value)
        elif (
            key in _RESTRICTIONS
            and isinstance(old, list | tuple)
            and isinstance(value, list | tuple)
        ):
            merged[key] = [*old, *(item for item in value if item not in old)]
        elif value is not None:
            merged[key] = value
    return merged
