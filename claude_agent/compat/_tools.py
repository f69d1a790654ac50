"""Tools as `claude_agent_sdk` has them: one dict of arguments in, one MCP result out."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel
from pydantic.alias_generators import to_snake

from .._base.errors import invalid
from .._base.models import CamelReceived
from ._dicts.mcp import McpSdkServerConfig

T = TypeVar("T")
Handler = Callable[[Any], Awaitable[dict[str, Any]]]


class ToolAnnotations(CamelReceived):
    """MCP's hints about a tool, in either spelling."""

    title: str | None = None
    read_only_hint: bool | None = None
    destructive_hint: bool | None = None
    idempotent_hint: bool | None = None
    open_world_hint: bool | None = None
    max_result_size_chars: int | None = None

    def __getattr__(self, name: str) -> Any:
        if (field := to_snake(name)) != name and field in type(self).model_fields:
            return getattr(self, field)
        return super().__getattr__(name)  # type: ignore[misc]


@dataclass
class SdkMcpTool(Generic[T]):
    name: str
    description: str
    input_schema: type[T] | dict[str, Any]
    handler: Handler
    annotations: BaseModel | None = None


def tool(
    name: str,
    description: str,
    input_schema: type | dict[str, Any],
    annotations: BaseModel | None = None,
) -> Callable[[Handler], SdkMcpTool[Any]]:
    """Make an async function of one dict into a tool."""
    # By keyword, as the classes that tracing packages put in its place expect.
    return lambda handler: SdkMcpTool(
        name=name,
        description=description,
        input_schema=input_schema,
        handler=handler,
        annotations=annotations,
    )


def create_sdk_mcp_server(
    name: str, version: str = "1.0.0", tools: list[SdkMcpTool[Any]] | None = None
) -> McpSdkServerConfig:
    """The config of an in-process server, for `mcp_servers`. It also takes our own `@tool`s."""
    from ._server import ToolServer  # This imports `mcp`, which takes a second.

    if not isinstance(version, str):
        raise invalid("version", "expected text; pass the tools as tools=[...]")
    return {"type": "sdk", "name": name, "instance": ToolServer(name, version, list(tools or ()))}
