"""pig's and puku-cli's backends, run on the programs whose wire they share.

This shows that each can carry a session. It shows nothing about pig or puku-cli themselves.
"""

import pytest

from claude_agent import Client, PermissionResultAllow, UnsupportedCapabilityError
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


@pytest.mark.parametrize("backend", ["claude"])
async def test_puku_on_claude_code(model):
    options = model.options(
        cli_path=cli(), system_prompt="Be exact.", can_use_tool=lambda *_: PermissionResultAllow()
    )
    await converse(model, options.replace(backend="puku"), write(model.cwd / "a"))
    assert "Be exact." in model.requests[0].system
