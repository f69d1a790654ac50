"""Hooks, rules and permission, in the order in which Claude Code applies them.

It is for a CLI that can only be made to wait, and leaves all the deciding to us. Each public
method is a flow (see `flows.py`) that never raises `Unanswered`: with no answer, it fails closed.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ..._base.json import JsonObject
from ..._base.log import log
from ..._protocol.hook_requests import (
    GATE,
    GATED_EVENTS,
    as_content,
    events_to_gate,
    hook_request,
    hooks_to_register,
)
from ..._protocol.requests import PermissionAsked
from ..._protocol.setup import Setup
from ..._protocol.verdicts import ToolUse
from ..._types.capabilities import Capabilities
from ..._types.permissions import PermissionResult, PermissionResultDeny
from .flows import Flow, Flows, Unanswered
from .permissions import Permissions

if TYPE_CHECKING:
    from ...hooks import HookOutput


@dataclass(kw_only=True)
class Outcome:
    """What the guards have made of a call, a tool's output, a prompt or a stop."""

    objection: str | None = None
    """Why the call or prompt may not go on, or why the model may not stop."""
    input: JsonObject = field(default_factory=dict)
    """For a call: what it must run with."""
    is_held: bool = False
    """For a call: the turn is to end with it pending."""
    replacement: list[JsonObject] | None = None
    """For an output: the content blocks that the model is to read in its place."""
    notes: list[str] = field(default_factory=list)
    """Text for the model to read."""
    ending: str | None = None
    """If the turn is to end here, its `terminal_reason`: `hook_stopped` or `aborted_tools`."""
    detail: str | None = None
    """The reason that a hook gave for that."""


class Guards:
    """`facts` gives the `session_id` and `transcript_path` that every hook is told."""

    def __init__(
        self,
        setup: Setup,
        can: Capabilities,
        flows: Flows,
        facts: Callable[[], JsonObject],
        permissions: Permissions | None = None,
    ) -> None:
        options = setup.options
        self.permissions = permissions or Permissions.of(setup)
        self._flows = flows
        self._facts = facts
        self._gated = events_to_gate(setup, can)
        self._hooks = hooks_to_register(options)
        self._cwd = os.fspath(options.cwd or os.getcwd())
        self._home = options.env.get("HOME") or os.path.expanduser("~")

    def wants(self, event: str) -> bool:
        """Whether anything would be asked at this hook event."""
        return event in self._gated or any(hook.event == event for hook in self._hooks)

    def before_tool(self, call: ToolUse) -> Flow[Outcome]:
        """The call has Claude Code's name and fields, and any `file_path` in it is absolute."""
        try:
            return (yield from self._permit(call))
        except Unanswered as error:
            return Outcome(objection=str(error))
        except Exception as error:
            log.exception("A call of %s could not be judged", call.name)
            return Outcome(objection=f"The check of the rules failed with {type(error).__name__}.")

    def after_tool(self, call: ToolUse, output: object, *, error: str | None) -> Flow[Outcome]:
        from ...hooks._wire import replacement_in

        try:
            if error is None:
                said = yield from self._ask("PostToolUse", call, tool_response=output)
            else:
                said = yield from self._ask("PostToolUseFailure", call, error=error)
        except Unanswered as failure:  # The hook may have been there to withhold this very output.
            return Outcome(replacement=as_content(f"The tool's output was withheld. {failure}"))
        outcome = _outcome_of(said)
        if said is not None and (replaced := replacement_in(said)):
            outcome.replacement = as_content(*replaced.values())
        if outcome.objection is not None:  # The tool has run, so the model can only be told.
            outcome.notes.append(outcome.objection)
        return replace(outcome, objection=None)

    def before_model(self, event: str, **fields: object) -> Flow[Outcome]:
        """For `UserPromptSubmit` and `PostToolBatch`. With an `ending`, ask the model nothing."""
        try:
            outcome = _outcome_of((yield from self._ask(event, None, **fields)))
        except Unanswered as error:
            outcome = Outcome(objection=str(error))
        if outcome.objection is not None:
            outcome.ending, outcome.detail = "hook_stopped", outcome.detail or outcome.objection
        return outcome

    def at_stop(self, last_text: str, *, was_told_to_go_on: bool) -> Flow[Outcome]:
        """With an `objection` or `notes`, and no `ending`, the model is to go on."""
        fields = {"stop_hook_active": was_told_to_go_on, "last_assistant_message": last_text}
        try:
            return _outcome_of((yield from self._ask("Stop", None, **fields)))
        except Unanswered:
            return Outcome()

    def _permit(self, call: ToolUse) -> Flow[Outcome]:
        said = yield from self._ask("PreToolUse", call)
        outcome, decision = _outcome_of(said), None
        if said is not None:
            from ...hooks._wire import decision_of, reason_for_decision

            decision = decision_of(said)
            if decision == "deny":
                return replace(outcome, objection=reason_for_decision(said) or "Blocked by a hook.")
            if (changed := getattr(said, "updated_input", None)) is not None:
                call = replace(call, input=changed)
        outcome.input = call.input
        refused = replace(outcome, objection=f"Permission to use {call.name} has been denied.")
        verdict = self.permissions.judge(self._described(call) | {"hooked": decision})
        if decision == "defer" and not self.permissions.forbids(self._described(call)):
            return replace(outcome, is_held=True)
        if verdict != "ask":
            return outcome if verdict == "allow" else refused

        asked = {"tool_name": call.name, "input": call.input, "tool_use_id": call.id}
        request = PermissionAsked.of(self._flows.new_id(), asked | {"agent_id": call.agent_id})
        answer: PermissionResult = yield request
        if isinstance(answer, PermissionResultDeny):
            ending = "aborted_tools" if answer.interrupt else None
            return replace(outcome, objection=answer.message or refused.objection, ending=ending)
        for update in answer.updated_permissions or ():
            self.permissions.update(update)
        if answer.updated_input is not None:
            call = replace(call, input=answer.updated_input)
        if self.permissions.forbids(self._described(call)):
            return refused
        return replace(outcome, input=call.input)

    def _described(self, call: ToolUse) -> JsonObject:
        return {"tool_name": call.name, "input": call.input, "cwd": self._cwd, "home": self._home}

    def _ask(self, event: str, call: ToolUse | None, **more: object) -> Flow[HookOutput | None]:
        """What the hooks of an event have to say, taken together. `None` if it has none."""
        if event in GATED_EVENTS:
            hook_ids = [GATE] if event in self._gated else []
        else:
            hooks = (hook for hook in self._hooks if hook.event == event)
            hook_ids = [h.id for h in hooks if call is None or h.matcher._matches(call.name)]
        if not hook_ids:
            return None
        fields = self._facts() | more
        fields |= {"hook_event_name": event, "permission_mode": self.permissions.mode}
        fields["cwd"] = (call and call.folder) or self._cwd
        if call is not None:
            fields |= {"tool_name": call.name, "tool_input": call.input, "tool_use_id": call.id}
            fields["agent_id"] = call.agent_id
        outputs = []
        for hook_id in hook_ids:
            call_id = call.id if call else None
            outputs.append((yield hook_request(self._flows.new_id(), hook_id, fields, call_id)))
        from ...hooks._wire import combine

        return combine(event, outputs)


def _outcome_of(said: HookOutput | None) -> Outcome:
    outcome = Outcome()
    if said is None:
        return outcome
    if said.decision == "block":
        outcome.objection = said.reason or "Blocked by a hook."
    if note := getattr(said, "additional_context", None):
        outcome.notes.append(note)
    if said.continue_ is False:
        outcome.ending, outcome.detail = "hook_stopped", said.stop_reason
    return outcome
