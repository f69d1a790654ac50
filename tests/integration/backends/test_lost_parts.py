"""On each backend, what a tool or server offers reaches the model, or a warning names it."""

import pytest
from mcp.server import MCPServer

from claude_agent import Document, create_sdk_mcp_server, tool
from claude_agent.testing import ToolCall
from tests.support.programs import REAL, UNGUARDED
from tests.support.surface import sent

every_backend = pytest.mark.parametrize("backend", list(REAL))


@pytest.mark.parametrize("backend", UNGUARDED)
async def test_tools_that_a_preset_would_confuse_are_named(model):
    servers = {
        name: create_sdk_mcp_server(name, tools=[tool(own, "A tool.")(lambda: 1)])
        for name, own in (("a", "b_c"), ("a_b", "c"))
    }
    with pytest.warns(UserWarning, match="b_c of the server a and c of the server a_b"):
        request = await sent(model, "Done.", tools=[], mcp_servers=servers)
    assert len(request.tools) == 1


@pytest.mark.parametrize("backend", ["claude", "pi"])
async def test_tools_with_one_full_name_are_named(model):
    listed_late = MCPServer("a__b")
    listed_late.tool("c")(lambda: 2)
    plain = create_sdk_mcp_server("a", tools=[tool("b__c", "First.")(lambda: 1)])
    with pytest.warns(UserWarning, match="b__c of the server a and c of the server a__b"):
        await sent(model, "Done.", tools=[], mcp_servers={"a": plain, "a__b": listed_late})


@every_backend
async def test_instructions_of_a_server_reach_the_model(model):
    shop = MCPServer("shop", instructions="Count twice.")
    shop.tool("stock")(lambda: 7)
    request = await sent(model, "Done.", mcp_servers={"shop": shop}, append_system_prompt="Be shy.")
    assert "Count twice." in request and "Be shy." in request


@every_backend
async def test_result_is_whole_up_to_the_limit_of_its_tool(model, caplog):
    @tool(annotations={"maxResultSizeChars": 150_000})
    def big(length: int) -> str:
        return "END".rjust(length, "x")

    calls = (ToolCall("big", {"length": length}) for length in (150_000, 150_001))
    await sent(model, *calls, "Done.", tools=[big])
    whole, cut = (r.tool_results[0].text for r in model.requests if r.tool_results)
    assert "END".rjust(150_000, "x") in whole
    assert "x" * 1000 in cut and "xEND" not in cut
    assert caplog.text.count("The tool big returned") == 1


@every_backend
async def test_audio_in_a_result_is_named(model):
    @tool
    def record() -> dict:
        return {"content": [{"type": "audio", "data": "Y2FuYXJ5", "mimeType": "audio/wav"}]}

    with pytest.warns(UserWarning, match="record returned audio"):
        await sent(model, ToolCall("record"), "Done.", tools=[record])


@pytest.mark.parametrize("backend", ["pi", "codex", *UNGUARDED])
async def test_pdf_that_cannot_be_passed_on_is_named(model):
    @tool
    def report() -> Document:
        return Document(b"%PDF-1.4\n%%EOF")

    with pytest.warns(UserWarning, match="report returned a PDF"):
        await sent(model, ToolCall("report"), "Done.", tools=[report])
