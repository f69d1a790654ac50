"""Text and images, between Anthropic's blocks, MCP's content and Codex's input."""

from __future__ import annotations

import re

from ..._base.json import JsonObject, dumps, listing, mapping
from ..common.refusals import Require


def text(words: str) -> JsonObject:
    return {"type": "text", "text": words}


def text_of(blocks: list[JsonObject]) -> str:
    return "\n".join(block["text"] for block in blocks if block.get("type") == "text")


def as_input(blocks: list[JsonObject], require: Require) -> list[JsonObject]:
    """A prompt as the `input` of a turn."""
    items = []
    for block in blocks:
        source = block.get("source", {})
        if block["type"] == "text":
            items.append(text(block["text"]))
        elif source["type"] == "text":
            items.append(text("\n".join(filter(None, (block.get("title"), source["data"])))))
        elif source["type"] == "url":
            require("attachment_urls", "Give the attachment as a path or as bytes.")
        elif block["type"] == "document":
            require("pdf_documents", "Give its text, or its pages as images.")
        else:
            url = f"data:{source['media_type']};base64,{source['data']}"
            items.append({"type": "image", "url": url})
    return items


def from_mcp(result: JsonObject) -> list[JsonObject]:
    """The result of an MCP tool as blocks."""
    parts = listing(result.get("content"))
    if not parts and result.get("structuredContent") is not None:
        return [text(dumps(result["structuredContent"]))]
    return [_block_of(mapping(part)) for part in parts]


def as_mcp(blocks: list[JsonObject]) -> list[JsonObject]:
    return [_part_of(block) for block in blocks]


def _block_of(part: JsonObject) -> JsonObject:
    if part.get("type") == "image":
        source = {"type": "base64", "media_type": part.get("mimeType"), "data": part.get("data")}
        return {"type": "image", "source": source}
    return text(str(part.get("text")) if part.get("type") == "text" else dumps(part))


def _part_of(block: JsonObject) -> JsonObject:
    source = mapping(block.get("source"))
    if block.get("type") == "image" and "data" in source:
        return {"type": "image", "data": source["data"], "mimeType": source.get("media_type")}
    return block if block.get("type") == "text" or "data" in block else text(dumps(block))


def from_input(parts: list[object]) -> list[JsonObject]:
    """The content of an item of the Responses API as blocks."""
    blocks = []
    for part in map(mapping, parts):
        if found := re.fullmatch(r"data:(.*?);base64,(.*)", str(part.get("image_url")), re.DOTALL):
            blocks.append(_block_of({"type": "image", "mimeType": found[1], "data": found[2]}))
        elif isinstance(part.get("text"), str):
            blocks.append(text(part["text"]))
    return blocks


def as_output(blocks: list[JsonObject]) -> list[JsonObject]:
    """Blocks as the output of a call, in the Responses API."""
    return [
        {"type": "input_text", "text": part["text"]}
        if part["type"] == "text"
        else {"type": "input_image", "image_url": f"data:{part['mimeType']};base64,{part['data']}"}
        for part in as_mcp(blocks)
    ]
