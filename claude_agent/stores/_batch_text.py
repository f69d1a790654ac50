"""A batch of entries as a JSON array in ASCII, which any database can hold unchanged.

One call to a JSON library holds the GIL until it returns, and so stops the event loop from any
thread. A batch may be a whole transcript, so it is written and read an entry at a time.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from itertools import pairwise

from .._base.errors import JSONDecodeError
from .._base.json import JsonObject, dumps, loads

LONG = 1 << 21
"""Text that is shorter than this is parsed at once, in a few milliseconds."""
_skip_value = json.JSONDecoder().raw_decode


def text_of(entries: Iterable[JsonObject]) -> str:
    texts = list(map(dumps, entries)) or [""]
    texts[0] = f"[{texts[0]}"  # To add the brackets afterwards would copy all the text again.
    texts[-1] += "]"
    return ",".join(texts)


def entries_in(text: str, start: int = 0) -> Iterator[JsonObject]:
    """The array at `start`. If it is damaged, this call raises `JSONDecodeError`."""
    if len(text) < LONG and not start:
        entries: list[JsonObject] = loads(text.encode())
        return iter(entries)
    marks = [start]  # Where each bracket and each comma is.
    try:
        while text[marks[-1]] != "]":
            marks.append(_skip_value(text, marks[-1] + 1)[1])
    except (ValueError, IndexError) as error:
        raise JSONDecodeError(f"A stored batch is damaged: {error}") from None
    return (loads(text[before + 1 : after].encode()) for before, after in pairwise(marks))
