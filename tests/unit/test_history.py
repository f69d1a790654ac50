"""Past sessions, in transcripts that the tests make up."""

import gc
import json
import os
import subprocess
import threading
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import claude_agent as sdk
from claude_agent import OptionsValidationError, SessionNotFoundError
from claude_agent._history import files
from claude_agent._history.transcript import Transcript, nodes_in
from claude_agent.stores import History, InMemorySessionStore


def said(uuid, parent, kind="user", content=None, **more):
    message = {"role": kind, "content": content or uuid}
    return {"type": kind, "uuid": uuid, "parentUuid": parent, "message": message, **more}


def lines(*entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries).encode()


def texts(session_id="s", **named):
    return [message.text for message in sdk.get_session_messages(session_id, **named)]


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "config"))

    def write(data, session_id="s", directory="/project", modified=None):
        folder = tmp_path / "config/projects" / files.folder_name(str(directory))
        folder.mkdir(parents=True, exist_ok=True)
        (path := folder / f"{session_id}.jsonl").write_bytes(data)
        if modified:
            os.utime(path, (modified, modified))
        return path

    return write


CLEAN = lines(said("a", None), said("b", "a", "assistant"), said("c", "b"))
ODD = [{"type": "new"}, [1], {"type": ["user"], "uuid": {}}, {"type": "tag", "tag": 5}]
DAMAGED = {
    "torn last line": CLEAN + b'{"type":"user","uuid":"d","mess',
    "no last newline": CLEAN.rstrip(),
    "BOM and CRLF": b"\xef\xbb\xbf" + CLEAN.replace(b"\n", b"\r\n"),
    "blank lines": b"\n" + CLEAN.replace(b"\n", b"\n \n\n"),
    "unknown entries": lines(*ODD) + b"\xff\0\n" + b"[" * 100_000 + b"\n" + CLEAN,
    "parent cycle": lines(said("a", "c"), said("b", "a", "assistant"), said("c", "b")),
    "own parent": lines(said("a", None), said("b", "b", "assistant"), said("c", "b")),
    "lost parent": lines(said("a", None), said("b", "gone", "assistant"), said("c", "b")),
    "repeated lines": CLEAN + CLEAN,
}


@pytest.mark.parametrize("data", DAMAGED.values(), ids=DAMAGED)
def test_damaged_transcript_is_read_and_appended_to(write, data):
    path = write(data)
    sdk.rename_session("s", "Line\none")
    sdk.tag_session("s", "t")

    assert path.read_bytes().startswith(data)
    assert texts() == texts(sdk.fork_session("s")) == ["a", "b", "c"]
    info = sdk.get_session_info("s")
    assert (info.summary, info.tag, info.first_prompt) == ("Line\none", "t", "a")


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 8), st.none() | st.integers(0, 9)), max_size=12))
def test_any_links_give_branches_that_cover_every_message(links):
    entries = [said(str(uuid), parent and str(parent)) for uuid, parent in links]
    threads = [[node["uuid"] for node in thread] for thread in Transcript(entries).threads()]

    assert {uuid for thread in threads for uuid in thread} == {e["uuid"] for e in entries}
    assert all(len(thread) == len(set(thread)) for thread in threads)


def test_listing_is_paged_and_reads_only_its_page(write, monkeypatch):
    for number in range(1, 6):
        write(lines(said("a", None, content=f"Prompt\n{number}")), f"s{number}", modified=number)
    write(lines({"type": "cost-state"}), "unused")
    write(CLEAN, "other", "/elsewhere", modified=9)
    assert [info.session_id for info in sdk.list_sessions(limit=2)] == ["other", "s5"]

    read, describe = [], files._describe
    monkeypatch.setattr(files, "_describe", lambda *args: read.append(args[0]) or describe(*args))
    page = sdk.list_sessions("/project", limit=2, offset=1)
    assert [info.summary for info in page] == ["Prompt 4", "Prompt 3"]
    assert read == ["unused", "s5", "s4", "s3"]


def test_labels_are_the_last_real_ones(write):
    call = [{"type": "tool_use", "input": {"type": "tag", "tag": "fake", "customTitle": "Fake"}}]
    write(lines(said("m", None, isMeta=True), said("a", "m", content="x" * 300_000)))
    sdk.rename_session("s", "Old")
    sdk.rename_session("s", "New")
    sdk.tag_session("s", "t")
    sdk.tag_session("s", None)
    with write(b"", "unused").with_name("s.jsonl").open("ab") as file:
        file.write(lines(said("b", "a", "assistant", call, gitBranch="main")))

    info = sdk.get_session_info("s")
    assert (info.custom_title, info.tag, info.git_branch) == ("New", None, "main")
    assert info.first_prompt == "x" * 200


def test_worktrees(write, tmp_path):
    main, tree = tmp_path / "main", tmp_path / "tree"
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-C", main]
    main.mkdir()
    for command in (["init"], ["commit", "--allow-empty", "-mx"], ["worktree", "add", tree]):
        subprocess.run([*git, *command], check=True, capture_output=True, env=env)
    write(CLEAN, "in-main", main, modified=2)
    write(CLEAN, "in-tree", tree, modified=1)

    for directory in (main, tree):
        assert [s.session_id for s in sdk.list_sessions(directory)] == ["in-main", "in-tree"]
    assert len(sdk.list_sessions(tree, include_worktrees=False)) == 1
    assert texts("in-tree", directory=main, offset=1, limit=1) == ["b"]


def test_search_looks_at_what_was_said(write):
    result = [{"type": "tool_result", "tool_use_id": "t", "content": "ÉTÉ (hot)"}]
    write(lines(said("a", None, content="Un été\n(hot) ici"), said("b", "a", content=result)))
    write(lines(said("a", None), said("b", "a", "assistant", "ÉTÉ (HOT)")), "old", modified=1)

    matches = sdk.search_sessions("Été (hot)")
    assert [(m.session.session_id, m.message.uuid) for m in matches] == [("s", "a"), ("old", "b")]
    assert matches[0].excerpt == "Un été (hot) ici"
    assert len(sdk.search_sessions("été", limit=1)) == 1
    assert sdk.search_sessions(".*") == sdk.search_sessions("été", config_dir="/nowhere") == []


def test_delete_takes_all_of_one_session(write, tmp_path):
    path, other = write(CLEAN), write(CLEAN, "other")
    for folder in (path.with_suffix("") / "subagents", tmp_path / "config/file-history/s"):
        folder.mkdir(parents=True)
        (folder / "file").touch()
    sdk.delete_session("s")

    assert [p for p in tmp_path.rglob("*") if p.is_file()] == [other]
    assert sdk.get_session_info("s") is None
    for operation in (sdk.delete_session, sdk.fork_session, sdk.get_session_messages):
        with pytest.raises(SessionNotFoundError):
            operation("s")


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: sdk.get_session_messages("../x"),
        lambda: sdk.get_session_info("../-project/s"),
        lambda: sdk.delete_session(".."),
        lambda: sdk.get_subagent_messages("s", "../../s"),
        lambda: sdk.rename_session("s", " "),
        lambda: sdk.fork_session("s", up_to_message_id="unknown"),
        lambda: sdk.list_sessions(limit=-1),
        lambda: sdk.search_sessions(""),
        lambda: sdk.list_sessions(config_dir=5),
        lambda: sdk.list_sessions("a\0"),
    ],
)
def test_bad_arguments_are_refused(write, attempt):
    path = write(CLEAN)
    with pytest.raises(OptionsValidationError):
        attempt()
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == CLEAN


def test_session_with_no_conversation_cannot_be_forked(write):
    write(lines({"type": "tag", "tag": "t"}))
    with pytest.raises(SessionNotFoundError, match="no conversation"):
        sdk.fork_session("s")


@pytest.mark.parametrize("switch", [gc.disable, gc.enable])
def test_collector_is_left_as_it_was(write, switch):
    write(CLEAN)
    switch()
    try:
        with pytest.raises(OptionsValidationError):
            sdk.fork_session("s", up_to_message_id="unknown")
        assert gc.isenabled() == (switch is gc.enable)
    finally:
        gc.enable()


def test_collector_stays_on_while_a_transcript_is_read(write, monkeypatch):
    write(CLEAN)
    monkeypatch.setattr(gc, "disable", lambda: pytest.fail("The collector was switched off."))
    assert texts() == ["a", "b", "c"]


def test_directories_that_share_a_folder_are_kept_apart(write):
    write(lines(said("a", None, cwd="/项目")), "theirs", "/项目", modified=3)
    write(lines(said("a", None, cwd="/文档")), "ours", "/文档", modified=2)
    write(lines(said("a", None, cwd="/before/the/move")), "moved", "/文档", modified=1)

    assert [s.session_id for s in sdk.list_sessions("/文档")] == ["ours", "moved"]
    assert [s.session_id for s in sdk.list_sessions("/文档", limit=1)] == ["ours"]
    assert [m.session.session_id for m in sdk.search_sessions("a", "/文档")] == ["ours", "moved"]
    assert sdk.get_session_info("theirs", "/文档") is None
    for function in (sdk.get_session_messages, sdk.fork_session, sdk.delete_session):
        with pytest.raises(SessionNotFoundError):
            function("theirs", "/文档")
    assert texts("theirs") == texts("theirs", directory="/项目") == ["a"]


@pytest.mark.parametrize("prompt", ["In French", [{"type": "text", "text": "In French"}]])
def test_steering_is_shown_and_the_clis_own_notices_are_not(write, prompt):
    def queued(uuid, parent, **fields):
        attachment = {"type": "queued_command", "prompt": prompt, **fields}
        return {"type": "attachment", "uuid": uuid, "parentUuid": parent, "attachment": attachment}

    steer = queued("steer", "a", commandMode="prompt")
    notice = queued("notice", "steer", commandMode="task-notification")
    write(lines(said("a", None), steer, notice, said("b", "notice", "assistant")))

    assert texts() == ["a", "In French", "b"]
    assert [(m.message.type, m.message.uuid) for m in sdk.search_sessions("french")] == [
        ("user", "steer")
    ]
    assert texts(sdk.fork_session("s", up_to_message_id="steer")) == ["a", "In French"]


async def test_transcripts_are_not_worked_through_on_the_event_loop(monkeypatch):
    store, threads, build = InMemorySessionStore(), [], nodes_in

    def watched(*args, **named):
        threads.append(threading.current_thread())
        return build(*args, **named)

    monkeypatch.setattr("claude_agent._history.transcript.nodes_in", watched)
    await store.append("s", [said("a", None)], batch_id="b")
    history = History(store)
    for method in ("get_session_messages", "get_session_tree", "get_pending_approval"):
        await getattr(history, method)("s")
    await history.search_sessions("a")
    await history.fork_session("s")

    assert len(threads) == 5 and threading.current_thread() not in threads


class Plain(InMemorySessionStore):
    """A store that keeps no summaries."""

    async def describe(self, session_id):
        stored = await super().describe(session_id)
        return stored and replace(stored, summary=None)


@pytest.mark.parametrize("kind", [InMemorySessionStore, Plain])
async def test_import_adds_only_what_is_missing(write, kind):
    store, tags = kind(), [{"type": "tag", "tag": tag} for tag in "xyx"]
    entries = [said("a", None, cwd="/project"), *tags, said("b", "a"), tags[1]]
    write(lines(*entries[:3]))
    await sdk.import_session_to_store("s", store)
    write(lines(*entries))
    for _ in range(2):
        assert await sdk.import_session_to_store("s", store, batch_size=2) == "s"
    assert await store.load("s") == entries

    history = History(store)
    fork = await history.fork_session("s", title="Copy")
    assert (await history.get_session_info("s")).tag == "y"
    await history.delete_session("s")
    assert [info.summary for info in await history.list_sessions("/project")] == ["Copy"]
    assert [message.uuid for message in await history.get_session_messages(fork)] == ["a", "b"]
