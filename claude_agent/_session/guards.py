"""Hooks and permission callbacks. One that raises, runs over or answers nonsense denies."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import anyio

from .._base.calls import accepts, call
from .._base.json import JsonObject, dumps
from .._base.log import log
from .._options.options import Options
from .._protocol.backend import hook_table
from .._types.hooks import Hook, HookMatcher
from .._types.interaction import Question
from .._types.permissions import PermissionResult, ToolPermissionContext

STOPPED = "The turn was stopped."


async def call_within(seconds: float | None, function: Callable[..., Any], *args: object) -> Any:
    if seconds is None:
        return await call(function, *args)
    with anyio.fail_after(seconds) as scope:
        returned = await call(function, *args)
    if anyio.current_time() > scope.deadline:  # It ran over, but never gave way.
        raise TimeoutError
    return returned


class Guards:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._hooks = {
            callback_id: (event, matcher, hook, accepts(hook, 2))
            for callback_id, event, matcher, hook in hook_table(options)
        }

    async def hook(self, body: JsonObject, halted: Callable[[], bool]) -> JsonObject:
        from ..hooks import _wire

        event, matcher, hook, wants_context = self._hooks[body["callback_id"]]
        guarding = event in _wire.WITHIN_TURNS
        output = None
        if not (guarding and halted()):
            output = await self._run_hook(event, matcher, hook, wants_context, body)
        if output is None or (guarding and halted()):
            output = _wire.write_output(event, _wire.refusal(event, STOPPED))
        return output

    async def permission(self, body: JsonObject, halted: Callable[[], bool]) -> JsonObject:
        try:
            decision = None if halted() else await self._decide(body)
            if decision is not None and not halted():
                if decision["behavior"] == "allow":  # Older CLIs do not run the tool without it.
                    decision.setdefault("updatedInput", body.get("input", {}))
                return decision  # If it is no JSON, the CLI is sent an error, and denies the call.
            reason = STOPPED
        except Exception as error:
            log.exception(
                "The permission check for %s failed, so it was denied", body.get("tool_name")
            )
            reason = f"The permission check failed with {type(error).__name__}."
        return {"behavior": "deny", "message": reason}

    async def _decide(self, body: JsonObject) -> JsonObject:
        options, name, arguments = self._options, body["tool_name"], body.get("input", {})
        if "PermissionRequest" in options.hooks and (decision := await self._ask_hooks(body)):
            return decision
        if name == "AskUserQuestion" and options.on_question is not None:
            return await self._answer_questions(options.on_question, arguments)
        if options.can_use_tool is None:
            return {"behavior": "deny", "message": f"Permission to use {name} was not granted."}
        context = ToolPermissionContext._from_wire(body)
        result = await call_within(
            options.callback_timeout, options.can_use_tool, name, arguments, context
        )
        if not isinstance(result, PermissionResult):
            raise TypeError(
                "can_use_tool returns PermissionResultAllow or PermissionResultDeny, "
                f"not {type(result).__name__}"
            )
        return result._to_wire()

    async def _ask_hooks(self, body: JsonObject) -> JsonObject | None:
        """Run here, since the CLI would race them against `can_use_tool`. Any denial wins."""
        said = body | {
            "hook_event_name": "PermissionRequest",
            "tool_input": body.get("input", {}),
            "cwd": str(self._options.cwd or os.getcwd()),
        }
        decision = None
        for event, matcher, hook, wants_context in self._hooks.values():
            if event == "PermissionRequest" and matcher._matches(body["tool_name"]):
                output = await self._run_hook(
                    event, matcher, hook, wants_context, body | {"input": said}
                )
                decision = output.get("hookSpecificOutput", {}).get("permission", decision)
                if decision and decision["behavior"] == "deny":
                    break
        return decision

    async def _answer_questions(
        self, handler: Callable[..., Any], arguments: JsonObject
    ) -> JsonObject:
        answers = {}
        for asked in arguments["questions"]:
            question = Question._from_wire(asked)
            answer = await call_within(self._options.callback_timeout, handler, question)
            answers[question.question] = answer if isinstance(answer, str) else ", ".join(answer)
        return {"behavior": "allow", "updatedInput": arguments | {"answers": answers}}

    async def _run_hook(
        self, event: str, matcher: HookMatcher, hook: Hook, wants_context: bool, body: JsonObject
    ) -> JsonObject:
        from ..hooks import HookContext, _wire

        try:
            args: list[object] = [_wire.read_input(event, body["input"])]
            if wants_context:
                args.append(HookContext._from_wire({"tool_use_id": body.get("tool_use_id")}))
            returned = await call_within(
                matcher.timeout or self._options.callback_timeout, hook, *args
            )
            output = _wire.write_output(event, _wire.check_output(event, returned))
            dumps(output)
        except Exception as error:
            log.exception("The %s hook %s failed", event, getattr(hook, "__name__", "object"))
            reason = f"A {event} hook failed with {type(error).__name__}."
            return _wire.write_output(event, _wire.refusal(event, reason))
        return output
