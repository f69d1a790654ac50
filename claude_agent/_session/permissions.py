"""Answers a call that needs permission. Whatever goes wrong here, the call is denied.

The CLI asks only after the call has passed the gate, and only if its own rules do not decide it.
The PermissionRequest hooks are asked first, and then `on_question` or `can_use_tool`.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING

from .._base.calls import call_within
from .._base.json import JsonObject
from .._base.log import log
from .._protocol.feature import Outcome
from .._protocol.requests import PermissionAsked
from .._protocol.setup import Setup
from .._protocol.verdicts import STOPPED, ToolUse
from .._rules.names import QUESTION_TOOL, as_the_cli_spells
from .._types.interaction import questions_in, with_answers
from .._types.permissions import (
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    PermissionUpdate,
    ToolPermissionContext,
)
from .turn import TurnState

if TYPE_CHECKING:
    from .gate import Gate


class Permissions:
    """There is no `gate` if the session has no hook, and no feature that judges anything."""

    def __init__(
        self, setup: Setup, gate: Gate | None, is_halted: Callable[[TurnState | None], bool]
    ) -> None:
        self._options = setup.options
        self._full_names = setup.full_names
        self._gate = gate
        self._is_halted = is_halted

    async def answer(self, request: PermissionAsked, turn: TurnState | None) -> PermissionResult:
        call = request.call
        if self._is_halted(turn):
            return PermissionResultDeny(message=STOPPED)
        context = request.context._with_value(turn and turn.context)
        try:
            if self._gate is None:
                result = await self._ask_callback(call, context, turn)
            else:
                result = await self._ask_all(self._gate, call, context, turn)
        except Exception as error:
            log.exception("The permission check for %s failed, so it was denied", call.name)
            reason = f"The permission check failed with {type(error).__name__}."
            return PermissionResultDeny(message=reason)
        if isinstance(result, PermissionResultAllow) and result.updated_permissions:
            updates = [self._with_full_names(update) for update in result.updated_permissions]
            result = result.model_copy(update={"updated_permissions": updates})
        # The turn may have been stopped while a person was making up their mind.
        return PermissionResultDeny(message=STOPPED) if self._is_halted(turn) else result

    def _with_full_names(self, update: PermissionUpdate) -> PermissionUpdate:
        """A rule may name a tool in any way that `disallowed_tools` may."""
        if update.rules is None:
            return update
        rules = []
        for rule in update.rules:
            name = as_the_cli_spells(rule.tool_name)
            rules.append(rule.model_copy(update={"tool_name": self._full_names.get(name, name)}))
        return update.model_copy(update={"rules": rules})

    async def _ask_all(
        self, gate: Gate, call: ToolUse, context: ToolPermissionContext, turn: TurnState | None
    ) -> PermissionResult:
        """Ask for permission. If that changes the input, the other guards must see it too."""
        hook_fields = context.model_dump() | {"cwd": str(self._options.cwd or os.getcwd())}
        # The callback gets a copy, or a change that it makes in place would go unnoticed.
        shown = replace(call, input=deepcopy(call.input))
        hook_answer, deciding_hook = await gate.ask_permission_hooks(shown, hook_fields, turn)
        result = hook_answer or await self._ask_callback(shown, context, turn)
        if isinstance(result, PermissionResultDeny):
            return result
        permitted = shown.input if result.updated_input is None else result.updated_input

        # The answers to a question go in its input, and are no change to it.
        if permitted != call.input and call.name != QUESTION_TOOL:
            changed = replace(call, input=permitted)
            objection, _ = await gate.ask_permission_hooks(
                changed, hook_fields, turn, deciding_hook
            )
            if isinstance(objection, PermissionResultDeny):
                return objection
            if denial := await gate.check_change(changed, turn):
                return PermissionResultDeny(message=denial.reason, interrupt=denial.ends_turn)
        return result.model_copy(update={"updated_input": permitted})

    async def _ask_callback(
        self, call: ToolUse, context: ToolPermissionContext, turn: TurnState | None
    ) -> PermissionResult:
        """Ask the user's callback, and put the question and its outcome in the turn's log."""
        options = self._options
        is_question = call.name == QUESTION_TOOL
        if options.can_use_tool is None and not (is_question and options.on_question):
            return PermissionResultDeny(message=f"Permission to use {call.name} was not granted.")
        request_id = turn.narrator.approval_asked(call) if turn else ""
        outcome: Outcome = "withdrawn"  # Unless it ends otherwise than by being cancelled.
        try:
            if is_question and options.on_question is not None:
                result = await self._ask_questions(options.on_question, call.input)
            else:
                assert options.can_use_tool is not None
                result = await call_within(
                    options.callback_timeout, options.can_use_tool, call.name, call.input, context
                )
            if isinstance(result, PermissionResultAllow):
                outcome = "answered" if is_question else "allowed"
            elif isinstance(result, PermissionResultDeny):
                outcome = "denied"
            else:
                raise TypeError(
                    "can_use_tool returns PermissionResultAllow or PermissionResultDeny, "
                    f"not {type(result).__name__}"
                )
            return result
        except Exception:
            outcome = "denied"
            raise
        finally:
            if turn is not None:
                turn.narrator.answered(call, request_id, outcome)

    async def _ask_questions(self, handler: Callable[..., object], form: JsonObject) -> object:
        answers = {}
        for question in questions_in(form):
            answer = await call_within(self._options.callback_timeout, handler, question)
            answers[question.question] = answer if isinstance(answer, str) else ", ".join(answer)
        return PermissionResultAllow(updated_input=with_answers(form, answers))
