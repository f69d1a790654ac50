"""`ClaudeAgentOptions` as our `Options`, keeping the defaults of `claude_agent_sdk`."""

from __future__ import annotations

import inspect
import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from .._backends.claude.launch import thinking_flags
from .._base.cautions import warn
from .._base.errors import Issue, OptionsValidationError, invalid
from .._options.options import Options
from .._options.settings import read_settings
from .._options.settings_paths import with_absolute_paths
from .._options.values import AgentDefinition, Effort
from .._records.store import SessionStore
from ._callbacks import Callbacks, adapt_matcher, adapt_permission, on_this_loop
from ._inputs import ClaudeAgentOptions
from ._mcp_servers import adapt_servers
from ._sandbox import combined
from ._stores import adapt_store

_REFUSED = {
    "user": "start the CLI as that user with claude_agent.Options(spawn=...)",
    "ask_when_auto_mode_cannot_check": "use claude_agent.Options(ask_every_tool=True)",
}
_RULE = re.compile(r"[\w*./:@-]+(\(.*\))?", re.DOTALL)
_TAGGED: dict[str, dict[str, tuple[str, ...]]] = {
    "system_prompt": {
        "preset": ("preset", "append", "exclude_dynamic_sections", "snapshot"),
        "custom": ("prompt", "text", "snapshot"),
        "file": ("path",),
    },
    "thinking": {"adaptive": ("display",), "enabled": ("budget_tokens", "display"), "disabled": ()},
    "tools": {"preset": ("preset",)},
    "plugins": {"local": ("path",)},
    "output_format": {"json_schema": ("schema",)},
}
"""The options that may be a dict, and the keys that are read for each `type` of dict."""
_EMPTY_COUNTS = (
    "tools",
    "setting_sources",
    "skills",
    "max_thinking_tokens",
    "max_budget_usd",
    "session_store",
)
"""Where an empty or zero value says something. Elsewhere it means that the option is unset."""
_NUMBERS = {"max_turns": int, "max_thinking_tokens": int, "max_budget_usd": float}
_BYPASS_FLAGS = ("allow-dangerously-skip-permissions", "dangerously-skip-permissions")


class _OfficialOptions(Options):
    @property
    def _ends_at_a_plan(self) -> bool:
        return False  # The official SDK's programs expect the model's own text.


class _Agent(AgentDefinition):
    effort: Effort | int | None = None  # type: ignore[assignment]


def translate(given: ClaudeAgentOptions | None, hook_callbacks: Callbacks | None = None) -> Options:
    """Raises `OptionsValidationError`."""
    if not isinstance(given := given or ClaudeAgentOptions(), ClaudeAgentOptions):
        raise invalid("options", f"expected ClaudeAgentOptions, not {type(given).__name__}")
    values = {
        each.name: value
        for each in fields(ClaudeAgentOptions)
        if (value := getattr(given, each.name)) != each.default
        and (value or each.name in _EMPTY_COUNTS)
    }
    if refused := [name for name in _REFUSED if name in values]:
        raise OptionsValidationError(
            Issue(name, f"not supported; {_REFUSED[name]}") for name in refused
        )
    for step in (
        _defaults,
        _numbers,
        _permission_mode,
        _stderr,
        _unread_keys,
        _model,
        _paths,
        _tools,
        _store,
        _launch,
    ):
        step(values)
    _callbacks(values, {} if hook_callbacks is None else hook_callbacks)
    servers = adapt_servers(values.pop("mcp_servers", {}))
    kind = _OfficialOptions if values.get("permission_mode") == "plan" else Options
    options = _thinking_as_flags(kind(**values))
    if given.sandbox or isinstance(options.settings, Path):
        options = _with_settings(options, given.sandbox)
    return options._with(mcp_servers=servers) if servers else options


def _defaults(values: dict[str, Any]) -> None:
    local = [] if "skills" in values else ["local"]
    values.setdefault("setting_sources", ["user", "project", *local])
    values["interpret_prompts"] = not values.pop("verbatim_prompts", False)
    if values.keys().isdisjoint(("resume", "continue_conversation")):
        values.pop("fork_session", None)


def _numbers(values: dict[str, Any]) -> None:
    """The official SDK writes each as text, so it may be text already, or a `Decimal`."""
    for option in values.keys() & _NUMBERS:
        with suppress(ValueError):  # It is refused later, by name.
            values[option] = _NUMBERS[option](str(values[option]))


def current_mode(mode: Any) -> Any:
    """The CLI takes "manual" for "default"."""
    return "default" if mode == "manual" else mode


def _permission_mode(values: dict[str, Any]) -> None:
    if mode := values.get("permission_mode"):
        values["permission_mode"] = current_mode(mode)
    # A flag is the only way there to let `set_permission_mode` bypass permissions later.
    has_flag = any(flag in values.get("extra_args", ()) for flag in _BYPASS_FLAGS)
    if mode == "bypassPermissions" or has_flag:
        values["allow_dangerously_skip_permissions"] = True


def _stderr(values: dict[str, Any]) -> None:
    file = values.pop("debug_stderr", None)
    if file is not None and not hasattr(file, "write"):
        raise invalid("debug_stderr", "expected a file")
    if (callback := values.get("stderr")) is None:
        values["stderr"] = lambda line: print(line, file=file or sys.stderr)
    elif callable(callback) and not inspect.iscoroutinefunction(callback):  # Or it is refused.
        values["stderr"] = on_this_loop(callback)


def _unread_keys(values: dict[str, Any]) -> None:
    """The official SDK picks the keys that it knows out of each dict, so any others do no harm."""
    for option, value in values.items():
        if option == "plugins" and isinstance(value, list | tuple):
            values[option] = [_read_keys(option, plugin) for plugin in value]
        else:
            values[option] = _read_keys(option, value)


def _read_keys(option: str, value: object) -> object:
    if option not in _TAGGED or not isinstance(value, Mapping):
        return value
    if (known := _TAGGED[option].get(str(value.get("type")))) is None:
        return value
    for key in value.keys() - {"type", *known}:
        if value[key]:
            warn(f"{option}.{key} has no effect, here or in the official SDK.")
    return {key: value[key] for key in ("type", *known) if value.get(key) is not None}


def _model(values: dict[str, Any]) -> None:
    prompt = values.get("system_prompt")
    if isinstance(prompt, dict) and (prompt := dict(prompt)).pop("snapshot", False):
        raise invalid("system_prompt.snapshot", "not supported; the prompt given always applies")
    match prompt:
        case {"type": "custom", "prompt": text}:
            values["system_prompt"] = text
        case {"type": "file", "path": path}:
            values["system_prompt"] = Path(path)
        case dict():
            values["system_prompt"] = prompt
    if "thinking" in values:
        values.pop("max_thinking_tokens", None)
    if values.get("thinking") == {"type": "enabled", "budget_tokens": 0}:
        values.update(thinking=None, max_thinking_tokens=0)
    if isinstance(budget := values.get("task_budget"), dict):
        values["task_budget"] = budget.get("total", budget)


def _paths(values: dict[str, Any]) -> None:
    """There, the CLI opens each file, and so a relative path starts at `cwd`."""

    def located(path: Any) -> Any:
        if not isinstance(path, str | os.PathLike) or str(path).lstrip().startswith("{"):
            return path
        within = Path(values.get("cwd", ""), path).expanduser()
        return within if os.path.exists(within) else Path(path).expanduser()

    for option in values.keys() & {"settings", "mcp_servers"}:
        values[option] = located(values[option])
    if isinstance(values.get("system_prompt"), Path):
        values["system_prompt"] = located(values["system_prompt"])
    if isinstance(resume := values.get("resume"), str) and resume.endswith(".jsonl"):
        values["resume"] = located(resume)
    if isinstance(plugins := values.get("plugins"), list):
        values["plugins"] = [
            each | {"path": located(each.get("path"))} if isinstance(each, dict) else each
            for each in plugins
        ]
    if isinstance(folders := values.get("add_dirs"), list | tuple):
        values["add_dirs"] = []
        for folder in map(located, folders):
            if isinstance(folder, Path) and not os.path.exists(folder):
                warn(f"add_dirs: {folder} does not exist, so it is left out.")
            else:
                values["add_dirs"].append(folder)


def _tools(values: dict[str, Any]) -> None:
    for option in ("tools", "allowed_tools", "disallowed_tools"):
        items = values.get(option)
        if isinstance(items, list | tuple | set) and all(isinstance(i, str) for i in items):
            values[option] = [rule for item in items for rule in _rules_in(item)]
    if values.get("tools") == ["default"]:
        del values["tools"]
    if isinstance(tools := values.get("tools"), list):
        # A server's tools are on offer whether or not they are named here.
        values["tools"] = [name for name in tools if not str(name).startswith("mcp__")]
    if (skills := values.get("skills")) == "all":
        del values["skills"]
    if skills and isinstance(allowed := values.get("allowed_tools", []), list):
        rules = ["Skill"] if skills == "all" else [f"Skill({name})" for name in skills]
        values["allowed_tools"] = [*allowed, *rules]
    if agents := values.get("agents"):
        values["agents"] = {name: _agent(agent) for name, agent in agents.items()}


def _rules_in(item: str) -> list[str]:
    """An item may be "Read,Bash(git:*)". Within parentheses, a comma is part of the rule."""
    rules, depth = [""], 0
    for character in item:
        depth += (character == "(") - (character == ")")
        if depth == 0 and character in ", ":
            rules.append("")
        else:
            rules[-1] += character
    # If the parentheses do not pair up, as in "Bash(echo :) x)", it is one rule.
    is_clear = depth == 0 and all(_RULE.fullmatch(rule) for rule in rules if rule)
    return list(filter(None, rules)) if is_clear else [item]


def _agent(given: object) -> object:
    described = getattr(given, "__dict__", given)
    if is_dataclass(given):  # It may have slots.
        described = {each.name: getattr(given, each.name) for each in fields(given)}
    if isinstance(described, dict) and type(described.get("effort")) is int:
        return _Agent(**described)
    return described


def _callbacks(values: dict[str, Any], hook_callbacks: Callbacks) -> None:
    if can_use_tool := values.get("can_use_tool"):
        values["can_use_tool"] = adapt_permission(can_use_tool)
    values["hooks"] = {
        event: adapted
        for event, matchers in values.get("hooks", {}).items()
        if (adapted := [adapt_matcher(each, hook_callbacks) for each in matchers if each.hooks])
    }


def _store(values: dict[str, Any]) -> None:
    store, limit = values.get("session_store"), values.pop("load_timeout_ms", None)
    if limit is not None and (store is None or isinstance(store, SessionStore)):
        raise invalid("load_timeout_ms", "it needs a session_store of the official SDK's kind")
    if store is None:
        values.pop("session_store_flush", None)
    else:
        values["session_store"] = adapt_store(store, values.get("cwd"), limit and limit / 1000)


def _launch(values: dict[str, Any]) -> None:
    values.pop("sandbox", None)
    env = {**values.get("env", {})}
    if app := values.pop("client_app", None):
        env["CLAUDE_AGENT_SDK_CLIENT_APP"] = app
    values["env"] = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in env.items()}
    flags = {**values.get("extra_args", {})}
    if turn := values.pop("resume_drops_turn", None):
        flags["resume-drops-turn"] = turn
    values["extra_args"] = {k: None if v is None else str(v) for k, v in flags.items()}


def _thinking_as_flags(options: Options) -> Options:
    """So a model that cannot think as it is asked to still runs, and is not refused."""
    used = {name: str(value) for name, value in thinking_flags(options) if value is not None}
    if not used:
        return options
    extra = {**used, **options.extra_args}
    return options.replace(effort=None, max_thinking_tokens=None, thinking=None, extra_args=extra)


def _with_settings(options: Options, sandbox: Mapping[str, Any] | None) -> Options:
    """The sandbox goes in `settings`, where every key is taken and has the CLI's own default."""
    settings: Any = options.settings or {}
    if file := settings if isinstance(settings, Path) else None:
        settings = with_absolute_paths(read_settings(file, "settings"), file)
    if sandbox:
        merged = combined(settings.get("sandbox") or {}, sandbox)
        if file:  # Or a command could loosen the sandbox of the next run.
            files = merged["filesystem"] = dict(merged.get("filesystem", {}))
            files["denyWrite"] = [*files.get("denyWrite", ()), str(file.resolve())]
        settings = {**settings, "sandbox": merged}
    return options.replace(settings=settings)
