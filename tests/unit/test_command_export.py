"""An answer's Markdown keeps its layout in both exports, and nothing in it takes effect."""

from datetime import UTC, datetime

import pytest
from markdown_it import MarkdownIt

from claude_agent import SessionInfo
from claude_agent._cli.export_html import to_html
from claude_agent._cli.export_markdown import to_markdown
from claude_agent._cli.story import Passage
from tests.support.command import Page

SESSION = SessionInfo(session_id="s", summary="Title", last_modified=datetime.now(UTC), file_size=0)
LAYOUT = "## Fix\n\n- **one** `a<b>`\n\n| x |\n|---|\n| 1 < 2 |\n\n```html\n<p>[a](b)</p>\n```"


def html(*story):
    return Page(to_html(SESSION, list(story)).partition("<main>")[2])


def markdown(*story):
    return Page(MarkdownIt().enable("table").render(to_markdown(SESSION, list(story))))


@pytest.mark.parametrize("export", [html, markdown])
def test_an_answer_is_laid_out_and_a_prompt_is_not(export):
    answer = export(Passage("answer", LAYOUT))
    assert answer.tags >= {"ul", "strong", "code", "table", "pre"}
    for text in ("a<b>", "1 < 2", "<p>[a](b)</p>"):
        assert text in answer.text
    assert LAYOUT in export(Passage("prompt", LAYOUT)).text


def test_markdown_that_is_harmless_is_kept_as_written():
    assert to_markdown(SESSION, [Passage("answer", LAYOUT)]).endswith(f"\n{LAYOUT}\n")


@pytest.mark.parametrize("text", ["a" + "`" * 300_000, "```a\n" * 60_000], ids=["run", "fences"])
def test_code_that_is_never_closed_is_searched_once(text):
    """Searched again from each backtick, these would take hours."""
    assert text.strip() in to_markdown(SESSION, [Passage("answer", text)])


def test_underscores_in_a_name_are_no_emphasis():
    assert "__init__.py" in html(Passage("answer", "See __init__.py")).text


@pytest.mark.parametrize("export", [html, markdown])
@pytest.mark.parametrize("kind", ["prompt", "answer", "thinking"])
@pytest.mark.parametrize(
    "text",
    [
        "<script>x</script>",
        "\\\\<script>x</script>",
        "`a``<script>x</script>`` `` `",
        "| a | b |\n|---|---|\n| `a | <script>x</script>` |",
        "- ```\n<script>x</script>\n```",
        "```\n<script>x</script>",
        "<script>x</script> [a](javascript:x) ![a](/x.png) <http://127.0.0.1:9>",
        "<script>x</script> ![a]\n\n[a]: /x.png",
    ],
)
def test_tags_and_links_stay_text(export, kind, text):
    page = export(Passage(kind, text), Passage("answer", "**After**"))
    assert "<script>x</script>" in page.text
    assert not page.tags & {"script", "a", "img"}
    assert "strong" in page.tags
