"""Prompts, servers and tool output, between our shapes and the protocol's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..._base.json import JsonObject, dumps, mapping
from ..._options.resolve import servers_of
from ..._protocol.setup import Setup
from ..common.refusals import Require

_ZERO_WIDTH_SPACE = "\u200b"


def prompt(blocks: list[JsonObject], require: Require) -> list[JsonObject]:
    parts = []
    for block in blocks:
        source = block.get("source", {})
        if block["type"] == "text":
            parts.append(text(block["text"]))
        elif source["type"] == "text":
            parts.append(text("\n".join(filter(None, (block.get("title"), source["data"])))))
        elif source["type"] == "url":
            require("attachment_urls", "Give the attachment as a path or as bytes.")
        elif block["type"] == "document":
            require("pdf_documents", "Give its text, or its pages as images.")
        else:
            require("images", "This agent takes none.")
            parts.append(
                {"type": "image", "data": source["data"], "mimeType": source["media_type"]}
            )
    return parts


def as_plain_text(parts: list[JsonObject], signs: tuple[str, ...]) -> list[JsonObject]:
    """Keep a prompt from being taken for a command.

    Agents look for the sign after any white space, but a zero-width space does not count as that.
    """
    for index, part in enumerate(parts):
        if start := part.get("text", "").replace("\ufeff", "").lstrip():
            if start.startswith(signs):
                return [*parts[:index], text(_ZERO_WIDTH_SPACE + part["text"]), *parts[index + 1 :]]
            break
    return parts


def servers(setup: Setup) -> list[JsonObject]:
    """`mcpServers`. They travel over the agent's input, so no secret is in its argv or env."""
    listed = []
    for name, config in servers_of(setup.options).items():
        server: JsonObject
        if "instance" in config:
            assert setup.endpoint is not None
            headers = _pairs({"Authorization": setup.endpoint.authorization})
            server = {"type": "http", "url": setup.endpoint.url_of(name), "headers": headers}
        elif config["type"] == "stdio":
            server = {"command": config["command"], "args": list(config.get("args", ()))}
            server["env"] = _pairs(config.get("env"))
        else:
            server = {"type": config["type"], "url": config["url"]}
            server["headers"] = _pairs(config.get("headers"))
        listed.append({"name": name, **server})
    return listed


def output(parts: Iterable[object]) -> list[JsonObject]:
    """A tool's output as our blocks. MCP and ACP give it in the same shapes."""
    return [_block(mapping(part)) for part in parts]


def text(words: str) -> JsonObject:
    return {"type": "text", "text": words}


def _block(part: JsonObject) -> JsonObject:
    match part.get("type"):
        case "content":
            return _block(mapping(part.get("content")))
        case "text":
            return text(str(part.get("text", "")))
        case "image":
            source = {"media_type": part.get("mimeType"), "data": part.get("data")}
            return {"type": "image", "source": {"type": "base64", **source}}
        case "diff":
            return text(f"Changed {part.get('path')}.")
    return text(dumps(part))


def _pairs(values: Mapping[str, str] | None) -> list[JsonObject]:
    return [{"name": name, "value": value} for name, value in (values or {}).items()]
