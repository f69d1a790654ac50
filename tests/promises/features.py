"""What a scenario may turn on. To add a feature, add a row."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Feature:
    chance: float
    options: Callable = lambda app: {}
    """From the `App` to fields of `Options`. Lists and dicts are added to those of earlier rows."""
    needs: tuple[str, ...] = ()
    """Earlier rows, a handle, or "can" and a capability of the backend."""


FEATURES = {
    "store": Feature(0.6, lambda app: {"session_store": app.store}, needs=("can session_store",)),
    "eager store": Feature(0.3, lambda app: {"session_store_flush": "eager"}, needs=("store",)),
    "approvals": Feature(
        0.55, lambda app: {"require_approval": ["refund"]}, needs=("store", "can require_approval")
    ),
    "budget": Feature(0.35, lambda app: {"budget": app.budget}, needs=("can budget",)),
    "keys": Feature(0.3, lambda app: {"credentials": app.keys}),
    # This one is no option, but an argument of each handle.
    "typed output": Feature(0.3),
    "streaming": Feature(0.3, lambda app: {"include_partial_messages": True}),
    "hooks": Feature(0.65, lambda app: app.hook("PreToolUse", app.judge)),
    "rewriting hook": Feature(0.4, lambda app: app.hook("PreToolUse", app.rewrite)),
    "redacting hook": Feature(
        0.25, lambda app: app.hook("PostToolUse", app.redact), needs=("can updated_tool_output",)
    ),
    "stop hook": Feature(0.15, lambda app: app.hook("Stop", app.ask_for_more)),
    "can_use_tool": Feature(0.65, lambda app: {"can_use_tool": app.permit}),
    "ask every tool": Feature(0.4, lambda app: {"ask_every_tool": True}, needs=("can_use_tool",)),
    # `App.permit` looks for this one.
    "rewriting callback": Feature(0.5, needs=("can_use_tool",)),
    "accept edits": Feature(0.4, lambda app: {"permission_mode": "acceptEdits"}),
    "subagents": Feature(
        0.5, lambda app: {"tools": ["Agent"], "allowed_tools": ["Agent"]}, needs=("can agents",)
    ),
    # Steps look for this one.
    "background": Feature(0.5, needs=("can stop_task",)),
    "called agent": Feature(0.12, lambda app: {"tools": [app.specialist()]}),
    "idle timeout": Feature(0.06, lambda app: {"idle_timeout": 2}),
    "check": Feature(0.15, lambda app: {"check": app.check}),
    "loop guard": Feature(0.1, lambda app: {"max_repeated_failures": 2}),
    # `App.with_policy` looks for this one.
    "policy": Feature(0.2),
    "server": Feature(
        0.35, lambda app: {"mcp_servers": {"desk": app.server()}, "allowed_tools": ["mcp__desk"]}
    ),
}
