"""A long list of JSON objects that costs little memory, and nothing to the garbage collector.

A parsed transcript takes two or three times the size of its file. Worse, each full collection walks
all of it and holds the GIL meanwhile, which stops the event loop even if a thread did the parsing.
"""

from __future__ import annotations

import marshal
from collections.abc import Iterable, Iterator, Sequence
from typing import overload

from .json import JsonObject


class Packed(Sequence[JsonObject]):
    """Keeps each object as bytes. Each look at one unpacks it, so go through it in a thread."""

    def __init__(self, objects: Iterable[JsonObject]) -> None:
        self._items = [marshal.dumps(each) for each in objects]

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[JsonObject]:
        for item in self._items:
            yield marshal.loads(item)

    def between(self, start: int, stop: int) -> Packed:
        """A slice that stays packed."""
        part = Packed(())
        part._items = self._items[start:stop]
        return part

    @overload
    def __getitem__(self, index: int) -> JsonObject: ...
    @overload
    def __getitem__(self, index: slice) -> list[JsonObject]: ...
    def __getitem__(self, index: int | slice) -> JsonObject | list[JsonObject]:
        if isinstance(index, slice):
            return [marshal.loads(item) for item in self._items[index]]
        found: JsonObject = marshal.loads(self._items[index])
        return found
