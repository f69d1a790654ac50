"""Prompts as `claude_agent_sdk` has them: text, or a stream of user messages."""

from __future__ import annotations

from collections.abc import AsyncIterable, AsyncIterator
from typing import Any

from .._base.errors import invalid
from .._base.json import JsonObject
from .._types.prompts import Content, _Attachment

Prompt = str | AsyncIterable[dict[str, Any]]


class _Block(_Attachment):
    def __init__(self, block: JsonObject) -> None:
        self._block = block


class Series:
    """The content of each message of a stream that is given to `query()`."""

    def __init__(self, messages: AsyncIterable[dict[str, Any]]) -> None:
        self._messages = messages
        self.was_empty = False

    async def __aiter__(self) -> AsyncIterator[Content]:
        is_empty = True
        async for message in self._messages:
            is_empty = False
            yield _content(message)
        self.was_empty = is_empty


async def contents(prompt: Prompt) -> AsyncIterator[Content]:
    """The content of each message."""
    if not isinstance(prompt, AsyncIterable):
        yield prompt
        return
    async for message in prompt:
        yield _content(message)


def _content(message: object) -> Any:
    match message:
        case {"type": "user", "message": {"content": str() | list() as content}, **rest}:
            for key, value in rest.items():
                if value is not None and key != "session_id":
                    raise invalid(f"prompt.{key}", "not supported in a message; leave it out")
            return content if isinstance(content, str) else [_Block(block) for block in content]
    raise invalid("prompt", "expected {'type': 'user', 'message': {'content': ...}}")
