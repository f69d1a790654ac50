"""How hooks are registered. Their inputs and outputs are in `claude_agent.hooks`."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

from pydantic import Field, field_validator

from .._base.calls import accepts
from .._base.fields import Seconds
from .._base.models import Given

HookEvent = Literal[
    "PreToolUse", "PostToolUse", "PostToolUseFailure", "PostToolBatch", "PreSkillShellCommand",
    "PermissionRequest", "PermissionDenied",
    "UserPromptSubmit", "UserPromptExpansion", "MessageDisplay", "Notification",
    "Stop", "StopFailure", "Interrupt",
    "SessionStart", "SessionEnd", "Setup",
    "SubagentStart", "SubagentStop", "TeammateIdle", "TaskCreated", "TaskCompleted",
    "PreCompact", "PostCompact", "PreModelSwitch", "PostModelSwitch",
    "Elicitation", "ElicitationResult",
    "ConfigChange", "InstructionsLoaded", "CwdChanged", "FileChanged", "DirectoryAdded",
    "WorktreeCreate", "WorktreeRemove",
]  # fmt: skip

# Matchers run in JavaScript, where these fail or mean something else, and the hook never runs.
_PYTHON_ONLY = re.compile(r"\(\?[^:=!<]|\\[AZ]|[*+?}]\+|\{,")
_ESCAPED = re.compile(r"\\[^AZ]")

_SDK_CAUSES = {"SessionStart": ("startup", "resume", "fork"), "SessionEnd": ("other",)}

Hook = Callable[..., Any]


class HookMatcher(Given):
    """Hooks for one event. Each is `fn(input)` or `fn(input, context)`, sync or async."""

    matcher: str | None = None
    """Names joined by `|`, or a regular expression to search for. By default, everything."""
    hooks: Sequence[Hook] = Field(min_length=1)
    timeout: Seconds | None = None
    """Seconds for each hook. By default, `Options.callback_timeout`."""

    @field_validator("matcher")
    @classmethod
    def _compiles(cls, matcher: str | None) -> str | None:
        if matcher in (None, "", "*"):
            return None
        try:
            re.compile(str(matcher))
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        if found := _PYTHON_ONLY.search(_ESCAPED.sub("_", str(matcher))):
            raise ValueError(f"the CLI's regular expressions, JavaScript's, have no {found[0]}")
        return matcher

    @field_validator("hooks")
    @classmethod
    def _can_be_called(cls, hooks: Sequence[Hook]) -> Sequence[Hook]:
        if not all(accepts(hook, 1) or accepts(hook, 2) for hook in hooks):
            raise ValueError("a hook takes (input) or (input, context)")
        return tuple(hooks)

    @property
    def _names(self) -> list[str]:
        """The exact names, when the matcher is a plain list of them."""
        if self.matcher and re.fullmatch(r"[\w\s|,-]+", self.matcher):
            return re.findall(r"[\w-]+", self.matcher)
        return []

    def _causes_for_the_sdk(self, event: str) -> list[str]:
        """The causes that it names, of those for which the SDK runs hooks because no CLI does.

        Naming one is the opt-in. The official SDK runs no such hook, so `compat`, which marks its
        hooks as `_asks_once`, gets none.
        """
        if event not in _SDK_CAUSES or any(hasattr(hook, "_asks_once") for hook in self.hooks):
            return []
        return [name for name in self._names if name in _SDK_CAUSES[event]]

    def _matches(self, name: str) -> bool:
        if names := self._names:
            return name in names
        return self.matcher is None or re.search(self.matcher, name) is not None
