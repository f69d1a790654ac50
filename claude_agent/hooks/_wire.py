"""Hook inputs and outputs as plain dicts, and what an output means.

A hook may return such a dict in place of a model, so this spelling is part of the public API.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic.alias_generators import to_camel

from .._base.json import JsonObject
from .._types.permissions import PermissionResult, PermissionResultDeny
from . import _inputs, _outputs
from ._inputs import BaseHookInput
from ._outputs import HookOutput

_COMMON = frozenset(to_camel(name.rstrip("_")) for name in HookOutput.model_fields)
_DECIDING = ("PreToolUse", "PreSkillShellCommand", "PreModelSwitch")
_DECISION_FIELDS = (
    "continue_", "stop_reason", "decision", "reason",
    "permission_decision", "permission_decision_reason",
)  # fmt: skip
_REPLACEMENT_FIELDS = ("updated_tool_output", "updated_mcp_tool_output")
_BLOCKING = ("UserPromptSubmit", "UserPromptExpansion", "ConfigChange")
_ELICITING = ("Elicitation", "ElicitationResult")
GUARDS = frozenset({*_DECIDING, *_BLOCKING, *_ELICITING, "PermissionRequest"})
"""The events at which a hook stands between the agent and an action."""
WITHIN_TURNS = GUARDS - {"PreModelSwitch", "ConfigChange"}
"""The guards whose action a stopped turn must not go on to. The rest are not the agent's doing."""


def read_input(event: str, data: JsonObject) -> BaseHookInput:
    kind: type[BaseHookInput] = getattr(_inputs, f"{event}Input", BaseHookInput)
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
    if event == "PostToolUse":  # Nothing shows whether the hook was there to redact, so it may be.
        notice = f"The tool ran, but its output was withheld. {reason}"
        return _outputs.PostToolUseOutput(updated_tool_output=notice)
    return HookOutput(decision="block", reason=reason) if event in GUARDS else HookOutput()


def decision_of(output: HookOutput) -> str | None:
    """What an output decides about a call, in whichever of the several ways it says so."""
    # On `continue: false` alone, a CLI runs the tool first and stops afterwards.
    if _refuses(output):
        return "deny"
    decision: str | None = getattr(output, "permission_decision", None)
    return decision or ("allow" if output.decision == "approve" else None)


def replacement_in(output: HookOutput) -> JsonObject:
    """The field with which an output replaces a tool's result, if it has one."""
    for name in _REPLACEMENT_FIELDS:
        if (value := getattr(output, name, None)) is not None:
            return {name: value}
    return {}


def permission_of(output: HookOutput) -> PermissionResult | None:
    """The same for a PermissionRequest hook."""
    if _refuses(output):
        return PermissionResultDeny(message=_reason(output), interrupt=output.continue_ is False)
    return getattr(output, "permission", None)


def combine(event: str, outputs: Sequence[HookOutput]) -> HookOutput:
    """One output that has the effect of all these. The strictest decision wins."""
    fields: dict[str, Any] = {}
    for output in outputs:
        fields |= {name: value for name, value in output if value is not None}
    for name in ("additional_context", "system_message"):
        if texts := [text for output in outputs if (text := getattr(output, name, None))]:
            fields[name] = "\n".join(texts)
    for name in (*_DECISION_FIELDS, *_REPLACEMENT_FIELDS):
        fields.pop(name, None)
    fields |= next(filter(None, map(replacement_in, reversed(outputs))), {})

    if stopping := [output for output in outputs if output.continue_ is False]:
        fields |= {"continue_": False, "stop_reason": stopping[0].stop_reason}
    if event in _DECIDING:
        for decision in ("deny", "defer", "ask", "allow"):
            if agreeing := [output for output in outputs if decision_of(output) == decision]:
                fields["permission_decision"] = decision
                fields["permission_decision_reason"] = reason_for_decision(agreeing[0])
                break
    elif blocking := [output for output in outputs if output.decision == "block"]:
        reasons = [output.reason for output in blocking if output.reason]
        fields |= {"decision": "block", "reason": "\n".join(reasons) or None}
    kind: type[HookOutput] = getattr(_outputs, f"{event}Output", HookOutput)
    return kind(**fields)


def write_output(event: str, output: HookOutput) -> JsonObject:
    fields = output._to_wire()
    wire = {key: fields.pop(key) for key in _COMMON & fields.keys()}
    if event in _DECIDING and _refuses(output):
        fields["permissionDecision"] = "deny"
        fields["permissionDecisionReason"] = reason_for_decision(output)
    if fields:
        wire["hookSpecificOutput"] = {"hookEventName": event, **fields}
    return wire


def _refuses(output: HookOutput) -> bool:
    return output.continue_ is False or output.decision == "block"


def _reason(output: HookOutput) -> str:
    return output.reason or output.stop_reason or "Blocked by a hook."


def reason_for_decision(output: HookOutput) -> str | None:
    given: str | None = getattr(output, "permission_decision_reason", None)
    if not _refuses(output):
        return given
    said_deny = getattr(output, "permission_decision", None) == "deny"
    return given if said_deny and given else _reason(output)
