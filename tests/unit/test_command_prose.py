"""Streamed Markdown, and diffs, on a terminal."""

import io
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.text import Text

from claude_agent._cli.prose import Prose
from claude_agent._cli.screen import Screen
from claude_agent._cli.transcript import Transcript
from claude_agent._types.blocks import ToolResultBlock, ToolUseBlock
from tests.support.command import HOSTILE, SHOWN

TEXT = "one two three four\n\n```\n  keep this line whole\n```\n  five six seven"
DOCUMENT = """# Plan

Some *words*, and
a second line.

1. one

   more of one
2. two
   - inner

```python
x = 1

y = 2
```

> quoted

| a | b |
|---|--:|
| c | 10 |

    indented

    code

---
The end."""


@pytest.fixture(autouse=True)
def colours(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)


def terminal(width):
    screen = Screen(terminal=io.StringIO())
    screen.size = (width, 24)
    return screen


def printed(screen):
    raw = screen.file.getvalue()
    assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f\u202e]", re.sub("\x1b\\[[\\d;]*m", "", raw))
    return Text.from_ansi(raw + "end")[:-3]


def shown(text, size=1000, width=12):
    prose = Prose(screen := terminal(width))
    for start in range(0, len(text), size):
        prose.write(text[start : start + size])
    prose.end_line()
    return printed(screen)


@pytest.mark.parametrize("size", [1, 4, 100])
def test_lines_break_between_words_but_not_in_code(size):
    assert shown(TEXT, size).plain == (
        "one two\nthree four\n\n```\n  keep this line whole\n```\n\nfive six\nseven\n"
    )


@pytest.mark.parametrize("size", [1, 100])
def test_markdown_is_set_off(size):
    text = shown("## A\n**b** `c**`\n`d\ne", size)
    assert text.plain == "A\n\nb c**\n`d\ne\n"

    def having(style):
        return "".join(text.plain[s.start : s.end] for s in text.spans if str(s.style) == style)

    assert (having("bold"), having("color(6)")) == ("Ab", "c**")


@pytest.mark.parametrize("size", [1, 3, 17])
def test_how_the_text_is_cut_up_changes_nothing(size):
    assert shown(DOCUMENT, size, 40) == shown(DOCUMENT, width=40)


@pytest.mark.parametrize(
    "text",
    [
        "List<T> and <b>tags</b>",
        "<div>a block of HTML</div>",
        "&#13; &#x202e; &amp;",
        "<http://example.com/%1b[2J>",
        "[a](http://example.com) ![b](c.png)",
        "[name]: http://example.com",
    ],
)
def test_html_entities_and_links_stay_text(text):
    assert shown(text, width=80).plain == f"{text}\n"


@pytest.mark.parametrize("form", ["{}", "# {}", "```{0}\n{0}", "- `{}`", "a|b\n-|-\n{}|c"])
def test_no_block_lets_an_escape_code_through(form):
    assert SHOWN in shown(form.format(HOSTILE), 5, width=200).plain


@pytest.mark.parametrize("form", ["{}", "- ```\n  {}\n  ```", "> {}", "a|b\n-|-\n{}|c"])
def test_a_narrow_terminal_loses_no_text(form):
    assert shown(form.format("z" * 50)).plain.count("z") == 50


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*"\n\n #>|-*`~z\t\r\x1b", "```", "1. ", "\n\n", "|-|\n"])),
    st.integers(1, 30),
)
def test_any_text_can_be_shown(pieces, width):
    prose = Prose(screen := terminal(width))
    for piece in pieces:
        prose.write(piece)
    assert len(prose.preview(3)) <= 3
    prose.end_line()
    assert printed(screen).plain.count("z") <= pieces.count("z")


def test_a_block_is_previewed_until_it_is_finished():
    prose = Prose(screen := terminal(40))
    prose.write("First.\n\n```\n" + "".join(f"line {n}\n" for n in range(99)) + "hal")
    assert printed(screen).plain == "First.\n"
    assert [line.plain for line in prose.preview(3)] == ["line 97", "line 98", "```"]

    assert prose.retract()
    prose.end_line()
    assert printed(screen).plain == "First.\n"


def edit(screen, **arguments):
    transcript = Transcript(screen, screen, "/project")
    transcript.call(ToolUseBlock(id="1", name="Edit", input=arguments))
    transcript.result(ToolResultBlock(tool_use_id="1", content="Updated."))


def test_an_edit_is_a_diff_on_a_terminal_and_not_in_a_pipe(capsys, monkeypatch):
    arguments = {"file_path": "/project/a", "old_string": "a\nb", "new_string": f"a\n{HOSTILE}"}
    edit(screen := terminal(120), **arguments)
    lines = [line.rstrip() for line in printed(screen).plain.splitlines()]
    assert lines == [
        "● Edit  a",
        "  └ 1 line added, 1 removed",
        "      a",
        "    - b",
        f"    + {SHOWN}",
    ]

    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    edit(Screen(), **arguments)
    assert capsys.readouterr().out == "● Edit  a\n  └ Updated.\n"


def test_a_request_shows_all_of_a_write_and_what_it_replaces(tmp_path):
    (tmp_path / "a").write_text("precious\n")
    content = "".join(f"line {n}\n" for n in range(99))
    arguments = {"file_path": str(tmp_path / "a"), "content": content, "extra": "z" * 90}
    Transcript(screen := terminal(30), screen, str(tmp_path)).request("Write", arguments, "1")
    text = printed(screen).plain
    assert "- precious" in text
    assert (text.count("+ line"), text.count("z")) == (99, 90)
