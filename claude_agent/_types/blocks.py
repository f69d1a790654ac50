"""The blocks that make up a message."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, SerializeAsAny

from .._base.models import Received


class ContentBlock(Received):
    """The base of every block."""

    type: str = ""


class TextBlock(ContentBlock):
    """Text in a message."""

    _shown = ("text",)
    type: str = "text"
    text: str = ""


class ThinkingBlock(ContentBlock):
    """The model's reasoning before it answers."""

    _shown = ("thinking",)
    type: str = "thinking"
    thinking: str = ""
    signature: str = ""


class ToolUseBlock(ContentBlock):
    """The model's call to a tool."""

    _shown = ("name", "input")
    type: str = "tool_use"
    id: str = ""
    name: str = ""
    input: dict[str, Any] = Field(default_factory=dict)


class ToolResultBlock(ContentBlock):
    """The result of the call whose id is `tool_use_id`."""

    _shown = ("content", "is_error")
    type: str = "tool_result"
    tool_use_id: str = ""
    content: str | list[dict[str, Any]] = ""
    is_error: bool = False

    @property
    def text(self) -> str:
        """The text of the result, without any images."""
        if isinstance(self.content, str):
            return self.content
        return "\n".join(str(part["text"]) for part in self.content if "text" in part)


class ServerToolUseBlock(ContentBlock):
    """A call to a tool that the model's API runs itself."""

    _shown = ("name", "input")
    type: str = "server_tool_use"
    id: str = ""
    name: str = ""
    input: dict[str, Any] = Field(default_factory=dict)
    server_name: str | None = None


class ServerToolResultBlock(ContentBlock):
    """The result of a `ServerToolUseBlock`."""

    _shown = ("type", "content")
    type: str = "server_tool_result"
    tool_use_id: str = ""
    content: Any = None
    is_error: bool = False
    server_name: str | None = None


class ImageContentBlock(ContentBlock):
    """An image in a message. To send one, use `Image`."""

    _shown = ("media_type", "source_type")
    type: str = "image"
    source: dict[str, Any] = Field(default_factory=dict)

    @property
    def media_type(self) -> str | None:
        return self.source.get("media_type")

    @property
    def source_type(self) -> str | None:
        """`"base64"` or `"url"`."""
        return self.source.get("type")


class UnknownBlock(ContentBlock):
    """A block of a type that has no class. Its fields are in `model_extra`."""

    _shown = ("type",)


_CLASSES: dict[str, type[ContentBlock]] = {
    "text": TextBlock,
    "thinking": ThinkingBlock,
    "tool_use": ToolUseBlock,
    "tool_result": ToolResultBlock,
    "server_tool_use": ServerToolUseBlock,
    "mcp_tool_use": ServerToolUseBlock,
    "image": ImageContentBlock,
}


def _block(value: object) -> ContentBlock:
    if isinstance(value, ContentBlock):
        return value
    if not isinstance(value, dict):
        return UnknownBlock._from_wire({"value": value})
    kind = str(value.get("type"))
    other = ServerToolResultBlock if kind.endswith("_tool_result") else UnknownBlock
    return _CLASSES.get(kind, other)._from_wire(value)


def _blocks(content: object) -> object:
    if isinstance(content, str):
        return [TextBlock(text=content)]
    return [_block(value) for value in content] if isinstance(content, list) else content


Blocks = Annotated[list[SerializeAsAny[ContentBlock]], BeforeValidator(_blocks)]
