"""A request that the CLI sent to the scripted model."""

import json
import re
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from .._types.blocks import ToolResultBlock
from . import _codex_tools

_ADDED_BY_CLI = re.compile(
    r"\s*(<system-reminder>|<total_tokens>|<session_context>|\[Request interrupted"
    r"|<environment_context>|<command_sessions>|<tools>)"
)
_OUTPUTS = ("function_call_output", "custom_tool_call_output")
_SYSTEM_ROLES = ("system", "developer")


@dataclass(frozen=True, repr=False)
class ModelRequest:
    """A request in any of the wire formats. Its properties read the same in each."""

    path: str
    headers: dict[str, str]
    """With names in lower case."""
    body: dict[str, Any]

    @property
    def model(self) -> str:
        if self._is_gemini:
            return self._route.rpartition("/models/")[2].rpartition(":")[0]
        return str(self.body.get("model", ""))

    @property
    def system(self) -> str:
        """The text of the system prompt."""
        if self._is_gemini:
            return "\n".join(
                _texts(_from_gemini(self.body.get("systemInstruction", {}))["content"])
            )
        inline = (m.get("content") for m in self._items if m.get("role") in _SYSTEM_ROLES)
        parts = [self.body.get("system") or self.body.get("instructions")]
        parts += [] if self._is_anthropic else inline
        return "\n".join(text for part in parts for text in _texts(part))

    @property
    def tools(self) -> list[str]:
        """The names of the tools on offer, less any that the model must first search for."""
        if self._is_gemini:
            groups = (tool.get("functionDeclarations", []) for tool in self.body.get("tools", []))
            return [tool["name"] for group in groups for tool in group]
        if self._is_from_codex:
            return _codex_tools.names_in(self.body)
        tools = (tool.get("function", tool) for tool in self.body.get("tools", []))
        return [tool["name"] for tool in tools if not tool.get("defer_loading")]

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The conversation, in the shape that Anthropic's API gives it."""
        if self._is_anthropic:
            return list(self._items)
        if self._is_gemini:
            return [_from_gemini(content) for content in self.body.get("contents", [])]
        read = _from_codex if self._is_from_codex else _from_openai
        return [read(item) for item in self._items if item.get("role") not in _SYSTEM_ROLES]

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

    @property
    def _route(self) -> str:
        return self.path.partition("?")[0]

    @property
    def _is_anthropic(self) -> bool:
        return not self._is_gemini and not self._route.endswith(("/completions", "/responses"))

    @property
    def _is_gemini(self) -> bool:
        return self._route.endswith((":generateContent", ":streamGenerateContent"))

    @property
    def _is_from_codex(self) -> bool:
        return "x-codex-window-id" in self.headers

    @property
    def _is_streamed(self) -> bool:
        return bool(self.body.get("stream")) or self._route.endswith(":streamGenerateContent")

    @property
    def _items(self) -> list[dict[str, Any]]:
        items = self.body.get("messages") or self.body.get("input") or []
        return [{"role": "user", "content": items}] if isinstance(items, str) else items

    def __contains__(self, text: str) -> bool:
        """Whether this text is anywhere in the body."""
        return json.dumps(text)[1:-1] in json.dumps(self.body)

    def __repr__(self) -> str:
        return f"<ModelRequest to {self.model}: {self.prompt[:80]!r}>"


def _texts(content: str | list[dict[str, Any]] | None) -> list[str]:
    return [block["text"] for block in _blocks(content) if block["type"] == "text"]


def _blocks(content: str | list[dict[str, Any]] | None) -> list[dict[str, Any]]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [
        {"type": "text", "text": block["text"]} if block["type"].endswith("_text") else block
        for block in content or ()
    ]


def _from_codex(item: dict[str, Any]) -> dict[str, Any]:
    if item.get("type") in _OUTPUTS:
        return {"role": "user", "content": [_codex_tools.result_in(item)]}
    return _from_openai(item)


def _from_openai(item: dict[str, Any]) -> dict[str, Any]:
    """One message or item. These formats do not say whether a tool's result is an error."""
    if item.get("role") == "tool" or item.get("type") in _OUTPUTS:
        result = {
            "type": "tool_result",
            "tool_use_id": item.get("tool_call_id") or item.get("call_id"),
            "content": _blocks(item.get("content") or item.get("output")),
        }
        return {"role": "user", "content": [result]}
    if item.get("type") == "custom_tool_call":
        use = {"type": "tool_use", "id": item["call_id"], "name": item["name"]}
        return {"role": "assistant", "content": [use | {"input": {"input": item["input"]}}]}
    calls = [call["function"] | {"call_id": call["id"]} for call in item.get("tool_calls") or ()]
    uses = [
        {"type": "tool_use", "id": c["call_id"], "name": c["name"], "input": _input_of(c)}
        for c in ([item] if item.get("type") == "function_call" else calls)
    ]
    return {"role": item.get("role", "assistant"), "content": _blocks(item.get("content")) + uses}


def _input_of(call: dict[str, Any]) -> Any:
    try:
        return json.loads(call["arguments"])
    except ValueError:  # Codex sends back a call that the output limit cut short, just as it came.
        return from_json(call["arguments"] or "{}", allow_partial=True)


def _from_gemini(content: dict[str, Any]) -> dict[str, Any]:
    role = "assistant" if content.get("role") == "model" else "user"
    return {"role": role, "content": [_from_gemini_part(part) for part in content.get("parts", [])]}


def _from_gemini_part(part: dict[str, Any]) -> dict[str, Any]:
    if call := part.get("functionCall"):
        use = {"type": "tool_use", "id": call.get("id"), "name": call["name"]}
        return use | {"input": call.get("args", {})}
    if result := part.get("functionResponse"):
        response = result["response"]
        said = response.get("error", response.get("output", response))
        return {
            "type": "tool_result",
            "tool_use_id": result.get("id"),
            "content": _blocks(said if isinstance(said, str) else json.dumps(said))
            + [_from_gemini_part(inner) for inner in result.get("parts", [])],
            "is_error": "error" in response,
        }
    if media := part.get("inlineData"):
        source = {"type": "base64", "media_type": media["mimeType"], "data": media["data"]}
        kind = "image" if media["mimeType"].startswith("image/") else "document"
        return {"type": kind, "source": source}
    if part.get("thought"):
        return {"type": "thinking", "thinking": part.get("text", "")}
    return {"type": "text", "text": part.get("text", "")}
