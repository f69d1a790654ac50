"""How much memory a message, or a part of one, takes."""

from __future__ import annotations

from sys import getsizeof
from typing import Any

from pydantic import BaseModel


def memory_of(value: object, *, at_most: int) -> int:
    """The bytes that JSON values and models take, roughly. The walk stops at `at_most`.

    Keys are left out, because the parser shares them between objects.
    """
    total = 0
    pending: list[Any] = [value]
    while pending and total < at_most:
        item = pending.pop()
        if item is None:
            continue
        total += getsizeof(item)
        kind = type(item)
        if kind is dict:
            pending += item.values()
        elif kind is list:
            pending += item
        elif kind is not str and isinstance(item, BaseModel):
            pending += (item.__dict__, item.__pydantic_extra__, item.__pydantic_fields_set__)
    return min(total, at_most)
