"""Holds back an edit to a settings file that would lose a guard or override the caller.

The CLI reloads a file that changes, but first asks its `ConfigChange` hooks, and keeps the
settings that it has if one blocks. Our hook repeats the checks of the launch. It looks at every
file, because an edit to one makes the CLI read them all, and so take up one that was held back.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ..._base.cautions import warn_of_option
from ..._base.errors import OptionsValidationError
from ..._base.json import JsonObject, mapping
from ..._protocol.setup import Setup
from ..._types.capabilities import Capabilities
from .audit import dropped_guards
from .files import SettingsFile, read_settings_files
from .preflight import LocalSetup, overriding
from .settings_guards import FILE_CHECK, with_guards

WATCH_HOOK = "settings"
"""The id of the hook."""


class SettingsWatch:
    def __init__(
        self,
        setup: Setup,
        request: Callable[[str, str, JsonObject], None],
        respond: Callable[[JsonObject], None],
    ) -> None:
        self._setup = setup if isinstance(setup, LocalSetup) else None
        self._request = request
        self._respond = respond
        self._guarded = with_guards(self._setup.files) if self._setup else []
        """The files with guards, as the CLI last took them up."""
        self._waiting: dict[str, tuple[str, list[SettingsFile]]] = {}
        """By the id of our request: the hook's request, and the files that now hold guards."""

    def add_hook(self, greeting: JsonObject, can: Capabilities) -> None:
        if self._setup and self._setup.options.setting_sources and "ConfigChange" in can:
            sources = "user_settings|project_settings|local_settings"
            hook = {"hookCallbackIds": [WATCH_HOOK], "matcher": sources}
            greeting.setdefault("hooks", {}).setdefault("ConfigChange", []).append(hook)

    def on_edit(self, hook_request_id: str) -> None:
        if (setup := self._setup) is None:  # A recording is being replayed.
            self._answer(hook_request_id, [])
            return
        try:
            files = read_settings_files(setup.given, [file.path for file in self._guarded])
            needed = _names_in(overriding(setup.given, files).settings)
        except OptionsValidationError as error:
            self._answer(hook_request_id, [], error.issues)
            return
        guarded = with_guards(files)
        if unprotected := needed - _names_in(setup.options.settings):
            fault = f"it would override the options with {', '.join(sorted(unprotected))}"
            self._answer(hook_request_id, guarded, [fault])
        elif guarded:
            # Only the CLI knows what is valid. It answers this from the files as they are now.
            request_id = f"settings {hook_request_id}"
            self._waiting[request_id] = hook_request_id, guarded
            self._request(request_id, "get_settings", FILE_CHECK)
        else:
            self._answer(hook_request_id, guarded)

    def awaits(self, request_id: str) -> bool:
        return request_id in self._waiting

    def on_reply(self, request_id: str, reply: JsonObject, can: Capabilities) -> None:
        hook_request_id, guarded = self._waiting.pop(request_id)
        self._answer(hook_request_id, guarded, dropped_guards(guarded, reply, can))

    def _answer(
        self, hook_request_id: str, guarded: list[SettingsFile], faults: Iterable[object] = ()
    ) -> None:
        reason = "; ".join(map(str, faults))
        output = {"decision": "block", "reason": reason} if reason else {}
        self._respond({"subtype": "success", "request_id": hook_request_id, "response": output})
        if reason:
            warn_of_option("setting_sources", f"an edit to the settings is ignored: {reason}")
        else:
            self._guarded = guarded


def _names_in(settings: object) -> set[str]:
    """The keys and the variables that inline settings set."""
    return {*mapping(settings), *mapping(mapping(settings).get("env"))} - {"env"}
