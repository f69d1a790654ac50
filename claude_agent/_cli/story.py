"""A saved conversation in the order that it reads best: each call together with its result."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple, TypeGuard

from .._history.summary import _BY_CLI
from .._types.blocks import (
    ContentBlock,
    ImageContentBlock,
    TextBlock,
    ThinkingBlock,
    ToolResultBlock,
    ToolUseBlock,
)
from .._types.history import SessionInfo, SessionMessage
from .text import one_line

_NOTIFICATION = re.compile(
    r"<task-notification>.*?<summary>(.*?)</summary>(?:.*?<result>(.*)</result>)?", re.S
)
"""How the CLI tells the model of a background task, in what looks like a prompt."""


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
        case TextBlock() if message.type == "user" and (task := _NOTIFICATION.match(block.text)):
            return Passage("note", "\n\n".join(filter(None, task.groups())))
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


def without_chatter(story: Story) -> Story:
    """Leave out what looks like a prompt but was written by the CLI, as about a command."""
    return [item for item in story if not (is_prompt(item) and _BY_CLI.match(item.text))]


def is_prompt(item: Passage | Call) -> TypeGuard[Passage]:
    return isinstance(item, Passage) and item.kind == "prompt"


def facts_of(session: SessionInfo) -> list[str]:
    began = when(session.created_at or session.last_modified)
    branch = None if session.git_branch == "HEAD" else session.git_branch  # Also outside git.
    facts = (began, session.cwd, branch, session.tag, session.session_id)
    return [one_line(fact) for fact in facts if fact]


def when(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}"
