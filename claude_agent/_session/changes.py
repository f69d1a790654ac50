"""The one record of what has been changed in mid-session.

A process is replaced when a client reconnects after a crash, and when a feature needs another
launch. The new one knows only its options, so a deny rule that was added to the old one would be
gone. Every change is therefore noted here, and each new process gets them all before its first
prompt: as part of its launch where an option can say it, and otherwise as a control.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._options.mcp import Servers
from .._options.resolve import servers_of
from .._protocol import controls
from .._protocol.controls import Control
from .._protocol.setup import Setup
from .._rules.names import rule_parts
from .._types.permissions import PermissionRuleValue, PermissionUpdate

_UNSAVED = ("session", "cliArg")
"""The destinations of a permission update that end with the process."""


class Changes:
    def __init__(self) -> None:
        self._options: dict[str, Any] = {}
        self._servers: Servers | None = None
        self._updates: list[PermissionUpdate] = []
        self._controls: list[Control[Any]] = []

    @property
    def controls(self) -> list[Control[Any]]:
        """What to send a new process, in order, once it is ready."""
        return list(self._controls)

    def note_control(self, control: Control[Any], reply: Any) -> None:
        """Note a control that the CLI has accepted. One that only asks something is ignored."""
        match control:
            case controls.SetModel():
                self._set(control.capability, model=control.model)
            case controls.SetPermissionMode():
                self.note_mode(control.mode)
            case controls.SetThinkingBudget():
                self._set(control.capability, thinking=None, max_thinking_tokens=control.tokens)
            case controls.SetMcpServers():
                self._servers = control.servers
                self._controls = [c for c in self._controls if _server_of(c) not in reply.removed]
            case controls.ToggleMcpServer() | controls.OverrideMcpMode():
                same = control.capability, control.server
                self._controls = [
                    c for c in self._controls if (c.capability, _server_of(c)) != same
                ]
                # A new process starts with no restriction, so lifting one needs no control.
                if _restricts(control):
                    self._controls.append(control)
            case controls.Raw():
                self._controls.append(control)

    def note_mode(self, mode: str) -> None:
        self._set(controls.SetPermissionMode(mode).capability, permission_mode=mode)

    def note_permissions(self, updates: Iterable[PermissionUpdate]) -> None:
        for update in updates:
            if update.mode is not None:
                self.note_mode(update.mode)
            else:
                self._updates.append(update)

    def _set(self, capability: str, **options: Any) -> None:
        self._options |= options
        # An earlier raw request for the same setting would be sent after the launch, and undo it.
        self._controls = [each for each in self._controls if each.capability != capability]

    def apply(self, setup: Setup) -> Setup:
        """Return the setup for a process that is to take over from those before it."""
        setup = replace(setup, is_changed=bool(self._updates or self._controls))
        options = setup.options._with(**self._options)
        if self._servers is not None:
            # `SetMcpServers` replaces the servers in this process, and leaves the external ones.
            launched = servers_of(options).items()
            external = {name: config for name, config in launched if "instance" not in config}
            options = options._with(mcp_servers={**external, **self._servers})
        if not self._updates:
            return replace(setup, options=options)

        allowed, folders = options.allowed_tools, list(options.add_dirs)
        for update in self._updates:
            named = [Path(options.cwd or "", each).absolute() for each in update.directories or ()]
            if update.type == "addDirectories":
                folders += named
            elif update.type == "removeDirectories":
                folders = [folder for folder in folders if folder not in named]
            elif update.type == "removeRules" and update.behavior == "allow":
                gone = [(rule.tool_name, rule.rule_content) for rule in update.rules or ()]
                allowed = [rule for rule in allowed if rule_parts(rule) not in gone]
        options = options._with(allowed_tools=tuple(allowed), add_dirs=tuple(folders))
        return replace(setup, options=options, rules=self._added_rules())

    def _added_rules(self) -> dict[str, list[PermissionRuleValue]]:
        """The rules that updates have added and not removed again, by behaviour."""
        lists: dict[tuple[str, str], list[PermissionRuleValue]] = defaultdict(list)
        for update in self._updates:
            if update.behavior is None or update.rules is None:
                continue
            key = update.behavior, update.destination
            if update.type == "addRules":
                lists[key] += update.rules
            elif update.type == "replaceRules":
                lists[key] = list(update.rules)
            else:
                lists[key] = [rule for rule in lists[key] if rule not in update.rules]

        rules: dict[str, list[PermissionRuleValue]] = defaultdict(list)
        for (behavior, destination), added in lists.items():
            # The CLI may not read the settings file that a rule was saved to. So deny and ask rules
            # are always given again. A saved allow rule is left to its file.
            if behavior != "allow" or destination in _UNSAVED:
                rules[behavior] += added
        return dict(rules)


def _server_of(control: Control[Any]) -> str | None:
    if isinstance(control, controls.ToggleMcpServer | controls.OverrideMcpMode):
        return control.server
    return None


def _restricts(control: controls.ToggleMcpServer | controls.OverrideMcpMode) -> bool:
    if isinstance(control, controls.ToggleMcpServer):
        return not control.enabled
    return control.mode is not None
