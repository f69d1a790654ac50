"""Recording the real CLI, and replaying what was recorded."""

import re
from pathlib import Path

import pytest

from claude_agent import (
    Agent,
    APIError,
    CLIConnectionError,
    Client,
    CLINotFoundError,
    Options,
    query,
    sync,
    tool,
)
from claude_agent.testing import HttpError, Pause, Recorder, Replayer, ReplayError, Text, ToolCall
from tests.support.clis import both_loops
from tests.support.shop import Shop, script


@pytest.fixture
def path(tmp_path):
    return tmp_path / "recordings" / "session.jsonl"


async def test_a_replay_gives_the_same_messages(model, path, every_cli):
    model.add("One.", "Two.")

    async def program(transport, options):
        turns = [query(text, options, transport=transport) for text in ("First", "Second")]
        return [repr(message) for turn in turns async for message in turn]

    recorded = await program(Recorder(path), model.options(include_partial_messages=True))
    with Replayer(path) as transport:
        assert await program(transport, Options(include_partial_messages=True)) == recorded
    assert "Two." in recorded[-1]
    assert len(model.requests) == 2


@both_loops
async def test_tools_and_guards(model, path, tmp_path):
    model.add(*script(model.cwd))
    first, second = Shop(), Shop()
    assert await first.run(model.options(**first.fields()), Recorder(path)) == ["Paid.", "Bye."]
    for place in (model.cwd, model.home, f"{model.cwd.parent.name}-work"):
        assert str(place) not in path.read_text()

    with Replayer(path) as transport:
        await second.run(Options(cwd=tmp_path, **second.fields()), transport)
    assert second.seen == ["A12", str(tmp_path / "receipt.txt")]


async def test_secrets_are_removed_even_when_streamed_in_pieces(model, path):
    secrets = ["env-s3cret", "sk-ant-" + "x" * 30, "named-s3cret", "hdr-s3cret", "placeholder-key"]

    async def program(transport, token, stamp):
        @tool
        def whoami() -> str:
            """Tell the token."""
            return f"{token} at {stamp}"

        options = model.options(
            env={"SHOP_TOKEN": token}, tools=[whoami], include_partial_messages=True
        )
        async with Client(options, transport=transport) as client:
            server = {"type": "http", "url": f"{model.url}/mcp", "headers": {"X-Key": secrets[3]}}
            turn = await client.query("Use named-s3cret")
            said = "".join([text async for text in turn.text()])
            await client.set_mcp_servers({"remote": server})
            return said

    model.add(ToolCall("whoami"), Text("Got env-", "s3", "cret, ", f"{secrets[1]} {secrets[4]}."))
    recorder = Recorder(path, redact=["named-s3cret", re.compile(r"stamp-\d+")])
    assert "env-s3cret" in await program(recorder, secrets[0], "stamp-1")
    assert [secret for secret in [*secrets, "cret,", "stamp-1"] if secret in path.read_text()] == []

    with Replayer(path) as transport:
        assert await program(transport, "another-token", "stamp-2") == "Got ***, *** ***."


async def test_an_interrupt_is_awaited(model, path):
    model.add([Text("Start"), Pause()])
    options = model.options(include_partial_messages=True)

    async def program(transport, interrupt=True):
        async with query("Go", options, transport=transport) as turn:
            await anext(turn.text())
            if interrupt:
                await turn.interrupt()
            return (await turn.result()).termination_reason

    assert await program(Recorder(path)) == await program(Replayer(path)) == "interrupted"
    with pytest.raises(ReplayError, match="had yet to request interrupt"):
        await program(Replayer(path, timeout=0.05), interrupt=False)


async def test_a_failure_is_replayed_and_a_cli_that_never_started_replaces_nothing(model, path):
    model.default = HttpError(500, "Down.")
    options = model.options(max_retries=0)
    with pytest.raises(APIError, match="Down"):
        await query("Hi", options, transport=Recorder(path)).result()
    with pytest.raises(CLINotFoundError):
        await query("Hi", options.replace(cli_path="absent"), transport=Recorder(path)).result()
    with pytest.raises(CLIConnectionError, match="working directory"):
        await query("Hi", options.replace(cwd=path / "no"), transport=Recorder(path)).result()

    with pytest.raises(APIError, match="Down"):
        await query("Hi", transport=Replayer(path)).result()


async def test_one_recorder_serves_one_session_at_a_time(model, path):
    model.add("Fine.")
    async with Client(model.options(), transport=(recorder := Recorder(path))) as client:
        with pytest.raises(CLIConnectionError, match="in use"):
            await query("Meanwhile", model.options(), transport=recorder).result()
        assert (await (await client.query("Hi")).result()).result == "Fine."
    assert (await query("Hi", transport=Replayer(path)).result()).result == "Fine."


def test_typed_output_through_the_sync_api(model, path):
    def program(transport, options):
        turn = sync.query("Count", options, output_type=list[int], transport=transport)
        return turn.result().output

    model.add(*(ToolCall("StructuredOutput", {"value": value}) for value in (["x"], [1, 2])))
    assert program(Recorder(path), model.options()) == [1, 2]
    with Replayer(path) as transport:
        assert program(transport, Options()) == [1, 2]


def test_the_guides_own_test_passes(scripted_model):
    """Running its block only defines it."""
    guide = (Path(__file__).parents[2] / "docs" / "testing.md").read_text()
    [block] = (b for b in re.findall(r"```python\n(.*?)```", guide, re.S) if "def test_" in b)
    exec(block, names := {})
    names["test_nothing_is_written_without_permission"](scripted_model)
    assert len(scripted_model.requests) == 2


async def test_called_agent_is_not_run_in_a_replay(model, path):
    model.add(ToolCall("inner", {"task": "Look"}), "No holes.", "Ship it.")
    options = model.options(tools=[Agent("inner", options=model.options()).as_tool()])
    await query("Ship?", options, transport=Recorder(path)).result()
    with Replayer(path) as transport:
        events = [event async for event in query("Ship?", options, transport=transport).events()]
    assert [event.text for event in events if event.type == "tool_finished"] == ["No holes."]
    assert (events[-1].result, len(model.requests)) == ("Ship it.", 3)
