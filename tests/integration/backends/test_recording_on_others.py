"""Recording and replay on the CLIs besides Claude Code. No replay here could find a CLI."""

import json
import re
import uuid

import pytest

from claude_agent import Client, Options, PermissionResultDeny, Provider, Skill, query, tool
from claude_agent.stores import History, InMemorySessionStore
from claude_agent.testing import Pause, Recorder, Replayer, ReplayError, Text, ToolCall
from tests.support import audit, shop
from tests.support.pi import configure

on_both = pytest.mark.parametrize("backend", ["pi", "codex"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "session.jsonl"


@pytest.fixture
def elsewhere(backend, tmp_path):
    """Options for another machine, whose folder has a name that JSON must quote."""
    (cwd := tmp_path / 'the "other" one').mkdir()
    return Options(backend=backend, cli_path=tmp_path / "absent", cwd=cwd)


@on_both
async def test_tools_and_guards_run_again_and_a_change_is_named(model, path, elsewhere):
    model.add(*shop.script(model.cwd))
    first = shop.Shop()
    assert await first.run(model.options(**first.fields()), Recorder(path)) == ["Paid.", "Bye."]
    assert model.cwd.parent.name not in path.read_text()

    async def replay(**changes):
        vars(again := shop.Shop()).update(changes)
        with Replayer(path) as transport:
            said = await again.run(elsewhere.replace(**again.fields()), transport)
        return said, again.seen

    assert await replay() == (["Paid.", "Bye."], ["A12", str(elsewhere.cwd / "receipt.txt")])
    for changes, said in [
        ({"status": "void"}, r'result of the tool lookup differs.*"paid".*now: "void"'),
        ({"decision": PermissionResultDeny()}, "differs"),
        (
            {"verdict": {"decision": "block", "reason": "No"}},
            "(PreToolUse hook|guards about \\w+) differs",
        ),
        ({"prompts": ["Is B7 paid?"]}, r'prompt differs.*now: "Is B7 paid\?"'),
        ({"prompts": ["Is A12 paid?"]}, "send a prompt"),
        ({"prompts": ["Is A12 paid?", "Thanks", "More"]}, "send a prompt"),
    ]:
        with pytest.raises(ReplayError, match=re.compile(said, re.S)):
            await replay(**changes)
    assert len(model.requests) == 4


@on_both
async def test_hooks_a_budget_and_typed_output(model, path):
    model.add(*audit.script())
    first, second = audit.Audit(), audit.Audit()
    assert await first.run(model.options(**first.fields()), Recorder(path)) == 12
    with Replayer(path) as transport:
        assert await second.run(model.options(**second.fields()), transport) == 12
    assert (second.seen, len(model.requests)) == (["a1"], 4)
    assert second.budget.spent_usd == first.budget.spent_usd > 0


@on_both
async def test_interrupt_and_change_of_model(model, path):
    model.add([Text("Start"), Pause()], "Again.")

    async def program(transport, other="claude-haiku-4-5"):
        options = model.options(include_partial_messages=True)
        async with Client(options, transport=transport) as client:
            turn = await client.query("Go")
            await anext(turn.text())
            await turn.interrupt()
            ending = (await turn.result()).termination_reason
            await client.set_model(other)
            events = [event async for event in (await client.query("More")).events()]
        return ending, [event.type for event in events], events[-1].result

    recorded = await program(Recorder(path))
    assert (recorded[0], recorded[-1]) == ("interrupted", "Again.")
    with Replayer(path) as transport:
        assert await program(transport) == recorded
    with pytest.raises(ReplayError, match='now: "another"'), Replayer(path) as transport:
        await program(transport, "another")


@on_both
async def test_no_secret_is_recorded(model, path):
    key, header, token = "key-s3cret-1", "hdr-s3cret-2", 'tok"s3cret-3'

    @tool
    def whoami() -> str:
        """Tell the secrets."""
        return f"{key} {header} {token}"

    usual = model.options().provider
    provider = Provider(**dict(usual) | {"api_key": key, "headers": {"X-Team": header}})
    (model.cwd / ".env").write_text(f"KEY={key}")
    options = model.options(
        provider=provider,
        env={"SHOP_TOKEN": token},
        tools=[whoami, "Read"],
        include_partial_messages=True,
        session_store=InMemorySessionStore(),
    )
    model.add(ToolCall("Read", {"file_path": str(model.cwd / ".env")}))
    model.add(ToolCall("whoami"), Text("Got key-s3", "cr", "et-1 and hdr-s3", "cret-2."))
    result = await query("Who?", options, transport=Recorder(path)).result()
    assert result.result == f"Got {key} and {header}."
    assert re.findall(r".{40}(?:-s3|s3cret|Bearer [^*]).{40}", path.read_text()) == []
    assert "KEY=***" in path.read_text() and "Base64" not in path.read_text()
    with Replayer(path) as transport:
        options = options.replace(session_store=InMemorySessionStore())
        assert (await query("Who?", options, transport=transport).result()).result == (
            "Got *** and ***."
        )


@on_both
async def test_a_stored_session_over_two_processes(model, path, elsewhere):
    model.add(ToolCall("Bash", {"command": "echo ran >> log"}), "Done.", "Yes.")

    async def program(options, transport):
        store = InMemorySessionStore()
        options = options.replace(session_store=store, allowed_tools=["Bash"])
        session_id = (await query("Log it", options, transport=transport).result()).session_id
        turn = query("Did you?", options.replace(resume=session_id), transport=transport)
        said = (await turn.result()).result
        return said, len(await History(store).get_session_messages(session_id))

    recorded = await program(model.options(), Recorder(path))
    with Replayer(path) as transport:
        assert await program(elsewhere, transport) == recorded == ("Yes.", 6)
    assert ((model.cwd / "log").read_text(), list(elsewhere.cwd.iterdir())) == ("ran\n", [])


@on_both
async def test_a_skill_and_a_steer(model, path, elsewhere):
    skill = Skill(name="refunds", description="How to refund.", prompt="Ask first.")
    model.add(ToolCall("Skill", {"skill": "local:refunds"}), ToolCall("wait"), "Steered.")

    async def program(options, transport):
        @tool
        async def wait() -> str:
            """Wait for the user."""
            await client.steer("In euros")
            return "Go on."

        options = options.replace(skills=[skill], tools=[wait], session_id=session_id)
        async with Client(options, transport=transport) as client:
            return (await (await client.query("Refund")).result()).result

    session_id = str(uuid.uuid4())
    assert await program(model.options(), Recorder(path)) == "Steered."
    with Replayer(path) as transport:
        assert await program(elsewhere, transport) == "Steered."


async def test_headers_in_pis_own_configuration_are_masked(model, path):
    configure(model)
    file = model.home / ".pi/agent/models.json"
    settings = json.loads(file.read_text())
    settings["providers"]["mine"]["models"][0]["headers"] = {"X-Team": "hdr-s3cret"}
    settings["providers"]["mine"]["headers"] = {"X-Org": "org-s3cret"}
    file.write_text(json.dumps(settings))
    model.add("Hi.")
    options = model.options(provider=None, model="mine/one")
    await query("Hi", options, transport=Recorder(path)).result()
    assert model.requests[0].headers["x-team"] == "hdr-s3cret"
    assert "s3cret" not in path.read_text()
