"""`@tool`, and the server that offers plain tools."""

import dataclasses
import datetime
import functools
import json
import threading
from contextlib import asynccontextmanager
from typing import Annotated, Literal

import anyio
import pytest
from mcp import ClientSession, types
from mcp.server import Server
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from claude_agent import Image, OptionsValidationError, ToolError, create_sdk_mcp_server, tool
from claude_agent._tools.bridge import _low_level
from claude_agent._tools.mcp_versions import session_message
from tests.support.mcp import MCPServer, on_the_wire, text_part
from tests.support.surface import PNG


class Order(BaseModel):
    id: str
    due: datetime.date


@dataclasses.dataclass
class Point:
    x: float


class Pair(TypedDict):
    a: int
    b: int


@tool
def find(
    order: Order,
    json: Annotated[int, Field(description="How many", gt=0)] = 1,
    *,
    sort: Literal["up", "down"] = "up",
) -> str:
    """Find an order."""
    return f"{order.due:%A} {json} {sort}"


async def said(made, **arguments):
    """The text of a tool's result, with a mark if it is an error."""
    result = await made._run(arguments)
    return ("! " if result.get("isError") else "") + result["content"][0]["text"]


def test_schema_comes_from_the_signature():
    assert (find.name, find.description) == ("find", "Find an order.")
    schema = find.input_schema
    assert (list(schema["properties"]), schema["required"]) == (
        ["order", "json", "sort"],
        ["order"],
    )
    assert schema["properties"]["json"]["description"] == "How many"
    assert schema["properties"]["json"]["default"] == 1
    assert schema["properties"]["sort"]["enum"] == ["up", "down"]


async def test_arguments_are_validated_and_converted():
    order = {"id": "A", "due": "2026-01-02"}
    assert await said(find, order=order) == find(Order(**order)) == "Friday 1 up"
    fault = await said(find, order={"id": "A"}, json=0, extra=1)
    assert fault.startswith("! Invalid arguments for find")
    assert all(f"- {path}:" in fault for path in ("order.due", "json", "extra"))


@pytest.mark.parametrize(
    "schema",
    [
        {"a": int, "b": int},
        Pair,
        {"properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}, "required": ["b"]},
    ],
    ids=["types", "typed-dict", "json-schema"],
)
async def test_tool_with_a_schema_takes_one_dict(schema):
    add = tool("add", "Add", schema)(lambda args: args["a"] + args["b"])
    assert await said(add, a=1, b=2) == "3"
    assert (await said(add, a="one", b=2)).startswith("! Invalid arguments for add:\n  - a:")


async def test_methods_and_partials():
    class Till:
        def __init__(self, total):
            self.total = total

        @tool
        async def add(self, pence: int) -> int:
            self.total += pence
            return self.total

    def scale(factor: int, n: int) -> int:
        return factor * n

    assert list(Till(0).add.input_schema["properties"]) == ["pence"]
    assert [await said(Till(start).add, pence=5) for start in (0, 10)] == ["5", "15"]
    assert await said(tool("double")(functools.partial(scale, 2)), n=4) == "8"


async def test_sync_tool_runs_off_the_loop():
    where = tool("where")(lambda: threading.get_ident())
    assert int(await said(where)) != threading.get_ident()


@pytest.mark.parametrize(
    ("returned", "text"),
    [
        ("plain", "plain"),
        ("torn \ud800", "torn \ufffd"),
        ({"caf\udce9": ["\udc80"]}, '{"caf\ufffd":["\ufffd"]}'),
        (None, "null"),
        ({"content": "mere data"}, '{"content":"mere data"}'),
        ([Point(float("nan"))], '[{"x":null}]'),
        (Order(id="é", due="2026-01-02"), '{"id":"é","due":"2026-01-02"}'),
        ({"content": [{"type": "text", "text": "no"}], "is_error": True}, "! no"),
        (text_part("typed"), "typed"),
        (
            types.CallToolResult(content=[text_part("no")], isError=True),
            "! no",
        ),
        (object(), "! The tool give failed with PydanticSerializationError."),
    ],
    ids=range(11),
)
async def test_results(returned, text):
    assert await said(tool("give")(lambda: returned)) == text


async def test_image_result():
    [part] = (await tool("draw")(lambda: Image(PNG))._run({}))["content"]
    assert (part["type"], part["mimeType"]) == ("image", "image/png")


async def test_only_a_tool_error_shows_its_text(caplog):
    @tool
    def fail(politely: bool):
        raise ToolError("No such order.") if politely else KeyError("password=hunter2")

    assert await said(fail, politely=True) == "! No such order."
    assert await said(fail, politely=False) == "! The tool fail failed with KeyError."
    assert "hunter2" in caplog.text


def spread(*words): ...
def opaque(lock: threading.Thread): ...
def unresolved(x: "Nowhere"): ...  # noqa: F821


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: tool(lambda: 1), "'<lambda>' must be 1 to 64"),
        (lambda: tool("t")(lambda: (yield)), "cannot yield"),
        (lambda: tool(spread).input_schema, "cannot pass 'words' by name"),
        (lambda: tool(opaque).input_schema, "pydantic cannot describe"),
        (lambda: tool(unresolved).input_schema, "Nowhere"),
        (lambda: tool("t", "", {"a": {"type": "string"}})(print).input_schema, "'object'"),
        (
            lambda: tool("t", "", {"properties": 3, "type": "object"})(print).input_schema,
            "not a JSON",
        ),
        (lambda: create_sdk_mcp_server("s", tools=[spread]), "decorated with @tool"),
        (lambda: create_sdk_mcp_server("s", [find]), r"tools=\[...\]"),
        (lambda: create_sdk_mcp_server("s", tools=[find, tool("find")(print)]), "two tools"),
    ],
)
def test_bad_tool_is_refused(make, cause):
    with pytest.raises(OptionsValidationError, match=cause):
        make()


@asynccontextmanager
async def mcp_client(server):
    to_server, inbox = anyio.create_memory_object_stream(10)
    outbox, from_server = anyio.create_memory_object_stream(10)

    async def serve():
        async for sent in inbox:
            request = json.loads(sent.message.model_dump_json(by_alias=True, exclude_unset=True))
            if reply := await server._handle(request):
                await outbox.send(session_message(reply))

    with to_server, inbox, outbox, from_server:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(serve)
            async with ClientSession(from_server, to_server) as client:
                yield client
            tasks.cancel_scope.cancel()


async def test_client_of_the_mcp_package_can_use_plain_tools():
    hinted = tool("peek", annotations={"readOnlyHint": True})(lambda: Image(PNG))
    async with mcp_client(create_sdk_mcp_server("shop", tools=[find, hinted])) as client:
        assert on_the_wire(await client.initialize())["serverInfo"]["name"] == "shop"
        listed = on_the_wire(await client.list_tools())["tools"]
        found = await client.call_tool("find", {"order": {"id": "A", "due": "2026-01-02"}})
        wrong = await client.call_tool("find", {})
        drawn = await client.call_tool("peek")

    assert (listed[0]["inputSchema"], listed[1]["annotations"]["readOnlyHint"]) == (
        find.input_schema,
        True,
    )
    failed = [on_the_wire(result)["isError"] for result in (found, wrong)]
    assert (found.content[0].text, *failed) == ("Friday 1 up", False, True)
    assert isinstance(drawn.content[0], types.ImageContent)


def test_server_within_an_mcp_server_is_still_reachable():
    """If a release of `mcp` closes this way in, the bridge needs another."""
    fresh, served = MCPServer("fresh"), MCPServer("served")
    assert isinstance(_low_level(fresh), Server)
    assert _low_level(fresh).name == "fresh"
    served.streamable_http_app()
    manager = served.session_manager
    assert _low_level(served).name == "served"
    assert served.session_manager is manager
