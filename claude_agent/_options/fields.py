"""The types of the fields of `Options`. Each checks a value and brings it to one shape."""

from __future__ import annotations

import inspect
import json
import os
import re
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, GetPydanticSchema

from .._base.calls import accepts
from .._base.fields import SESSION_ID, FrozenDict, check_json_object, check_word, checked_by
from .._base.paths import StrPath
from .._base.shapes import shape_of_format
from .._rules.names import well_formed
from .._tools.tool import Tool
from .._types.hooks import HookMatcher
from .mcp import check_servers
from .settings import keep_every_guard, misspelt_guard
from .skills import Skill
from .values import (
    AgentDefinition,
    SandboxSettings,
    SystemPromptPreset,
    ThinkingConfig,
    ToolsPreset,
)


def _given_path(value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise ValueError(f"expected a path, not {type(value).__name__}")
    return Path(check_word(os.fspath(value))).expanduser()


def _path(value: object) -> Path:
    # Anchored now, since the CLI runs in another directory and the host may change its own.
    return _given_path(value).absolute()


def _executable(value: object) -> StrPath:
    path = _given_path(value)
    return value if isinstance(value, str) and value == path.name else path.absolute()


def _plugin(value: object) -> Path:
    if isinstance(value, Mapping):
        if value.get("type", "local") != "local" or value.keys() - {"type"} != {"path"}:
            raise ValueError("expected a folder, or {'type': 'local', 'path': ...}")
        value = value["path"]
    return _path(value)


def _output_format(value: object) -> Mapping[str, Any]:
    given = check_json_object(value)
    shape_of_format(given, "")
    return given


def _settings(value: object) -> object:
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = json.loads(value, object_pairs_hook=keep_every_guard)
    elif isinstance(value, str | os.PathLike):
        return _path(value)
    settings = check_json_object(value)
    if slip := misspelt_guard(settings):
        raise ValueError(slip)
    return settings


def _servers(value: object) -> object:
    return _path(value) if isinstance(value, str | os.PathLike) else check_servers(value)


def _system_prompt(value: Any) -> object:
    match value:
        case str() | SystemPromptPreset():
            return value
        case os.PathLike():
            return _path(value)
        case {"type": "file", "path": path, **rest} if not rest:
            return _path(path)
        case {"type": "custom", "text": str(text), **rest} if not rest:
            return text
        case {"type": "preset"}:
            return SystemPromptPreset(**value)
        case [*parts] if all(isinstance(part, str) for part in parts):
            return "\n\n".join(parts)
    raise ValueError("expected text, a list of texts, a Path or SystemPromptPreset()")


def _tools(value: object) -> tuple[object, ...]:
    if isinstance(value, ToolsPreset | Mapping):
        value = [value]
    if not isinstance(value, list | tuple):
        raise ValueError(f"expected a list of names and tools, not {type(value).__name__}")
    return tuple(_tool(item) for item in value)


def _tool(item: object) -> object:
    match item:
        case str():
            if "(" in item or item.startswith("mcp__"):
                raise ValueError(f"{item!r} is not a built-in tool's name; see allowed_tools")
            return well_formed([item])[0]
        case Mapping():
            return ToolsPreset(**item)
        case Tool():
            item._listing()  # A signature that has no schema is reported now.
            return item
        case ToolsPreset():
            return item
    raise ValueError(f"expected a name or a function decorated with @tool, not {item!r}")


def _model(kind: type) -> GetPydanticSchema:
    def check(value: object) -> object:
        if not isinstance(value, kind | Mapping):
            raise ValueError(f"expected {kind.__name__} or a dict, not {type(value).__name__}")
        return kind(**value) if isinstance(value, Mapping) else value

    return checked_by(check)


def _resume(value: object) -> object:
    if isinstance(value, os.PathLike):
        return _path(value)
    if not isinstance(value, str) or not SESSION_ID.fullmatch(value):
        raise ValueError(
            "expected a session id, with no space or line break, or a transcript's Path"
        )
    return value


def _uuid(value: object) -> str:
    try:
        return str(uuid.UUID(str(value)))
    except ValueError:
        raise ValueError("must be a UUID") from None


def _environment(env: Mapping[str, str | None]) -> Mapping[str, str | None]:
    for name, value in env.items():
        if not name or "=" in name or "\0" in name + (value or ""):
            raise ValueError("a name must not be empty or hold '=', and nothing may hold NUL")
    return FrozenDict(env)


def _flags(flags: Mapping[str, str | None]) -> Mapping[str, str | None]:
    for name, value in flags.items():
        if not re.fullmatch(r"(--)?\w[\w-]*", name) or "\0" in (value or ""):
            raise ValueError(f"expected the name of a long flag and its text, not {name!r}")
    return FrozenDict({name.removeprefix("--"): value for name, value in flags.items()})


def _sync(function: Callable[..., Any]) -> Callable[..., Any]:
    if inspect.iscoroutinefunction(function):
        raise ValueError("must be a plain function; it is called in a thread")
    return function


def takes(*names: str) -> AfterValidator:
    def check(function: Callable[..., Any]) -> Callable[..., Any]:
        if not accepts(function, len(names)):
            raise ValueError(f"must take ({', '.join(names)})")
        return function

    return AfterValidator(check)


def _rules_or_functions(value: object) -> tuple[object, ...]:
    if not isinstance(value, list | tuple):
        raise ValueError(f"expected a list, not {type(value).__name__}")
    for item in value:
        if not isinstance(item, str) and not (callable(item) and accepts(item, 2)):
            raise ValueError(f"{item!r} is not a rule, or a function of (tool_name, tool_input)")
        if isinstance(item, Tool):
            raise ValueError(f"takes a tool by its name; write {item.name!r}")
    return tuple(well_formed([item])[0] if isinstance(item, str) else item for item in value)


ApprovalRules = Annotated[
    Sequence[str | Callable[[str, dict[str, Any]], bool | Awaitable[bool]]],
    checked_by(_rules_or_functions),
]


def instance_of(kind: type) -> GetPydanticSchema:
    """For a field that holds an object, which is taken as it is and needs no schema."""
    return checked_by(partial(_check_instance, kind))


def _check_instance(kind: type, value: object) -> object:
    if not isinstance(value, kind):
        raise ValueError(f"expected a {kind.__name__}, not {type(value).__name__}")
    return value


def _skills(value: object) -> tuple[object, ...]:
    if not isinstance(value, list | tuple):
        raise ValueError(f"expected a list, not {type(value).__name__}")
    items = tuple(_skill(item) for item in value)
    named: dict[str, Skill] = {}
    for item in items:
        if isinstance(item, Skill) and named.setdefault(item.name, item) != item:
            raise ValueError(f"two skills are named {item.name!r}; rename one")
    return items


def _skill(item: object) -> object:
    if isinstance(item, str):
        return check_word(item)
    if isinstance(item, os.PathLike):
        return _path(item)
    return _check_instance(Skill, item)


skills = checked_by(_skills)
frozen = AfterValidator(lambda value: FrozenDict(value))  # pydantic is slow to inspect a class.
as_tuple = AfterValidator(lambda value: tuple(value))

Uuid = Annotated[str, checked_by(_uuid)]
AbsolutePath = Annotated[StrPath, checked_by(_path)]
Executable = Annotated[StrPath, checked_by(_executable)]
Plugin = Annotated[StrPath | Mapping[str, Any], checked_by(_plugin)]
OutputFormat = Annotated[Mapping[str, Any], checked_by(_output_format)]
Settings = Annotated[Mapping[str, Any] | StrPath, checked_by(_settings)]
McpServers = Annotated[Mapping[str, Any] | StrPath, checked_by(_servers)]
Resume = Annotated[StrPath, checked_by(_resume)]
Environment = Annotated[Mapping[str, str | None], AfterValidator(_environment)]
Flags = Annotated[Mapping[str, str | None], AfterValidator(_flags)]
Sandbox = Annotated[SandboxSettings | Mapping[str, Any], _model(SandboxSettings)]
Subagent = Annotated[AgentDefinition, _model(AgentDefinition)]
Matcher = Annotated[HookMatcher, _model(HookMatcher)]
Thinking = Annotated[ThinkingConfig | Mapping[str, Any], _model(ThinkingConfig)]
LineCallback = Annotated[Callable[[str], object], AfterValidator(_sync), takes("line")]
SystemPrompt = Annotated[
    str | Sequence[str] | os.PathLike[str] | SystemPromptPreset | Mapping[str, Any],
    checked_by(_system_prompt),
]
Tools = Annotated[
    Sequence[str | Tool[..., Any] | ToolsPreset] | ToolsPreset | Mapping[str, Any],
    checked_by(_tools),
]
