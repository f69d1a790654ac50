"""The names that `claude_agent_sdk` has only for annotations. Here each is a plain dict or str."""

from typing import Any

_DICTS = """
    AsyncHookJSONOutput BackgroundTaskSummary BaseHookInput ContextUsageCategory
    ContextUsageResponse HookContext HookEffort HookInput HookJSONOutput HookSpecificOutput
    McpHttpServerConfig McpSSEServerConfig McpSdkServerConfig McpServerConfig McpServerInfo
    McpServerStatus McpServerStatusConfig McpStatusResponse McpStdioServerConfig McpToolAnnotations
    McpToolInfo MessageOrigin ModelUsage SDKControlSetPermissionModeResponse SandboxAwsPair
    SandboxCredentialEnvVarEntry SandboxCredentialFileEntry SandboxCredentialsConfig
    SandboxFilesystemConfig SandboxIgnoreViolations SandboxNetworkConfig SandboxRipgrepConfig
    SandboxSettings SandboxSigv4Config SandboxTlsTerminateConfig SdkPluginConfig SessionCronSummary
    SessionKey SessionListSubkeysKey SessionStoreEntry SessionStoreListEntry SessionSummaryEntry
    SyncHookJSONOutput SystemInitData SystemInitMcpServer SystemInitPlugin SystemInitPluginError
    SystemPromptCustom SystemPromptFile SystemPromptPreset TaskBudget TaskUsage ThinkingConfig
    ThinkingConfigAdaptive ThinkingConfigDisabled ThinkingConfigEnabled ToolsPreset
"""
_STRINGS = """
    AssistantMessageError EffortLevel FastModeDisabledReason FastModeState HookEvent
    McpServerConnectionStatus MessageOriginKind PermissionBehavior PermissionMode
    PermissionUpdateDestination RateLimitStatus RateLimitType SdkBeta ServerToolName
    SessionStoreFlushMode SettingSource TaskNotificationOriginSubkind TaskNotificationStatus
    TaskUpdatedStatus
"""
_WITH_INPUT = """
    Notification PermissionRequest PostToolUse PostToolUseFailure PreCompact PreToolUse Stop
    SubagentStart SubagentStop UserPromptSubmit
"""
_WITH_OUTPUT = """
    CwdChanged Elicitation ElicitationResult FileChanged MessageDisplay Notification
    PermissionDenied PermissionRequest PostModelSwitch PostToolBatch PostToolUse PostToolUseFailure
    PreModelSwitch PreToolUse SessionStart Stop SubagentStart SubagentStop UserPromptExpansion
    UserPromptSubmit WorktreeCreate
"""

ANNOTATIONS: dict[str, Any] = {
    **dict.fromkeys(_STRINGS.split(), str),
    **dict.fromkeys(_DICTS.split(), dict[str, Any]),
    **{f"{event}HookInput": dict[str, Any] for event in _WITH_INPUT.split()},
    **{f"{event}HookSpecificOutput": dict[str, Any] for event in _WITH_OUTPUT.split()},
}
