"""What is particular to Gemini CLI."""

import json

import pytest

from claude_agent import (
    APIError,
    APIRetryMessage,
    CLIConnectionError,
    Client,
    RateLimitError,
    UnsupportedCapabilityError,
    query,
    tool,
)
from claude_agent.testing import HttpError, Stop, ToolCall

pytestmark = pytest.mark.anyio


@pytest.fixture
def backend():
    return "gemini"


@tool
def ping() -> str:
    """Answer."""
    return "pong"


async def test_a_project_is_trusted_only_when_asked(model, tmp_path):
    (model.cwd / "GEMINI.md").write_text("Answer in rhyme.")
    (model.cwd / ".gemini").mkdir()
    hook = {"hooks": [{"type": "command", "command": "touch ran"}]}
    settings = {"hooks": {"BeforeAgent": [hook]}, "tools": {"allowed": ["run_shell_command"]}}
    (model.cwd / ".gemini" / "settings.json").write_text(json.dumps(settings))
    (tmp_path / "far.txt").write_text("From afar.")
    options = model.options(add_dirs=[tmp_path], disallowed_tools=["Write"])
    mine = model.home / ".gemini" / "settings.json"
    before = mine.read_text()

    model.add(
        ToolCall("Bash", {"command": "touch unasked"}),
        ToolCall("Read", {"file_path": str(tmp_path / "far.txt")}),
        "Done.",
    )
    assert (await query("$help", options).result()).result == "Done."
    assert "rhyme" not in model.requests[-1] and "From afar." in model.requests[-1]
    assert "write_file" not in model.requests[0].tools and "replace" in model.requests[0].tools
    assert sorted(path.name for path in model.cwd.iterdir()) == [".gemini", "GEMINI.md"]

    with pytest.raises(UnsupportedCapabilityError, match=r"\.gemini.*setting_sources"):
        await query("Hi", options.replace(tools=[ping])).result()

    model.add(ToolCall("ping"), "Done.")
    await query("Hi", options.replace(tools=[ping], setting_sources=["user", "project"])).result()
    assert "rhyme" in model.requests[-1] and "pong" in model.requests[-1]
    assert model.requests[-1].tools == ["mcp_local_ping"]
    assert (model.cwd / "ran").exists() and mine.read_text() == before


async def test_failures_that_it_hides_are_errors(model):
    async with Client(model.options(max_retries=1)) as client:
        broken = ["Half a ", HttpError(503, mid_stream=True)]
        model.add(broken, "Whole.")
        turn = await client.query("Zero")
        retries = [message async for message in turn if isinstance(message, APIRetryMessage)]
        assert (await turn.result()).result == "Whole."
        assert [(retry.attempt, retry.max_retries) for retry in retries] == [(1, 1)]

        model.add(*[HttpError(429, "Slow down.")] * 2)
        with pytest.raises(RateLimitError, match="Slow down"):
            (await (await client.query("One")).result()).raise_for_status()
        assert len(model.requests) == 4

        model.default = Stop("refusal")
        with pytest.raises(APIError, match="SAFETY_BLOCKED") as failure:
            (await (await client.query("Two")).result()).raise_for_status()
        assert failure.value.kind == "refusal" and len(model.requests) == 6


async def test_tools_that_it_drops_are_an_error(model):
    model.default = "I have no tools."
    with pytest.raises(CLIConnectionError, match="did not connect"):
        await query(
            "Hi", model.options(tools=[ping], env={"GEMINI_RESTRICTED_MODE": "true"})
        ).result()
