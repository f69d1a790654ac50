"""An orderly close gives a `SessionEnd` command hook its time, and nothing can use that to hang."""

import anyio
import pytest

from claude_agent import Client, query
from claude_agent._backends.claude.backend import ClaudeBackend
from claude_agent._session import connection
from claude_agent.testing import ToolCall
from tests.support.clis import both_loops
from tests.support.faults import (
    alive,
    answer,
    command_in,
    detached_command,
    endless_command,
    eventually,
    fake_options,
)
from tests.support.settings import save

VARIABLE = "CLAUDE_CODE_SESSIONEND_HOOKS_TIMEOUT_MS"


def hooks(command, **fields):
    return {
        "hooks": {"SessionEnd": [{"hooks": [{"type": "command", "command": command, **fields}]}]}
    }


@pytest.fixture
def no_grace(monkeypatch):
    """A hook then has only the time that is its own."""
    monkeypatch.setattr(ClaudeBackend, "exit_grace", 0.01)
    monkeypatch.setattr("claude_agent._process.subprocess_transport._GRACE", 0.01)


@pytest.mark.since("2.1.358")  # Older ones ignore either the variable or the `timeout`.
@pytest.mark.parametrize("given_in", ["settings", "file", "env", "settings.env"])
async def test_hook_gets_its_time(model, no_grace, given_in, every_cli):
    command = f"sleep 2; touch {model.cwd}/done"  # The CLI's own default is 1.5 s.
    fields = {
        "settings": {"settings": hooks(command, timeout=20)},
        "file": {"setting_sources": ["user"]},
        "env": {"settings": hooks(command), "env": {VARIABLE: "20000"}},
        "settings.env": {"settings": hooks(command) | {"env": {VARIABLE: "20000"}}},
    }[given_in]
    if given_in == "file":
        save(model.home / ".claude/settings.json", hooks(command, timeout=20))
    model.add("Hello.")
    await query("Hi", model.options(**fields)).result()
    assert (model.cwd / "done").exists()


@both_loops
async def test_cancel_does_not_wait_for_the_hook(model, leftovers):
    model.add("Hello.")
    settings = hooks(endless_command(model.cwd).input["command"], timeout=40)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(query("Hi", model.options(settings=settings)).result)
        hook = await command_in(model.cwd)
        tasks.cancel_scope.cancel()
    assert alive(hook)
    hook.kill()
    await leftovers.gone()


async def test_cli_that_never_exits_is_ended_at_the_limit(no_grace, leftovers, monkeypatch):
    monkeypatch.setattr(connection, "_EXIT_HOOKS_LIMIT", 0.1)
    async with Client(fake_options(env={VARIABLE: "9999999"})) as client:
        await answer(client, "signal.signal(signal.SIGTERM, signal.SIG_IGN); finish(); hang()")
        cli = leftovers.cli()
    await eventually(lambda: not alive(cli))


async def test_what_the_hook_detaches_lives_on(model):
    settings = hooks(detached_command(model.cwd, "setsid {} &").input["command"], timeout=20)
    model.add(ToolCall("Bash", {"command": "true"}), "Done.")
    await query("Go", model.options(allowed_tools=["Bash"], settings=settings)).result()
    upload = await command_in(model.cwd)
    assert alive(upload)
    upload.kill()
