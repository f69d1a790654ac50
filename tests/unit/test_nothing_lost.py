"""Numbers, results, schemas and configs that would otherwise be changed without a word."""

from dataclasses import dataclass
from decimal import Decimal
from functools import partial, wraps
from typing import Any

import pytest
from pydantic import BaseModel, ConfigDict, StrictInt

from claude_agent import Document, Image, Options, OptionsValidationError, tool
from claude_agent._base.shapes import MismatchError, shape_of_schema, shape_of_type, slips_in
from claude_agent._tools.results import to_result, warn_of_attachments, with_content_shown
from tests.support.surface import PNG

LARGE = 1400000000000000123
STARS = {"type": "object", "properties": {"stars": {"type": "integer"}}}


class Node(BaseModel):
    id: StrictInt | None = None
    weight: float = 0
    children: list["Node"] = []


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.parametrize(
    ("kind", "given"),
    [
        (int, 2**53),
        (int, -LARGE),
        (int, 1e21),
        (Decimal, LARGE),
        (dict[str, Any], {"id": LARGE}),
        (tuple[float, int], [0, LARGE]),
        (Node, {"children": [{"id": LARGE}]}),
    ],
)
def test_number_that_may_be_rounded_is_refused(kind, given):
    with pytest.raises(MismatchError, match="as a string"):
        shape_of_type(kind, "").validate(given)


@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [
        (int, 2**53 - 1, 2**53 - 1),
        (Any, 6.02e23, 6.02e23),
        (str, str(LARGE), str(LARGE)),
        (tuple[float, StrictInt], [10**18, str(LARGE)], (1e18, LARGE)),
        (Node, {"id": str(LARGE), "weight": 10**18}, Node(id=LARGE, weight=1e18)),
    ],
)
def test_floats_and_strings_of_digits_pass(kind, given, expected):
    assert shape_of_type(kind, "").validate(given) == expected


def test_json_schema_takes_a_large_integer_only_as_a_string():
    shape = shape_of_schema(STARS, "")
    assert shape.validate({"stars": str(LARGE)}) == {"stars": LARGE}
    with pytest.raises(MismatchError, match="stars: an integer this large"):
        shape.validate({"stars": LARGE})


@pytest.mark.parametrize(
    ("texts", "data"),
    [
        ([], {"a": 1}),
        (['{\n "a": 1}'], {"a": 1}),
        (["pears"], {"result": "pears"}),
        (["1", "2"], {"result": [1, 2]}),
    ],
)
def test_result_whose_text_only_repeats_its_data_is_left_alone(texts, data):
    result = {"content": list(map(text, texts)), "structuredContent": data}
    assert with_content_shown(result) == result


def test_data_goes_beside_other_text():
    result = to_result({"content": [text("Page")], "structuredContent": {"a": 1}})
    assert result == {"content": [text("Page"), text('{"a":1}')]}


def test_attachments_are_found_wherever_they_are():
    class Report(BaseModel):
        model_config = ConfigDict(arbitrary_types_allowed=True)
        charts: list[Image]

    said, label, image = to_result(Report(charts=[Image(PNG)]))["content"]
    assert (said, label) == (text('{"charts":["[attachment 1]"]}'), text("[attachment 1]"))
    assert image["type"] == "image"
    assert to_result({"content": [Image(PNG)], "is_error": True})["content"] == [image]
    assert to_result(Document(b"Body", title="Title"))["content"] == [text("Title\n\nBody")]


@pytest.mark.parametrize("kind", [Image, Document])
def test_attachment_by_url_is_a_link_and_says_so(kind):
    [part] = to_result(kind("https://example.com/a"))["content"]
    with pytest.warns(UserWarning, match="tool chart .* only the link"):
        warn_of_attachments([part], "chart")
    assert part["uri"] == "https://example.com/a"


async def test_result_over_its_limit_is_logged(caplog):
    await tool("rows")(lambda: "x" * 100_001)._run({})
    assert "rows returned 100001 characters" in caplog.text


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        ({"name": "rating", "description": "A rating", "schema": STARS}, "under 'schema'"),
        ({"title": "Dune", "stars": 5}, "'stars' is no keyword"),
        ({"type": "json_schema", "schema": {"Type": "object"}}, "'Type' is no keyword"),
    ],
)
def test_schema_that_checks_nothing_is_refused(schema, said):
    with pytest.raises(OptionsValidationError, match=said):
        Options(output_format=schema)


def test_keys_that_check_nothing_are_named():
    assert slips_in(STARS | {"nullable": True, "example": {"type": "a"}, "x-note": 1}) == []
    assert slips_in({"type": "object", "example": {"type": "a"}}) == []
    assert "under 'properties'" in slips_in({"type": "object", "stars": {"type": "integer"}})[0]
    with pytest.warns(UserWarning, match="tool t, 'min_length' .* did you mean 'minLength'"):
        tool("t", "", {"properties": {"a": {"min_length": 1}}})(print)._listing()


def test_foreign_keys_of_a_server():
    with pytest.warns(UserWarning, match=r"mcp_servers\.a\.cwd has no effect"):
        Options(mcp_servers={"a": {"command": "x", "cwd": "/srv"}})
    for key in ("disabledTools", "deny", "Env"):
        with pytest.raises(OptionsValidationError, match=key):
            Options(mcp_servers={"a": {"command": "x", key: ["b"]}})
    with pytest.raises(OptionsValidationError, match="name"):
        Options(mcp_servers={"a.b": {"command": "x", "tools": {"deny": ["c"]}}})


def grow(node: "Node", by: "int" = 1): ...


@dataclass
class Growth:
    node: "Node"


@pytest.mark.parametrize(
    "function", [grow, partial(grow, by=2), wraps(grow)(lambda **given: None), Growth]
)
def test_postponed_annotations_of_any_callable_are_resolved(function):
    assert "weight" in str(tool("grow")(function).input_schema)
