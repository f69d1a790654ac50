"""A request that the CLI sent to the scripted model."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

from .._types.blocks import ToolResultBlock

_ADDED_BY_CLI = re.compile(r"\s*(<system-reminder>|<total_tokens>|\[Request interrupted)")


@dataclass(frozen=True, repr=False)
class ModelRequest:
    path: str
    headers: dict[str, str]
    """With names in lower case."""
    body: dict[str, Any]

    @property
    def model(self) -> str:
        return str(self.body.get("model", ""))

    @property
    def system(self) -> str:
        """The text of the system prompt."""
        return "\n".join(_texts(self.body.get("system", "")))

    @property
    def tools(self) -> list[str]:
        """The names of the tools on offer, less any that the model must first search for."""
        return [t["name"] for t in self.body.get("tools", []) if not t.get("defer_loading")]

    @property
    def messages(self) -> list[dict[str, Any]]:
        return list(self.body.get("messages", []))

    @property
    def prompt(self) -> str:
        """The user's latest text, without the notes that the CLI adds."""
        said = (m["content"] for m in self.messages if m["role"] == "user")
        texts = [text for content in said for text in _texts(content)]
        return next((text for text in reversed(texts) if not _ADDED_BY_CLI.match(text)), "")

    @property
    def tool_results(self) -> list[ToolResultBlock]:
        """The results of the calls in the model's last reply."""
        results: list[ToolResultBlock] = []
        for message in self.messages:
            if message["role"] == "assistant":
                results = []
            elif isinstance(message["content"], list):
                blocks = (block for block in message["content"] if block["type"] == "tool_result")
                results += map(ToolResultBlock._from_wire, blocks)
        return results

    def __contains__(self, text: str) -> bool:
        """Whether this text is anywhere in the body."""
        return json.dumps(text)[1:-1] in json.dumps(self.body)

    def __repr__(self) -> str:
        return f"<ModelRequest to {self.model}: {self.prompt[:80]!r}>"


def _texts(content: str | list[dict[str, Any]]) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [block["text"] for block in content if block["type"] == "text"]
