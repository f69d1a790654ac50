"""Hooks and permission callbacks that were written for `claude_agent_sdk`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import anyio.lowlevel

from .._base.calls import call
from .._base.errors import invalid
from .._base.log import log
from .._base.models import Received
from .._types import permissions as ours
from .._types.hooks import Hook, HookMatcher
from . import _inputs as theirs
from ._restate import build, wire

Callbacks = dict[str, Any]
"""A session's hooks, by id. Each is looked up as it is called, so a tracer can wrap it in place."""

_ASYNC_MARKS = ("async_", "async")


def adapt_matcher(given: Any, callbacks: Callbacks) -> HookMatcher:
    """`given` need only look like a `HookMatcher`."""
    on_failure = getattr(given, "on_failure", None)
    if on_failure not in (None, "continue", "block"):
        raise invalid("hooks", "on_failure is 'continue' or 'block'")
    hooks = [_adapt_hook(hook, callbacks, blocks=on_failure == "block") for hook in given.hooks]
    matcher, timeout = getattr(given, "matcher", None), getattr(given, "timeout", None)
    return HookMatcher(matcher=matcher, hooks=hooks, timeout=timeout or None)


def _adapt_hook(hook: theirs.HookCallback, callbacks: Callbacks, *, blocks: bool) -> Hook:
    callbacks[key := f"hook_{len(callbacks)}"] = hook

    async def adapted(received: Received, context: Any) -> object:
        try:
            # The SDK makes the input of a `PermissionRequest` hook, and knows of no transcript.
            hook_input = {"transcript_path": ""} | wire(received)
            output = await call(callbacks[key], hook_input, context.tool_use_id, {"signal": None})
        except Exception:
            if blocks:
                raise
            log.exception("The hook %s failed, and was ignored", adapted.__name__)
            return None
        return _without_async(output)

    adapted.__name__ = getattr(hook, "__name__", "object")
    vars(adapted)["_asks_once"] = True  # The official SDK never shows a hook the same call twice.
    return adapted


def _without_async(output: object) -> object:
    """An output that is marked as async decides nothing."""
    if not isinstance(output, dict):
        return output
    if any(map(output.get, _ASYNC_MARKS)):
        return None
    return {key: output[key] for key in output if key not in (*_ASYNC_MARKS, "asyncTimeout")}


def adapt_permission(can_use_tool: theirs.CanUseTool) -> ours.CanUseTool:
    async def adapted(name: str, arguments: Any, context: ours.ToolPermissionContext) -> Any:
        updates = (update._to_wire() for update in context.permission_suggestions)
        suggestions = [theirs.PermissionUpdate.from_dict(update) for update in updates]
        told = build(theirs.ToolPermissionContext, vars(context), suggestions=suggestions)
        match decision := await call(can_use_tool, name, arguments, told):
            case theirs.PermissionResultDeny():
                message, interrupt = decision.message or "", bool(decision.interrupt)
                return ours.PermissionResultDeny(message=message, interrupt=interrupt)
            case theirs.PermissionResultAllow():
                changes: Any = [update.to_dict() for update in decision.updated_permissions or ()]
                return ours.PermissionResultAllow(
                    behavior=decision.behavior,  # So that an Allow which says "deny" is refused.
                    updated_input=decision.updated_input,
                    updated_permissions=changes or None,
                )
        return decision

    return adapted


def on_this_loop(callback: Callable[[str], object]) -> Callable[[str], object]:
    """Our `stderr` is called in a thread, but theirs may touch the event loop's own objects."""
    try:
        loop: Any = anyio.lowlevel.current_token().native_token
    except RuntimeError:  # No loop is running yet.
        return callback
    schedule = getattr(loop, "call_soon_threadsafe", None) or loop.run_sync_soon

    def deliver(line: str) -> None:
        try:
            callback(line)
        except Exception:
            log.exception("The stderr callback raised")

    return lambda line: schedule(deliver, line)
