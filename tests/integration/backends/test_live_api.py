"""Nothing is sent that the API rejects, and its failures are of the same kind on each backend."""

import json

import pytest
from mcp import MCPError
from mcp.server import MCPServer

from claude_agent import (
    APIError,
    Client,
    ControlError,
    CredentialPool,
    Image,
    OptionsValidationError,
    ToolError,
    create_sdk_mcp_server,
    query,
    tool,
)
from claude_agent.hooks import PostToolUseOutput, StopOutput
from claude_agent.testing import HttpError, Stop, ToolCall
from tests.support.faults import answer, png
from tests.support.surface import on, save, sent

on_both = pytest.mark.parametrize("backend", ["claude", "pi"])
APIS = ["anthropic", "openai-chat", "openai-responses"]
NO_REASON = "gave no reason"


def texts(*words):
    return [{"type": "text", "text": word} for word in words]


def named(name):
    return tool(name, "Does nothing.")(lambda: "Done.")


def assert_no_blank_block(request):
    """The strict model checks for empty blocks only, and the API also rejects white space."""
    for message in request.body["messages"]:
        for block in message["content"]:
            if isinstance(block, dict) and isinstance(block.get("content"), list):
                assert all(part.get("text", "image").strip() for part in block["content"]), block


async def test_blank_text_in_a_result_on_pi(model):
    await check_blank_results(model)


@pytest.mark.parametrize("backend", ["claude"])
async def test_blank_text_in_a_result_on_claude_code(model, every_cli):
    await check_blank_results(model)


async def check_blank_results(model):
    # What the tool returns or raises, and what the model must still read.
    cases = [
        ("", "no output"),
        (" \n", "no output"),
        ({"content": texts("", "")}, "no output"),
        ({"content": texts("", "kept", "\n")}, "kept"),
        (["", Image(png(2)), " "], ""),
        ({"content": texts(""), "structuredContent": {"kept": 1}}, "kept"),
        ({"content": [], "isError": True}, NO_REASON),
        ({"content": texts(""), "isError": True, "structuredContent": {"kept": 1}}, "kept"),
        (ToolError(""), NO_REASON),
        (ToolError(" "), NO_REASON),
    ]

    @tool
    def give(index: int):
        if isinstance(value := cases[index][0], Exception):
            raise value
        return value

    model.add([ToolCall("give", {"index": index}) for index in range(len(cases))], "Done.", "Yes.")
    servers = {"s": create_sdk_mcp_server("s", tools=[give])}
    async with Client(model.options(mcp_servers=servers, allowed_tools=["mcp__s"])) as client:
        assert await answer(client, "Go") == "Done."
        assert await answer(client, "Still there?") == "Yes."

    assert_no_blank_block(model.requests[-1])
    for (_, kept), result in zip(cases, model.requests[1].tool_results, strict=True):
        assert kept in result.text
    assert '"type": "image"' in json.dumps(model.requests[1].body)


@on_both
async def test_blank_text_from_a_server_of_the_mcp_package(model):
    server = MCPServer("s")

    @server.tool()
    def lines() -> list[str]:
        return ["first", "", "last"]

    @server.tool(structured_output=False)
    def plain():
        return ["", "kept"]

    @server.tool()
    def fail() -> str:
        raise MCPError(-32603, "")

    calls = [ToolCall(name) for name in ("lines", "plain", "fail")]
    options = {"tools": [], "mcp_servers": {"s": server}, "allowed_tools": ["mcp__s"]}
    request = await sent(model, calls, "Done.", **options)

    assert_no_blank_block(request)
    whole, kept, failed = (result.text for result in request.tool_results)
    assert '["first","","last"]' in whole and "kept" in kept and NO_REASON in failed


@on_both
async def test_blank_text_from_a_hook(model):
    @tool
    def show(index: int):
        return ["secret", Image(png(2))]

    def redact(call):
        image = call.tool_response[1]
        outputs = [[*texts(""), image], texts("", "kept"), texts("", " "), ""]
        output = outputs[call.tool_input["index"]]
        return PostToolUseOutput(updated_tool_output=output, additional_context="")

    calls = [ToolCall("show", {"index": index}) for index in range(4)]
    request = await sent(model, calls, "Done.", tools=[show], hooks=on("PostToolUse", redact))

    assert_no_blank_block(request)
    assert "kept" in request and "secret" not in request


@pytest.mark.parametrize("api", APIS)
async def test_refusal_is_named_and_not_asked_again(model, api):
    model.default = ["I can", Stop("refusal")]
    options = model.options(
        provider=model.provider(api),
        credentials=CredentialPool(["first-key", "second-key"]),
        hooks=on("Stop", lambda stop: StopOutput(decision="block", reason="Go on.")),
    )
    async with Client(options) as client:
        with pytest.raises(APIError, match="Ask for something else") as caught:
            await answer(client, "Go")
        assert (caught.value.kind, caught.value.result.stop_reason) == ("refusal", "refusal")
        assert len(model.requests) == 1

        model.default = "Gladly."
        model.add(HttpError(400))
        with pytest.raises(APIError) as caught:
            await answer(client, "Something else")
        assert caught.value.kind == "invalid_request"


@on_both
async def test_kind_of_an_error_goes_by_its_words(model):
    cases = [
        (400, "You have reached your specified API usage limits.", "billing"),
        (400, "You have reached your specified workspace API usage limits.", "billing"),
        (400, "Billing hard limit has been reached", "billing"),
        (400, "input length and `max_tokens` exceed context limit: 9 + 9 > 10", "context_overflow"),
        (400, "the request exceeds the available context size", "context_overflow"),
        (413, "Request exceeds the maximum allowed number of bytes.", "context_overflow"),
        (400, "Output blocked by content filtering policy", "refusal"),
        (429, "This request would exceed your rate limit of input tokens.", "rate_limit"),
    ]
    for status, words, kind in cases:
        model.default = HttpError(status, words)
        with pytest.raises(APIError) as caught:
            await query("Go", model.options(max_retries=0)).result()
        assert caught.value.kind == kind, words


@pytest.mark.parametrize("api", APIS[1:])
async def test_tool_name_that_is_too_long_for_openai(model, api):
    fits, too_long = ("a" * (length - len("mcp__local__")) for length in (64, 65))
    options = {"provider": model.provider(api), "tools": [named(fits), named(too_long)]}
    with pytest.raises(OptionsValidationError, match=f"tools: the tool {too_long} .* 64"):
        await query("Go", model.options(**options)).result()
    assert not model.requests

    request = await sent(model, "Done.", disallowed_tools=[too_long], **options)
    assert list(request.tools) == [f"mcp__local__{fits}"]


async def test_tool_name_that_is_too_long_for_anthropic(model):
    name, server = "a" * 64, "s" * 60
    assert name in await sent(model, "Done.", tools=[named(name)])

    servers = {server: create_sdk_mcp_server("s", tools=[named(name)])}
    with pytest.raises(OptionsValidationError, match=f"mcp_servers.{server}: the tool {name}"):
        await query("Go", model.options(mcp_servers=servers)).result()


async def test_no_change_to_a_model_that_rejects_a_tool_name(model, tmp_path):
    providers = {
        name: {"api": api, "baseUrl": url, "apiKey": "placeholder", "models": [{"id": "m"}]}
        for name, api, url in [
            ("wide", "anthropic-messages", model.url),
            ("narrow", "openai-completions", f"{model.url}/v1"),
        ]
    }
    save(tmp_path / "models.json", json.dumps({"providers": providers}))
    env = {"PI_CODING_AGENT_DIR": str(tmp_path)}
    options = model.options(env=env, tools=[named("a" * 60)]).replace(provider=None, model="wide/m")
    model.add("Done.")
    async with Client(options) as client:
        with pytest.raises(ControlError, match="a" * 60):
            await client.set_model("narrow/m")
        assert await answer(client, "Go") == "Done."
