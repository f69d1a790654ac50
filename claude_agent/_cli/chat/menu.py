"""A list to choose from, above the input. It does no I/O.

Nothing is chosen without Enter. A menu can open while a person is typing, and a key that was
meant for their message must not approve a call.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rich.text import Text

from ..screen import styled
from ..text import one_line


class Item(NamedTuple):
    label: str
    detail: str = ""
    key: str = ""
    """Typing this, or the label, picks the item."""


class Answer(NamedTuple):
    """The places of the items that were picked. If there are none, `text` was typed instead."""

    picked: list[int]
    text: str = ""


@dataclass
class Menu:
    title: str
    items: Sequence[Item]
    placeholder: str
    cursor: int | None = 0
    """A place among the items that are shown. With `None`, Enter alone picks nothing."""
    is_request: bool = False
    """Whether the agent is asking. Typed text is then an answer, and otherwise a filter."""
    reminder: str = ""
    """The title, once more output has come between the menu and what it is about."""
    takes_several: bool = False
    ticked: set[int] = field(default_factory=set)

    def move(self, step: int, typed: str) -> None:
        if not (count := len(self._shown(typed))):
            return
        if self.cursor is None:
            self.cursor = 0 if step > 0 else count - 1
        else:
            self.cursor = (min(self.cursor, count - 1) + step) % count

    def tick(self) -> None:
        if self.cursor is not None:
            self.ticked ^= {self.cursor}

    def answer(self, typed: str) -> Answer | None:
        """What Enter would mean now."""
        if self.is_request and typed.strip():
            named = self._named(typed)
            return Answer(named) if named else Answer([], typed.strip())
        if self.ticked:
            return Answer(sorted(self.ticked))
        shown = self._shown(typed)
        if self.cursor is None or not shown:
            return None
        return Answer([shown[min(self.cursor, len(shown) - 1)]])

    def rows(self, typed: str, most: int) -> list[Text]:
        """One for each of the items around the cursor."""
        shown, answer = self._shown(typed), self.answer(typed)
        marked = answer.picked if answer else []
        if self.ticked and not typed.strip() and self.cursor is not None:
            marked = [self.cursor]
        at = shown.index(marked[0]) if marked else 0
        first = max(0, min(at - most // 2, len(shown) - most))
        width = max((len(one_line(self.items[place].label)) for place in shown), default=0)
        rows = [self._row(p, p in marked, min(width, 24)) for p in shown[first : first + most]]
        if len(shown) > most:
            rows.append(styled((f"  {at + 1} of {len(shown)}", "dim")))
        return rows or [styled(("  Nothing matches.", "dim"))]

    def _row(self, place: int, is_marked: bool, width: int) -> Text:
        label, detail, key = self.items[place]
        row = styled(("❯ " if is_marked else "  ", "bold cyan"))  # noqa: RUF001
        if key:
            row += styled((key, "bold cyan"), "  ")
        if self.takes_several:
            row += styled("[x] " if place in self.ticked else "[ ] ")
        row += styled((one_line(label).ljust(width), "bold cyan" if is_marked else ""))
        return row + styled((f"  {one_line(detail)}", "" if is_marked else "dim"))

    def _shown(self, typed: str) -> list[int]:
        words = [] if self.is_request else typed.casefold().split()
        texts = (f"{item.label} {item.detail}".casefold() for item in self.items)
        return [place for place, text in enumerate(texts) if all(w in text for w in words)]

    def _named(self, typed: str) -> list[int]:
        places = {item.label.casefold(): place for place, item in enumerate(self.items)}
        places |= {item.key: place for place, item in enumerate(self.items)}
        names = [typed.strip().casefold()]
        if self.takes_several and names[0] not in places:
            names = re.findall(r"[^,\s]+", names[0])
        return sorted({places[name] for name in names}) if {*names} <= places.keys() else []
