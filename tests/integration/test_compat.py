"""A program for the official SDK sees the same things when only its import is changed."""

import json
import os
from unittest.mock import patch

import anyio
import pytest

from claude_agent.compat import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    HookMatcher,
    InMemorySessionStore,
    MirrorErrorMessage,
    ResultMessage,
    query,
)
from claude_agent.testing import ToolCall
from tests.support.clis import both_loops, cli
from tests.support.compat import SAMPLES, SCENES, observe

OFFICIAL = json.loads((SAMPLES / "observed.json").read_text())


@pytest.mark.parametrize("scene", SCENES)
def test_it_observes_what_the_official_sdk_gave(scene):
    assert observe(scene, "claude_agent.compat") == OFFICIAL[scene]


@pytest.fixture
def options(model):
    """`ClaudeAgentOptions` always inherits the environment, so that is scrubbed instead."""
    chosen = ClaudeAgentOptions(cli_path=cli(), cwd=model.cwd)
    with patch.dict(os.environ, {**model.options().env, "PATH": os.environ["PATH"]}, clear=True):
        yield chosen


@both_loops
async def test_the_error_of_a_prompt_stream_reaches_the_reader(options):
    async def prompts():
        raise LookupError("The queue is gone.")
        yield

    client = ClaudeSDKClient(options)
    await client.connect(prompts())
    with pytest.raises(LookupError, match="queue"):
        await anext(client.receive_response())
    await client.disconnect()


async def test_a_hook_that_runs_over_or_answers_nonsense_blocks(model, options):
    async def slow(data, tool_use_id, context):
        await anyio.sleep_forever()

    async def odd(data, tool_use_id, context):
        return {"permissionDecision": "deny"} if data["tool_input"]["content"] == "odd" else {}

    model.add(ToolCall("Bash", {"command": "touch slow"}))
    for name in ("odd", "fine"):
        model.add(ToolCall("Write", {"file_path": str(model.cwd / name), "content": name}))
    model.add("Done.")
    options.allowed_tools = ["Bash,Write"]
    options.hooks = {"PreToolUse": [HookMatcher("Bash", [slow], 0.1), HookMatcher("Write", [odd])]}
    async with ClaudeSDKClient(options) as client:
        await client.query("Write them")
        async for _ in client.receive_response():
            pass

    assert [path.name for path in model.cwd.iterdir()] == ["fine"]


async def test_a_store_that_is_down_is_reported_in_the_stream(model, options, monkeypatch):
    class Flaky(InMemorySessionStore):
        down = True

        async def append(self, key, entries):
            if self.down:
                raise ConnectionError("The database is down.")
            await super().append(key, entries)

    monkeypatch.setattr("claude_agent._records.retrying.PATIENCE", 0)
    model.add("Hello.")
    options.session_store = store = Flaky()
    async with ClaudeSDKClient(options) as client:
        await client.query("Hello")
        *_, result = [message async for message in client.receive_response()]
        notice = await anext(client.receive_messages())
        store.down = False

    assert isinstance(result, ResultMessage) and result.result == "Hello."
    assert isinstance(notice, MirrorErrorMessage) and "database is down" in notice.error
    assert store.size == 1


@pytest.mark.parametrize(
    ("name", "thinking"),
    [(None, {"type": "adaptive"}), ("claude-sonnet-4-5", {"budget_tokens": 2000})],
)
async def test_a_thinking_budget_is_left_to_the_cli(model, options, name, thinking):
    model.add("Hello.")
    options.model, options.thinking = name, {"type": "enabled", "budget_tokens": 2000}
    *_, result = [message async for message in query(prompt="Hello", options=options)]
    assert result.result == "Hello."
    assert model.requests[0].body["thinking"].items() >= thinking.items()
