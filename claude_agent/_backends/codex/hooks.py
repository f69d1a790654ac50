"""Codex's hooks, which call one tool of a hidden MCP server on the endpoint.

A hook's call comes over HTTP, and so can overtake what Codex has written to its pipe before it.
But Codex also announces each hook on the pipe. A call is therefore kept back until its
announcement has been read, and by then so has everything that happened earlier.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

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
    BEFORE_MODEL: ("kind",),
    AFTER_MODEL: ("kind", "model", "status", "token_usage"),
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


class _Key(NamedTuple):
    """What a hook's call has in common with its announcement."""

    event: str
    turn_id: object
    call_id: object


class Hook:
    """One call of a hook. Codex waits until it is answered."""

    def __init__(self, posted: Posted, send: Callable[[JsonObject], None]) -> None:
        self._posted = posted
        self._send = send
        self.id = posted.id
        self.fields = mapping(mapping(mapping(posted.message).get("params")).get("arguments"))
        self.event = self.fields.get("event")
        self.turn_id = self.fields.get("turn_id")
        self.call_id = self.fields.get("tool_use_id")
        self.key = _Key(str(self.event).lower(), self.turn_id, self.call_id)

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
    """Passes on each hook once it has been both announced and called.

    The hooks before the calls of one reply go in the order of their announcements. That is usually
    the order in which the model made the calls. But Codex starts a task for each call, and those of
    calls that arrive together can overtake one another.
    """

    def __init__(self, deliver: Callable[[Hook], None]) -> None:
        self._deliver = deliver
        self._announced: list[_Key] = []
        self._called: list[Hook] = []

    def on_call(self, hook: Hook) -> None:
        self._called.append(hook)
        self._pair()

    def on_hang_up(self, posted_id: str) -> None:
        self._called = [hook for hook in self._called if hook.id != posted_id]

    def on_started(self, notice: JsonObject) -> None:
        if key := _key_of(notice):
            self._announced.append(key)
            self._pair()

    def on_completed(self, notice: JsonObject) -> None:
        """One that is still awaited has failed, and will not be called."""
        key = _key_of(notice)
        if key in self._announced and key.call_id is not None:
            self._announced.remove(key)
            self._pair()

    def forget(self) -> None:
        """A turn has ended. Codex may have announced a hook and then never called it."""
        self._announced.clear()

    def _pair(self) -> None:
        late: set[object] = set()  # The turns in which an earlier call has yet to come.
        for key in list(self._announced):
            hook = next((hook for hook in self._called if hook.key == key), None)
            if key.event == BEFORE_TOOL.lower() and (hook is None or key.turn_id in late):
                late.add(key.turn_id)
            elif hook is not None:
                self._announced.remove(key)
                self._called.remove(hook)
                self._deliver(hook)


def _key_of(notice: JsonObject) -> _Key | None:
    run = mapping(notice.get("run"))
    if (run.get("source"), run.get("handlerType")) != ("sessionFlags", "mcpTool"):
        return None
    # The id is such as `pre-tool-use:2:/<session-flags>/config.toml:call_7`.
    call_id = str(run.get("id")).partition("config.toml:")[2]
    event = str(run.get("eventName")).lower()
    return _Key(event, notice.get("turnId"), call_id if "tool" in event else None)
