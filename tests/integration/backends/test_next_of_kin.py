"""pig's and puku-cli's backends, run on the programs whose wire they share.

This shows that each can carry a session. It shows nothing about pig or puku-cli themselves.
"""

import uuid

import pytest

from claude_agent import (
    AgentDefinition,
    Client,
    OptionsValidationError,
    PermissionResultAllow,
    Skill,
    UnsupportedCapabilityError,
    query,
)
from claude_agent._backends.pig import backend as pig
from claude_agent.testing import Pause, ToolCall
from tests.support.clis import cli
from tests.support.faults import answer, write
from tests.support.pi import configure


async def converse(model, options, call):
    model.add(call, "Written.", ["Once ", pause := Pause()], "Next.")
    async with Client(options) as client:
        assert await answer(client, "Write it") == "Written."
        turn = await client.query("Tell a story")
        await pause.reached()
        await turn.interrupt()
        assert (await turn.result()).termination_reason == "interrupted"
        assert await answer(client, "Go on") == "Next."
        with pytest.raises(UnsupportedCapabilityError, match="mcp_status"):
            await client.mcp_server_status()
    assert (model.cwd / "a").read_text() == "from the model"


async def test_pig_on_pi(model):
    configure(model)
    options = model.options(provider=None, model="mine/one", tools=["Write"], allow_unguarded=True)
    call = ToolCall("write", {"path": "a", "content": "from the model"})
    await converse(model, options.replace(backend="pig"), call)
    assert model.requests[0].tools == ["write"]


async def test_flags_of_pigs_manual_on_pi(model, monkeypatch):
    monkeypatch.setattr(pig, "_MANUAL_VERSION", "1.10.0")
    configure(model)
    (model.cwd / "AGENTS.md").write_text("From the project.")
    model.add("One.", "Two.", "Three.")
    options = model.options(provider=None, model="mine/one", allow_unguarded=True).replace(
        backend="pig",
        system_prompt="Be exact.",
        append_system_prompt="Be brief.",
        tools=[],
        title="Audit",
        session_id=(session_id := str(uuid.uuid4())),
    )
    async with Client(options) as client:
        assert (await (await client.query("Hi")).result()).session_id == session_id
        assert (await client.control_request("get_state"))["sessionName"] == "Audit"
        await client.control_request("new_session")
        assert (await (await client.query("Hi")).result()).session_id != session_id
    skill = Skill(name="refunds", description="How to refund.", prompt="Ask first.")
    await query("Hi", options.replace(session_id=None, tools=["Read"], skills=[skill])).result()
    assert "How to refund." in model.requests[2].system
    request = model.requests[0]
    assert "Be exact." in request.system and "Be brief." in request.system
    assert (request.tools, "From the project." in request.system) == ([], False)
    with pytest.raises(OptionsValidationError, match="already has that session"):
        await Client(options).connect()


@pytest.mark.parametrize("backend", ["claude"])
async def test_puku_on_claude_code(model):
    options = model.options(
        cli_path=cli(), system_prompt="Be exact.", can_use_tool=lambda *_: PermissionResultAllow()
    )
    agents = {"scout": AgentDefinition(description="Looks about.", prompt="Look.")}
    options = options.replace(backend="puku", append_system_prompt="Be brief.", agents=agents)
    await converse(model, options, write(model.cwd / "a"))
    assert "Be exact.\n\nBe brief." in model.requests[0].system
    assert "Looks about." in str(model.requests[0].body)
