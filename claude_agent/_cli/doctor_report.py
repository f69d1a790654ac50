"""What `doctor` has found, printed as it is found. It must work where rich is not installed."""

from __future__ import annotations

import os
import sys
from enum import Enum
from typing import NamedTuple

from .text import inert

_TOPIC_WIDTH = 14


class Mark(Enum):
    """A sign, and the terminal's code for its colour."""

    GOOD = "✓", "32"
    WEAK = "!", "33"
    BAD = "✗", "31"


class Finding(NamedTuple):
    mark: Mark
    topic: str
    fact: str
    remedy: str = ""
    detail: str = ""


class Report:
    def __init__(self) -> None:
        self.has_failed = False
        self._is_terminal = sys.stdout.isatty()
        is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM", "dumb") == "dumb"
        self._has_colour = self._is_terminal and not is_plain

    def add(self, finding: Finding) -> None:
        self.has_failed |= finding.mark is Mark.BAD
        sign, colour = finding.mark.value
        if self._is_terminal:
            topic, indent = finding.topic.ljust(_TOPIC_WIDTH), " " * (_TOPIC_WIDTH + 2)
        else:
            topic, indent = f"{finding.topic}: ", "    "
        print(f"{self._styled(sign, colour)} {self._styled(topic, '1')}{inert(finding.fact)}")
        for text, style in ((finding.detail, "2"), (finding.remedy, colour)):
            for line in inert(text).splitlines():
                print(indent + self._styled(line, style))
        sys.stdout.flush()

    def _styled(self, text: str, code: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self._has_colour else text
