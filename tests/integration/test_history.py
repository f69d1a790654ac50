"""Reading what the real CLI wrote, and having it resume what we wrote."""

import os
import signal
import tempfile
import uuid

import psutil
import pytest

from claude_agent import (
    AgentDefinition,
    Client,
    CredentialPool,
    OptionsValidationError,
    ProcessError,
    SessionNotFoundError,
    UnsupportedCapabilityError,
    fork_session,
    get_session_info,
    get_session_messages,
    get_session_tree,
    get_subagent_messages,
    import_session_to_store,
    list_sessions,
    list_subagents,
    query,
    rename_session,
    tag_session,
    tool,
)
from claude_agent.stores import History, InMemorySessionStore
from claude_agent.testing import HttpError, Pause, ToolCall
from tests.support.clis import at_least, both_loops


@pytest.fixture
def tenant(model):
    return {"config_dir": model.home / ".claude"}


@pytest.fixture
def store():
    return InMemorySessionStore()


def texts(messages):
    return [message.text for message in messages if message.text]


async def talk(options, *prompts):
    async with Client(options) as client:
        for prompt in prompts:
            await (await (client.command if prompt[0] == "/" else client.query)(prompt)).result()
        return client.session_id


async def test_cli_resumes_our_fork_rename_and_tag(model, tenant, every_cli):
    model.default = lambda request: f"Heard {request.prompt}"
    original = await talk(model.options(), "apples", "quinces")
    cut = get_session_messages(original, **tenant)[1].uuid
    fork = fork_session(original, up_to_message_id=cut, title="Draft", **tenant)
    rename_session(fork, 'Fruit "é"', **tenant)
    tag_session(fork, "kept", **tenant)
    resumed = await talk(model.options(resume=fork), "plums")

    assert "Heard apples" in model.requests[-1] and "quinces" not in model.requests[-1]
    expected = ["apples", "Heard apples", "plums", "Heard plums"]
    assert texts(get_session_messages(resumed, **tenant)) == expected
    info = get_session_info(fork, model.cwd, **tenant)
    assert (info.summary, info.tag, info.first_prompt) == ('Fruit "é"', "kept", "apples")
    assert len(get_session_messages(original, **tenant)) == 4


async def test_awkward_directory(model, tenant):
    real = model.cwd / ("é_\U0001f600 " + "x" * 120) / ("y" * 120)
    real.mkdir(parents=True)
    (link := model.cwd / "link").symlink_to(real)
    model.add("OK")
    session_id = await talk(model.options(cwd=link), "Hello")

    for directory in (real, link):
        assert [info.session_id for info in list_sessions(directory, **tenant)] == [session_id]
    assert list_sessions(model.cwd, **tenant) == []


async def test_parallel_calls_compaction_and_branches(model, tenant, store):
    calls = [ToolCall("Bash", {"command": f"echo {word}"}) for word in ("one", "two", "three")]
    model.add(calls, "Ran.", "<summary>They ran.</summary>", "After.", "Instead.", "Forked.")
    options = model.options(session_store=store)
    session_id = await talk(options, "Run", "/compact", "Then")
    history = History(store)

    messages = await history.get_session_messages(session_id)
    assert messages == get_session_messages(session_id, **tenant)
    results = [b.text for m in messages for b in m.content if b.type == "tool_result"]
    assert sorted(results) == ["one", "three", "two"]
    spoken = [text for text in texts(messages) if not text.startswith("<")]
    assert spoken == ["Run", "Ran.", "Then", "After."]
    everything = get_session_messages(session_id, include_system_messages=True, **tenant)
    assert any("They ran." in message.text for message in everything)

    await talk(model.options(resume=session_id, resume_session_at=messages[-3].uuid), "Rather")
    current, left = get_session_tree(session_id, **tenant)
    assert texts(current.messages)[-2:] == ["Rather", "Instead."]
    assert (left.parent_uuid, texts(left.messages)) == (messages[-3].uuid, ["Then", "After."])

    await talk(options.replace(resume=await history.fork_session(session_id)), "More")
    assert "They ran." in model.requests[-1] and "After." in model.requests[-1]


async def test_subagents_in_files_stores_and_forks(model, tenant, store):
    brief = {"description": "d", "prompt": "Count", "subagent_type": "worker"}
    model.add(ToolCall("Agent", brief, id="toolu_brief"))
    model.default = lambda request: "Seven." if "You count" in request.system else "OK"
    agents = {"worker": AgentDefinition(description="Counts.", prompt="You count.")}
    result = await query("Go", model.options(session_store=store, agents=agents)).result()
    session_id, imported = result.session_id, InMemorySessionStore()
    await import_session_to_store(session_id, imported, **tenant)

    (agent,) = list_subagents(session_id, **tenant)
    messages = get_subagent_messages(session_id, agent, **tenant)
    assert [(m.text, m.parent_tool_use_id) for m in messages] == [
        ("Count", "toolu_brief"),
        ("Seven.", "toolu_brief"),
    ]
    for history in (History(store), History(imported)):
        assert await history.get_subagent_messages(session_id, agent) == messages
    assert list_subagents(fork_session(session_id, **tenant), **tenant) == [agent]
    early = fork_session(
        session_id, up_to_message_id=get_session_messages(session_id, **tenant)[0].uuid, **tenant
    )
    assert list_subagents(early, **tenant) == []


@both_loops
async def test_continue_and_fork_from_a_store(model, store, every_cli, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    model.default = "OK"
    options = model.options(session_store=store, continue_conversation=True)
    if not at_least(every_cli, "2.1.104"):
        with pytest.raises(UnsupportedCapabilityError, match="session_store"):
            await talk(options, "one")
        return
    first = await talk(options, "one")
    await store.append("newer", [{"type": "user", "uuid": "u"}], batch_id="b", directory="/other")
    assert await talk(options, "two") == first
    fork = await talk(options.replace(fork_session=True), "three")

    history = History(store)
    assert texts(await history.get_session_messages(first))[::2] == ["one", "two"]
    assert texts(await history.get_session_messages(fork))[::2] == ["one", "two", "three"]
    assert [info.session_id for info in await history.list_sessions(model.cwd)] == [fork, first]
    assert list(tmp_path.iterdir()) == []


async def test_store_is_the_only_place_that_an_id_is_looked_for(model, store):
    model.default = "OK"
    session_id = await talk(model.options(), "one")
    with pytest.raises(SessionNotFoundError, match="import_session_to_store"):
        await talk(model.options(session_store=store, resume=session_id), "two")

    path = next(model.home.rglob(f"{session_id}.jsonl"))
    await talk(model.options(session_store=store, resume=path), "two")
    assert texts(await History(store).get_session_messages(session_id))[::2] == ["one", "two"]


async def test_id_that_the_store_has_cannot_begin_another_session(model, store):
    session_id = str(uuid.uuid4())
    await store.append(session_id, [{"type": "user", "uuid": "u"}], batch_id="b")
    with pytest.raises(OptionsValidationError, match="use resume"):
        await talk(model.options(session_store=store, session_id=session_id), "one")


async def test_odd_and_large_text_is_resumed_from_a_store(model, store):
    @tool
    def dump() -> str:
        """Return odd text."""
        return "nul\0 line\u2028 half\ud83d"

    answer = "long \0 " + "\U0001f600" * 20_000
    model.add(ToolCall("dump"), answer, "OK")
    options = model.options(session_store=store, tools=[dump])
    session_id = await talk(options, "one \0")
    await talk(options.replace(resume=session_id), "two")

    messages = await History(store).get_session_messages(session_id)
    assert texts(messages) == ["one \0", answer, "two", "OK"]
    assert messages[2].content[0].text == "nul\0 line\u2028 half\ufffd"


async def test_mirror_stays_whole_across_a_crash_and_a_change_of_key(model, store):
    pause = Pause()
    model.add("One.", [pause, "Lost."], HttpError(429, retry_after=600), "Three.")
    model.default = "Three."
    keys = CredentialPool(["placeholder-key-one", "placeholder-key-two"])
    others = set(psutil.Process().children())
    async with Client(model.options(session_store=store, credentials=keys)) as client:
        await (await client.query("1")).result()
        turn = await client.query("2")
        await pause.reached()
        (child,) = (
            child
            for child in set(psutil.Process().children()) - others
            if "--session-mirror" in child.cmdline()
        )
        os.kill(child.pid, signal.SIGKILL)
        with pytest.raises(ProcessError):
            await turn.result()
        await client.connect()
        result = await (await client.query("3")).result()

    assert "One." in model.requests[-1]
    assert model.requests[-1].headers["x-api-key"] != model.requests[-2].headers["x-api-key"]
    (stored,) = await store.list_sessions()
    said = texts(await History(store).get_session_messages(result.session_id))
    assert (stored.session_id, said[:2], said[-1]) == (result.session_id, ["1", "One."], "Three.")
