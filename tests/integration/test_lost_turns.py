"""With a store, on the real CLI: no turn is lost in silence, and no file is left that harms."""

import os
import subprocess
from functools import partial

import anyio
import pytest

from claude_agent import (
    Approve,
    Client,
    Reject,
    SessionConflictError,
    SessionStoreError,
    delete_session,
    import_session_to_store,
    list_sessions,
    query,
    resume_approval,
    tool,
)
from claude_agent._records import retrying
from claude_agent.stores import History, InMemorySessionStore
from claude_agent.testing import ToolCall
from tests.support.clis import cli

TOUCH = ToolCall("Bash", {"command": "touch ran"})


class Flaky(InMemorySessionStore):
    down = False

    async def append(self, *args, **named):
        if self.down:
            raise ConnectionError("down")
        await super().append(*args, **named)


@pytest.fixture
def store():
    return Flaky()


@pytest.fixture
def options(model, store):
    model.default = "OK"
    return model.options(session_store=store)


async def ask(client, prompt):
    return await (await client.query(prompt)).result()


async def prompts(store, session_id):
    messages = await History(store).get_session_messages(session_id)
    return [message.text for message in messages if message.type == "user" and message.text]


@pytest.mark.since("2.1.104")
async def test_client_that_is_behind_is_refused_and_catches_up(model, options, store, every_cli):
    async with Client(options) as client:
        session_id = (await ask(client, "heron")).session_id
        await query("egret", options.replace(resume=session_id)).result()
        with pytest.raises(SessionStoreError, match="gone on elsewhere"):
            await ask(client, "stork")
        assert len(model.requests) == 2
        await client.connect()
        await ask(client, "stork")

    assert "egret" in model.requests[-1]
    assert await prompts(store, session_id) == ["heron", "egret", "stork"]


async def test_client_that_closes_late_hides_no_turn(model, options, store):
    async with Client(options) as client:
        session_id = (await ask(client, "heron")).session_id
        await query("egret", options.replace(resume=session_id)).result()
    await query("stork", options.replace(resume=session_id)).result()

    assert await prompts(store, session_id) == ["heron", "egret", "stork"]


async def test_resuming_after_an_outage_keeps_every_turn(model, options, store, monkeypatch):
    monkeypatch.setattr(retrying, "PATIENCE", 0.1)
    options = options.replace(resume=(await query("heron", options).result()).session_id)
    store.down = True
    with pytest.raises(SessionStoreError, match="lacks the end"):
        await query("egret", options).result()
    store.down = False
    await query("stork", options).result()

    assert await prompts(store, options.resume) == ["heron", "egret", "stork"]


async def test_transcript_that_cannot_be_written_is_reported(model, options):
    (model.home / ".claude").mkdir(exist_ok=True)
    (model.home / ".claude/projects").touch()
    with pytest.raises(SessionStoreError, match="could not write this turn"):
        await query("heron", options).result()


async def test_output_of_a_command_is_not_missed_in_the_transcript(options):
    async with Client(options) as client:
        await ask(client, "heron")
        assert (await (await client.command("/context")).result()).success


@pytest.mark.since("2.1.104")
async def test_unpersisted_session_is_only_in_the_store(model, options, store, every_cli):
    options = options.replace(persist_session=False)
    session_id = (await query("heron", options).result()).session_id
    await query("egret", options.replace(resume=session_id)).result()
    fork = await query("stork", options.replace(resume=session_id, fork_session=True)).result()

    assert await prompts(store, fork.session_id) == ["heron", "egret", "stork"]
    files = [path for path in model.home.rglob("*") if path.is_file()]
    assert [path for path in files if b"heron" in path.read_bytes()] == []


@pytest.mark.parametrize("decision", [None, Reject("Never.")], ids=["held", "rejected"])
async def test_cli_by_itself_does_not_run_a_held_call(model, options, decision):
    model.add(TOUCH)
    options = options.replace(require_approval=["Bash"])
    held = await query("Go", options).result()
    if decision is not None:
        await resume_approval(held.pending, decision, options).result()
    by_hand = partial(
        subprocess.run,
        [cli(), "-p", "--continue", "--allowedTools=Bash", "heron"],
        cwd=model.cwd,
        env={**options.env, "PATH": os.environ["PATH"]},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=60,
        check=True,
    )
    await anyio.to_thread.run_sync(by_hand)

    assert "heron" in model.requests[-1] and "Go" in model.requests[-1]
    assert not (model.cwd / "ran").exists()


async def test_held_call_can_be_approved_from_an_imported_transcript(model, options, store):
    model.add(TOUCH)
    options = options.replace(require_approval=["Bash"])
    pending = (await query("Go", options).result()).pending
    store._batches.clear()  # The approval's records stay.
    await import_session_to_store(pending.session_id, store, config_dir=model.home / ".claude")
    await resume_approval(pending, Approve(), options).result()

    assert (model.cwd / "ran").exists()


async def test_steering_is_in_the_history(model, options, store):
    @tool
    async def work() -> str:
        """Work."""
        await client.steer("In French")
        await client.mcp_server_status()  # The CLI has read the steer once it answers this.
        return "Done."

    model.add(ToolCall("work", {}))
    async with Client(options.replace(tools=[work])) as client:
        session_id = (await ask(client, "Greet")).session_id

    assert await prompts(store, session_id) == ["Greet", "In French"]


async def test_continuing_keeps_to_its_own_directory(model):
    model.default = "OK"
    one, other = model.cwd / "a.b", model.cwd / "a_b"
    one.mkdir(), other.mkdir()
    first = await query("heron", model.options(cwd=one)).result()
    await query("egret", model.options(cwd=other, continue_conversation=True)).result()
    assert "heron" not in model.requests[-1]
    again = await query("stork", model.options(cwd=one, continue_conversation=True)).result()

    assert again.session_id == first.session_id and "egret" not in model.requests[-1]
    assert [s.summary for s in list_sessions(other, config_dir=model.home / ".claude")] == ["egret"]


@pytest.mark.parametrize("has_store", [True, False])
async def test_client_does_not_bring_back_half_of_a_deleted_session(model, has_store):
    model.default = "Noted."
    store = InMemorySessionStore() if has_store else None
    async with Client(model.options(session_store=store)) as client:
        session_id = (await (await client.query("One")).result()).session_id
        if has_store:
            await History(store).delete_session(session_id)
        else:
            delete_session(session_id, config_dir=model.home / ".claude")
            assert list(model.home.rglob(f"claude-agent-locks/{session_id}*")) == []
        with pytest.raises(SessionConflictError, match="deleted"):
            await (await client.query("Two")).result()
    assert len(model.requests) == 1


async def test_import_warns_when_it_displaces_a_stored_turn(model):
    model.default = "Noted."
    options = model.options(session_store=InMemorySessionStore())
    session_id = (await query("Hello", options).result()).session_id
    await query("In the store", options.replace(resume=session_id)).result()
    await query("In the file", model.options(resume=session_id)).result()
    file = next(model.home.rglob(f"{session_id}.jsonl"))
    with pytest.warns(UserWarning, match="both in its file and in the store"):
        await import_session_to_store(file, options.session_store)


async def test_transcript_that_cannot_be_written_gives_a_warning_with_no_store(model):
    model.add("Noted.")
    (model.home / ".claude").mkdir()
    (model.home / ".claude" / "projects").touch()
    with pytest.warns(UserWarning, match="will not be saved"):
        assert (await query("Hello", model.options()).result()).success
