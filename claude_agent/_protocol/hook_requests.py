"""Which hook events pass the gate, and the request that each of them becomes.

A CLI runs the hooks of one event side by side, and none learns what another has answered. So for
the events at which it matters, a backend registers a single hook, the gate's, and the gate runs
the user's hooks itself. The user's hooks for every other event are registered one by one.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from .._base.json import JsonObject, dumps, mapping
from .._options.options import Options
from .._tools.results import without_blank_text
from .._types.capabilities import Capabilities
from .._types.hooks import Hook, HookMatcher
from .requests import HookFired, HookRequest, ModelCheck, ResultCheck, StopCheck, ToolCheck
from .setup import Setup
from .verdicts import Cause, Checkpoint, ToolUse

GATE = "gate"
"""The id of the gate's hook."""

_TOOL_EVENTS = ("PreToolUse", "PreSkillShellCommand")
_MODEL_EVENTS = {"UserPromptSubmit": Cause.PROMPT, "PostToolBatch": Cause.TOOL_RESULTS}
_STOP_EVENTS = ("Stop", "SubagentStop")
_RESULT_EVENT = "PostToolUse"
GATED_EVENTS = (*_TOOL_EVENTS, _RESULT_EVENT, *_MODEL_EVENTS, *_STOP_EVENTS)

_EVENTS_OF = {
    Checkpoint.TOOL: _TOOL_EVENTS,
    Checkpoint.MODEL: (*_MODEL_EVENTS, "PreToolUse"),  # A subagent is started by a tool call.
    Checkpoint.STOP: ("Stop",),
}


class UserHook(NamedTuple):
    """One function of `Options.hooks`."""

    id: str
    event: str
    matcher: HookMatcher
    function: Hook

    @property
    def asks_once(self) -> bool:
        """Whether it is not to see a call again after a change. `compat` marks its hooks so."""
        return bool(getattr(self.function, "_asks_once", False))


def user_hooks(options: Options) -> Iterator[UserHook]:
    for event, matchers in options.hooks.items():
        for group, matcher in enumerate(matchers):
            for index, function in enumerate(matcher.hooks):
                yield UserHook(f"{event}:{group}:{index}", event, matcher, function)


def hooks_to_register(options: Options) -> list[UserHook]:
    """The user's hooks that the CLI is to call one by one."""
    run_by_the_gate = (*GATED_EVENTS, "PermissionRequest")
    return [hook for hook in user_hooks(options) if hook.event not in run_by_the_gate]


def events_to_gate(setup: Setup, can: Capabilities) -> list[str]:
    """The events at which the CLI is to wait for the gate. Each wait costs a round trip."""
    wanted = {hook.event for hook in user_hooks(setup.options)}
    for checkpoint in setup.checkpoints:
        wanted.update(_EVENTS_OF[checkpoint])
    return [event for event in GATED_EVENTS if event in wanted and event in can]


def hook_request(
    request_id: str, hook_id: str, fields: JsonObject, tool_use_id: str | None
) -> HookRequest:
    """Build the request for a hook. `fields` are those of the event's class in `hooks`."""
    from ..hooks._wire import read_input  # Sixty models, which a session without hooks never needs.

    event = str(fields.get("hook_event_name"))
    hook_input = read_input(event, fields)
    common: JsonObject = {
        "id": request_id,
        "event": event,
        "input": hook_input,
        "tool_use_id": tool_use_id,
        "agent_id": hook_input.agent_id,
    }
    if hook_id == GATE and event in _TOOL_EVENTS:
        call = ToolUse(
            id=getattr(hook_input, "tool_use_id", None) or tool_use_id,
            name=getattr(hook_input, "tool_name", ""),
            input=getattr(hook_input, "tool_input", {}),
            agent_id=hook_input.agent_id,
            transcript=hook_input.transcript_path,
            in_skill=event == "PreSkillShellCommand",
            folder=hook_input.cwd,
            mode=hook_input.permission_mode,
        )
        return ToolCheck(**common, call=call)
    if event == _RESULT_EVENT:  # Whatever the id, since a recording may name the user's own hook.
        tool, output = str(fields.get("tool_name")), fields.get("tool_response")
        return ResultCheck(**common, tool=tool, output=output, reshape=as_content)
    if hook_id == GATE and event in _MODEL_EVENTS:
        return ModelCheck(**common, cause=_MODEL_EVENTS[event])
    if hook_id == GATE and event in _STOP_EVENTS:
        return StopCheck(**common)
    return HookFired(**common, hook_id=hook_id)


def as_content(output: object) -> list[JsonObject]:
    """Any replacement for a tool's output, as content blocks. What is no block becomes text."""
    for candidate in (output, [output], mapping(output).get("content")):
        if isinstance(candidate, list) and candidate and all(map(_is_block, candidate)):
            return without_blank_text(candidate)
    text = output if isinstance(output, str) else dumps(output)
    return without_blank_text([{"type": "text", "text": text}])


def _is_block(value: object) -> bool:
    block = mapping(value)
    if block.get("type") == "text":
        return isinstance(block.get("text"), str)
    return block.get("type") in ("image", "document", "search_result", "tool_reference")
