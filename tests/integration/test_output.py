"""Typed output, on the real CLI."""

import datetime
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, field_validator

from claude_agent import (
    Client,
    JsonSchemaValidationError,
    OptionsValidationError,
    UnsupportedCapabilityError,
    query,
    tool,
)
from claude_agent.testing import ToolCall
from tests.support.clis import at_least
from tests.support.surface import run, say


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]
    tag: str = Field(pattern=r"^(?P<town>[A-Z]+)\-\d+$")


Pet = Annotated[Cat | Dog, Field(discriminator="kind")]


class Home(BaseModel):
    pets: list[Pet]
    place: tuple[float, str]
    since: datetime.date
    annexes: list["Home"] = []


class Even(BaseModel):
    n: int

    @field_validator("n")
    @classmethod
    def is_even(cls, n):
        if n % 2:
            raise ValueError("must be even")
        return n


def answer(**fields):
    return ToolCall("StructuredOutput", fields)


def schema_sent(model):
    tools = model.requests[0].body["tools"]
    return next(tool["input_schema"] for tool in tools if tool["name"] == "StructuredOutput")


async def test_nested_tagged_and_recursive_model(model, every_cli):
    annex = {"pets": [{"kind": "dog", "tag": "HULL-7"}], "place": [2, "b"], "since": "2026-01-02"}
    home = annex | {"pets": [{"kind": "cat", "lives": 9}], "annexes": [annex]}
    model.add(answer(**home))
    model.default = "OK"
    turn = query("Describe it", model.options(), output_type=Home)
    if not at_least(every_cli, "2.0.65"):
        with pytest.raises(UnsupportedCapabilityError, match="output_format"):
            await turn.result()
        return
    result = await turn.result()
    assert result.output == Home(**home)
    assert result.output.annexes[0].pets == [Dog(kind="dog", tag="HULL-7")]
    assert result.structured_output == home


@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [
        (Pet, {"kind": "cat", "lives": 3}, Cat(kind="cat", lives=3)),
        (tuple[int, str], [1, "a"], (1, "a")),
        (list[Even], [{"n": 2}], [Even(n=2)]),
        (str, "plain", "plain"),
    ],
    ids=["union", "tuple", "list", "string"],
)
async def test_root_that_is_no_object(model, kind, given, expected):
    model.add(answer(value=given))
    result = await query("Go", model.options(), output_type=kind).result()
    assert (result.output, result.structured_output) == (expected, given)
    assert schema_sent(model)["required"] == ["value"]


async def test_faults_go_back_to_the_model_and_no_work_is_repeated(model):
    charges = []

    @tool
    def charge() -> None:
        charges.append(1)

    model.add(ToolCall("charge"), answer(n="many"), answer(n=3), answer(n=4))
    result = await query("Go", model.options(tools=[charge]), output_type=Even).result()

    assert (result.output, charges) == (Even(n=4), [1])
    assert "n: must be even" in model.requests[-1].tool_results[0].text


@pytest.mark.since("2.0.65")
async def test_retries_are_bounded_and_the_client_goes_on(model, every_cli):
    async with Client(model.options(output_retries=1), output_type=Even) as client:
        for wrong, fault in ((3, "must be even"), ("many", "valid integer")):
            model.requests.clear()
            model.default = answer(n=wrong)
            with pytest.raises(JsonSchemaValidationError, match=fault) as error:
                await say(client)
            assert len(model.requests) == 2
            assert str(wrong) in error.value.raw_text

        model.requests.clear()
        model.default = "I would rather chat."
        with pytest.raises(JsonSchemaValidationError, match="never called") as error:
            await say(client)
        assert error.value.raw_text == "I would rather chat."
        assert len(model.requests) <= 2

        model.add(answer(n=2))
        assert (await say(client)).output == Even(n=2)


async def test_output_format_bare_and_wrapped(model):
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "properties": {"n": {"$ref": "#/$defs/odd"}},
        "patternProperties": {"^x-": {"type": "string"}},
        "additionalProperties": False,
        "$defs": {"odd": {"type": "integer", "not": {"multipleOf": 2}}},
    }
    good = {"n": 3, "x-note": "fine"}
    for given in (schema, {"type": "json_schema", "schema": schema}):
        result = (await run(model, answer(n=2), answer(**good), output_format=given))[-1]
        assert result.output == good
    assert "multipleOf" in schema_sent(model)["$defs"]["odd"]["description"]


async def test_schema_that_the_cli_drops_is_refused_by_name(model):
    schema = {
        "type": "object",
        "properties": {"a": {"$ref": "#name"}},
        "$defs": {"name": {"$anchor": "name", "type": "string"}},
    }
    with pytest.raises(OptionsValidationError, match="output_format: the CLI does not offer"):
        await run(model, output_format=schema)
