"""Streamed text on a terminal."""

import io

import pytest
from rich.console import Console
from rich.text import Text

from claude_agent._cli.prose import Prose

TEXT = "one two three four\n\n```\n  keep this line whole\n```\n  five six seven"


def shown(text, size):
    screen = Console(
        file=io.StringIO(), width=12, force_terminal=True, color_system="standard", no_color=False
    )
    prose = Prose(screen)
    for start in range(0, len(text), size):
        prose.write(text[start : start + size])
    prose.end_line()
    return Text.from_ansi(screen.file.getvalue() + "end")[:-3]


@pytest.mark.parametrize("size", [1, 4, 100])
def test_lines_break_between_words_but_not_in_code(size):
    assert shown(TEXT, size).plain == (
        "one two\nthree four\n\n```\n  keep this line whole\n```\n  five six\nseven\n"
    )


@pytest.mark.parametrize("size", [1, 100])
def test_markdown_is_set_off_and_keeps_its_characters(size):
    text = shown(said := "# A\n**b** `c**`\n`d\ne", size)
    assert text.plain == f"{said}\n"

    def having(style):
        return "".join(text.plain[s.start : s.end] for s in text.spans if str(s.style) == style)

    assert (having("bold"), having("color(6)")) == ("# Ab", "c**d")
