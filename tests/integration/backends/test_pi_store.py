"""pi's sessions in a store, and in its own files."""

import json
import shutil
from pathlib import Path

import pytest

import claude_agent
from claude_agent import (
    Client,
    CredentialPool,
    Image,
    Options,
    OptionsValidationError,
    SessionConflictError,
    SessionNotFoundError,
    query,
)
from claude_agent.stores import History, InMemorySessionStore, LocalFsSessionStore
from claude_agent.testing import HttpError, Stop, Thinking, ToolCall

SAMPLE = Path(__file__).parents[2] / "samples" / "stores" / "pi-entries-1.jsonl"
PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489"
    "0000000d49444154789c6360606060000000050001a5f645400000000049454e44ae426082"
)


def pi_folder(model):
    return model.home / ".pi" / "agent"


def said(messages):
    return [(m.type, [type(block).__name__ for block in m.content]) for m in messages]


async def test_a_stored_session_goes_on_in_another_directory_with_no_local_file(model, tmp_path):
    store = LocalFsSessionStore(tmp_path / "store")
    model.add([Thinking("Hm"), ToolCall("Bash", {"command": "echo heron"})], "A heron", "Again")
    options = model.options(session_store=store, persist_session=False, title="Birds")
    async with Client(options) as client:
        turn = await client.query(["Which bird?", Image(PNG)])
        replies = [m.uuid async for m in turn if isinstance(m, claude_agent.AssistantMessage)]
        session_id = client.session_id
    assert not list(pi_folder(model).glob("sessions/*/*"))
    before = model.requests[-1].body["messages"]

    (elsewhere := tmp_path / "elsewhere").mkdir()
    model.add(ToolCall("Bash", {"command": "pwd"}), "There")
    moved = options.replace(resume=session_id, cwd=elsewhere, title=None)
    assert (await query("Say it again", moved).result()).session_id == session_id
    assert model.requests[-1].body["messages"][:2] == before[:2]
    await query("Where?", moved).result()
    assert str(elsewhere) in model.requests[-1] and "Again" in model.requests[-1]

    history = History(store)
    [info] = await history.list_sessions(model.cwd)
    assert (info.custom_title, info.first_prompt) == ("Birds", "Which bird?")
    messages = await history.get_session_messages(session_id)
    assert said(messages[:4]) == [
        ("user", ["TextBlock", "ImageContentBlock"]),
        ("assistant", ["ThinkingBlock", "ToolUseBlock"]),
        ("user", ["ToolResultBlock"]),
        ("assistant", ["TextBlock"]),
    ]
    assert [messages[1].uuid, messages[3].uuid] == replies
    assert len(messages) == 10 and len(await history.get_session_tree(session_id)) == 1


async def test_forks_are_stored_whole_and_leave_the_original_alone(model):
    store, model.default = InMemorySessionStore(), "OK"
    history, options = History(store), model.options(session_store=store)
    first = (await query("heron", options).result()).session_id
    fork = await query("egret", options.replace(resume=first, fork_session=True)).result()
    messages = await history.get_session_messages(fork.session_id)
    assert (len(messages), len(await history.get_session_messages(first))) == (4, 2)

    await history.fork_session(fork.session_id, up_to_message_id=messages[1].uuid, title="Cut")
    await query("stork", options.replace(continue_conversation=True)).result()
    assert "heron" in model.requests[-1] and "egret" not in model.requests[-1]


async def test_the_sample_opens_but_not_on_another_backend(model):
    store, model.default = InMemorySessionStore(), "OK"
    entries = [json.loads(line) for line in SAMPLE.read_text().splitlines()]
    await store.append("sample", entries, batch_id="1")
    await query("And now?", model.options(session_store=store, resume="sample")).result()
    assert "Which bird?" in model.requests[0] and "A heron" in model.requests[0]

    with pytest.raises(OptionsValidationError, match="begun on 'pi'"):
        await query("Hi", Options(session_store=store, resume="sample", cli_path="none")).result()
    prompt = {"type": "user", "uuid": "u", "message": {"role": "user", "content": "Hi"}}
    await store.append("other", [prompt], batch_id="1")
    with pytest.raises(OptionsValidationError, match="begun on 'claude'"):
        await query("Hi", model.options(session_store=store, resume="other")).result()


async def test_past_sessions_in_pis_own_files(model, tmp_path):
    model.default = "OK"
    place = {"backend": "pi", "config_dir": pi_folder(model)}
    first = (await query("heron", model.options()).result()).session_id
    claude_agent.rename_session(first, "Birds", **place)
    claude_agent.tag_session(first, "wet", **place)
    await query("egret", model.options(resume=first)).result()
    assert "heron" in model.requests[-1]

    [info] = claude_agent.list_sessions(model.cwd, **place)
    assert (info.session_id, info.summary, info.tag) == (first, "Birds", "wet")
    assert claude_agent.list_sessions(tmp_path / "none", **place) == []
    assert [match.excerpt for match in claude_agent.search_sessions("EGRET", **place)] == ["egret"]
    messages = claude_agent.get_session_messages(first, **place)
    fork = claude_agent.fork_session(first, up_to_message_id=messages[1].uuid, **place)
    assert claude_agent.get_session_info(fork, **place).custom_title == "Birds (fork)"
    await query("stork", model.options(resume=fork)).result()
    assert "heron" in model.requests[-1] and "egret" not in model.requests[-1]

    store = InMemorySessionStore()
    [file] = pi_folder(model).glob(f"sessions/*/*{first}.jsonl")
    copy = Path(shutil.copy(file, tmp_path / "copy.jsonl"))
    with pytest.raises(OptionsValidationError, match="name its backend"):
        await claude_agent.import_session_to_store(copy, store)
    for _ in range(2):
        assert await claude_agent.import_session_to_store(copy, store, backend="pi") == first
    assert await History(store).get_session_messages(first) == messages

    claude_agent.delete_session(first, **place)
    with pytest.raises(SessionNotFoundError):
        claude_agent.get_session_messages(first, **place)


async def test_a_client_does_not_bring_back_half_of_a_deleted_session(model):
    model.add("Noted")
    async with Client(model.options()) as client:
        session_id = (await (await client.query("One")).result()).session_id
        claude_agent.delete_session(session_id, backend="pi", config_dir=pi_folder(model))
        with pytest.raises(SessionConflictError, match="deleted"):
            await (await client.query("Two")).result()


async def test_a_stored_session_survives_a_change_of_key_and_a_compaction(model):
    store, keys = InMemorySessionStore(), CredentialPool(["placeholder-1", "placeholder-2"])
    (pi_folder(model)).mkdir(parents=True)
    (pi_folder(model) / "settings.json").write_text('{"compaction": {"keepRecentTokens": 1}}')
    model.default = "Summary"
    model.add("A heron", HttpError(429, retry_after=30), "An egret, and placeholder-2")
    first = await query("One", model.options(session_store=store)).result()
    options = model.options(session_store=store, resume=first.session_id)
    async with Client(options.replace(credentials=keys)) as client:
        await (await client.query("Two")).result()
        assert (await (await client.command("/compact")).result()).success
    await query("Three", options).result()

    assert "Summary" in model.requests[-1] and "A heron" not in model.requests[-1]
    entries = await store.load(first.session_id)
    assert len({entry["uuid"] for entry in entries}) == len(entries)
    assert "placeholder-2" not in json.dumps(entries)
    messages = await History(store).get_session_messages(first.session_id)
    assert {"One", "A heron", "Two", "Three"} <= {message.text for message in messages}


async def test_a_transcript_that_cannot_be_written_fails_the_turn(model):
    model.default = "OK"
    pi_folder(model).mkdir(parents=True)
    (pi_folder(model) / "sessions").touch()
    with pytest.raises(claude_agent.ClaudeAgentError, match="not a directory"):
        await query("One", model.options(session_store=InMemorySessionStore())).result()


async def test_an_answer_that_was_cut_short_stays_in_the_conversation(model):
    model.add(["A heron", Stop("max_tokens")], ["An egret", Stop("max_tokens")], "OK")
    options = model.options(session_store=InMemorySessionStore())
    async with Client(options) as client:
        for prompt in ("One", "Two"):
            result = await (await client.query(prompt)).result()
    assert (result.result, result.stop_reason) == ("An egret", "max_tokens")
    await query("Three", options.replace(resume=result.session_id)).result()
    assert "A heron" in model.requests[1]
    assert "A heron" in model.requests[2] and "An egret" in model.requests[2]
