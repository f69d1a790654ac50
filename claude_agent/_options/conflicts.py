"""Checks that span several options.

They read the arguments as given, which may be of any type, so that their findings are
reported along with those of the single fields.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from .._base.errors import Issue
from .._records.store import keeps_records
from .._rules.names import LOCAL_SERVER, case_slip, name_in, rule_as_matcher
from .._tools.tool import Tool
from .memory import Memory

_CHECK_RETRIES = 3
"""The default. It needs no `check`, so that options can be made again from all their fields."""

_NEEDS = {
    "fork_session": ("resume", "continue_conversation"),
    "resume_session_at": ("resume",),
    "ask_every_tool": ("can_use_tool",),
    "require_approval": ("session_store",),
}
_EXCLUDES = {
    "resume": "continue_conversation",
    "thinking": "max_thinking_tokens",
    "permission_prompt_tool_name": "can_use_tool",
}
_RULE_LISTS = ("tools", "allowed_tools", "disallowed_tools", "require_approval")


def conflicts(given: Mapping[str, Any]) -> Iterator[Issue]:
    used = {name for name, value in given.items() if not _unset(value)}
    for name, needed in _NEEDS.items():
        if name in used and used.isdisjoint(needed):
            yield Issue(name, f"needs {' or '.join(needed)}")
    for name, other in _EXCLUDES.items():
        if name in used and other in used:
            yield Issue(name, f"cannot be used with {other}; choose one")
    bypassing = given.get("permission_mode") == "bypassPermissions"
    if bypassing and "allow_dangerously_skip_permissions" not in used:
        yield Issue("permission_mode", "needs allow_dangerously_skip_permissions=True")
    resuming = not used.isdisjoint(("resume", "continue_conversation"))
    if "session_id" in used and resuming and "fork_session" not in used:
        yield Issue("session_id", "names a new session, so resuming also needs fork_session=True")
    if "session_store" in used and "spawn" in used and given.get("persist_session") is False:
        yield Issue("session_store", "with spawn, cannot honour persist_session=False; drop one")
    if given.get("session_store_flush") == "eager" and "session_store" not in used:
        yield Issue("session_store_flush", "needs session_store")
    if "check_retries" in used and "check" not in used and given["check_retries"] != _CHECK_RETRIES:
        yield Issue("check_retries", "needs check")
    if "fallback_model" in used and given["fallback_model"] == given.get("model"):
        yield Issue("fallback_model", "must differ from model")
    yield from _approvals(given)
    yield from _tool_names(given)


def _approvals(given: Mapping[str, Any]) -> Iterator[Issue]:
    names = _items(given.get("require_approval"))
    for name in names:
        if isinstance(name, str) and "(" in name:
            from .._rules.rules import Rules

            try:
                Rules(ask=[name])
            except ValueError as error:
                yield Issue("require_approval", f"takes no rule such as this: {error}")
    store = given.get("session_store")
    if names and store is not None and not keeps_records(store):
        yield Issue("require_approval", "needs a session_store that has claim and get_record")


def _tool_names(given: Mapping[str, Any]) -> Iterator[Issue]:
    tools = {id(item): item for item in _items(given.get("tools")) if isinstance(item, Tool)}
    local = [tool.name for tool in tools.values()]
    if isinstance(memory := given.get("memory"), Memory):
        local += memory._tool_names
    for name in sorted({name for name in local if local.count(name) > 1}):
        yield Issue("tools", f"two tools are named {name!r}; rename one")
    if local and LOCAL_SERVER in _mapping(given.get("mcp_servers")):
        yield Issue("mcp_servers", f"{LOCAL_SERVER!r} names the server for `tools`; use another")
    for path, rule in _rules(given):
        if isinstance(rule, str) and (slip := case_slip(name_in(rule), local)):
            yield Issue(path, slip)
    for path, matcher in _tool_matchers(given):
        if slip := rule_as_matcher(matcher):
            yield Issue(path, slip)


def _rules(given: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    for option in _RULE_LISTS:
        yield from ((option, rule) for rule in _items(given.get(option)))
    for name, agent in _mapping(given.get("agents")).items():
        for field in ("tools", "disallowed_tools", "disallowedTools"):
            yield from ((f"agents.{name}.{field}", rule) for rule in _items(_get(agent, field)))
    for path, matcher in _tool_matchers(given):
        yield from ((path, name.strip("^$() ")) for name in matcher.replace(",", "|").split("|"))


def _tool_matchers(given: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    in_settings = _mapping(given.get("settings")).get("hooks")
    for option, hooks in (("hooks", given.get("hooks")), ("settings.hooks", in_settings)):
        for event, matchers in _mapping(hooks).items():
            if "ToolUse" in str(event) or str(event).startswith("Permission"):
                for matcher in _items(matchers):
                    yield f"{option}.{event}.matcher", str(_get(matcher, "matcher"))


def _unset(value: object) -> bool:
    return value is None or value is False or (isinstance(value, list | tuple) and not value)


def _items(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


def _mapping(value: object) -> Mapping[Any, Any]:
    return value if isinstance(value, Mapping) else {}


def _get(value: object, field: str) -> object:
    return value.get(field) if isinstance(value, Mapping) else getattr(value, field, None)
