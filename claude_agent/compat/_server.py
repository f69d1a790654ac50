"""The `instance` that `create_sdk_mcp_server` makes. Importing this loads `mcp`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from jsonschema import validators
from jsonschema.exceptions import best_match
from mcp.server import Server
from referencing import Registry

from .._base.calls import call
from .._base.cautions import warn
from .._base.json import JsonObject, mapping
from .._base.log import log
from .._base.shapes import with_exact_integers
from .._tools.mcp_versions import serve_tools
from .._tools.results import failure, to_result
from .._tools.server import SdkMcpServer
from .._tools.tool import Tool
from .._types.prompts import Document, Image
from ._schemas import schema_of


def _plain(name: str) -> str:
    """A tool's name as the CLI shows it to the model."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


class ToolServer(SdkMcpServer, Server[Any]):
    """A session calls its tools directly. Anyone else can run it as a server of `mcp`."""

    def __init__(self, name: str, version: str, tools: Sequence[Any]) -> None:
        adapted = [each if isinstance(each, Tool) else _Adapted(each) for each in tools]
        by_name = {each.name: each for each in adapted}
        if len(by_name) < len(adapted):
            warn(f"Two tools of the server {name} have one name. The later one is used.")
        Server.__init__(self, name, version=version)
        SdkMcpServer.__init__(self, name, version, list(by_name.values()))
        # Only the CLI respells names. Any other client sees them as they were given.
        given_names = {each.name: given.name for each, given in zip(adapted, tools, strict=True)}
        listed = [each | {"name": given_names[each["name"]]} for each in self._listing["tools"]]
        serve_tools(self, {"tools": listed}, self._run_tool)

    async def _run_tool(self, name: str, arguments: JsonObject) -> JsonObject:
        if (tool := self._by_name.get(_plain(name))) is None:
            return failure(f"Tool {name!r} not found")
        return await tool._run(arguments)


class _Adapted(Tool[..., Any]):
    """An `SdkMcpTool`. Its arguments are checked and passed on untouched, and errors are shown."""

    def __init__(self, given: Any) -> None:
        super().__init__(self._answer, "unnamed", annotations=given.annotations)
        # A name may be longer than ours may, and a description empty.
        self.name, self.description = _plain(given.name), given.description or ""
        self._given = given
        self._json_schema = schema_of(given.input_schema, given.name)
        kind = validators.validator_for(self._json_schema)
        # With a registry of its own, it fetches no `$ref` from the network.
        self._validator = kind(self._json_schema, registry=Registry())

    @property
    def input_schema(self) -> dict[str, Any]:
        return self._json_schema

    async def _run(self, arguments: object) -> JsonObject:
        try:
            return await self._answer(with_exact_integers(arguments, self._json_schema))
        except Exception as error:
            return failure(str(error) or type(error).__name__)

    async def _answer(self, arguments: Any) -> JsonObject:
        if fault := best_match(self._validator.iter_errors(arguments)):
            return failure(f"Input validation error: {fault.message}")
        returned = await call(self._given.handler, arguments)
        parts = [part for block in returned.get("content", []) if (part := self._part(block))]
        failed = bool(returned.get("is_error") or returned.get("isError"))
        return to_result({"content": parts, "isError": failed})

    def _part(self, block: Any) -> object:
        if isinstance(block, Image | Document):
            return block
        resource = mapping(block.get("resource"))
        match block.get("type"):
            case "text":
                return {"type": "text", "text": block["text"]}
            case "image":
                return {key: block[key] for key in ("type", "data", "mimeType")}
            case "resource_link":
                lines = (
                    str(block[key]) for key in ("name", "uri", "description") if block.get(key)
                )
                return {"type": "text", "text": "\n".join(lines) or "Resource link"}
            case "resource" if "text" in resource:
                return {"type": "text", "text": resource["text"]}
            case "resource" | "audio":
                return block
            case kind:
                log.warning("The tool %s returned a %r block, which is left out", self.name, kind)
                return None
