"""Joins the pieces of an answer that passed the model's output limit.

The CLI then tells the model to go on, and gives only the last piece as the result. Its note to the
model is the one sign of a cut: a second reply with no note before it is a retry, which replaces
the first.
"""

from __future__ import annotations

from ..._types.blocks import TextBlock
from ..._types.messages import AssistantMessage, Message, UserMessage
from ..._types.result import ResultMessage

_GO_ON = "Output token limit hit."


class LongAnswers:
    def __init__(self) -> None:
        self._start = ""
        """The text of the replies that were cut, since the model was last told anything else."""
        self._reply_id: str | None = None
        self._texts: list[str] = []
        """The blocks of the latest reply. Each comes as a message of its own."""

    def on_message(self, message: Message) -> None:
        if message.parent_tool_use_id is not None:
            return
        if isinstance(message, AssistantMessage) and message.error is None:
            if message.message_id != self._reply_id:
                self._reply_id, self._texts = message.message_id, []
            self._texts += (part.text for part in message.content if isinstance(part, TextBlock))
        elif isinstance(message, UserMessage):
            if getattr(message, "isSynthetic", False) and message.text.startswith(_GO_ON):
                self._start += "\n\n".join(self._texts)
            else:
                self._start = ""
            self._texts = []

    def complete(self, result: ResultMessage) -> None:
        if self._start and result.success and result.structured_output is None:
            result.result = self._start + (result.result or "")
        self._start, self._texts = "", []
