"""The gate: the one place that decides whether a tool may run, and whether the model is asked.

A *guard* is a feature or a hook of the user's. The gate asks the features and then the hooks, one
at a time. Every guard is asked, even after a denial, since some only keep a record. Of their
answers, deny beats hold, which beats ask, which beats allow.

A guard may change a call's input. The other guards have then judged something that will not run,
so they are asked again. That goes on until all have seen the same input. The guard that made the
change is not asked about its own change, or one that adds a prefix would add it for ever.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from .._base.json import JsonObject
from .._base.log import log
from .._options.options import Options
from .._protocol.feature import Feature
from .._protocol.hook_requests import UserHook
from .._protocol.requests import HookFired, HookRequest, ModelCheck, StopCheck, ToolCheck
from .._protocol.verdicts import (
    MOST_CHANGES,
    STOPPED,
    UNSETTLED,
    Allow,
    Ask,
    Cause,
    Checkpoint,
    Deny,
    Hold,
    Stop,
    ToolUse,
)
from .._rules.names import SUBAGENT_TOOLS
from .._types.permissions import PermissionResult, PermissionResultDeny
from ..hooks import BaseHookInput, HookOutput, PreToolUseOutput
from ..hooks._wire import WITHIN_TURNS, combine, decision_of, permission_of, read_input, refusal
from .turn import TurnState
from .user_hooks import UserHooks


class Gate:
    def __init__(
        self,
        options: Options,
        features: Sequence[Feature],
        is_halted: Callable[[TurnState | None], bool],
    ) -> None:
        self.hooks = UserHooks(options)
        self.fixed_inputs: dict[str | None, JsonObject] = {}
        """By the id of a call, the input that a feature has said it must run with."""
        self._features = {
            checkpoint: [feature for feature in features if checkpoint in feature.checkpoints]
            for checkpoint in Checkpoint
        }
        self._is_halted = is_halted
        self._last_check: ToolCheck | None = None

    async def answer(self, request: HookRequest, turn: TurnState | None) -> HookOutput:
        # An interrupt takes a moment to reach the CLI, and nothing may start in that moment. It
        # can also come while a guard is thinking, so this is checked before and after.
        guards_an_action = request.event in WITHIN_TURNS
        if guards_an_action and self._is_halted(turn):
            return refusal(request.event, STOPPED)
        output = await self._decide(request, turn)
        if guards_an_action and self._is_halted(turn):
            return refusal(request.event, STOPPED)
        if turn is not None and not self._is_halted(turn) and _ends_turn(request, output):
            turn.blocked = True
        return output

    async def _decide(self, request: HookRequest, turn: TurnState | None) -> HookOutput:
        if isinstance(request, ToolCheck):
            return await self._check_tool(request, turn)
        if isinstance(request, ModelCheck):
            stop = await self._may_ask_model(request.cause, turn)
            return combine(request.event, [*stop, *await self._run_hooks(request, turn)])
        if isinstance(request, StopCheck):
            return await self._check_stop(request, turn)
        assert isinstance(request, HookFired)
        hook = self.hooks.by_id[request.hook_id]
        return await self.hooks.run(hook, request.input, request.tool_use_id, turn)

    # Whether a tool may run.

    async def _check_tool(self, request: ToolCheck, turn: TurnState | None) -> HookOutput:
        if not request.call.in_skill:
            self._last_check = request
        hooks = self.hooks.matching(request.event, request.call.name)
        output = await self._review(request.call, hooks, request.input, turn)
        if request.call.name in SUBAGENT_TOOLS and decision_of(output) != "deny":
            stop = await self._may_ask_model(Cause.SUBAGENT, turn)
            return combine(request.event, [output, *stop])
        return output

    async def review_change(self, call: ToolUse, turn: TurnState | None) -> JsonObject | Deny:
        """Ask the guards again about a call whose input was changed when it was permitted.

        Return the input that they agree on. The CLI does not ask a second time, so the hooks'
        input is made from the last one that it did send.
        """
        if self._last_check is None:  # The CLI has not been told to ask, so there are no guards.
            return call.input
        about = {"tool_name": call.name, "tool_use_id": call.id, "agent_id": call.agent_id}
        call = replace(call, transcript=self._last_check.call.transcript)
        hooks = [
            hook for hook in self.hooks.matching("PreToolUse", call.name) if not hook.asks_once
        ]
        hook_input = self._last_check.input.model_copy(update=about)
        output = await self._review(call, hooks, hook_input, turn)
        if decision_of(output) in ("deny", "defer"):  # It is too late to hold the call.
            reason = getattr(output, "permission_decision_reason", None) or "Blocked by a hook."
            return Deny(reason, ends_turn=output.continue_ is False)
        changed = _input_in(output)
        return call.input if changed is None else changed

    async def ask_permission_hooks(
        self, call: ToolUse, fields: JsonObject, turn: TurnState | None
    ) -> PermissionResult | None:
        """The answer of the PermissionRequest hooks, if they have one. Any denial wins.

        They run here, because the CLI would race them against `can_use_tool`.
        """
        event, answer = "PermissionRequest", None
        about = {"hook_event_name": event, "tool_name": call.name, "tool_input": call.input}
        for hook in self.hooks.matching(event, call.name):
            output = await self.hooks.run(hook, read_input(event, fields | about), call.id, turn)
            answer = permission_of(output) or answer
            if isinstance(answer, PermissionResultDeny):
                break
        return answer

    async def _review(
        self,
        call: ToolUse,
        hooks: list[UserHook],
        hook_input: BaseHookInput,
        turn: TurnState | None,
    ) -> HookOutput:
        """Ask every guard until all have judged the same input, and combine their answers."""
        event = hook_input.hook_event_name
        guards: list[Feature | UserHook] = [*self._features[Checkpoint.TOOL], *hooks]
        answers: dict[int, HookOutput] = {}  # The latest of each guard, by its place in the list.
        unasked = list(range(len(guards)))  # The guards that have not seen the present input.
        changes = 0
        while unasked:
            guard = guards[place := unasked.pop(0)]
            if isinstance(guard, Feature):
                answers[place] = await self._ask_feature(guard, turn, call)
            else:
                current = hook_input.model_copy(update={"tool_input": call.input})
                answers[place] = await self.hooks.run(guard, current, call.id, turn)

            new_input = self.fixed_inputs.get(call.id, _input_in(answers[place]))
            denied = any(decision_of(answer) == "deny" for answer in answers.values())
            if new_input is None or new_input == call.input or denied:
                continue
            changes += 1
            if changes > MOST_CHANGES:
                log.error("The guards of a %s call did not agree on its input", call.name)
                return refusal(event, UNSETTLED)
            call = replace(call, input=new_input)
            again = (at for at in answers if at != place and not _asks_once(guards[at]))
            unasked = sorted({*unasked, *again})

        outputs = list(answers.values())
        if changes or any(_input_in(output) is not None for output in outputs):
            outputs.append(PreToolUseOutput(updated_input=call.input))  # The last one counts.
        return combine(event, outputs)

    async def _ask_feature(
        self, feature: Feature, turn: TurnState | None, call: ToolUse
    ) -> HookOutput:
        """Return a feature's verdict as a hook's output, so that the two can be combined."""
        try:
            verdict = await feature.before_tool(call, turn)
        except Exception as error:
            log.exception("%s could not judge a %s call", feature.option, call.name)
            verdict = Deny(f"The check for {feature.option} failed with {type(error).__name__}.")
        match verdict:
            case Deny():
                return PreToolUseOutput(
                    permission_decision="deny",
                    permission_decision_reason=verdict.reason,
                    continue_=not verdict.ends_turn,
                )
            case Hold():
                return PreToolUseOutput(permission_decision="defer")
            case Ask():
                return PreToolUseOutput(permission_decision="ask")
            case Allow():
                if verdict.input is not None:
                    self.fixed_inputs[call.id] = verdict.input
                return PreToolUseOutput(
                    permission_decision="allow",
                    updated_input=verdict.input,
                    additional_context=verdict.note,
                )
        return HookOutput()

    # Whether the model may be asked.

    async def _check_stop(self, request: StopCheck, turn: TurnState | None) -> HookOutput:
        outputs = await self._run_hooks(request, turn)
        if request.event == "Stop":
            features = self._features[Checkpoint.STOP]
            outputs += await _stops_of(features, lambda feature: feature.at_stop(turn))
        # To block a stop is to ask the model again.
        blocked = any(output.decision == "block" for output in outputs)
        if blocked:
            outputs += await self._may_ask_model(Cause.STOP_HOOK, turn)
        if turn is not None and request.event == "Stop":
            turn.told_to_go_on = blocked
        return combine(request.event, outputs)

    async def _may_ask_model(self, cause: Cause, turn: TurnState | None) -> list[HookOutput]:
        features = self._features[Checkpoint.MODEL]
        return await _stops_of(features, lambda feature: feature.before_model(cause, turn))

    async def _run_hooks(self, request: HookRequest, turn: TurnState | None) -> list[HookOutput]:
        # Of the events that are not about a tool, only this one has something to match.
        name = request.input.agent_type if request.event == "SubagentStop" else None
        return [
            await self.hooks.run(hook, request.input, request.tool_use_id, turn)
            for hook in self.hooks.matching(request.event, name or None)
        ]


def _input_in(output: HookOutput) -> JsonObject | None:
    return getattr(output, "updated_input", None)


def _asks_once(guard: Feature | UserHook) -> bool:
    return isinstance(guard, UserHook) and guard.asks_once


async def _stops_of(
    features: Sequence[Feature], ask: Callable[[Feature], Awaitable[Stop | None]]
) -> list[HookOutput]:
    """An output that ends the turn, for each feature that objects or fails."""
    outputs = []
    for feature in features:
        try:
            stop = await ask(feature)
        except Exception as error:
            log.exception("%s could not say whether the model may be asked", feature.option)
            stop = Stop(f"The check for {feature.option} failed with {type(error).__name__}.")
        if stop is not None:
            outputs.append(HookOutput(continue_=False, stop_reason=stop.reason))
    return outputs


def _ends_turn(request: HookRequest, output: HookOutput) -> bool:
    """Whether an answer cuts the main agent's turn short."""
    if request.agent_id:
        return False
    if request.event in ("UserPromptSubmit", "UserPromptExpansion"):
        return output.decision == "block" or output.continue_ is False
    return request.event in ("PreToolUse", "PostToolUse") and output.continue_ is False
