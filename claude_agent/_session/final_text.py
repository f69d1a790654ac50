"""Makes `result.result` the model's whole answer. A CLI gives only the text of the last reply.

That falls short in three ways. If a reply is cut short, by the output limit or by a broken stream,
the model is asked for the rest, and the last reply is only the last piece. A model that answers
beside a tool call may end with an empty reply. And if a hook refuses a wake, the last result has
the hook's words in place of the answer that came before it.
"""

from __future__ import annotations

from .._types.blocks import TextBlock
from .._types.messages import AssistantMessage, Message
from .._types.result import ResultMessage


class FinalText:
    """One instance serves one prompt of a caller's, through all its exchanges."""

    def __init__(self) -> None:
        self._reply_id: str | None = None
        self._blocks: list[str] = []
        """The texts of the latest reply, each of which may come as a message of its own."""
        self._start = ""
        """The pieces that were cut short, and that the latest reply goes on from."""
        self._is_cut = False
        """Whether the next reply will go on from the latest. Otherwise it will replace it."""
        self._earlier = ""
        """Of the replies before the latest, the last whole text that was not empty."""
        self._has_replied = False
        """Whether there has been a reply since the last result."""

    def on_message(self, message: Message) -> None:
        if not isinstance(message, AssistantMessage):
            return
        if message.parent_tool_use_id is not None or message.error is not None:
            return
        if message.message_id != self._reply_id:
            text = self._text
            self._earlier = text or self._earlier
            self._start = text if self._is_cut else ""
            self._reply_id, self._blocks, self._is_cut = message.message_id, [], False
        self._blocks += (block.text for block in message.content if isinstance(block, TextBlock))
        self._has_replied = True

    def on_cut(self) -> None:
        self._is_cut = True

    def complete(self, result: ResultMessage, *, follows_a_result: bool) -> None:
        if result.is_error or result.structured_output is not None:
            return
        if self._has_replied and result.result:
            result.result = self._start + result.result
        elif follows_a_result or not result.result:
            result.result = self._text or self._earlier or result.result
        self._has_replied = False

    @property
    def _text(self) -> str:
        return self._start + "\n\n".join(self._blocks)
