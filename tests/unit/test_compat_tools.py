"""The tools of `claude_agent.compat`, where they go beyond the official SDK's."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypedDict

import anyio
import pytest
from mcp import ClientSession
from mcp.shared.memory import create_client_server_memory_streams
from pydantic import BaseModel, Field

from claude_agent import compat, tool
from tests.official.running import observe, recorded


async def echo(arguments):
    return {"content": [{"type": "text", "text": repr(arguments)}]}


def server_of(*tools):
    return compat.create_sdk_mcp_server("s", tools=list(tools))["instance"]


def test_a_client_of_mcp_sees_what_it_saw_of_the_official_sdk():
    assert observe("schemas") == recorded("schemas")


class Size(BaseModel):
    width: int


@dataclass
class Box:
    size: Size


class Tree(TypedDict):
    branches: "list[Tree]"


@pytest.mark.parametrize(
    ("schema", "right", "wrong"),
    [
        ({"n": Literal[1, 2]}, {"n": 1}, {"n": 3}),
        ({"n": Annotated[int, "Count", Field(ge=1)]}, {"n": 1}, {"n": 0}),
        ({"box": Box}, {"box": {"size": {"width": 1}}}, {"box": {"size": {}}}),
        (Size, {"width": 1}, {"width": "a"}),
        (Tree, {"branches": [{"branches": []}]}, {"branches": [{}]}),
        ({"type": "object", "minProperties": 1}, {"a": 1}, {}),
        ({"n": int}, {"n": 5}, {"n": 1400000000000000000}),
    ],
)
async def test_a_type_that_the_official_sdk_cannot_describe_is_checked(schema, right, wrong):
    server = server_of(compat.tool("t", "", schema)(echo))
    assert (await server._run_tool("t", right))["content"][0]["text"] == repr(right)
    assert (await server._run_tool("t", wrong))["isError"]


def test_what_has_no_effect_is_named():
    with pytest.warns(UserWarning, match="JSON Schema in place of a type"):
        server_of(compat.tool("t", "", {"n": {"type": "integer"}})(echo))
    with pytest.warns(UserWarning, match="one name"):
        server = server_of(*(compat.tool("t", text, {})(echo) for text in ("first", "second")))
    assert [each.description for each in server.tools] == ["second"]


async def test_a_client_of_mcp_sees_a_tools_name_as_it_was_given():
    server = server_of(compat.tool("maps.find", "", {})(echo))
    async with (
        create_client_server_memory_streams() as (near, far),
        anyio.create_task_group() as tasks,
    ):
        tasks.start_soon(server.run, *far, server.create_initialization_options())
        async with ClientSession(*near) as session:
            await session.initialize()
            assert [each.name for each in (await session.list_tools()).tools] == ["maps.find"]
            assert (await session.call_tool("maps.find", {})).content[0].text == "{}"
        tasks.cancel_scope.cancel()


async def test_our_own_tools_can_be_served_too():
    server = server_of(tool("ping")(lambda: "pong"))
    assert (await server._run_tool("ping", {}))["content"][0]["text"] == "pong"
    assert (await server._run_tool("other", {}))["isError"]
