"""What `can_use_tool` is told, and what it may answer."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import StrictBool, model_validator

from .._base.errors import OptionsValidationError
from .._base.json import JsonObject
from .._base.models import CallbackContext, CamelGiven

_DENIED = "Permission denied."

PermissionMode = Literal["default", "acceptEdits", "plan", "dontAsk", "auto", "bypassPermissions"]
"""How the CLI treats a tool call that needs permission."""


class PermissionRuleValue(CamelGiven):
    """A rule in a `PermissionUpdate`. In `Bash(git:*)`, the `rule_content` is `git:*`."""

    tool_name: str
    rule_content: str | None = None

    @property
    def _text(self) -> str:
        """As `allowed_tools` has it."""
        return f"{self.tool_name}({self.rule_content})" if self.rule_content else self.tool_name


class PermissionUpdate(CamelGiven):
    """A change to the permission rules. Any `destination` but the session's is saved to disk."""

    type: Literal[
        "addRules", "replaceRules", "removeRules", "setMode", "addDirectories", "removeDirectories"
    ]
    rules: list[PermissionRuleValue] | None = None
    behavior: Literal["allow", "deny", "ask"] | None = None
    mode: PermissionMode | None = None
    directories: list[str] | None = None
    destination: Literal[
        "session", "userSettings", "projectSettings", "localSettings", "cliArg"
    ] = "session"

    @model_validator(mode="after")
    def _has_the_fields_of_its_type(self) -> Self:
        needed = {"mode"} if self.type == "setMode" else {"directories"}
        if self.type.endswith("Rules"):
            needed = {"rules", "behavior"}
        if self.model_dump(exclude_none=True).keys() - {"type", "destination"} != needed:
            raise ValueError(f"{self.type} takes exactly {' and '.join(sorted(needed))}")
        return self


class PermissionResultAllow(CamelGiven):
    """Let the call run, with its own input or with `updated_input`."""

    behavior: Literal["allow"] = "allow"
    updated_input: dict[str, Any] | None = None
    updated_permissions: list[PermissionUpdate] | None = None


class PermissionResultDeny(CamelGiven):
    """Refuse the call. The model reads `message`; `interrupt` ends the turn as well."""

    behavior: Literal["deny"] = "deny"
    message: str = "Permission denied."
    interrupt: StrictBool = False

    def _to_wire(self) -> JsonObject:
        # The API rejects a failed call whose result is empty.
        return super()._to_wire() | ({} if self.message.strip() else {"message": _DENIED})


PermissionResult = PermissionResultAllow | PermissionResultDeny
"""What `can_use_tool` returns."""


class ToolPermissionContext(CallbackContext):
    """What the CLI says about a call, beyond its name and input."""

    tool_use_id: str | None = None
    agent_id: str | None = None
    """Set when a subagent makes the call."""
    blocked_path: str | None = None
    decision_reason: str | None = None
    title: str | None = None
    display_name: str | None = None
    description: str | None = None

    @cached_property
    def permission_suggestions(self) -> list[PermissionUpdate]:
        """Updates that would stop the CLI asking again. Check each `destination` before using it.

        They are checked when first read, and kinds that this SDK does not know are left out.
        """
        suggestions, known = (self.model_extra or {}).get("permission_suggestions"), []
        for suggestion in suggestions if isinstance(suggestions, list) else ():
            with suppress(OptionsValidationError, TypeError):
                known.append(PermissionUpdate(**dict(suggestion)))
        return known


CanUseTool = Callable[
    [str, dict[str, Any], ToolPermissionContext], PermissionResult | Awaitable[PermissionResult]
]
