"""A saved conversation in the order that it reads best: each call together with its result."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from .._types.blocks import (
    ContentBlock,
    ImageContentBlock,
    TextBlock,
    ThinkingBlock,
    ToolResultBlock,
    ToolUseBlock,
)
from .._types.history import SessionInfo, SessionMessage
from .text import inert, one_line

_FENCED = re.compile(r"^(`{3,})[^`\n]*\n(.*?)\n\1[ \t]*$", re.M | re.S)


class Passage(NamedTuple):
    kind: Literal["prompt", "answer", "thinking", "note"]
    text: str
    time: datetime | None = None
    image: ImageContentBlock | None = None


class Call(NamedTuple):
    use: ToolUseBlock
    result: ToolResultBlock | None


Story = list[Passage | Call]


def story_of(messages: Sequence[SessionMessage]) -> Story:
    blocks = [(message, block) for message in messages for block in message.content]
    results = {b.tool_use_id: b for _, b in blocks if isinstance(b, ToolResultBlock)}
    story: Story = []
    for message, block in blocks:
        if isinstance(block, ToolUseBlock):
            story.append(Call(block, results.get(block.id)))
        elif not isinstance(block, ToolResultBlock) and (told := _passage(message, block)).text:
            story.append(told)
    return story


def _passage(message: SessionMessage, block: ContentBlock) -> Passage:
    match block:
        case TextBlock():
            text = block.text.strip("\n") if block.text.strip() else ""
            return Passage(
                "prompt" if message.type == "user" else "answer", text, message.timestamp
            )
        case ThinkingBlock():
            return Passage("thinking", block.thinking.strip())
        case ImageContentBlock():
            return Passage("note", "(an image)", image=block)
    return Passage("note", f"(a block of the type {block.type})")


def facts_of(session: SessionInfo) -> list[str]:
    began = when(session.created_at or session.last_modified)
    branch = None if session.git_branch == "HEAD" else session.git_branch  # Also outside git.
    facts = (began, session.cwd, branch, session.tag, session.session_id)
    return [one_line(fact) for fact in facts if fact]


def when(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}"


def sections(text: str) -> Iterator[tuple[bool, str]]:
    """Inert text, split at its code fences. With each part comes whether it is code."""
    for index, part in enumerate(_FENCED.split(inert(text))):
        if index % 3 != 1 and part.strip():
            yield index % 3 == 2, part.strip("\n")
