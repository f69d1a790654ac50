"""The values of options."""

from typing import Literal, NotRequired, Required, TypedDict

PermissionMode = Literal["default", "acceptEdits", "plan", "bypassPermissions", "dontAsk", "auto"]

SdkBeta = Literal["context-1m-2025-08-07"]

SettingSource = Literal["user", "project", "local"]

EffortLevel = Literal["low", "medium", "high", "xhigh", "max"]


class SystemPromptPreset(TypedDict, total=False):
    type: Required[Literal["preset"]]
    preset: Required[Literal["claude_code"]]
    append: str
    exclude_dynamic_sections: bool
    snapshot: bool


class SystemPromptCustom(TypedDict):
    type: Literal["custom"]
    prompt: str
    snapshot: NotRequired[bool]


class SystemPromptFile(TypedDict):
    type: Literal["file"]
    path: str


class TaskBudget(TypedDict):
    total: int


class ToolsPreset(TypedDict):
    type: Literal["preset"]
    preset: Literal["claude_code"]


PermissionUpdateDestination = Literal["userSettings", "projectSettings", "localSettings", "session"]

PermissionBehavior = Literal["allow", "deny", "ask"]


class SdkPluginConfig(TypedDict):
    type: Literal["local"]
    path: str


ThinkingDisplay = Literal["summarized", "omitted"]


class ThinkingConfigAdaptive(TypedDict):
    type: Literal["adaptive"]
    display: NotRequired[ThinkingDisplay]


class ThinkingConfigEnabled(TypedDict):
    type: Literal["enabled"]
    budget_tokens: int
    display: NotRequired[ThinkingDisplay]


class ThinkingConfigDisabled(TypedDict):
    type: Literal["disabled"]


ThinkingConfig = ThinkingConfigAdaptive | ThinkingConfigEnabled | ThinkingConfigDisabled
