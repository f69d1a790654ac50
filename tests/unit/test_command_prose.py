"""Streamed text on a terminal."""

import io

import pytest

from claude_agent._cli.prose import Prose
from claude_agent._cli.screen import Screen

TEXT = "one two three four\n\n```\n  keep this line whole\n```\n  five six seven"


@pytest.mark.parametrize("size", [1, 4, 100])
def test_lines_break_between_words_but_not_in_code(monkeypatch, size):
    monkeypatch.setattr(Screen, "is_terminal", True)
    screen = Screen()
    screen.file, screen.width = io.StringIO(), 12
    prose = Prose(screen)
    for start in range(0, len(TEXT), size):
        prose.write(TEXT[start : start + size])
    prose.end_line()
    assert screen.file.getvalue() == (
        "one two\nthree four\n\n```\n  keep this line whole\n```\n  five six\nseven\n"
    )
