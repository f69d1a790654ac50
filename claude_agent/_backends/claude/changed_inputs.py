"""Has the CLI judge an input by its deny rules, when that was changed along with its permission.

The CLI asks for permission in two ways at once: with `can_use_tool`, and just after that with any
PermissionRequest hook. The first answer counts. It runs whatever input `can_use_tool` gives it, but
checks a hook's input against its rules again. So the backend has such a hook, and leaves it
unanswered until the session has decided.

That check also denies an input that a rule says to ask about, though a person has just allowed it.
So the hook carries the answer only if the CLI lists a deny rule that could apply to the call. If it
lists an ask rule too, our own rule engine narrows that down.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import dataclass

from ..._base.json import JsonObject, listing, mapping
from ..._options.environment import home_of
from ..._options.options import Options
from ..._protocol.requests import PermissionAsked, Request
from ..._protocol.verdicts import ToolUse
from ..._rules.names import QUESTION_TOOL, rule_parts

RECHECK_HOOK = "recheck"

_LISTING = "rules for "
"""With the id of a request for permission, this is the id of our request for the rules."""
_UNCHECKED = {
    "behavior": "deny",
    "message": "The input was changed, and could not be checked against the deny rules.",
}


@dataclass
class _Ask:
    """The CLI's two requests about one call."""

    request: PermissionAsked | None = None
    hook_id: str | None = None
    """The id of the hook's request, while that is open."""
    hook_has_come: bool = False
    is_answered: bool = False
    changed: JsonObject | None = None
    """An answer with a changed input, which has yet to be sent."""
    needs_hook: bool = False
    denials: list[str] | None = None
    """The deny rules that could apply, if the CLI's own check might trip over an ask rule."""
    folder: str = ""
    """The folder that the shell is in, which only the hook is told."""


class ChangedInputs:
    def __init__(
        self,
        reply: Callable[[str, JsonObject], None],
        request: Callable[[str, str, JsonObject], None],
        options: Options,
    ) -> None:
        self._options = options
        self.is_hooked = False
        self._reply = reply
        self._request = request
        self._asks: dict[tuple[object, object], _Ask] = {}
        """By the ids of the subagent and of the call."""

    def on_request(self, request: Request) -> None:
        if self.is_hooked and type(request) is PermissionAsked:
            key = request.agent_id, request.tool_use_id
            ask = self._asks.get(key)
            if ask is None or ask.request is not None:  # Some providers repeat their ids.
                ask = self._asks[key] = _Ask()
            ask.request = request

    def on_hook(self, request_id: str, body: JsonObject) -> None:
        key = mapping(body.get("input")).get("agent_id"), body.get("tool_use_id")
        ask = self._asks.setdefault(key, _Ask())
        ask.hook_id, ask.hook_has_come = request_id, True
        ask.folder = str(mapping(body.get("input")).get("cwd"))
        self._advance(ask)

    def on_withdrawn(self, request_id: str) -> None:
        for ask in list(self._asks.values()):
            if ask.request is not None and ask.request.id == request_id:
                ask.changed, ask.is_answered = None, True
                self._advance(ask)
            elif ask.hook_id == request_id:
                ask.hook_id = None

    def answer(self, request: PermissionAsked, body: JsonObject) -> None:
        ask = self._ask_of(request.id)
        call = request.call
        # The answers to a question go in its input, and are no change to it.
        is_changed = body.get("updatedInput", call.input) != call.input
        if ask is not None and is_changed and call.name != QUESTION_TOOL:
            ask.changed = body
            self._request(_LISTING + request.id, "list_permission_rules", {})
            return
        self._reply(request.id, body)
        if ask is not None:
            ask.is_answered = True
            self._advance(ask)

    def takes_reply(self, request_id: str, body: JsonObject) -> bool:
        """Take the CLI's list of rules. False if this is the reply to something else."""
        if not request_id.startswith(_LISTING):
            return False
        ask = self._ask_of(request_id.removeprefix(_LISTING))
        if ask is not None and ask.request is not None and ask.changed is not None:
            rules = mapping(body.get("state")).get("rules")
            denials = _rules_about(ask.request.call, listing(rules), "deny")
            # One for a whole tool has been applied already.
            denials = [rule for rule in denials if rule_parts(rule)[1]]
            ask.needs_hook = rules is None or bool(denials)
            if _rules_about(ask.request.call, listing(rules), "ask"):
                ask.denials = denials
            if not ask.needs_hook:
                self._reply(ask.request.id, ask.changed)
                ask.changed, ask.is_answered = None, True
            self._advance(ask)
        return True

    def _advance(self, ask: _Ask) -> None:
        """Send whatever was waiting for the hook, and let the hook go once it is of no use."""
        if not ask.hook_has_come:
            return
        if ask.request is not None and ask.changed is not None and ask.needs_hook:
            if self._is_surely_not_denied(ask, ask.request.call.name, ask.changed):
                self._reply(ask.request.id, ask.changed)
            elif ask.hook_id is None:
                self._reply(ask.request.id, _UNCHECKED)
            else:  # The CLI withdraws its other request.
                output = {"hookEventName": "PermissionRequest", "decision": ask.changed}
                self._reply(ask.hook_id, {"hookSpecificOutput": output})
                ask.hook_id = None
            ask.changed, ask.is_answered = None, True
        # Where the CLI has nobody to ask, the hook comes alone, and the CLI waits for it.
        if ask.hook_id is not None and (ask.is_answered or ask.request is None):
            self._reply(ask.hook_id, {})
            ask.hook_id = None
        if ask.is_answered:
            self._asks = {key: other for key, other in self._asks.items() if other is not ask}

    def _is_surely_not_denied(self, ask: _Ask, tool: str, answer: JsonObject) -> bool:
        # A path with one leading slash starts at its settings file, which the CLI does not name.
        if not ask.denials or any(re.search(r"\(/(?!/)", rule) for rule in ask.denials):
            return False
        if self._options.spawn is not None:  # The engine follows links, on this machine.
            return False
        from ..._rules.rules import Rules

        try:
            rules = Rules(deny=ask.denials)
        except ValueError:
            return False
        root, home = str(self._options.cwd or os.getcwd()), str(home_of(self._options))
        ruling = rules.judge(tool, answer["updatedInput"], root=root, cwd=ask.folder, home=home)
        return ruling.decision is None and ruling.understood

    def _ask_of(self, request_id: str) -> _Ask | None:
        asks = self._asks.values()
        return next((ask for ask in asks if ask.request and ask.request.id == request_id), None)


def _rules_about(call: ToolUse, listed: list[object], behavior: str) -> list[str]:
    """Those of the CLI's rules of one kind that could apply to a call."""
    tools = {call.name}
    if not call.name.startswith("mcp__"):
        tools |= {"Read", "Edit"}  # These rules are about paths, whichever tool touches them.
    if call.name == "Monitor":
        tools.add("Bash")
    texts = (str(r.get("rule")) for r in map(mapping, listed) if r.get("behavior") == behavior)
    return [text for text in texts if rule_parts(text)[0] in tools]
