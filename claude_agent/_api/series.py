"""A series of prompts that comes from code which is not async."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from typing import Any

from .._base.calls import call
from .._types.prompts import Content

_END: Any = object()


def as_async_prompt(prompt: Any) -> Any:
    """A list or tuple is the parts of one prompt. Any other iterable is a series of prompts."""
    single = isinstance(prompt, str | bytes | list | tuple | Mapping)
    return prompt if single or not isinstance(prompt, Iterable) else _series(iter(prompt))


async def _series(prompts: Iterator[Content]) -> AsyncIterator[Content]:
    # In a thread, since the next prompt may wait on a person.
    while (prompt := await call(next, prompts, _END)) is not _END:
        yield prompt
