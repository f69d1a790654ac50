"""Runs the user's hooks. One that raises, runs over or answers nonsense refuses what it guards."""

from __future__ import annotations

from .._base.calls import accepts, call_within
from .._base.json import dumps
from .._base.log import log
from .._options.options import Options
from .._protocol.hook_requests import UserHook, user_hooks
from .._rules.matching import other_names
from ..hooks import BaseHookInput, HookContext, HookOutput
from ..hooks._wire import check_output, refusal, write_output
from .turn import TurnState


class UserHooks:
    def __init__(self, options: Options) -> None:
        self._timeout = options.callback_timeout
        self.by_id = {hook.id: hook for hook in user_hooks(options)}
        self._wants_context = {h.id for h in self.by_id.values() if accepts(h.function, 2)}

    def matching(self, event: str, name: str | None = None) -> list[UserHook]:
        """An event's hooks, in order. `name` is the tool or subagent that matchers choose by."""
        hooks = [hook for hook in self.by_id.values() if hook.event == event]
        if name is None:
            return hooks
        names = (name, *other_names(name))
        return [hook for hook in hooks if any(map(hook.matcher._matches, names))]

    async def run(
        self,
        hook: UserHook,
        hook_input: BaseHookInput,
        tool_use_id: str | None,
        turn: TurnState | None,
    ) -> HookOutput:
        try:
            # Each hook gets a copy, so that changing it in place affects no other guard.
            args: list[object] = [hook_input.model_copy(deep=True)]
            if hook.id in self._wants_context:
                args.append(HookContext(tool_use_id=tool_use_id)._with_value(turn and turn.context))
            returned = await call_within(
                hook.matcher.timeout or self._timeout, hook.function, *args
            )
            output = check_output(hook.event, returned)
            dumps(write_output(hook.event, output))  # What cannot be sent must fail here.
        except Exception as error:
            name = getattr(hook.function, "__name__", "object")
            log.exception("The %s hook %s failed", hook.event, name)
            return refusal(hook.event, f"A {hook.event} hook failed with {type(error).__name__}.")
        return output
