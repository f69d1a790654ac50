"""One scripted reply as it is played, whatever the wire format."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from ._script import Block, Delay, HttpError, Part, Pause, Stop, Text, ToolCall, Usage


class UnfinishedCall(ToolCall):
    """A call whose arguments end halfway, so they are not valid JSON."""

    def _arguments(self) -> str:
        whole = super()._arguments()
        return whole[: len(whole) // 2]


class Playback:
    """Sorts the parts of a reply into its blocks, its usage and how it ends."""

    def __init__(self, parts: list[Part], wait: Callable[[Delay | Pause], None]) -> None:
        self._parts = parts
        self._wait = wait
        self._last_block = sum(isinstance(part, str | Block) for part in parts) - 1
        self.usage = next((part for part in parts if isinstance(part, Usage)), Usage())
        self.failure = next((part for part in parts if isinstance(part, HttpError)), None)
        self.reason = next((part.reason for part in parts if isinstance(part, Stop)), None)
        self.breaks = self.failure is not None or self.reason in ("cut", "stall")
        """Whether the stream lacks its closing events."""

    def closes(self, index: int) -> bool:
        """Whether this block gets its closing event. A stream breaks inside its last block."""
        return not (self.breaks and index == self._last_block)

    def blocks(self) -> Iterator[Block]:
        """Yield each block, and wait between them where the script says to."""
        ends_abruptly = self.breaks or self.reason == "max_tokens"
        index = 0
        for part in self._parts:
            if isinstance(part, Delay | Pause):
                self._wait(part)
            elif isinstance(part, str | Block):
                if isinstance(part, str):
                    yield Text(*re.findall(r"\S+\s*|\s+", part))
                elif isinstance(part, ToolCall) and ends_abruptly and index == self._last_block:
                    yield UnfinishedCall(part.name, part.input, id=part.id)
                else:
                    yield part
                index += 1

    def skip(self) -> None:
        """Do the waits, and send nothing."""
        for _ in self.blocks():
            pass
