"""Which parameter of a tool is its `ToolContext`, however the annotations are written."""

from __future__ import annotations

import functools
from typing import Annotated

import pytest

import claude_agent
from claude_agent import ToolContext, tool
from claude_agent import ToolContext as Renamed
from claude_agent._tools.context import current_call


def local_types():
    class User: ...

    def plain(a: int, ctx: ToolContext[User]):
        return f"{a} {ctx}"

    def dotted(a: int, ctx: claude_agent.ToolContext[User] | None = None):
        return f"{a} {ctx}"

    def renamed(a: int, ctx: Annotated[Renamed, "who asks"]):
        return f"{a} {ctx}"

    return [plain, dotted, renamed, functools.partial(plain)]


async def run(made, arguments):
    token = current_call.set(lambda: "context")
    try:
        return (await made._run(arguments))["content"][0]["text"]
    finally:
        current_call.reset(token)


@pytest.mark.parametrize("function", local_types())
async def test_the_type_of_the_value_need_not_be_resolvable(function):
    made = tool("t", "d")(function)
    assert list(made.input_schema["properties"]) == ["a"]
    assert await run(made, {"a": 1}) == "1 context"


async def test_with_a_schema_other_annotations_need_not_be_types():
    def noted(args):
        return str(args["a"])

    def both(args, ctx: ToolContext, **rest):
        return f"{args['a']} {ctx}"

    def alone(ctx: ToolContext):
        return ctx

    noted.__annotations__["args"] = both.__annotations__["args"] = "the arguments dict"
    made = [tool("t", "d", {"a": int})(function) for function in (noted, both, alone)]
    assert [await run(one, {"a": 1}) for one in made] == ["1", "1 context", "context"]
