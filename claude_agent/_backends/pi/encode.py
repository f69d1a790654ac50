"""Prompts and control requests as pi's commands."""

from __future__ import annotations

from collections.abc import Callable

from ..._base.errors import invalid
from ..._base.json import JsonObject, mapping

_LEVELS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")


def prompt(
    blocks: list[JsonObject], require: Callable[[str, str], None], *, literal: bool
) -> JsonObject:
    texts, images = [], []
    for block in blocks:
        source = block.get("source", {})
        if block["type"] == "text":
            texts.append(block["text"])
        elif source["type"] == "text":
            texts.append("\n".join(filter(None, (block.get("title"), source["data"]))))
        elif source["type"] == "url":
            require("attachment_urls", "Give the attachment as a path or as bytes.")
        elif block["type"] == "document":
            require("pdf_documents", "Give its text, or its pages as images.")
        else:
            image = {"data": source["data"], "mimeType": source["media_type"]}
            images.append({"type": "image", **image})
    text = "\n\n".join(texts)
    if literal and text.startswith("/"):  # pi acts on a slash only in the very first place.
        text = f" {text}"
    return {"message": text, "images": images} if images else {"message": text}


def command(subtype: str, body: JsonObject, *, running: bool) -> tuple[str, JsonObject]:
    """Raises `OptionsValidationError` for what pi would accept and then misread."""
    if subtype == "get_context_usage":
        return "get_session_stats", {}
    if subtype == "set_thinking_level" and body.get("level") not in _LEVELS:
        raise invalid("level", f"expected one of {', '.join(_LEVELS)}")
    if subtype in ("steer", "follow_up") and not running:
        raise invalid(subtype, "no turn is running, so it would join the next prompt; use query()")
    if subtype == "set_model" and "model" in body:
        provider, _, model = str(body["model"]).partition("/")
        if not model:
            raise invalid("model", "expected 'provider/id', as supported_models() gives it")
        return subtype, {"provider": provider, "modelId": model}
    return subtype, body


def context_usage(stats: JsonObject) -> JsonObject:
    usage = mapping(stats.get("contextUsage"))
    names = {"tokens": "totalTokens", "contextWindow": "maxTokens", "percent": "percentage"}
    return {ours: usage.get(theirs) for theirs, ours in names.items()}
