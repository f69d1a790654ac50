"""Tools as `claude_agent_sdk` has them: one dict of arguments in, one MCP result out."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from .._base.calls import call
from .._base.errors import ToolError
from .._base.json import JsonObject
from .._base.models import CamelReceived
from .._tools import server
from .._tools.tool import Tool
from ._hints import for_pydantic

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
    return lambda handler: SdkMcpTool(name, description, input_schema, handler, annotations)


def create_sdk_mcp_server(
    name: str, version: str = "1.0.0", tools: list[SdkMcpTool[Any]] | None = None
) -> dict[str, Any]:
    """The config of an in-process server, for `mcp_servers`. It also takes our own `@tool`s."""
    hosted = [_Adapted(each) if isinstance(each, SdkMcpTool) else each for each in tools or ()]
    instance = server.create_sdk_mcp_server(name, version, hosted)
    return {"type": "sdk", "name": name, "instance": instance}


class _Adapted(Tool[..., Any]):
    def __init__(self, given: SdkMcpTool[Any]) -> None:
        async def run(arguments: JsonObject) -> JsonObject:
            try:
                result = await call(given.handler, arguments)
            except Exception as error:
                raise ToolError(str(error) or type(error).__name__) from error
            failed = bool(result.get("is_error") or result.get("isError"))
            return {"content": result.get("content", []), "isError": failed}

        name = re.sub(r"[^A-Za-z0-9_-]", "_", given.name)  # As the CLI shows it to the model.
        if isinstance(types := given.input_schema, dict):
            types = {field: for_pydantic(hint) for field, hint in types.items()}
        # As a JSON Schema, so that arguments are checked and then passed on untouched.
        schema = dict(Tool(run, name, schema=for_pydantic(types)).input_schema)
        if isinstance(types, dict) and "additionalProperties" not in types:
            schema.pop("additionalProperties", None)
        super().__init__(run, name, given.description, schema, given.annotations)
