"""The guards that settings can hold, and the settings that would defeat a guard."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..._base.errors import invalid
from ..._base.json import JsonObject, listing, mapping
from ..._options.options import Options
from .files import SettingsFile

FILE_CHECK = {"reason": "settings files"}
"""Marks a `get_settings` request that only the machine's files call for. The CLI ignores it."""

_GUARDING_EVENTS = (
    "PreToolUse", "PreSkillShellCommand", "PermissionRequest", "PostToolUse", "UserPromptSubmit",
    "UserPromptExpansion", "PreModelSwitch", "Elicitation", "ElicitationResult", "ConfigChange",
)  # fmt: skip
_RESTRICTING = ("deny", "ask", "disableBypassPermissionsMode")


def guarding_hooks(settings: Mapping[str, Any]) -> JsonObject:
    hooks = mapping(settings.get("hooks"))
    return {event: hooks[event] for event in _GUARDING_EVENTS if hooks.get(event)}


def guards_in(settings: JsonObject) -> JsonObject:
    """The part of the settings that can refuse or confine an action."""
    permissions = mapping(settings.get("permissions"))
    guards = {
        "permissions": {key: permissions[key] for key in _RESTRICTING if permissions.get(key)},
        "hooks": guarding_hooks(settings),
        "sandbox": {"enabled": True} if mapping(settings.get("sandbox")).get("enabled") else {},
    }
    for key in guards:
        if not isinstance(settings.get(key, {}), dict):  # A guard in the wrong shape is lost too.
            guards[key] = settings[key]
    return {key: value for key, value in guards.items() if value}


def with_guards(files: Iterable[SettingsFile]) -> list[SettingsFile]:
    return [file for file in files if guards_in(file.settings)]


def refuse_disabled_hooks(
    options: Options, merged: Mapping[str, Any], managed: Mapping[str, Any]
) -> None:
    """Refuse settings under which the guarding hooks of `Options.settings` would not run.

    Overriding `disableAllHooks` would also run the commands that its author has turned off.
    """
    if not guarding_hooks(mapping(options.settings)):
        return
    if merged.get("disableAllHooks") is True:
        raise invalid(
            "settings.hooks",
            "disableAllHooks is set, so these would not run. Use Python hooks, leave its file out "
            "of setting_sources, or set it to False in settings, which turns on every file's hooks",
        )
    if managed.get("allowManagedHooksOnly") is True:
        raise invalid(
            "settings.hooks",
            "allowManagedHooksOnly is set, so these would not run. Use Python hooks",
        )


def rival_of_callback(options: Options, files: Iterable[SettingsFile]) -> str | None:
    """Say so if a file has a hook that can allow a call while the caller is still deciding.

    The CLI takes the first answer that it gets. Neither an ask rule nor a hook of ours that has yet
    to answer makes it wait, and there is no telling whether a command allows or only notifies.
    """
    if not (options.can_use_tool or options.hooks.get("PermissionRequest")):
        return None
    rival, disabled = None, False
    for file in files:
        disabled = file.settings.get("disableAllHooks", disabled)
        for group in listing(guarding_hooks(file.settings).get("PermissionRequest")):
            if any(not mapping(hook).get("async") for hook in listing(mapping(group).get("hooks"))):
                rival = file
    if rival is None or mapping(options.settings).get("disableAllHooks", disabled):
        return None
    return (
        f"A PermissionRequest hook in {rival.path} can allow a call before your callback denies "
        f"it. Leave {rival.tier!r} out of setting_sources, or deny in a PreToolUse hook."
    )
