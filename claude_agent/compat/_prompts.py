"""Prompts as `claude_agent_sdk` has them: text, or a stream of user messages."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterable
from typing import Any

from .._base.errors import invalid
from .._base.json import JsonObject
from .._types.prompts import Content, _Attachment

Prompt = str | AsyncIterable[dict[str, Any]]


class _Block(_Attachment):
    def __init__(self, block: JsonObject) -> None:
        self._block = block


async def contents(prompt: Prompt) -> AsyncGenerator[Content, None]:
    """The content of each message."""
    if not isinstance(prompt, AsyncIterable):
        yield as_content(prompt)
        return
    async for message in prompt:
        yield _content_of(message)


def as_content(text: str) -> Any:
    """Blank text goes as a block, which is not refused. Programs send it to wake a session."""
    if isinstance(text, str) and not text.strip():
        return _Block({"type": "text", "text": text})
    return text


def _content_of(message: object) -> Any:
    match message:
        case {"type": "user", "message": {"content": str() | list() as content}, **rest}:
            for key, value in rest.items():
                if value is not None and key != "session_id":
                    raise invalid(f"prompt.{key}", "not supported in a message; leave it out")
            if isinstance(content, str):
                return as_content(content)
            return [_Block(block) for block in content]
    raise invalid("prompt", "expected {'type': 'user', 'message': {'content': ...}}")
