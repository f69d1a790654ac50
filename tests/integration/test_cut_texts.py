"""A text that Claude Code would cut or drop reaches the model whole, or a warning names it."""

import warnings

import pytest
from mcp.server import MCPServer

from claude_agent import AgentDefinition, HookMatcher, OptionsValidationError, Skill
from tests.support.clis import at_least
from tests.support.surface import sent


def adding(context):
    output = {"hookEventName": "UserPromptSubmit", "additionalContext": context}
    return {"UserPromptSubmit": [HookMatcher(hooks=[lambda _: {"hookSpecificOutput": output}])]}


def instructing(length):
    server = MCPServer("shop", instructions="END".rjust(length, "x"))
    server.tool("stock")(lambda: 7)
    return {"shop": server}


def preloading(*skills):
    return {"helper": AgentDefinition(description="Helps.", prompt="Help.", skills=skills)}


@pytest.mark.since("2.1.248")
async def test_every_description_of_many_skills_is_listed(model, every_cli):
    descriptions = ["word " * 180 + f"END{n}." for n in range(60)]
    skills = [Skill(name=f"s{n}", description=d, prompt="Do.") for n, d in enumerate(descriptions)]
    request = await sent(model, skills=skills)
    assert all(description in request for description in descriptions)


async def test_context_is_whole_up_to_the_length_that_is_warned_of(model, every_cli):
    assert "xEND" in await sent(model, hooks=adding("END".rjust(10_000, "x")))
    with pytest.warns(UserWarning, match="hooks.UserPromptSubmit: additional_context has 10001"):
        assert "xEND" not in await sent(model, hooks=adding("😀" * 4998 + "xxEND"))


async def test_long_context_fails_the_turn_where_warnings_are_errors(model):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        with pytest.raises(OptionsValidationError, match="additional_context"):
            await sent(model, hooks=adding("x" * 10_001))


async def test_instructions_are_whole_up_to_the_length_that_is_warned_of(model, every_cli):
    limit, warning = 10, "does not give the model the server's instructions"
    if at_least(every_cli, "2.1.248"):
        limit = 4096 if at_least(every_cli, "2.1.358") else 2048
        warning = "cuts the server's instructions"
        assert "xEND" in await sent(model, mcp_servers=instructing(limit))
    with pytest.warns(UserWarning, match=f"mcp_servers.shop: .*{warning}"):
        assert "xEND" not in await sent(model, mcp_servers=instructing(limit + 1))


@pytest.mark.since("2.1.104")
async def test_unknown_skill_of_a_subagent_is_named(model, every_cli):
    with pytest.warns(UserWarning, match="agents.helper.skills: no skill is named 'absent'"):
        await sent(model, agents=preloading("absent"))


@pytest.mark.since("2.1.104")
async def test_skill_of_a_subagent_that_is_no_command_is_not_warned_of(model, every_cli):
    folder = model.cwd / ".claude/skills/hidden"
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\ndescription: Hides.\nuser-invocable: false\n---\nHide.")
    options = {"agents": preloading("hidden"), "setting_sources": ["project"]}
    await sent(model, **options)
    if at_least(every_cli, "2.1.248"):
        await sent(model, skills=[], **options)
        await sent(model, skills=[folder], agents=preloading("hidden"), setting_sources=[])
