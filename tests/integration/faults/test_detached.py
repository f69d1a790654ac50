"""A process that a command leaves behind ends with its session, and no other process does."""

import shlex
import signal
import subprocess

import pytest

from claude_agent import Client, CredentialPool, ProcessError, query
from claude_agent._process import descendants
from claude_agent._process.posix import PosixChild
from claude_agent.testing import HttpError, Pause, ScriptedModel, ToolCall
from tests.support.clis import both_loops, cli
from tests.support.faults import (
    alive,
    answer,
    command_in,
    detached_command,
    endless_command,
    eventually,
    host_command,
)


@pytest.fixture
def options(model):
    return model.options(allowed_tools=["Bash"])


@pytest.mark.parametrize("form", ["({} &)", "nohup {} &", "setsid {} &"])
async def test_close_ends_a_detached_process(model, options, form, every_cli):
    model.add(detached_command(model.cwd, form), "Started.")
    async with Client(options) as client:
        await answer(client, "Go")
        server = await command_in(model.cwd)
        assert alive(server)
    assert not alive(server)


@both_loops
async def test_detached_process_that_ignores_sigterm_is_killed(model, options, monkeypatch):
    monkeypatch.setattr(descendants, "GRACE", 0.1)
    model.add(detached_command(model.cwd, first='trap "" TERM'), "Started.")
    async with Client(options) as client:
        await answer(client, "Go")
        server = await command_in(model.cwd)
    await eventually(lambda: not alive(server))


async def test_command_ends_when_something_else_kills_the_cli(model, options, leftovers):
    model.add(endless_command(model.cwd))
    async with Client(options) as client:
        turn = await client.query("Go")
        command = await command_in(model.cwd)
        leftovers.cli().kill()
        with pytest.raises(ProcessError):
            await turn.result()
        await eventually(lambda: not alive(command))


async def test_interrupt_ends_what_its_own_turn_detached(model, options, every_cli):
    # The earlier turn's server starts a worker during the later turn.
    old, new, go = model.cwd / "old", model.cwd / "new", model.cwd / "go"
    model.add(ToolCall("Bash", {"command": f"({_server(old, go)} >/dev/null 2>&1 &)"}), "Started.")
    model.add(detached_command(new, "setsid {} &"), [pause := Pause(), "Too late."], "Next.")
    async with Client(options) as client:
        await answer(client, "One")
        async with await client.query("Two"):
            await pause.reached()
            go.touch()
            worker, stopped = await command_in(old), await command_in(new)
        await eventually(lambda: not alive(stopped))
        assert await answer(client, "Three") == "Next."
        assert alive(worker)
    assert not alive(worker)


def _server(folder, go):
    worker = endless_command(folder).input["command"]
    folder.mkdir()
    return "sh -c " + shlex.quote(f"until [ -e {go} ]; do sleep 0.01; done; setsid {worker} & wait")


async def test_close_spares_another_sessions_process(model, options):
    first, second = model.cwd / "first", model.cwd / "second"
    model.add(detached_command(first), "Started.", detached_command(second), "Started.")
    async with Client(options) as outer:
        async with Client(options) as inner:
            await answer(inner, "Go")
            await answer(outer, "Go")
            ended, spared = await command_in(first), await command_in(second)
        assert alive(ended, spared) == [spared]
    assert not alive(spared)


async def test_nested_session_ends_only_its_own(model, options):
    with ScriptedModel(strict=True) as inner_model:
        inner_model.add(detached_command(inner_model.cwd), [pause := Pause(), "Started."])
        inner_model_options = inner_model.options(allowed_tools=["Bash"], cli_path=cli())
        (script := model.cwd / "inner.sh").write_text(shlex.join(host_command(inner_model_options)))
        model.add(detached_command(model.cwd), ToolCall("Bash", {"command": f"sh {script}"}), "Ok.")
        async with Client(options) as client:
            turn = await client.query("Go")
            await pause.reached()
            outers, inners = await command_in(model.cwd), await command_in(inner_model.cwd)
            outer_marks, inner_marks = (
                process.environ()[descendants.VARIABLE].split() for process in (outers, inners)
            )
            assert inner_marks[:-1] == outer_marks
            pause.release()
            await turn.result()
            assert alive(outers, inners) == [outers]


@pytest.mark.parametrize(
    ("form", "env"),
    [
        ("env -u CLAUDE_AGENT_OWNER setsid {} &", {}),
        ("setsid {} &", {"CLAUDE_AGENT_OWNER": "none"}),
    ],
)
async def test_process_can_be_kept(model, form, env):
    model.add(detached_command(model.cwd, form), "Started.")
    await query("Go", model.options(allowed_tools=["Bash"], env=env)).result()
    server = await command_in(model.cwd)
    assert alive(server)
    server.kill()


async def test_session_in_which_no_tool_ran_searches_for_nothing(model, monkeypatch):
    searches = []
    monkeypatch.setattr(descendants.Mark, "_find", lambda self: searches.append(self) or set())
    model.add("Hello.")
    await query("Hi", model.options()).result()
    assert not searches


def test_group_whose_id_was_used_again_is_spared():
    with subprocess.Popen(["sleep", "99"], start_new_session=True) as stranger:
        groups = descendants.Groups()
        groups._seen_at = {stranger.pid: descendants.Moment(1, 1)}
        groups.kill()
        stranger.terminate()
    assert stranger.returncode == -signal.SIGTERM


async def test_change_of_key_is_no_stop(model, options, monkeypatch):
    sweeps = []
    monkeypatch.setattr(PosixChild, "end_leftovers_of_turn", sweeps.append)
    model.add(detached_command(model.cwd), HttpError(429, retry_after=20), "Done.")
    async with Client(
        options.replace(credentials=CredentialPool(["key-one", "key-two"]))
    ) as client:
        assert await answer(client, "Go") == "Done."
        assert alive(await command_in(model.cwd))
        assert sweeps == []
