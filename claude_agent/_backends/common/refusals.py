"""The modes, rules and hooks that `permissions.py` and `guards.py` could not honour."""

from __future__ import annotations

import re
from collections.abc import Callable

from ..._base.errors import invalid
from ..._base.json import JsonObject
from ..._options.options import Options
from ..._protocol.requests import Answer
from ..._rules.names import rule_parts
from .permissions import TOOLS

Require = Callable[..., None]


def check_guards(options: Options, require: Require) -> None:
    for event, matchers in options.hooks.items():
        if matchers:
            require(event)
    if options.permission_mode is not None:
        check_mode(options.permission_mode, options, require)
    for text in (*options.allowed_tools, *options.disallowed_tools):
        check_rule(rule_of(text), require)


def check_answer(answer: Answer, options: Options, require: Require) -> None:
    for update in getattr(answer, "updated_permissions", None) or ():
        if update.destination != "session":
            require(f"updated_permissions.{update.destination}", "Use the session's own.")
        if update.mode is not None:
            check_mode(update.mode, options, require)
        for rule in update.rules or ():
            check_rule(rule._to_wire(), require)
    if getattr(answer, "permission_decision", None) == "defer":
        require("defer")


def check_mode(mode: str, options: Options, require: Require) -> None:
    require(f"permission_mode.{mode}")
    if mode == "bypassPermissions" and not options.allow_dangerously_skip_permissions:
        raise invalid("permission_mode", "needs allow_dangerously_skip_permissions=True")


def rule_of(text: str) -> JsonObject:
    """A rule such as `Bash(git:*)`, in the form that a `PermissionUpdate` gives it."""
    name, content = rule_parts(text)
    return {"toolName": name} if content is None else {"toolName": name, "ruleContent": content}


def check_rule(rule: JsonObject, require: Require) -> None:
    name, content = rule["toolName"], rule.get("ruleContent")
    if not content:
        return
    if name in TOOLS and not content.strip(" :*" if content.endswith((":*", " *")) else " \t\n"):
        require(f"{name}({content})", f"To mean every call, write {name}.")
    if name == "Bash":
        return
    # A rule for a tool that pi does not have can miss nothing.
    unread = (
        re.search(r"[\[\]{}\\]|^\s*(!|~[^/])|(^|/)\.\.(/|$)", content) if name in TOOLS else None
    )
    if unread or "*" in name or name.startswith("mcp__"):
        remedy = "A rule can narrow Bash by command, and a file tool by a path with * ** and ?."
        require(f"{name}({content})", remedy)
