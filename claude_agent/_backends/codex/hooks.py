"""Codex's hooks, which call one tool of a hidden MCP server on the endpoint.

A hook's call comes over HTTP, and so can overtake what Codex has written to its pipe before it.
But Codex also announces each hook on the pipe. A call is therefore kept back until its
announcement has been read, and by then so has everything that happened earlier.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ..._base.errors import CLIConnectionError
from ..._base.json import JsonObject, dumps, mapping
from ..._protocol.endpoint import Posted, response_to
from .rpc import rows

SERVER = "claude_agent_hooks"
TOOL = "hook"
NO_TIMEOUT = 10_000_000
"""Seconds. The session keeps the time of each callback itself."""

BEFORE_TOOL, AFTER_TOOL = "PreToolUse", "PostToolUse"
BEFORE_MODEL, AFTER_MODEL = "PreModelRequest", "PostModelRequest"
_FIELDS = {
    BEFORE_TOOL: ("tool_use_id", "tool_name", "tool_input", "cwd"),
    AFTER_TOOL: ("tool_use_id", "tool_response"),
    BEFORE_MODEL: ("request_id", "kind"),
    AFTER_MODEL: ("request_id", "kind", "model", "status", "token_usage"),
}


def setting_for(event: str) -> str:
    """The hook of an event, as the value of `-c`."""
    fields = ",".join(f'{name}="${{{name}}}"' for name in ("turn_id", *_FIELDS[event]))
    # Codex waits for the hooks around a request to the model, but lets none of them block it.
    on_failure = "block" if event in (BEFORE_TOOL, AFTER_TOOL) else "continue"
    return (
        f'hooks.{event}=[{{hooks=[{{type="mcp_tool",server="{SERVER}",tool="{TOOL}",'
        f'timeout={NO_TIMEOUT},onFailure="{on_failure}",input={{event="{event}",{fields}}}}}]}}]'
    )


def ours_in(listed: JsonObject) -> list[JsonObject]:
    """Our hooks in a result of `hooks/list`."""
    found = (hook for place in rows(listed) for hook in rows(place, "hooks"))
    return [h for h in found if (h.get("source"), h.get("server")) == ("sessionFlags", SERVER)]


def trust_in(listed: JsonObject) -> JsonObject:
    """The value of `hooks.state`. Codex silently skips a hook that it is not told to trust."""
    return {h["key"]: {"trusted_hash": h["currentHash"], "enabled": True} for h in ours_in(listed)}


def prove(listed: JsonObject, events: Iterable[str]) -> None:
    """Raise unless a thread's own list shows a hook that will run for each event."""
    live = {
        str(hook.get("eventName")).lower()
        for hook in ours_in(listed)
        if hook.get("enabled") is True and hook.get("trustStatus") == "trusted"
    }
    if missing := [event for event in events if event.lower() not in live]:
        raise CLIConnectionError(
            f"Codex did not take up the SDK's {missing[0]} hook, so no guard would hold. Its "
            "requirements.toml may turn hooks off, or allow only managed ones."
        )


class Hook:
    """One call of a hook. Codex waits until it is answered."""

    def __init__(self, posted: Posted, send: Callable[[JsonObject], None]) -> None:
        self._posted = posted
        self._send = send
        self.id = posted.id
        self.fields = mapping(mapping(mapping(posted.message).get("params")).get("arguments"))
        self.event = self.fields.get("event")
        self.turn_id = self.fields.get("turn_id")
        self.subject = self.fields.get("tool_use_id") or self.fields.get("request_id")

    def answer(self, output: JsonObject | None = None, **specific: object) -> None:
        """`specific` are the fields of the event's own output. Any that is `None` is left out."""
        output = dict(output or {})
        if given := {name: value for name, value in specific.items() if value is not None}:
            output["hookSpecificOutput"] = {"hookEventName": self.event, **given}
        result = {"content": [{"type": "text", "text": dumps(output)}]}
        call_id = mapping(self._posted.message).get("id")
        self._send(response_to(self._posted, {"jsonrpc": "2.0", "id": call_id, "result": result}))

    def deny(self, reason: str) -> None:
        self.answer(permissionDecision="deny", permissionDecisionReason=reason.strip() or "Denied.")


class Arrivals:
    """Passes on each hook once both its call and its announcement have come."""

    def __init__(self, deliver: Callable[[Hook], None]) -> None:
        self._deliver = deliver
        self._announced: list[tuple[str, str]] = []
        self._called: list[Hook] = []

    def on_call(self, hook: Hook) -> None:
        key = str(hook.event).lower(), str(hook.subject)
        if key in self._announced:
            self._announced.remove(key)
            self._deliver(hook)
        else:
            self._called.append(hook)

    def on_announcement(self, run: JsonObject) -> None:
        if run.get("source") != "sessionFlags":
            return
        # The id is such as `pre-tool-use:2:/<session-flags>/config.toml:call_7`.
        subject = str(run.get("id")).partition("config.toml:")[2]
        self._announced.append((str(run.get("eventName")).lower(), subject))
        waiting, self._called = self._called, []
        for hook in waiting:
            self.on_call(hook)

    def forget(self) -> None:
        """A turn has ended. Codex may have announced a hook and then never called it."""
        self._announced.clear()
