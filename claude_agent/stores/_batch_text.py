"""A batch of entries as a JSON array in ASCII, which any database can hold unchanged.

One call to a JSON library holds the GIL until it returns, and so stops the event loop from any
thread. A batch may be a whole transcript, so it is written and read an entry at a time.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator

from .._base.errors import JSONDecodeError
from .._base.json import JsonObject, dumps, loads

LONG = 1 << 21
"""Text that is shorter than this is parsed at once, in a few milliseconds."""
_skip_value = json.JSONDecoder().raw_decode


def text_of(entries: Iterable[JsonObject]) -> str:
    return f"[{','.join(map(dumps, entries))}]"


def entries_in(text: str, start: int = 0) -> Iterator[JsonObject]:
    """The array at `start`. If it is damaged, this call raises `JSONDecodeError`."""
    if len(text) < LONG and not start:
        entries: list[JsonObject] = loads(text.encode())
        return iter(entries)
    spans, end = [], start
    try:
        while text[end] != "]":
            first = end + 1  # After the bracket, or a comma.
            _, end = _skip_value(text, first)
            spans.append((first, end))
    except (ValueError, IndexError) as error:
        raise JSONDecodeError(f"A stored batch is damaged: {error}") from None
    return (loads(text[first:last].encode()) for first, last in spans)
