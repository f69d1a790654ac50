"""No command runs in another folder than the one that the model left its shell in."""

import pytest

from claude_agent import Approve, Client, CredentialPool, Provider, Reject, query, resume_approval
from claude_agent.stores import InMemorySessionStore
from claude_agent.testing import HttpError
from tests.integration.test_changes import crash
from tests.support.surface import bash, say

FOLDER = "it's built"
CD, REMOVE = bash(f'cd "{FOLDER}"'), bash("rm data.txt")


@pytest.fixture
def options(model):
    (model.cwd / FOLDER).mkdir()
    (model.cwd / FOLDER / "data.txt").touch()
    (model.cwd / "data.txt").touch()
    return model.options(allowed_tools=["Bash"])


@pytest.fixture
def holding(options):
    return options.replace(require_approval=["Bash"], session_store=InMemorySessionStore())


def left(model):
    return {path.parent.name for path in model.cwd.rglob("data.txt")}


def notices(model):
    return sum("shell was restarted" in r.text for q in model.requests for r in q.tool_results)


async def decide(options, *decisions):
    result, shown = await query("Go", options).result(), []
    for decision in decisions:
        shown.append(result.pending.tool_input["command"])
        result = await resume_approval(result.pending, decision, options).result()
    assert result.result == "OK"
    return shown


async def test_held_commands_run_where_the_shell_was(model, holding):
    model.add(CD, bash("touch a; touch b"), REMOVE, "OK")
    shown = await decide(holding, Approve(), Approve(), Approve())
    assert shown[0] == CD.input["command"]
    assert shown[2] == """cd './it'"'"'s built' || exit; rm data.txt"""
    assert {path.name for path in (model.cwd / FOLDER).iterdir()} == {"a", "b"}
    assert left(model) == {model.cwd.name}


async def test_held_command_does_not_run_if_its_folder_has_gone(model, holding):
    model.add(CD, bash("true; rm data.txt"), "OK")
    held = await query("Go", holding).result()
    held = await resume_approval(held.pending, Approve(), holding).result()
    (model.cwd / FOLDER).rename(model.cwd / "moved")
    await resume_approval(held.pending, Approve(), holding).result()
    assert left(model) == {model.cwd.name, "moved"}


async def test_approved_input_that_lacks_the_cd_does_not_run(model, holding):
    model.add(CD, bash("ls"), "OK")
    await decide(holding, Approve(), Approve(updated_input=REMOVE.input))
    assert (len(left(model)), notices(model)) == (2, 1)


async def test_model_is_told_after_a_rejection_and_can_go_on(model, holding):
    model.add(CD, bash("ls"), REMOVE, CD, REMOVE, "OK")
    await decide(holding, Approve(), Reject("No."), Approve(), Approve())
    assert (left(model), notices(model)) == ({model.cwd.name}, 1)


async def test_change_of_key(model, options):
    provider = Provider(api="anthropic", base_url=model.url, model="claude-sonnet-4-5")
    options = options.replace(provider=provider, credentials=CredentialPool(["key-one", "key-two"]))
    model.add(CD, HttpError(429, retry_after=30), [REMOVE, REMOVE], CD, REMOVE, "OK")
    await query("Go", options).result()
    assert (left(model), notices(model)) == ({model.cwd.name}, 2)


@pytest.mark.parametrize("moves", [True, False])
async def test_crash(model, options, moves):
    async with Client(options) as client:
        model.add(CD if moves else bash("ls"), "OK")
        await say(client)
        await crash(client, model)
        model.add(bash("touch a"), bash("touch b"), "OK")
        await say(client)
    assert (model.cwd / "a").exists() is not moves
    assert (model.cwd / "b").exists()


async def test_resume(model, options, every_cli):
    model.add(CD, "OK", REMOVE, CD, REMOVE, "OK")
    first = await query("Go", options).result()
    await query("Go on", options.replace(resume=first.session_id)).result()
    assert left(model) == {model.cwd.name}


async def test_resume_in_another_directory_is_no_move(model, options, tmp_path):
    options = options.replace(session_store=InMemorySessionStore())
    model.add(bash("ls"), "OK", bash("touch a"), "OK")
    first = await query("Go", options).result()
    await query("Go on", options.replace(resume=first.session_id, cwd=tmp_path)).result()
    assert (tmp_path / "a").exists()


async def test_approved_command_that_goes_back_leaves_nothing_to_report(model, holding):
    model.add(CD, bash("cd .."), REMOVE, "OK")
    await decide(holding, Approve(), Approve(), Approve())
    assert (left(model), notices(model)) == ({FOLDER}, 0)
