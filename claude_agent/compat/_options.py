"""`ClaudeAgentOptions` as our `Options`, keeping the defaults of `claude_agent_sdk`."""

from __future__ import annotations

import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

from .._backends.claude.launch import thinking_flags
from .._base.errors import Issue, OptionsValidationError, invalid
from .._base.json import read_object
from .._options.options import Options
from ._callbacks import adapt_matcher, adapt_permission
from ._inputs import ClaudeAgentOptions
from ._stores import adapt_store

_REFUSED = {
    "user": "start the CLI as that user with claude_agent.Options(spawn=...)",
    "debug_stderr": "pass a function as stderr",
    "load_timeout_ms": "give the store's own client a timeout",
    "ask_when_auto_mode_cannot_check": "use claude_agent.Options(ask_every_tool=True)",
}
_EMPTY_COUNTS = (
    "tools",
    "setting_sources",
    "skills",
    "max_thinking_tokens",
    "max_budget_usd",
    "session_store",
)
"""Where an empty or zero value says something. Elsewhere it means that the option is unset."""


class _OfficialOptions(Options):
    @property
    def _ends_at_a_plan(self) -> bool:
        return False  # The official SDK's programs expect the model's own text.


def translate(given: ClaudeAgentOptions | None) -> Options:
    """Raises `OptionsValidationError`."""
    if not isinstance(given := given or ClaudeAgentOptions(), ClaudeAgentOptions):
        raise invalid("options", f"expected ClaudeAgentOptions, not {type(given).__name__}")
    values = {
        each.name: value
        for each in fields(ClaudeAgentOptions)
        if (value := getattr(given, each.name)) != each.default
        and (value or each.name in _EMPTY_COUNTS)
    }
    if given.debug_stderr is sys.stderr:  # That is where it goes already.
        del values["debug_stderr"]
    if refused := [name for name in _REFUSED if name in values]:
        raise OptionsValidationError(
            Issue(name, f"not supported; {_REFUSED[name]}") for name in refused
        )
    for step in (_defaults, _model, _tools, _callbacks, _launch):
        step(values)
    kind = _OfficialOptions if values.get("permission_mode") == "plan" else Options
    options = _thinking_as_flags(kind(**values))
    return _sandboxed(options, given.sandbox) if given.sandbox else options


def _defaults(values: dict[str, Any]) -> None:
    local = [] if "skills" in values else ["local"]
    values.setdefault("setting_sources", ["user", "project", *local])
    values.setdefault("stderr", lambda line: print(line, file=sys.stderr))
    values["interpret_prompts"] = not values.pop("verbatim_prompts", False)
    if values.get("permission_mode") == "bypassPermissions":
        values["allow_dangerously_skip_permissions"] = True
    if values.keys().isdisjoint(("resume", "continue_conversation")):
        values.pop("fork_session", None)


def _model(values: dict[str, Any]) -> None:
    match values.get("system_prompt"):
        case {"type": "custom", "prompt": prompt, **rest} if not rest:
            values["system_prompt"] = prompt
        case {"snapshot": _}:
            raise invalid(
                "system_prompt.snapshot", "not supported; the prompt given always applies"
            )
    if "thinking" in values:
        values.pop("max_thinking_tokens", None)
    if isinstance(budget := values.get("task_budget"), dict):
        values["task_budget"] = budget.get("total", budget)


def _tools(values: dict[str, Any]) -> None:
    for option in ("tools", "allowed_tools", "disallowed_tools"):
        if isinstance(items := values.get(option), list) and all(type(i) is str for i in items):
            values[option] = [rule for item in items for rule in _rules_in(item)]
    if isinstance(tools := values.get("tools"), list):
        # A server's tools are on offer whether or not they are named here.
        values["tools"] = [name for name in tools if not str(name).startswith("mcp__")]
    if (skills := values.get("skills")) == "all":
        del values["skills"]
    if skills and isinstance(allowed := values.get("allowed_tools", []), list | tuple):
        rules = ["Skill"] if skills == "all" else [f"Skill({name})" for name in skills]
        values["allowed_tools"] = [*allowed, *rules]
    if agents := values.get("agents"):
        values["agents"] = {name: getattr(a, "__dict__", a) for name, a in agents.items()}


def _rules_in(item: str) -> list[str]:
    """An item may be "Read,Write". Within parentheses, a comma is part of the rule."""
    return [item] if "(" in item else item.replace(",", " ").split()


def _callbacks(values: dict[str, Any]) -> None:
    if can_use_tool := values.get("can_use_tool"):
        values["can_use_tool"] = adapt_permission(can_use_tool)
    values["hooks"] = {
        event: adapted
        for event, matchers in values.get("hooks", {}).items()
        if (adapted := [adapt_matcher(matcher) for matcher in matchers if matcher.hooks])
    }


def _launch(values: dict[str, Any]) -> None:
    values.pop("sandbox", None)
    if "session_store" in values:
        values["session_store"] = adapt_store(values["session_store"], values.get("cwd"))
    else:
        values.pop("session_store_flush", None)
    if app := values.pop("client_app", None):
        values["env"] = {**values.get("env", {}), "CLAUDE_AGENT_SDK_CLIENT_APP": app}
    if turn := values.pop("resume_drops_turn", None):
        values["extra_args"] = {**values.get("extra_args", {}), "resume-drops-turn": turn}


def _thinking_as_flags(options: Options) -> Options:
    """So a model that cannot think as it is asked to still runs, and is not refused."""
    used = {name: str(value) for name, value in thinking_flags(options) if value is not None}
    if not used:
        return options
    extra = {**used, **options.extra_args}
    return options.replace(effort=None, max_thinking_tokens=None, thinking=None, extra_args=extra)


def _sandboxed(options: Options, sandbox: dict[str, Any]) -> Options:
    """Through `settings`, where every key is taken and each has the CLI's own default."""
    given: Any = options.settings or {}
    settings = read_object(given, "settings") if isinstance(given, Path) else given
    return options.replace(settings={**settings, "sandbox": settings.get("sandbox", {}) | sandbox})
