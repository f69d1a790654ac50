"""Sessions in real stores, while hosts are killed and databases go down."""

import re
import signal
import tempfile
from pathlib import Path

import anyio
import pytest

from claude_agent import (
    ApprovalError,
    Approve,
    ResultMessage,
    SessionStoreError,
    get_session_messages,
    import_session_to_store,
    query,
    resume_approval,
)
from claude_agent._records import retrying as _retrying
from claude_agent.stores import History, InMemorySessionStore
from claude_agent.testing import Pause, ScriptedModel, ToolCall
from tests.support import databases
from tests.support.databases import DURABLE, new_address, open_store
from tests.support.store_host import host, outcome, start

HELD = {"require_approval": ["Bash"], "allowed_tools": ["Bash"]}
TOUCH = ToolCall("Bash", {"command": "echo ran >> log"})


@pytest.fixture(params=DURABLE)
def place(request, tmp_path):
    return request.param, new_address(request.param, tmp_path)


async def said(store, session_id):
    return [message.text for message in await History(store).get_session_messages(session_id)]


async def assert_mirrored(store, session_id, model):
    """The store has every line of the CLI's own file, as often as the file has it."""
    before = await store.load(session_id)
    await import_session_to_store(session_id, store, config_dir=model.home / ".claude")
    assert await store.load(session_id) == before
    uuids = [entry["uuid"] for entry in before if "uuid" in entry]
    assert len(uuids) == len(set(uuids))
    assert [entry["type"] for entry in before].count("queue-operation") == 2


async def test_turn_outlives_a_killed_host_and_goes_on_elsewhere(model, place):
    model.add("Noted.")
    with host(model, *place, prompt="The word is heron", die=True) as process:
        start(process)
        session_id = outcome(process)["session_id"]
        assert process.wait() == -signal.SIGKILL

    async with open_store(*place) as store, ScriptedModel(["Heron."], strict=True) as elsewhere:
        options = elsewhere.options(session_store=store, resume=session_id)
        assert (await query("Which word?", options).result()).session_id == session_id
        assert "The word is heron" in elsewhere.requests[0] and "Noted." in elsewhere.requests[0]
        expected = ["The word is heron", "Noted.", "Which word?", "Heron."]
        assert await said(store, session_id) == expected


async def test_two_processes_resume_one_approval(model, place):
    model.add(TOUCH, "Done.")
    async with open_store(*place) as store:
        pending = (await query("Go", model.options(session_store=store, **HELD)).result()).pending
        job = {"pending": pending.model_dump(), "options": HELD}
        with host(model, *place, **job) as one, host(model, *place, **job) as other:
            start(one)
            start(other)
            outcomes = [outcome(one), outcome(other)]

        assert sorted(o.get("result", "Lost.") for o in outcomes) == ["Done.", "Lost."]
        assert (model.cwd / "log").read_text() == "ran\n"
        assert await pending.status(store) == "done"


async def test_host_killed_while_resuming_an_approval(model, place):
    after_tool = Pause()
    model.add(TOUCH, [after_tool, "Never seen."], "Picked up.")
    async with open_store(*place) as store:
        options = model.options(session_store=store, **HELD)
        pending = (await query("Go", options).result()).pending
        with host(model, *place, pending=pending.model_dump(), options=HELD) as process:
            start(process)
            await after_tool.reached()
            while await pending.status(store) != "running":
                await anyio.sleep(0.05)
            process.kill()
        while await pending.status(store) != "failed":
            await anyio.sleep(0.05)

        with pytest.raises(ApprovalError, match="may or may not have run"):
            await resume_approval(pending, Approve(), options).result()
        unguarded = options.replace(resume=pending.session_id, require_approval=[])
        assert (await query("Go on", unguarded).result()).result == "Picked up."
        assert await pending.status(store) == "failed"
    assert (model.cwd / "log").read_text() == "ran\n"


@pytest.mark.parametrize("kind", ["postgres", "redis"])
async def test_database_restarts_in_mid_turn(model, kind, tmp_path, caplog):
    caplog.set_level("INFO", "claude_agent")
    server, pause = getattr(databases, kind)(), Pause()
    model.add(ToolCall("Bash", {"command": "echo hello"}), [pause, "Done."])
    async with open_store(kind, new_address(kind, tmp_path)) as store:
        options = model.options(session_store=store, session_store_flush="eager")
        async with query("Go", options) as turn:
            await pause.reached()
            while not [s for s in await store.list_sessions() if "first_prompt" in s.summary]:
                await anyio.sleep(0.02)  # Eager entries arrive before any result.
            server.crash()
            try:
                pause.release()
                while "will be tried again" not in caplog.text:
                    await anyio.sleep(0.02)
            finally:
                await anyio.to_thread.run_sync(server.start)
            result = await turn.result()

        assert await said(store, result.session_id) == ["Go", "", "", "Done."]
        await assert_mirrored(store, result.session_id, model)


class Unreliable(InMemorySessionStore):
    """Each batch meets these faults in turn, and only then gets an answer."""

    def __init__(self, *faults):
        super().__init__()
        self.faults, self.tries, self.down = faults, [], False

    async def append(self, *args, batch_id, **named):
        fault = dict(enumerate(self.faults)).get(self.tries.count(batch_id))
        self.tries.append(batch_id)
        if self.down or fault == "down":
            raise ConnectionRefusedError("no route to the store")
        await super().append(*args, batch_id=batch_id, **named)
        if fault == "slow":
            await anyio.sleep_forever()
        if fault == "fails after writing":
            raise ConnectionResetError


async def test_passing_faults_leave_no_gap_and_no_duplicate(model, monkeypatch):
    monkeypatch.setattr(_retrying, "WRITE_LIMIT", 0.3)
    store = Unreliable("down", "fails after writing", "slow")
    model.add("Done.")
    result = await query("Go", model.options(session_store=store)).result()

    assert len(store.tries) >= 4 * len(set(store.tries))
    await assert_mirrored(store, result.session_id, model)


async def test_claim_whose_reply_is_lost_is_still_won(model):
    class Forgetful(InMemorySessionStore):
        async def claim(self, session_id, name, value):
            repeated = await self.get_record(session_id, name)
            stored = await super().claim(session_id, name, value)
            if not repeated:
                raise ConnectionResetError
            return stored

    model.add(TOUCH, "Done.")
    options = model.options(session_store=Forgetful(), **HELD)
    pending = (await query("Go", options).result()).pending
    await resume_approval(pending, Approve(), options).result()

    assert (model.cwd / "log").read_text() == "ran\n"
    assert await pending.status(options.session_store) == "done"


async def test_lasting_fault_is_reported_and_the_copy_is_kept(model, monkeypatch, tmp_path):
    monkeypatch.setattr(_retrying, "PATIENCE", 0.1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    store = Unreliable()
    model.add("One.", "Two.")
    session_id = (await query("1", model.options(session_store=store)).result()).session_id
    store.down, messages = True, []
    with pytest.raises(SessionStoreError, match="no route to the store") as caught:
        async for message in query("2", model.options(session_store=store, resume=session_id)):
            messages.append(message)

    assert isinstance(messages[-1], ResultMessage) and messages[-1].result == "Two."
    store.down = False
    await import_session_to_store(Path(re.search(r"kept in (.+);", str(caught.value))[1]), store)
    assert await said(store, session_id) == ["1", "One.", "2", "Two."]
    assert len(get_session_messages(session_id, config_dir=model.home / ".claude")) == 2
