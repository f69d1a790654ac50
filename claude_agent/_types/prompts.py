"""What a prompt can be made of."""

from __future__ import annotations

import base64
import binascii
import os
from collections.abc import AsyncIterable, Sequence
from pathlib import Path
from urllib.parse import unquote_to_bytes

from .._base.errors import OptionsValidationError, invalid
from .._base.json import JsonObject
from .._base.text import decode, printable

Source = str | bytes | os.PathLike[str]

_SIGNATURES = {
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
}


class _Attachment:
    _block: JsonObject

    def __repr__(self) -> str:
        source = self._block["source"]
        return f"<{type(self).__name__} {source.get('media_type', 'by URL')}>"


class Image(_Attachment):
    """A PNG, JPEG, GIF or WebP image, from a path, bytes, an http(s) URL or a data URI.

    A file is read at once. Raises `OptionsValidationError`.
    """

    def __init__(self, source: Source) -> None:
        data = _load(source, "Image")
        if isinstance(data, str):
            self._block = {"type": "image", "source": {"type": "url", "url": data}}
            return
        kind = next((kind for mark, kind in _SIGNATURES.items() if data.startswith(mark)), None)
        if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
            kind = "image/webp"
        if kind is None:
            raise invalid("Image", "not a PNG, JPEG, GIF or WebP image; convert it to one")
        self._block = {"type": "image", "source": _encoded(data, kind)}


class Document(_Attachment):
    """A PDF or a text file, from a path, bytes, an http(s) URL or a data URI.

    A file is read at once. Raises `OptionsValidationError`.
    """

    def __init__(self, source: Source, *, title: str | None = None) -> None:
        data = _load(source, "Document")
        if isinstance(data, str):
            body = {"type": "url", "url": data}
        elif data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"%PDF-"):
            body = _encoded(data, "application/pdf")
        else:
            body = {"type": "text", "media_type": "text/plain", "data": _text(data)}
        self._block = {"type": "document", "source": body} | ({"title": title} if title else {})


Content = str | Image | Document | Sequence[str | Image | Document]
Prompt = Content | AsyncIterable[Content]


def to_blocks(prompt: object) -> list[JsonObject]:
    """Check one prompt and return its content blocks. Raises `OptionsValidationError`."""
    blocks = []
    for part in prompt if isinstance(prompt, list | tuple) else [prompt]:
        if isinstance(part, _Attachment):
            blocks.append(part._block)
        elif not isinstance(part, str):
            raise invalid("prompt", f"expected text, Image or Document, not {type(part).__name__}")
        elif part.strip():
            blocks.append({"type": "text", "text": printable(part)})
    if not blocks:
        raise invalid("prompt", "it is empty")
    return blocks


def _load(source: object, name: str) -> bytes | str:
    """Return the bytes of a source, or its URL."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, str) and source.startswith(("http://", "https://")):
        return source
    if isinstance(source, str) and source.startswith("data:"):
        header, _, body = source.partition(",")
        data = unquote_to_bytes(body)
        try:
            return base64.b64decode(data) if header.endswith(";base64") else data
        except binascii.Error as error:
            raise invalid(name, f"the data URI is not valid base64: {error}") from None
    if not isinstance(source, str | os.PathLike):
        raise invalid(name, f"expected a path, bytes or a URL, not {type(source).__name__}")
    try:
        return Path(source).expanduser().read_bytes()
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise invalid(name, f"cannot read {str(source)[:200]!r}: {reason}") from None


def _encoded(data: bytes, media_type: str) -> dict[str, str]:
    return {"type": "base64", "media_type": media_type, "data": base64.b64encode(data).decode()}


def _text(data: bytes) -> str:
    try:
        text = decode(data, "Document", "its text")
    except OptionsValidationError:
        raise invalid("Document", "neither a PDF nor UTF-8 text; convert it to one") from None
    if not text.strip():
        raise invalid("Document", "it is empty")
    return text.replace("\r\n", "\n")


def text_of_prompt(blocks: list[JsonObject]) -> str:
    """A prompt without its images and documents."""
    return "\n\n".join(block["text"] for block in blocks if "text" in block)
