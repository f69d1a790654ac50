"""`claude-agent sessions`, on transcripts that the real CLI has written to a scratch home."""

import base64
import json

import anyio
import pytest
from markdown_it import MarkdownIt

from claude_agent import Image, import_session_to_store, sync
from claude_agent._cli import main
from claude_agent.stores import SQLiteSessionStore
from claude_agent.testing import ScriptedModel, ToolCall
from tests.support.clis import cli
from tests.support.command import HOSTILE, SHOWN, Page

MARKDOWN = "# big\n  - item\n1. one\n![x](http://127.0.0.1:9/x) *a* `b` &amp;\n===\n```\n<b>\n```"
BREAKOUT = "````\n</pre></details><img src=x onerror=alert(1)>"
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="  # noqa: E501


@pytest.fixture(scope="module")
def saved():
    with ScriptedModel(strict=True) as model:
        (file := model.cwd / "<i>.txt").write_text(f"{BREAKOUT}\n3\n4\n5\nlast line")
        model.add(ToolCall("Read", {"file_path": str(file)}), [HOSTILE], MARKDOWN, "Blue.")
        options = model.options(cli_path=cli())
        with sync.Client(options) as client:
            client.query(f"Read {HOSTILE}").result()
            first = client.query([Image(base64.b64decode(PNG)), "And this"]).result()
        second = sync.query("Name a colour", options.replace(cwd=model.home)).result()
        yield model, first.session_id, second.session_id


@pytest.fixture
def sessions(saved, monkeypatch, capsys):
    monkeypatch.chdir(saved[0].cwd)
    monkeypatch.setenv("HOME", str(saved[0].home))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(saved[0].home / ".claude"))
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)

    def sessions(*args, code=0):
        assert main(["sessions", *args]) == code
        out, err = capsys.readouterr()
        assert not set(out + err) & set("\x1b\x07\x9b\u202e")
        return err if code else out

    return sessions


def test_list_and_search(saved, sessions):
    _, first, second = saved
    [row] = sessions("list").splitlines()
    assert row.split("\t")[::2] == [first, f"Read {SHOWN}"]
    listed = map(json.loads, sessions("list", "--all", "--json").splitlines())
    assert [session["session_id"] for session in listed] == [second, first]

    assert sessions("search", "BLUE", "--all") == f"{second}\tassistant\tBlue.\n"
    assert "--all looks in every directory" in sessions("search", "blue", code=1)
    assert len(sessions("search", "<script>", "--json").splitlines()) == 2


def test_show(saved, sessions):
    shown = sessions("show", saved[1][:8])
    assert f"▌ Read {SHOWN}\n\n● Read  <i>.txt\n  └ " in shown
    assert f"\n{SHOWN}\n" in shown
    assert "last line" not in shown
    assert "last line" in sessions("show", saved[1], "--full")
    assert "No session's id starts with '../x'" in sessions("show", "../x", code=2)


def test_html_is_self_contained_and_text_stays_text(saved, sessions):
    page = Page(sessions("export", saved[1]))
    assert not page.tags & {"script", "link", "a", "iframe"}
    assert [source[:22] for source in page.sources] == ["data:image/png;base64,"]
    assert page.text.count(SHOWN) == 4  # The title, the heading, the prompt and the answer.
    for text in (
        "<i>.txt",
        BREAKOUT.split("\n")[1],
        "![x](http://127.0.0.1:9/x) a b &amp;",
        "last line",
    ):
        assert text in page.text


def test_in_markdown_text_stays_text(saved, sessions, tmp_path):
    sessions("export", saved[1], "-o", str(file := tmp_path / "out.md"))
    assert file.read_text() == sessions("export", saved[1], "--format", "markdown")
    page = Page(
        MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(file.read_text())
    )

    assert not page.tags & {"script", "a", "img", "b", "i"}
    assert page.text.count(SHOWN) == 3
    for text in ("![x](http://127.0.0.1:9/x)", "<b>", BREAKOUT.split("\n")[1], "<i>.txt"):
        assert text in page.text
    assert "No such file" in sessions("export", saved[1], "-o", "absent/out.md", code=1)


@pytest.mark.parametrize("in_store", [False, True])
def test_fork_rename_tag_and_delete(saved, sessions, tmp_path, in_store):
    _, first, _ = saved
    place = ["--store", str(tmp_path / "a.db")] if in_store else []
    if in_store:
        assert "does not exist" in sessions("list", *place, code=2)
        [transcript] = saved[0].home.glob(f".claude/projects/*/{first}.jsonl")
        store = SQLiteSessionStore(tmp_path / "a.db")
        anyio.run(import_session_to_store, transcript, store)
        anyio.run(store.aclose)

    def listed():
        rows = map(json.loads, sessions("list", "--json", *place).splitlines())
        return {row["session_id"]: (row["summary"], row["tag"]) for row in rows}

    before = listed()
    fork = sessions("fork", first[:8], "--title", "Copy", *place).strip()
    assert listed() == before | {fork: ("Copy", None)}
    sessions("rename", fork, "Café", *place)
    sessions("tag", fork, "keep", *place)
    assert listed()[fork] == ("Café", "keep")
    sessions("tag", fork, "--remove", *place)
    assert listed()[fork] == ("Café", None)
    assert fork in sessions("search", "And this", *place)
    assert "TITLE: expected text" in sessions("rename", fork, " ", *place, code=2)
    assert "at least 8 characters" in sessions("delete", fork[:7], *place, code=2)
    sessions("delete", fork[:8], *place)
    assert listed() == before


def test_an_unknown_suffix_is_refused_unless_the_format_is_given(saved, sessions, tmp_path):
    args = ["export", saved[1], "-o", str(output := tmp_path / "a.pdf")]
    assert "--output" in sessions(*args, code=2)
    assert not output.exists()
    sessions(*args, "--format", "markdown")
    assert output.read_text().startswith("# ")
