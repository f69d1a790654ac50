"""`SessionStart` and `SessionEnd` hooks whose matchers ask for the start and the end."""

import os
from pathlib import Path
from unittest.mock import patch

import anyio
import pytest

from claude_agent import Client, compat, get_session_info, query
from claude_agent.hooks import SessionStartOutput
from claude_agent.stores import InMemorySessionStore
from claude_agent.testing import Pause
from tests.support.clis import both_loops, cli
from tests.support.programs import put_on
from tests.support.surface import on, run, say


def around(hook, start="startup|resume|fork"):
    return on("SessionStart", hook, start) | on("SessionEnd", hook, "other")


def causes(inputs):
    return [getattr(each, "source", None) or each.reason for each in inputs]


@both_loops
async def test_hooks_run_before_and_after_and_know_the_session(model, every_cli):
    inputs, requests = [], []

    def note(said):
        inputs.append(said)
        requests.append(len(model.requests))

    result = (await run(model, hooks=around(note)))[-1]

    assert causes(inputs) == ["startup", "other"]
    assert requests[0] == 0 < requests[1]
    assert {(each.session_id, each.cwd) for each in inputs} == {(result.session_id, str(model.cwd))}


async def test_resume_and_fork(model):
    inputs = []
    first = (await run(model))[-1].session_id
    await run(model, resume=first, hooks=around(inputs.append))
    fork = (await run(model, resume=first, fork_session=True, hooks=around(inputs.append)))[-1]

    assert causes(inputs) == ["resume", "other", "fork", "other"]
    assert [each.session_id for each in inputs] == [first, first, "", fork.session_id]


async def test_one_matcher_serves_the_sdk_and_the_cli_once_each(model):
    inputs, model.default = [], "OK"
    async with Client(model.options(hooks=around(inputs.append, "startup|compact"))) as client:
        assert causes(inputs) == ["startup"]
        await say(client)
        await (await client.command("/compact")).result()
    assert causes(inputs) == ["startup", "compact", "other"]


async def test_output_at_the_start(model, monkeypatch):
    output = SessionStartOutput(
        additional_context="It rains.", session_title="Weather", initial_user_message="Hi"
    )
    with pytest.warns(UserWarning, match="initial_user_message has no effect"):
        result = (await run(model, hooks=on("SessionStart", lambda _: output, "startup")))[-1]

    assert "It rains." in model.requests[-1].system
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(model.home / ".claude"))
    assert get_session_info(result.session_id).custom_title == "Weather"


async def test_end_runs_after_a_cancel_and_a_failed_hook_is_only_logged(model, caplog):
    ended = anyio.Event()

    async def hook(said):
        if said.hook_event_name == "SessionStart":
            raise ValueError("No.")
        ended.set()

    model.add(pause := Pause())
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(query("Go", model.options(hooks=around(hook))).result)
        await pause.reached()
        tasks.cancel_scope.cancel()
    await ended.wait()
    assert "The SessionStart hook hook failed" in caplog.text


async def test_without_the_opt_in_and_under_compat_neither_runs(model):
    inputs = []
    with pytest.warns(UserWarning, match="it runs at the"):
        await run(model, hooks=on("SessionStart", inputs.append) | on("SessionEnd", inputs.append))

    async def note(said, tool_use_id, context):
        inputs.append(said)
        return {}

    hooks = {"SessionStart": [compat.HookMatcher("startup|compact", [note])]}
    options = compat.ClaudeAgentOptions(hooks=hooks, cli_path=cli(), cwd=model.cwd)
    with patch.dict(os.environ, {**model.options().env, "PATH": os.environ["PATH"]}, clear=True):
        messages = [each async for each in compat.query(prompt="Go", options=options)]
    assert (messages[-1].result, inputs) == ("OK", [])


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize("backend", ["claude", "pi", "codex"])
async def test_hooks_know_the_id_and_at_the_end_the_file(model, monkeypatch, backend, is_stored):
    inputs, transcripts = [], []

    def note(said):
        inputs.append(said)
        if said.hook_event_name == "SessionEnd":
            transcripts.append(Path(said.transcript_path).read_text())

    put_on(model, backend, monkeypatch)
    options = {
        "hooks": around(note),
        "session_store": InMemorySessionStore() if is_stored else None,
    }
    session_id = (await run(model, "First-answer", **options))[-1].session_id
    await run(model, "Second-answer", resume=session_id, **options)

    assert causes(inputs) == ["startup", "other", "resume", "other"]
    assert {each.session_id for each in inputs} == {session_id}
    assert "First-answer" in transcripts[0] and "Second-answer" in transcripts[1]
