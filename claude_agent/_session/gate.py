"""The gate: the one place that decides whether a tool may run, and whether the model is asked.

A *guard* is a feature or a hook of the user's. The gate asks the features and then the hooks, one
at a time. Every guard is asked, even after a denial, since some only keep a record. Of their
answers, deny beats hold, which beats ask, which beats allow.

A guard may change a call's input, once. The other guards have then judged something that will not
run, so they are asked again. One that has already made its change will often ask for it again, as
a hook that adds a prefix does, and that is ignored. But if it asks to change a field that another
guard has altered since, the two disagree about what may run, and the call is denied.

There are two exceptions. A feature can *fix* the input, as an approval does, and hooks' changes
are then ignored. And a hook from `compat` is asked only once, as the official SDK asks it.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from enum import Enum, auto

from pydantic_core import to_jsonable_python

from .._base.json import JsonObject
from .._base.log import log
from .._options.options import Options
from .._protocol.feature import Feature
from .._protocol.hook_requests import UserHook
from .._protocol.requests import (
    HookFired,
    HookRequest,
    ModelCheck,
    ResultCheck,
    StopCheck,
    ToolCheck,
)
from .._protocol.verdicts import (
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
from ..hooks import HookOutput, PreToolUseOutput
from ..hooks._wire import (
    WITHIN_TURNS,
    combine,
    decision_of,
    permission_of,
    read_input,
    refusal,
    replacement_in,
)
from .turn import TurnState
from .user_hooks import UserHooks

_REMEMBERED = 256
"""How many of the latest calls are kept, for the requests about them that may follow."""


class _Review:
    """One call, and what the guards have done to its input."""

    def __init__(self, request: ToolCheck) -> None:
        self.request = request
        self.call = request.call
        """With the input as it now stands."""
        self.is_fixed = False
        self._left_by: dict[object, JsonObject] = {}
        """For each guard that has changed the input, the input as it left it."""

    def propose(self, guard: object, wanted: JsonObject | None) -> _Proposal:
        """Take in the input that a guard wants, and say what became of it."""
        current = self.call.input
        if wanted is None or wanted == current or self.is_fixed:
            return _Proposal.NO_CHANGE
        if (left := self._left_by.get(guard)) is not None:
            contested = _differences(current, wanted) & _differences(left, current)
            return _Proposal.CONFLICT if contested else _Proposal.NO_CHANGE
        self._left_by[guard] = wanted
        self.call = replace(self.call, input=wanted)
        return _Proposal.APPLIED


class _Proposal(Enum):
    NO_CHANGE = auto()
    APPLIED = auto()
    CONFLICT = auto()


class Gate:
    def __init__(
        self,
        options: Options,
        features: Sequence[Feature],
        is_halted: Callable[[TurnState | None], bool],
    ) -> None:
        self.hooks = UserHooks(options)
        self._features = {
            checkpoint: [feature for feature in features if checkpoint in feature.checkpoints]
            for checkpoint in Checkpoint
        }
        self._is_halted = is_halted
        self._reviews: deque[_Review] = deque(maxlen=_REMEMBERED)
        """The newest first."""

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
        if isinstance(request, ResultCheck):
            return await self._check_result(request, turn)
        if isinstance(request, ModelCheck):
            stop = await self._may_ask_model(request.cause, turn)
            return combine(request.event, [*stop, *await self._run_hooks(request, turn)])
        if isinstance(request, StopCheck):
            return await self._check_stop(request, turn)
        assert isinstance(request, HookFired)
        hook = self.hooks.by_id[request.hook_id]
        if request.event == "PreToolUse" and self._has_shown(hook, request):
            return HookOutput()
        return await self.hooks.run(hook, request.input, request.tool_use_id, turn)

    # Whether a tool may run.

    async def _check_tool(self, request: ToolCheck, turn: TurnState | None) -> HookOutput:
        self._reviews.appendleft(review := _Review(request))
        hooks = self.hooks.matching(request.event, request.call.name)
        output = await self._ask_guards(review, hooks, turn)
        if request.call.name in SUBAGENT_TOOLS and decision_of(output) != "deny":
            stop = await self._may_ask_model(Cause.SUBAGENT, turn)
            return combine(request.event, [output, *stop])
        return output

    def _has_shown(self, hook: UserHook, request: HookFired) -> bool:
        """Whether the gate itself shows this hook the call that the CLI has chosen it for.

        If not, the CLI has matched the hook in a way of its own, and the hook is run now.
        """
        if not any(review.request.input == request.input for review in self._reviews):
            return False
        return hook in self.hooks.matching(request.event, getattr(request.input, "tool_name", ""))

    async def check_change(self, call: ToolUse, turn: TurnState | None) -> Deny | None:
        """Ask the guards again, about the input that a call was given along with its permission.

        It is too late to hold the call, or to change it again, so either wish denies it.
        """
        reviews = (r for r in self._reviews if (r.call.id, r.call.name) == (call.id, call.name))
        if (review := next(reviews, None)) is None:  # The CLI was not told to ask: no guards.
            return None
        if review.is_fixed:
            return Deny("The input of an approved call cannot be changed, so it did not run.")
        review.call = replace(review.call, input=call.input)
        hooks = self.hooks.matching(review.request.event, call.name)
        output = await self._ask_guards(review, [h for h in hooks if not h.asks_once], turn)
        if decision_of(output) in ("deny", "defer"):
            reason = getattr(output, "permission_decision_reason", None) or "Blocked by a hook."
            return Deny(reason, ends_turn=output.continue_ is False)
        return None if review.call.input == call.input else Deny(UNSETTLED)

    async def ask_permission_hooks(
        self, call: ToolUse, fields: JsonObject, turn: TurnState | None, but: UserHook | None = None
    ) -> tuple[PermissionResult, UserHook] | tuple[None, None]:
        """The answer of the PermissionRequest hooks, and the hook that gave it. Any denial wins.

        They run here, because the CLI would race them against `can_use_tool`.
        """
        event = "PermissionRequest"
        about = {"hook_event_name": event, "tool_name": call.name, "tool_input": call.input}
        found: tuple[PermissionResult, UserHook] | tuple[None, None] = None, None
        for hook in self.hooks.matching(event, call.name):
            if hook is but:
                continue
            output = await self.hooks.run(hook, read_input(event, fields | about), call.id, turn)
            if answer := permission_of(output):
                found = answer, hook
            if isinstance(answer, PermissionResultDeny):
                break
        return found

    async def _ask_guards(
        self, review: _Review, hooks: list[UserHook], turn: TurnState | None
    ) -> HookOutput:
        """Ask every guard until all have judged the same input, and combine their answers."""
        event = review.request.event
        guards: dict[object, Feature | UserHook] = {f: f for f in self._features[Checkpoint.TOOL]}
        guards |= {hook.id: hook for hook in hooks}
        answers: dict[object, HookOutput] = {}  # The latest answer of each guard.
        unasked = list(guards)  # The guards that have not seen the input as it now stands.
        while unasked:
            key = unasked.pop(0)
            answers[key] = await self._ask(guards[key], review, turn)
            if any(decision_of(answer) == "deny" for answer in answers.values()):
                continue  # It will not run, so its input no longer matters.
            proposal = review.propose(key, _input_in(answers[key]))
            if proposal is _Proposal.CONFLICT:
                log.error("The guards of a %s call did not agree on its input", review.call.name)
                answers[key] = refusal(event, UNSETTLED)
            elif proposal is _Proposal.APPLIED:
                stale = {other for other in answers if not _asks_once(guards[other])} - {key}
                unasked = [other for other in guards if other in stale or other in unasked]
            if isinstance(guards[key], Feature) and _input_in(answers[key]) is not None:
                review.is_fixed = True

        outputs = list(answers.values())
        changed = review.call.input != review.request.call.input
        if changed or any(_input_in(output) is not None for output in outputs):
            # `combine` keeps the last `updated_input`.
            outputs.append(PreToolUseOutput(updated_input=review.call.input))
        return combine(event, outputs)

    async def _ask(
        self, guard: Feature | UserHook, review: _Review, turn: TurnState | None
    ) -> HookOutput:
        """Return a guard's answer. A feature's verdict is restated as a hook's output."""
        call = review.call
        if isinstance(guard, UserHook):
            hook_input = review.request.input.model_copy(update={"tool_input": call.input})
            return await self.hooks.run(guard, hook_input, call.id, turn)
        try:
            verdict = await guard.before_tool(call, turn)
        except Exception as error:
            log.exception("%s could not judge a %s call", guard.option, call.name)
            verdict = Deny(f"The check for {guard.option} failed with {type(error).__name__}.")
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
                return PreToolUseOutput(
                    permission_decision="allow",
                    updated_input=verdict.input,
                    additional_context=verdict.note,
                )
        return HookOutput()

    # What the model may read of a tool's output.

    async def _check_result(self, request: ResultCheck, turn: TurnState | None) -> HookOutput:
        """Each hook sees the output as the hooks before it have left it."""
        shown, outputs = request.input, []
        for hook in self.hooks.matching(request.event, request.tool):
            outputs.append(await self.hooks.run(hook, shown, request.tool_use_id, turn))
            for replacement in replacement_in(outputs[-1]).values():
                reshaped = request.reshape(to_jsonable_python(replacement))
                shown = shown.model_copy(update={"tool_response": reshaped})
        return combine(request.event, outputs)

    # Whether the model may be asked.

    async def _check_stop(self, request: StopCheck, turn: TurnState | None) -> HookOutput:
        outputs = await self._run_hooks(request, turn)
        if request.event == "Stop":
            features = self._features[Checkpoint.STOP]
            outputs += await _stops_of(features, lambda feature: feature.at_stop(turn))
        # To block a stop is to ask the model again, and so is giving it something more to read.
        blocked = any(output.decision == "block" for output in outputs)
        if blocked or any(getattr(output, "additional_context", None) for output in outputs):
            outputs += await self._may_ask_model(Cause.STOP_HOOK, turn)
        output = combine(request.event, outputs)
        if turn is not None and request.event == "Stop":
            goes_on = blocked and output.continue_ is not False
            turn.stop_block = (output.reason or "Blocked by a hook.") if goes_on else None
        return output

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


def _differences(one: JsonObject, other: JsonObject) -> set[str]:
    return {field for field in one.keys() | other.keys() if one.get(field) != other.get(field)}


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
    """Whether an answer cuts the main agent's turn short, which the CLI may still call a success.

    At other events the CLI reports that rightly, or the model has already finished.
    """
    if request.agent_id:
        return False
    if request.event in ("UserPromptSubmit", "UserPromptExpansion"):
        return output.decision == "block" or output.continue_ is False
    return request.event in ("PreToolUse", "PostToolUse") and output.continue_ is False
