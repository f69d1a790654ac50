"""The menus of `claude-agent chat`, and its history file."""

from pathlib import Path

import pytest

from claude_agent._cli.chat.history import PrivateHistory
from claude_agent._cli.chat.menu import Answer, Item, Menu

SAMPLE = Path(__file__).parents[1] / "samples" / "chat-history-v1.txt"
ITEMS = [Item("Red", "warm", "1"), Item("Sky blue", "cool", "2"), Item("Teal", "cool", "3")]


@pytest.mark.parametrize(
    ("typed", "several", "answer"),
    [
        ("", False, None),
        (" 2 ", False, Answer([1])),
        ("SKY BLUE", True, Answer([1])),
        ("3, 1", True, Answer([0, 2])),
        ("3, 1", False, Answer([], "3, 1")),
        ("1 or 4", True, Answer([], "1 or 4")),
        (",", True, Answer([], ",")),
    ],
)
def test_what_enter_means_to_a_request(typed, several, answer):
    menu = Menu("", ITEMS, "", cursor=None, is_request=True, takes_several=several)
    assert menu.answer(typed) == answer


def test_typing_filters_a_picker():
    menu = Menu("", ITEMS, "")
    menu.move(-1, "COOL")
    assert menu.answer("COOL") == Answer([2])
    assert menu.answer("green") is None
    assert [row.plain.split()[-2:] for row in menu.rows("cool", 1)] == [
        ["Teal", "cool"],
        ["of", "2"],
    ]


def test_the_sample_history_opens():
    history = PrivateHistory(SAMPLE, pytest.fail)
    assert list(history.load_history_strings()) == ["Two lines,\n\n# with + and é", "Fix the tests"]


def test_a_history_that_others_could_read_is_made_private(tmp_path):
    (path := tmp_path / "history").touch()
    path.chmod(0o644)
    history = PrivateHistory(path, pytest.fail)
    history.store_string("kept")
    history.store_string(" secret")
    assert path.stat().st_mode & 0o777 == 0o600
    assert path.read_text().splitlines()[0] == SAMPLE.read_text().splitlines()[0]
    assert list(history.load_history_strings()) == ["kept"]


def test_a_history_that_cannot_be_saved_is_named_once(tmp_path):
    (tmp_path / "file").touch()
    history = PrivateHistory(tmp_path / "file" / "history", (warnings := []).append)
    history.append_string("one")
    history.append_string("two")
    assert history.get_strings() == ["one", "two"]
    assert len(warnings) == 1
    assert str(tmp_path / "file" / "history") in warnings[0]
