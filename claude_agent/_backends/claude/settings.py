"""The settings that Claude Code would run with, worked out without starting it."""

import json
import sys
from codecs import BOM_UTF16_LE
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..._base.errors import invalid
from ..._base.exports import public
from ..._base.json import JsonObject, dumps
from ..._options.options import Options
from ..._options.settings import read_settings
from .files import Tier, settings_files
from .launch import inline_settings, managed_settings

Keys = tuple[str, ...]

_MANAGED_FOLDER = Path(
    {
        "darwin": "/Library/Application Support/ClaudeCode",
        "win32": r"C:\Program Files\ClaudeCode",
    }.get(sys.platform, "/etc/claude-code")
)


@dataclass(frozen=True)
class SettingsSource:
    """One file, or one option, that gives settings."""

    tier: Tier
    path: Path | None
    """`None` for a dict that was given in `Options`."""
    settings: dict[str, Any] = field(repr=False)


@public
@dataclass(frozen=True, repr=False)
class ResolvedSettings:
    """Merged settings, and where each came from. The `repr` shows none: some are secrets."""

    effective: dict[str, Any]
    sources: tuple[SettingsSource, ...]
    """Each source that gives anything, from the lowest rank to the highest."""
    _origins: Mapping[Keys, list[SettingsSource]]

    def sources_of(self, key: str, /, *nested: str) -> list[SettingsSource]:
        """Where a value comes from, as in `sources_of("permissions", "deny")`.

        A plain value has one source. A list or a dict may have several, and what is unset none.
        """
        return list(self._origins.get((key, *nested), ()))

    def __repr__(self) -> str:
        return f"<ResolvedSettings: {', '.join(self.effective)}>"


def resolve_settings(options: Options | None = None) -> ResolvedSettings:
    """Merge the user, project, local, inline and managed settings, as the CLI would.

    Raises `OptionsValidationError`, naming the file and the line, for one that cannot be read.
    """
    options = Options() if options is None else options
    if not isinstance(options, Options):
        raise invalid("options", f"expected Options, not {type(options).__name__}")
    if options.backend != "claude":
        raise invalid("backend", "only Claude Code's settings can be resolved")
    found = [source for tier, path in settings_files(options) for source in _read(tier, path)]
    found += _inline(options)
    merged = _Merge(found)
    managed = _managed(options)
    # What is managed is settled among itself first: its list of models admits no additions.
    if "availableModels" in _Merge(managed).values:
        merged.remove("availableModels")
    for source in managed:
        merged.add(source)
    return ResolvedSettings(merged.values, (*found, *managed), merged.origins)


def _inline(options: Options) -> Iterator[SettingsSource]:
    path = options.settings if isinstance(options.settings, Path) else None
    if path is not None:
        options = options._with(settings=read_settings(path, "settings"))
    return _source("inline", path, inline_settings(options))


def _managed(options: Options) -> list[SettingsSource]:
    drop_ins = sorted(_MANAGED_FOLDER.glob("managed-settings.d/[!.]*.json"))
    paths = (_MANAGED_FOLDER / "managed-settings.json", *drop_ins)
    files = [source for path in paths for source in _read("managed", path)]
    policy, given = _Merge(files).values, managed_settings(options)
    if given and files and policy.get("parentSettingsBehavior") != "merge":
        raise invalid(
            "managed_settings",
            f"the CLI drops these, because {files[0].path} does not set parentSettingsBehavior "
            "to 'merge'; put them in settings",
        )
    if "availableModels" in policy:
        given.pop("availableModels", None)
    return [*_source("managed", None, given), *files]


def _read(tier: Tier, path: Path) -> Iterator[SettingsSource]:
    if not path.exists():
        return
    option = f"{tier} settings"
    settings, data = read_settings(path, option), path.read_bytes()
    # Python reads more than the CLI, which would pass over the whole file.
    if not (data.startswith(BOM_UTF16_LE) or json.detect_encoding(data).startswith("utf-8")):
        raise invalid(option, f"{path}, line 1: the CLI cannot read this encoding; use UTF-8")
    try:
        dumps(settings)
    except ValueError:
        raise invalid(option, f"{path}: JSON has no NaN or Infinity") from None
    yield from _source(tier, path, settings)


def _source(tier: Tier, path: Path | None, settings: JsonObject) -> Iterator[SettingsSource]:
    settings = deepcopy(settings)
    if isinstance(env := settings.get("env"), dict):
        settings["env"] = {k: v if isinstance(v, str) else json.dumps(v) for k, v in env.items()}
    if settings:
        yield SettingsSource(tier, path, settings)


class _Merge:
    """Dicts merge key by key and lists are joined. Of other values, the last one wins."""

    def __init__(self, sources: Iterable[SettingsSource]) -> None:
        self.values: JsonObject = {}
        self.origins: dict[Keys, list[SettingsSource]] = {}
        for source in sources:
            self.add(source)

    def add(self, source: SettingsSource) -> None:
        self._into(self.values, deepcopy(source.settings), (), source)

    def remove(self, key: str) -> None:
        self.values.pop(key, None)
        self._forget((key,))

    def _into(self, old: JsonObject, new: JsonObject, at: Keys, source: SettingsSource) -> None:
        for key, value in new.items():
            keys = (*at, key)
            whole = keys == ("fallbackModel",) or at == ("extraKnownMarketplaces",)
            if not whole and isinstance(value, list) and isinstance(old.get(key), list):
                value = _joined([*old[key], *value])
            elif whole or not (isinstance(value, dict) and isinstance(old.get(key), dict)):
                if key in old:
                    self._forget(keys)
                old[key] = {}
            self.origins.setdefault(keys, []).append(source)
            if isinstance(value, dict):
                self._into(old[key], value, keys, source)
            else:
                old[key] = value

    def _forget(self, keys: Keys) -> None:
        self.origins = {at: by for at, by in self.origins.items() if at[: len(keys)] != keys}


def _joined(items: list[Any]) -> list[Any]:
    """Repeated strings and numbers are dropped. Repeated objects, such as hooks, stay."""
    keyed = ((id(item) if isinstance(item, dict | list) else repr(item), item) for item in items)
    return list(dict(keyed).values())
