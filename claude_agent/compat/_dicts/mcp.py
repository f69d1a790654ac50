"""The configs of MCP servers, and what the CLI reports of them."""

from typing import Any, Literal, NotRequired, Required, TypedDict


class McpStdioServerConfig(TypedDict, total=False):
    command: Required[str]
    type: Literal["stdio"]
    args: list[str]
    env: dict[str, str]


class McpSSEServerConfig(TypedDict):
    type: Literal["sse"]
    url: str
    headers: NotRequired[dict[str, str]]


class McpHttpServerConfig(TypedDict):
    type: Literal["http"]
    url: str
    headers: NotRequired[dict[str, str]]


class McpSdkServerConfig(TypedDict):
    type: Literal["sdk"]
    name: str
    instance: Any


McpServerConfig = (
    McpStdioServerConfig | McpSSEServerConfig | McpHttpServerConfig | McpSdkServerConfig
)


class McpSdkServerConfigStatus(TypedDict):
    type: Literal["sdk"]
    name: str


class McpClaudeAIProxyServerConfig(TypedDict):
    type: Literal["claudeai-proxy"]
    url: str
    id: str


McpServerStatusConfig = (
    McpStdioServerConfig
    | McpSSEServerConfig
    | McpHttpServerConfig
    | McpSdkServerConfigStatus
    | McpClaudeAIProxyServerConfig
)


class McpToolAnnotations(TypedDict, total=False):
    readOnly: bool
    destructive: bool
    openWorld: bool


class McpToolInfo(TypedDict, total=False):
    name: Required[str]
    description: str
    annotations: McpToolAnnotations


class McpServerInfo(TypedDict):
    name: str
    version: str


McpServerConnectionStatus = Literal["connected", "failed", "needs-auth", "pending", "disabled"]


class McpServerStatus(TypedDict, total=False):
    name: Required[str]
    status: Required[McpServerConnectionStatus]
    serverInfo: McpServerInfo
    error: str
    config: McpServerStatusConfig
    scope: str
    tools: list[McpToolInfo]


class McpStatusResponse(TypedDict):
    mcpServers: list[McpServerStatus]
