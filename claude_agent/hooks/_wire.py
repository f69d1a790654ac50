"""Hook inputs from the wire, and outputs to it. An output that is not exactly right raises."""

from __future__ import annotations

from collections.abc import Mapping

from pydantic.alias_generators import to_camel

from .._base.json import JsonObject
from .._types.permissions import PermissionResultDeny
from . import _inputs, _outputs
from ._inputs import BaseHookInput
from ._outputs import HookOutput

_COMMON = frozenset(to_camel(name.rstrip("_")) for name in HookOutput.model_fields)
_DECIDING = ("PreToolUse", "PreSkillShellCommand", "PreModelSwitch")
_BLOCKING = ("UserPromptSubmit", "UserPromptExpansion", "ConfigChange")
_ELICITING = ("Elicitation", "ElicitationResult")
GUARDS = frozenset({*_DECIDING, *_BLOCKING, *_ELICITING, "PermissionRequest"})
"""The events at which a hook stands between the agent and an action."""
WITHIN_TURNS = GUARDS - {"PreModelSwitch", "ConfigChange"}
"""The guards whose action a stopped turn must not go on to. The rest are not the agent's doing."""


def read_input(event: str, data: JsonObject) -> BaseHookInput:
    kind: type[BaseHookInput] = getattr(_inputs, f"{event}Input")
    return kind._from_wire(data)


def check_output(event: str, returned: object) -> HookOutput:
    """Return what a hook returned as a typed output. Raises `TypeError` or `ValueError`."""
    kind: type[HookOutput] = getattr(_outputs, f"{event}Output", HookOutput)
    if returned is None:
        return HookOutput()
    if type(returned) is HookOutput or isinstance(returned, kind):
        return returned
    if not isinstance(returned, Mapping):
        name = type(returned).__name__
        raise TypeError(f"a {event} hook returns None, a dict or {kind.__name__}, not {name}")
    common = dict(returned)
    specific = dict(common.pop("hookSpecificOutput", None) or {})
    output = HookOutput(**common)
    if specific.pop("hookEventName", event) != event:
        raise ValueError(f"hookEventName must be {event!r}")
    if event == "PermissionRequest" and "decision" in specific:
        specific["permission"] = specific.pop("decision")
        if "behavior" not in specific["permission"]:
            raise ValueError("decision needs a behavior")
    return kind(**common, **specific) if specific else output


def refusal(event: str, reason: str) -> HookOutput:
    """The output that stops whatever the event guards."""
    if event in _ELICITING:
        return _outputs.ElicitationOutput(action="decline")
    return HookOutput(decision="block", reason=reason) if event in GUARDS else HookOutput()


def write_output(event: str, output: HookOutput) -> JsonObject:
    fields = output._to_wire()
    wire = {key: fields.pop(key) for key in _COMMON & fields.keys()}
    if output.continue_ is False or output.decision == "block":
        # On `continue: false` alone, the CLI runs the tool first and stops afterwards.
        reason = output.reason or output.stop_reason or "Blocked by a hook."
        if event in _DECIDING:
            fields |= {"permissionDecision": "deny", "permissionDecisionReason": reason}
        elif event == "PermissionRequest":
            denial = PermissionResultDeny(message=reason, interrupt=output.continue_ is False)
            fields["permission"] = denial._to_wire()
    if fields:
        wire["hookSpecificOutput"] = {"hookEventName": event, **fields}
    return wire
