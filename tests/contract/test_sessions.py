"""Conversations that outlive a process."""

import shutil
import uuid

import pytest

from claude_agent import (
    Approve,
    Chats,
    Client,
    CompactBoundaryMessage,
    OptionsValidationError,
    Reject,
    SessionNotFoundError,
    UnsupportedCapabilityError,
    get_session_messages,
    list_sessions,
    query,
    resume_approval,
    tool,
)
from claude_agent.stores import History, InMemorySessionStore
from claude_agent.testing import Recorder, Replayer, ToolCall
from tests.contract.marks import shows
from tests.support import chats
from tests.support.surface import say


def files_with(text, folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path for path in files if text.encode() in path.read_bytes()]


def as_on_another_machine(model):
    """Remove all that the program has saved."""
    shutil.rmtree(model.home)
    model.home.mkdir()


@shows("resume", optional="session_id fork_session continue_conversation title")
async def test_resume_fork_and_continue(model, program):
    model.default, chosen = "Noted.", str(uuid.uuid4())
    options = model.options(**program.taking(session_id=chosen, title="Harbour log"))
    first = (await query("I am Ada", options).result()).session_id
    assert (first == chosen) == program.has("session_id")
    assert bool(files_with("Harbour log", model.home)) == program.has("title")

    if program.has("fork_session"):
        fork = await query("I like tea", model.options(resume=first, fork_session=True)).result()
        assert fork.session_id != first
        assert "I am Ada" in model.requests[-1]

    rules = program.taking(system_prompt="New rules.")
    resumed = await query("I row", model.options(resume=first, **rules)).result()
    assert (resumed.session_id, resumed.result) == (first, "Noted.")
    assert "I am Ada" in model.requests[-1]
    assert "I like tea" not in model.requests[-1]
    assert ("New rules." in model.requests[-1]) == bool(rules)

    if program.has("continue_conversation"):
        continued = await query("Hi", model.options(continue_conversation=True)).result()
        assert continued.session_id == first
        assert "I row" in model.requests[-1]
    with pytest.raises(SessionNotFoundError):
        await query("Hi", model.options(resume=str(uuid.uuid4()))).result()


@shows(using="fork_session")
async def test_compact_a_fork(model):
    model.default = "Noted."
    first = (await query("I am Ada", model.options()).result()).session_id
    async with Client(model.options(resume=first, fork_session=True)) as client:
        for _ in range(2):
            await say(client, "I like tea. " * 8000)
        assert "I am Ada" in model.requests[-1]
        model.default = "<summary>Ada likes tea.</summary>"
        *notices, compacted = [message async for message in await client.command("/compact")]
        assert compacted.success
        assert [m.trigger for m in notices if isinstance(m, CompactBoundaryMessage)] == ["manual"]
        await say(client, "Who am I?")
        assert "Ada likes tea." in model.requests[-1]
        assert "I am Ada" not in model.requests[-1]


@shows(optional="list_sessions")
async def test_past_sessions_are_read_from_the_programs_files(model, program):
    if not program.has("list_sessions"):
        with pytest.raises(UnsupportedCapabilityError, match="list_sessions"):
            list_sessions(**program.files)
        return
    model.add("Noted.")
    session_id = (await query("I am Ada", model.options()).result()).session_id
    (found,) = list_sessions(model.cwd, **program.files)
    assert (found.session_id, found.first_prompt) == (session_id, "I am Ada")
    read = get_session_messages(session_id, **program.files)
    assert [each.text for each in read] == ["I am Ada", "Noted."]


@shows(optional="Recorder", using="python_tools")
async def test_recording_plays_back_with_no_model(model, program, tmp_path):
    looked_up, file = [], tmp_path / "session.jsonl"

    @tool
    def lookup(order: str) -> str:
        """Find an order."""
        looked_up.append(order)
        return "Paid."

    async def answer(transport):
        options = model.options(tools=[lookup])
        return (await query("Is A12 paid?", options, transport=transport).result()).result

    model.add(ToolCall("lookup", {"order": "A12"}), "It is.")
    if not program.has("Recorder"):
        with pytest.raises(OptionsValidationError, match="cannot be recorded"):
            await answer(Recorder(file))
        return
    assert await answer(Recorder(file)) == "It is."
    with Replayer(file) as replayer:
        assert await answer(replayer) == "It is."
    assert (looked_up, len(model.requests)) == (["A12", "A12"], 2)


@shows("persist_session")
async def test_session_that_is_not_saved(model):
    model.add("Noted.")
    result = await query("I am Ada Lovelace", model.options(persist_session=False)).result()
    assert files_with("Ada Lovelace", model.home) == []
    with pytest.raises(SessionNotFoundError):
        await query("Hi", model.options(resume=result.session_id)).result()


@shows("session_store")
async def test_store_carries_a_session_to_another_machine(model):
    model.add("Noted.", "You are Ada.")
    options = model.options(session_store=(store := InMemorySessionStore()))
    session_id = (await query("I am Ada", options).result()).session_id
    as_on_another_machine(model)
    await query("Who am I?", options.replace(resume=session_id)).result()

    assert "I am Ada" in model.requests[1] and "Noted." in model.requests[1]
    assert [info.session_id for info in await History(store).list_sessions()] == [session_id]
    read = await History(store).get_session_messages(session_id)
    assert [each.text for each in read] == ["I am Ada", "Noted.", "Who am I?", "You are Ada."]


@shows("require_approval")
async def test_held_call_runs_once_if_it_is_approved(model):
    model.add(chats.append_to("approved"), chats.append_to("rejected"), "Done.")
    options = model.options(session_store=InMemorySessionStore(), require_approval=["Bash"])
    held = await query("Go", options).result()
    assert (held.termination_reason, list(model.cwd.iterdir())) == ("awaiting_approval", [])
    assert held.pending.tool_input == {"command": "echo ran >> approved"}

    as_on_another_machine(model)
    held = await resume_approval(held.pending, Approve(), options).result()
    done = await resume_approval(held.pending, Reject("Not today."), options).result()
    assert (done.result, len(model.requests)) == ("Done.", 3)
    assert {path.name: path.read_text() for path in model.cwd.iterdir()} == {"approved": "ran\n"}
    assert "Not today." in model.requests[-1]


@shows(using="require_approval steer")
async def test_steer_sent_before_a_held_call_is_taken_up_reaches_the_model(model):
    model.add(chats.append_to("log"))
    model.default = "Done."
    options = model.options(session_store=InMemorySessionStore(), require_approval=["Bash"])
    held = await query("Go", options).result()
    turn = resume_approval(held.pending, Approve(), options)
    await turn.steer("Answer in French")
    assert (await turn.result()).success
    assert (model.cwd / "log").read_text() == "ran\n"
    assert "Answer in French" in model.requests[-1]


@shows(using="resume can_use_tool")
async def test_chat_asks_a_person_and_goes_on_in_a_new_process(model):
    model.add(chats.append_to("log"), "Done", "A heron")
    async with Chats(model.options(), max_idle=0) as service:
        request = await chats.asked(service, "c", await service.send("c", "Remember the heron"))
        answered = await service.answer("c", request.request_id, Approve())
        assert chats.text_of(await chats.turn_of(service, "c", answered)) == "Done"
        assert chats.text_of(await chats.say(service, "c", "Which bird?")) == "A heron"
    assert (model.cwd / "log").read_text() == "ran\n"
    assert "Remember the heron" in model.requests[-1]
